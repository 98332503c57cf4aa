"""The kinds of value that JSON inputs hold, as pydantic core schemas."""

import re
from collections.abc import Callable
from decimal import Decimal
from typing import Any, TypeVar, get_args

from pydantic_core import CoreSchema
from pydantic_core import core_schema as schema

from recoup.core.errors import Refusal
from recoup.core.money import MAX_AMOUNT_CENTS
from recoup.core.packet import MAX_NAME_CHARS, MAX_REVISION
from recoup.core.remembering import remembered
from recoup.core.vocabulary import RegisterState
from recoup.intake.currencies import read_currency
from recoup.intake.dates import check_event_date, read_date
from recoup.intake.fields import check_share, read_name
from recoup.intake.json_objects import as_sent, described, published_as

T = TypeVar("T")

_before = schema.no_info_before_validator_function
_after = schema.no_info_after_validator_function


def _reporting(read: Callable[..., T], *what: str) -> Callable[[Any], T]:
    """Pydantic adds the field's path only to a ValueError."""

    def validate(value: Any) -> T:
        try:
            return read(value, *what)
        except Refusal as refusal:
            raise ValueError(refusal) from None

    return validate


_written_date = remembered(_reporting(read_date, "the value"))


def _date(value: object) -> object:
    return _written_date(value) if isinstance(value, str) else value


def _notice_date(value: object) -> object:
    return None if isinstance(value, str) and value.strip().lower() in ("", "-", "not yet") else _date(value)


def _share(value: object) -> Decimal:
    written_exactly = isinstance(value, str) and re.fullmatch(r"[0-9]{1,9}(?:\.[0-9]{1,99})?", value)
    if not written_exactly and type(value) not in (int, Decimal):
        raise Refusal("invalid_field", f"the share {as_sent(value)} is not a number; give 0 to 100")
    return check_share(Decimal(str(value)))


def _blank_is_null(value: object) -> object:
    return None if isinstance(value, str) and not value.strip() else value


def _lower_case(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def _only_true(value: object) -> object:
    if value is not True:  # 1 == True would pass a literal
        raise Refusal("invalid_field", f"{as_sent(value)} is not true or false; write one, without quotes")
    return value


whole, nullable = schema.int_schema, schema.nullable_schema


def list_of(kind: CoreSchema, most: int | None = None) -> CoreSchema:
    return schema.list_schema(kind, max_length=most, fail_fast=True)


# A length bound makes pydantic check the string's Unicode, which refuses lone surrogates.
TEXT = schema.str_schema(min_length=0)
NAME = published_as(
    _after(_reporting(read_name, "the value"), TEXT),
    schema.str_schema(min_length=1, max_length=MAX_NAME_CHARS),
)
OPTIONAL_NAME = _before(_blank_is_null, nullable(NAME))
DAY = _before(_date, schema.date_schema())
REPAIR_DAY = _after(_reporting(check_event_date, "the value"), DAY)
NOTICE_DAY = _before(_notice_date, nullable(schema.date_schema()))
CENTS = described(whole(ge=-MAX_AMOUNT_CENTS, le=MAX_AMOUNT_CENTS), "In the currency's smallest unit.")
SHARE = published_as(
    schema.no_info_plain_validator_function(_reporting(_share)), schema.float_schema(ge=0, le=100)
)
CURRENCY = described(_after(_reporting(read_currency), TEXT), "An ISO 4217 code.")
REVISION = described(whole(ge=0, le=MAX_REVISION), "Orders resubmissions: the higher wins.")
YES_OR_NO = schema.bool_schema()
TRUE = _before(_reporting(_only_true), schema.literal_schema([True]))
STATE = _before(_lower_case, nullable(schema.literal_schema(list(get_args(RegisterState)))))
NOTES = published_as(
    schema.any_schema(),
    nullable(schema.union_schema([schema.list_schema(schema.str_schema()), schema.str_schema()])),
)
