"""Events and cases as stored records."""

from dataclasses import fields

from recoup.core.packets import format_1
from recoup.core.packets.case import Case
from recoup.core.store.records import load, opened, pack

_CASE_FIELDS = [each.name for each in fields(Case)]


def pack_event(event: tuple[object, ...]) -> bytes:
    return pack((type(event).__name__.lower(), event))


def pack_case(case: Case) -> bytes:
    return pack({name: _pairs(value) for name in _CASE_FIELDS if (value := getattr(case, name))})


def unpack_case(record: bytes) -> Case:
    version, payload = opened(record)
    case = load(Case, format_1.case(payload) if version == 1 else payload)
    return format_1.with_reviews_bound(case) if version == 1 else case


def _pairs(value: object) -> object:
    """JSON has no key that is a tuple."""
    return list(value.items()) if isinstance(value, dict) and isinstance(next(iter(value)), tuple) else value
