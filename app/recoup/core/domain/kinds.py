"""How a field of a packet is declared. Readers, schemas, storage and exports all follow from that."""

from datetime import date
from decimal import Decimal
from enum import Enum, auto
from functools import cache
from types import NoneType
from typing import Any, NamedTuple, get_args, get_type_hints


class Kind(Enum):
    """What a sender may write. Each format has one reader for each kind."""

    NAME = auto()  # a supplier, id, part or reference
    NAMES = auto()
    LABEL = auto()  # a word of the sender's own system, such as a status
    PROSE = auto()
    DAY = auto()
    EVENT_DAY = auto()  # of something that has happened, so never a placeholder such as 9999-12-31
    DAYS = auto()
    CENTS = auto()
    PERCENT = auto()
    YES_OR_NO = auto()
    CURRENCY = auto()
    REVISION = auto()


class Declared(NamedTuple):
    name: str
    kind: Kind
    nullable: bool
    optional: bool  # it has a default, and is published only when it has another value


@cache
def declared(shape: Any) -> tuple[Declared, ...]:
    """The fields of a named tuple that a sender writes: those annotated with a kind."""
    return tuple(
        Declared(name, mark, NoneType in get_args(get_args(hint)[0]), name in shape._field_defaults)
        for name, hint in get_type_hints(shape, include_extras=True).items()
        for mark in getattr(hint, "__metadata__", ())
        if isinstance(mark, Kind)
    )


def stated(record: Any) -> dict[str, Any]:
    """A named tuple's fields, less those that are at their default."""
    defaults = record._field_defaults
    return {
        name: value
        for name, value in zip(record._fields, record, strict=True)
        if name not in defaults or value != defaults[name]
    }


def options_of(record: Any) -> dict[str, Any]:
    """The optional fields that a record states, as they are published."""
    return {
        name: published(value)
        for name, default in record._field_defaults.items()
        if (value := getattr(record, name)) != default
    }


def published(value: Any) -> Any:
    """As JSON holds it, with a decimal as exact text."""
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, Decimal):
        digits = f"{value:f}"
        return digits.rstrip("0").rstrip(".") if "." in digits else digits
    return value
