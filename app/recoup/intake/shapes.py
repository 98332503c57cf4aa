"""The JSON inputs, as pydantic models. Import this late: text packets do not need pydantic."""

import re
from collections.abc import Callable
from datetime import date
from decimal import Decimal
from typing import Annotated, Any, Literal, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SkipValidation,
    ValidationError,
    WithJsonSchema,
)
from pydantic_core import ErrorDetails

from recoup.core.errors import Refusal, RefusalReason
from recoup.core.money import MAX_AMOUNT_CENTS
from recoup.core.packet import MAX_NAME_CHARS, MAX_PACKET_LINES, MAX_REVISION
from recoup.core.remembering import remembered
from recoup.core.vocabulary import RegisterState
from recoup.intake.currencies import read_currency
from recoup.intake.dates import check_event_date, read_date
from recoup.intake.fields import MAX_NOTICE_DAYS, check_share, read_name, shown
from recoup.intake.json_text import Path

T = TypeVar("T")
Model = TypeVar("Model", bound=BaseModel)


def _reporting(read: Callable[[Any], T]) -> Callable[[Any], T]:
    """Pydantic adds the field's path only to a ValueError."""

    def validate(value: Any) -> T:
        try:
            return read(value)
        except Refusal as refusal:
            raise ValueError(refusal) from None

    return validate


def _name(value: str) -> str:
    """Most cells are names, so this does without the wrapper."""
    try:
        return read_name(value, "the value")
    except Refusal as refusal:
        raise ValueError(refusal) from None


def _date(value: object) -> object:
    return _written_date(value) if isinstance(value, str) else value


_written_date = remembered(_reporting(lambda value: read_date(value, "the value")))


def _notice_date(value: object) -> object:
    return None if isinstance(value, str) and value.strip().lower() in ("", "-", "not yet") else _date(value)


def _share(value: object) -> Decimal:
    written_exactly = isinstance(value, str) and re.fullmatch(r"[0-9]{1,9}(?:\.[0-9]{1,99})?", value)
    if not written_exactly and type(value) not in (int, Decimal):
        raise Refusal("invalid_field", f"the share {_as_sent(value)} is not a number; give 0 to 100")
    return check_share(Decimal(str(value)))


def _blank_is_null(value: object) -> object:
    return None if isinstance(value, str) and not value.strip() else value


