"""The stored form of a record. Every record is the JSON array `[format, payload]`.

Fields are stored by name, and not at all while they have their default. So a new field with a default
needs no new format. Any other change does, with a migration: packets/format_1.py is one. A worker stops at a
format or a field that it does not know, rather than misread the record.
"""

from decimal import Decimal
from functools import cache
from typing import Any, TypeVar, cast

import orjson
from pydantic import ConfigDict, TypeAdapter, ValidationError

from recoup.core.domain.kinds import stated

FORMAT = 2

Shape = TypeVar("Shape")

_FROM_LATER_RELEASES = ("unexpected_keyword_argument", "extra_forbidden", "literal_error")


class NewerFormat(Exception):
    """A later release wrote this record. Going on without it could lose a packet."""


def pack(payload: object) -> bytes:
    return orjson.dumps((FORMAT, payload), default=_plain)


def unpack(record: bytes) -> Any:
    """For payloads that are the same in every format."""
    return opened(record)[1]


def opened(record: bytes) -> tuple[int, Any]:
    """The format and the payload."""
    version, payload = orjson.loads(record)
    if version > FORMAT:
        raise NewerFormat(f"a stored record has format {version} and this release reads up to {FORMAT}")
    return version, payload


def load(shape: type[Shape], payload: object) -> Shape:
    try:
        loaded: tuple[Shape] = _adapter(cast(Any, shape)).validate_python([payload])
    except ValidationError as invalid:
        errors = invalid.errors()
        if all(error["type"] in _FROM_LATER_RELEASES for error in errors):
            field = errors[0]["loc"][-1]
            raise NewerFormat(
                f"a stored record has a field or word that this release lacks: {field}"
            ) from None
        raise
    return loaded[0]


@cache
def _adapter(shape: Any) -> TypeAdapter[Any]:
    # In a tuple, because pydantic takes a configuration only for a type that cannot have its own.
    return TypeAdapter(tuple[shape], config=ConfigDict(extra="forbid"))


def _plain(value: object) -> object:
    return str(value) if isinstance(value, Decimal) else stated(value)
