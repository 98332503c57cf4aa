"""The stored form of events and cases. Every record is the JSON array `[format, payload]`.

Tuples are stored by position. Once a format is released, any change to one needs a new format
number and a reader for the old: an older worker must stop at a record, not misread it.
"""

from collections.abc import Callable
from datetime import date
from decimal import Decimal
from typing import Any

import orjson

from recoup.core.case import Case, EarlierClaim, Position, Submitted, Withdrawn
from recoup.core.events import Event, Origin, Redecide, Reviewed, Upheld
from recoup.core.packet import Agreement, ClaimLine, Credit, Oddity, Packet, Period, Place, Withdrawal
from recoup.core.reading import Proposal, Reading, Tokens
from recoup.core.reviews import ReviewRequest
from recoup.core.versions import Summary

FORMAT = 1

_day = date.fromisoformat
_LINES = Packet._fields.index("lines")


class NewerFormat(Exception):
    """A later release wrote this record. Going on without it could lose a packet."""


def pack(payload: object) -> bytes:
    return orjson.dumps((FORMAT, payload), default=_plain)


def unpack(record: bytes) -> Any:
    version, payload = orjson.loads(record)
    if version > FORMAT:
        raise NewerFormat(f"a stored record has format {version} and this release reads up to {FORMAT}")
    return payload


def pack_event(event: Event) -> bytes:
    match event:
        case Submitted():
            return pack(("submitted", _flat(event)))
        case Withdrawn():
            return pack(("withdrawn", event))
        case Reviewed():
            return pack(("reviewed", event))
        case Upheld():
            return pack(("upheld", event))
        case Redecide():
            return pack(("redecide", event))


def unpack_event(record: bytes) -> Event:
    """Raises ValueError for bytes that recoup did not write."""
    try:
        kind, fields = unpack(record)
        return _EVENT_READERS[kind](fields)
    except (TypeError, ValueError, LookupError, ArithmeticError) as error:
        raise ValueError("not an event that recoup wrote") from error


def pack_case(case: Case) -> bytes:
    return pack(
        {
            "current": _flat(case.current) if case.current else None,
            "first_position": case.first_position,
            "earlier_claims": list(case.earlier_claims.items()),
            "earlier_readings": case.earlier_readings,
            "named_withdrawal": case.named_withdrawal,
            "plain_withdrawal": case.plain_withdrawal,
            "counted": case.counted,
            "holding": case.holding,
            "let_go": list(case.let_go.items()),
            "taken_later": list(case.taken_later.items()),
            "upheld": case.upheld,
            "reviews": case.reviews,
            "next_review_offset": case.next_review_offset,
            "rivals": list(case.rivals.items()),
            "last": case.last,
        }
    )


def unpack_case(record: bytes) -> Case:
    stored = unpack(record)
    return Case(
        current=stored["current"] and _submitted(stored["current"]),
        first_position=stored["first_position"] and Position(*stored["first_position"]),
        earlier_claims={
            (claim, part): EarlierClaim(Position(*position), *rest)
            for (claim, part), (position, *rest) in stored["earlier_claims"]
        },
        earlier_readings={sha256: _reading(each) for sha256, each in stored["earlier_readings"].items()},
        named_withdrawal=stored["named_withdrawal"] and _withdrawn(stored["named_withdrawal"]),
        plain_withdrawal=stored["plain_withdrawal"] and _withdrawn(stored["plain_withdrawal"]),
        counted=[(claim, part) for claim, part in stored["counted"]],
        holding=[(claim, part) for claim, part in stored["holding"]],
        let_go={(claim, part): version for (claim, part), version in stored["let_go"]},
        taken_later={(claim, part): version for (claim, part), version in stored["taken_later"]},
        upheld=[(claim, part) for claim, part in stored["upheld"]],
        reviews=stored["reviews"],
        next_review_offset=stored["next_review_offset"],
        rivals={(claim, part): holder for (claim, part), holder in stored["rivals"]},
        last=stored["last"] and Summary(*stored["last"]),
    )


def _plain(value: object) -> object:
    if isinstance(value, tuple):
        return value[:]
    if isinstance(value, Decimal):
        return str(value)
    raise TypeError(type(value).__name__)


def _flat(submitted: Submitted) -> tuple[object, ...]:
    """As plain tuples, which orjson writes without calling back into Python."""
    packet, sha256, position, reading = submitted
    lines = [
        (claim, repaired, part, parts, labour, notified, finding, place[:])
        for claim, repaired, part, parts, labour, notified, finding, place in packet.lines
    ]
    return (*packet[:_LINES], lines, *packet[_LINES + 1 :]), sha256, position[:], reading


def _submitted(fields: list[Any]) -> Submitted:
    packet, sha256, position, reading = fields
    return Submitted(_packet(packet), sha256, Position(*position), reading and _reading(reading))


def _withdrawn(fields: list[Any]) -> Withdrawn:
    withdrawal, sha256, position = fields
    return Withdrawn(Withdrawal(*withdrawal), sha256, Position(*position))


def _packet(fields: list[Any]) -> Packet:
    supplier, packet_id, part, currency, period, terms, lines, credited, revision, commodity, oddities = (
        fields
    )
    return Packet(
        supplier,
        packet_id,
        part,
        currency,
        period and Period(*map(_day, period)),
        terms and _agreement(terms),
        tuple(
            ClaimLine(claim, _day(repaired), of, parts, labour, told and _day(told), finding, Place(*place))
            for claim, repaired, of, parts, labour, told, finding, place in lines
        ),
        tuple(Credit(*credit) for credit in credited),
        revision,
        commodity,
        tuple(Oddity(*oddity) for oddity in oddities),
    )


def _agreement(fields: list[Any]) -> Agreement:
    reference, first, last, share, labour, window, covered, term = fields
    return Agreement(
        reference, _day(first), _day(last), Decimal(share), labour, window, tuple(covered), Place(*term)
    )


def _reading(fields: list[Any]) -> Reading:
    stored = Reading(*fields)
    return stored._replace(
        proposals=tuple(Proposal(*proposal) for proposal in stored.proposals), tokens=Tokens(*stored.tokens)
    )


def _reviewed(fields: list[Any]) -> Reviewed:
    supplier, packet_id, (*said, findings, answers), origin = fields
    request = ReviewRequest(*said)._replace(
        findings=list(map(tuple, findings)), answers=list(map(tuple, answers))
    )
    return Reviewed(supplier, packet_id, request, Origin(*origin))


def _upheld(fields: list[Any]) -> Upheld:
    supplier, packet_id, version, origin = fields
    return Upheld(supplier, packet_id, version, Origin(*origin))


_EVENT_READERS: dict[str, Callable[[list[Any]], Event]] = {
    "submitted": _submitted,
    "withdrawn": _withdrawn,
    "reviewed": _reviewed,
    "upheld": _upheld,
    "redecide": lambda fields: Redecide(*fields),
}
