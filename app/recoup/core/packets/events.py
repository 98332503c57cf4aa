"""What the decide step can be told, besides the submissions and withdrawals of case.py."""

from typing import NamedTuple

from recoup.core.packets.case import Submitted, Withdrawn
from recoup.core.rules.reviews import ReviewRequest


class Origin(NamedTuple):
    """The input record, kept so that the decide step can still refuse it with its bytes intact."""

    topic: str
    partition: int
    offset: int
    append_time_ms: int
    value: str  # its bytes, as Latin-1


class Reviewed(NamedTuple):
    supplier: str
    packet_id: str
    request: ReviewRequest
    origin: Origin


class Upheld(NamedTuple):
    """The supplier upheld the memo drafted from this version; None for the latest DRAFT."""

    supplier: str
    packet_id: str
    version: int | None
    origin: Origin


class Redecide(NamedTuple):
    """Asks for every stored packet to be decided again, if the worker runs this policy."""

    request_id: str
    policy_sha256: str


PacketEvent = Submitted | Withdrawn | Reviewed | Upheld | Redecide
