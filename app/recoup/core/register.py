"""The register: the state of the relationship with a supplier, as it bears on one packet."""

from collections.abc import Callable
from typing import NamedTuple, get_args

from recoup.core.names import fold
from recoup.core.packet import Packet
from recoup.core.vocabulary import RegisterState

_PRECEDENCE: tuple[RegisterState, ...] = get_args(RegisterState)

RowKey = tuple[str, str, str]  # folded supplier, part and packet id; "" where the row names none


class RegisterRow(NamedTuple):
    """Names a part or a packet id or neither, never both. A `register` of None deletes the row."""

    supplier: str
    register: RegisterState | None
    part: str | None = None
    packet_id: str | None = None

    @property
    def key(self) -> RowKey:
        return fold(self.supplier), fold(self.part or ""), fold(self.packet_id or "")


def state_for(packet: Packet, lookup: Callable[[RowKey], RegisterState | None]) -> RegisterState | None:
    """The most restrictive row that applies, or None if no row can speak for the whole packet."""
    supplier, own_part = fold(packet.supplier), fold(packet.part)
    states = {
        lookup((supplier, "", "")),
        lookup((supplier, own_part, "")),
        lookup((supplier, "", fold(packet.packet_id))),
    }
    other_parts = {fold(part) for part in {line.part for line in packet.lines}} - {own_part}
    # Another part's row can stop a packet, but cannot vouch for it.
    states |= {lookup((supplier, part, "")) for part in other_parts} - {"active"}
    return next((state for state in _PRECEDENCE if state in states), None)
