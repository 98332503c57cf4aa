"""Events and cases as stored records."""

from dataclasses import fields
from typing import get_args

from recoup.core.accounts.events import AccountEvent
from recoup.core.packets import format_1
from recoup.core.packets.case import Case
from recoup.core.packets.events import PacketEvent
from recoup.core.store.records import load, opened, pack

Event = PacketEvent | AccountEvent
_EVENTS = {shape.__name__.lower(): shape for shape in get_args(Event)}
_CASE_FIELDS = [each.name for each in fields(Case)]


def pack_event(event: Event) -> bytes:
    return pack((type(event).__name__.lower(), event))


def unpack_event(record: bytes) -> Event:
    """Raises ValueError for bytes that recoup did not write."""
    try:
        version, (kind, payload) = opened(record)
        event: Event = load(_EVENTS[kind], format_1.named(kind, payload) if version == 1 else payload)
    except (TypeError, ValueError, LookupError) as error:
        raise ValueError("not an event that recoup wrote") from error
    return event


def pack_case(case: Case) -> bytes:
    return pack({name: _pairs(value) for name in _CASE_FIELDS if (value := getattr(case, name))})


def unpack_case(record: bytes) -> Case:
    version, payload = opened(record)
    case = load(Case, format_1.case(payload) if version == 1 else payload)
    return format_1.with_reviews_bound(case) if version == 1 else case


def _pairs(value: object) -> object:
    """JSON has no key that is a tuple."""
    return list(value.items()) if isinstance(value, dict) and isinstance(next(iter(value)), tuple) else value