def _lower_case(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def _only_true(value: object) -> object:
    if value is not True:  # 1 == True would pass a Literal
        raise Refusal("invalid_field", f"{_as_sent(value)} is not true or false; write one, without quotes")
    return value


# A length bound makes pydantic check the string's Unicode, which refuses lone surrogates.
Text = Annotated[str, Field(min_length=0)]
Name = Annotated[
    Text,
    AfterValidator(_name),
    WithJsonSchema({"type": "string", "minLength": 1, "maxLength": MAX_NAME_CHARS}),
]
OptionalName = Annotated[Name | None, BeforeValidator(_blank_is_null)]
Day = Annotated[date, BeforeValidator(_date)]
RepairDay = Annotated[Day, AfterValidator(_reporting(lambda day: check_event_date(day, "the value")))]
NoticeDay = Annotated[date | None, BeforeValidator(_notice_date)]
Cents = Annotated[
    int,
    Field(ge=-MAX_AMOUNT_CENTS, le=MAX_AMOUNT_CENTS, description="In the currency's smallest unit."),
]
Share = Annotated[
    Decimal,
    BeforeValidator(_reporting(_share)),
    WithJsonSchema({"type": "number", "minimum": 0, "maximum": 100}),
]
Currency = Annotated[Text, AfterValidator(_reporting(read_currency)), Field(description="An ISO 4217 code.")]
Revision = Annotated[int, Field(ge=0, le=MAX_REVISION, description="Orders resubmissions: the higher wins.")]


class _Input(BaseModel):
    model_config = ConfigDict(strict=True, extra="ignore", defer_build=True)


class PeriodInput(_Input):
    first: Day = Field(alias="from")
    last: Day = Field(alias="to")


class SourceInput(_Input):
    """The spreadsheet row that this came from. It is cited in place of the JSON."""

    file: Text
    sheet: Text | None = None
    row: int = Field(ge=1, le=2**31)
    quote: Text


class ReaderWarningInput(_Input):
    """Something noticed when the packet was made from a schedule. It is repeated on the decision."""

    reason: Name
    message: Text
    line: int | None = Field(None, ge=0, description="An index into `lines`.")


def _row_or_null(value: object) -> object:
    """Senders have their own uses for a key called `source`, and those stay ignored."""
    return value if isinstance(value, dict) and value.keys() >= {"file", "row", "quote"} else None


OptionalSource = Annotated[SourceInput | None, BeforeValidator(_row_or_null)]


class AgreementInput(_Input):
    reference: OptionalName = None
    effective_from: Day
    effective_to: Day
    share_pct: Share
    labour_recoverable: bool
    notice_window_days: int = Field(ge=0, le=MAX_NOTICE_DAYS)
    covered_parts: list[Name] = Field(fail_fast=True)
    currency: Currency | None = None
    source: OptionalSource = None


class ClaimLineInput(_Input):
    claim: Name
    repair_date: RepairDay
    part: Name
    parts_cents: Cents
    labour_cents: Cents
    notified_date: NoticeDay = None
    finding: Text | None
    currency: Currency | None = None
    source: OptionalSource = None


class CreditInput(_Input):
    reference: OptionalName = None
    cents: Cents
    currency: Currency | None = None


class PacketInput(_Input):
    """One supplier's claims for one part and period, with the agreement and the credits already received."""

    packet_id: Name
    supplier: Name
    part: Name
    currency: Currency
    commodity: OptionalName = None
    revision: Revision | None = None
    period: PeriodInput | None = None
    agreement: AgreementInput | None
    lines: list[ClaimLineInput] = Field(max_length=MAX_PACKET_LINES, fail_fast=True)
    credits: list[CreditInput] = Field(max_length=MAX_PACKET_LINES, fail_fast=True)
    reader_warnings: list[ReaderWarningInput] = Field([], fail_fast=True)
    notes: SkipValidation[list[str] | str | None] = Field(
        None, description="Never read: they decide nothing."
    )


class WithdrawalInput(_Input):
    """Withdraws a packet: its current revision, unless one is given."""

    supplier: Name
    packet_id: Name
    withdrawn: Annotated[Literal[True], BeforeValidator(_reporting(_only_true))]
    revision: Revision | None = None


class RegisterRowInput(_Input):
    """The state of the relationship with a supplier, or for one of its parts or packets."""

    supplier: Name
    part: OptionalName = None
    packet_id: OptionalName = None
    # BaseModel inherits a `register` method from ABCMeta.
    state: Annotated[RegisterState | None, BeforeValidator(_lower_case)] = Field(
        alias="register", description="Null deletes the row."
    )


def validate(model: type[Model], value: object, line_of: Callable[[Path], int | None]) -> Model:
    """Raises a `Refusal` for the first fault."""
    try:
        return model.model_validate(value)
    except ValidationError as invalid:
        error = invalid.errors(include_url=False)[0]
    reason, fault = _explain(error)
    where = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in error["loc"])
    raise Refusal(reason, f"{where[1:] or 'the record'}: {fault}", line_of(error["loc"]))


_REMEDIES = {
    "int_type": "is not a whole number; write one with no point and no quotes",
    "string_type": "is not text; put it in double quotes",
    "string_unicode": "holds half of a Unicode surrogate pair; remove it",
    "bool_type": "is not true or false; write one, without quotes",
    "date_type": "is not a date; write it as YYYY-MM-DD, in quotes",
    "list_type": "is not a list; write one, [] if it is empty",
    "model_type": "is not an object; write one in braces",
}


def _explain(error: ErrorDetails) -> tuple[RefusalReason, str]:
    kind = error["type"]
    if kind == "value_error" and isinstance(refusal := error["ctx"]["error"].args[0], Refusal):
        return refusal.reason, refusal.cause
    if kind == "missing":
        return "missing_field", "this field is required; add it"
    field = str(error["loc"][-1]) if error["loc"] else ""
    reason: RefusalReason = (
        "invalid_amount"
        if field.endswith("cents")
        else "invalid_date"
        if kind == "date_type"
        else "invalid_field"
    )
    remedy = _REMEDIES.get(kind) or f"is not allowed; {error['msg'].replace('Input', 'it', 1)}"
    return reason, f"{_as_sent(error['input'])} {remedy}"


def _as_sent(value: object) -> str:
    if isinstance(value, str):
        return shown(value)
    if isinstance(value, list | dict):
        return "the list" if isinstance(value, list) else "the object"
    return "null" if value is None else str(value).lower()[:80]
