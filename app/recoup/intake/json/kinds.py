"""What JSON may hold for each kind of field, as pydantic types."""

import re
from collections.abc import Callable, Mapping
from datetime import date
from decimal import Decimal
from typing import Annotated, Any, NotRequired, TypeVar, cast

from pydantic import AfterValidator, BeforeValidator, Field, PlainValidator, WithJsonSchema
from typing_extensions import TypedDict

from recoup.core.domain.kinds import Declared, Kind, declared
from recoup.core.domain.money import MAX_AMOUNT_CENTS
from recoup.core.domain.packet import MAX_NAME_CHARS, MAX_REVISION
from recoup.core.errors import Refusal
from recoup.intake.json.objects import as_sent
from recoup.intake.values.currencies import read_currency
from recoup.intake.values.dates import check_event_date, is_no_date, read_date
from recoup.intake.values.fields import MAX_NOTICE_DAYS, check_share, read_name

T = TypeVar("T")


def _reporting(read: Callable[..., T], *what: str) -> Callable[[Any], T]:
    """Pydantic adds the field's path only to a ValueError."""

    def validate(value: Any) -> T:
        try:
            return read(value, *what)
        except Refusal as refusal:
            raise ValueError(refusal) from None

    return validate


def _day(value: object) -> object:
    return read_date(value, "the value") if isinstance(value, str) else value


def _percent(value: object) -> Decimal:
    written_exactly = isinstance(value, str) and re.fullmatch(r"[0-9]{1,9}(?:\.[0-9]{1,99})?", value)
    if not written_exactly and type(value) not in (int, Decimal):
        raise Refusal("invalid_field", f"the share {as_sent(value)} is not a number; give 0 to 100")
    return check_share(Decimal(str(value)))


def _label(value: object) -> str:
    """Senders' systems have codes of every type."""
    return " ".join(str(value).encode(errors="replace").decode()[:MAX_NAME_CHARS].split())


def _blank_is_null(value: object) -> object:
    return None if isinstance(value, str) and not value.strip() else value


def _no_date_is_null(value: object) -> object:
    return None if isinstance(value, str) and is_no_date(value) else value


# A length bound makes pydantic check the string's Unicode, which refuses lone surrogates.
Text = Annotated[str, Field(min_length=0)]
Name = Annotated[
    Text,
    AfterValidator(_reporting(read_name, "the value")),
    WithJsonSchema({"type": "string", "minLength": 1, "maxLength": MAX_NAME_CHARS}),
]
OptionalName = Annotated[Name | None, BeforeValidator(_blank_is_null)]
Day = Annotated[date, BeforeValidator(_reporting(_day))]
Currency = Annotated[Text, AfterValidator(_reporting(read_currency)), Field(description="An ISO 4217 code.")]

_TYPES: dict[Kind, Any] = {
    Kind.NAME: Name,
    Kind.NAMES: Annotated[list[Name], Field(fail_fast=True), AfterValidator(tuple)],
    Kind.LABEL: Annotated[str, PlainValidator(_label, json_schema_input_type=Any)],
    Kind.PROSE: Annotated[Text | None, AfterValidator(lambda text: (text or "").strip())],
    Kind.DAY: Day,
    Kind.EVENT_DAY: Annotated[Day, AfterValidator(_reporting(check_event_date, "the value"))],
    Kind.DAYS: Annotated[int, Field(ge=0, le=MAX_NOTICE_DAYS)],
    Kind.CENTS: Annotated[
        int, Field(ge=-MAX_AMOUNT_CENTS, le=MAX_AMOUNT_CENTS, description="In the currency's smallest unit.")
    ],
    Kind.PERCENT: Annotated[
        Decimal,
        PlainValidator(_reporting(_percent)),
        WithJsonSchema({"type": "number", "minimum": 0, "maximum": 100}),
    ],
    Kind.YES_OR_NO: bool,
    Kind.CURRENCY: Currency,
    Kind.REVISION: Annotated[
        int, Field(ge=0, le=MAX_REVISION, description="The higher wins a resubmission.")
    ],
}


def json_object(name: str, members: Mapping[str, Any], description: str | None = None) -> Any:
    made = cast(Any, TypedDict)(name, members)
    made.__doc__, made.__pydantic_config__ = description, {"strict": True}
    return made


def members_of(shape: Any) -> dict[str, Any]:
    """A JSON member for each declared field."""
    return {field.name: _member(field) for field in declared(shape)}


def build(shape: Any, valid: Mapping[str, Any], **others: object) -> Any:
    """From what those members validated. Null stands for a field's default."""
    for field in declared(shape):
        if (value := valid.get(field.name)) is not None or not field.optional:
            others[field.name] = value
    return shape(**others)


def _member(field: Declared) -> Any:
    if not (field.nullable or field.optional):
        return _TYPES[field.kind]
    is_null = _no_date_is_null if field.kind is Kind.EVENT_DAY else _blank_is_null
    return NotRequired[Annotated[_TYPES[field.kind] | None, BeforeValidator(is_null)]]
