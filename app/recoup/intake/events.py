"""A record's bytes as an event for the decide step."""

import hashlib

from recoup.core.domain.packet import Withdrawal
from recoup.core.errors import Refusal
from recoup.core.packets.case import Position, Submitted, Withdrawn
from recoup.core.rules.policy import Policy
from recoup.core.rules.register import RegisterRow
from recoup.core.step.offline import OfflineDecider
from recoup.intake.packets import read_packet

# A packet under the first size cannot expand past the second, which leaves room in a 64 MiB
# commit for a model's proposals and later questions.
_SURELY_FITS_BYTES = 128 * 1024
_MAX_EXPANDED_BYTES = 36 * 1024 * 1024


def parse(data: bytes, position: Position, policy: Policy) -> Submitted | Withdrawn:
    """Raises Refusal."""
    parsed = read_packet(data)
    sha256 = hashlib.sha256(data).hexdigest()
    if isinstance(parsed, Withdrawal):
        return Withdrawn(parsed, sha256, position)
    submitted = Submitted(parsed, sha256, position)
    if len(data) > _SURELY_FITS_BYTES:
        _check_fits(submitted, policy)
    return submitted


def _check_fits(submitted: Submitted, policy: Policy) -> None:
    """Escaping can multiply a packet's size. Refuse here what the decide step could not publish."""
    decider = OfflineDecider(policy, [RegisterRow(submitted.packet.supplier, "active")])
    decider.receive(submitted)
    if decider.stored_bytes > _MAX_EXPANDED_BYTES:
        raise Refusal("too_large", "its decision and state would be larger than 36 MiB; split the packet")
