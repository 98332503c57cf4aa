"""The JSON inputs: the declared fields, and what only JSON has. Descriptions are published in schemas/."""

from typing import Annotated, Any, Literal, NotRequired

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, WithJsonSchema

from recoup.core.domain.agreement import Agreement
from recoup.core.domain.packet import MAX_PACKET_LINES, ClaimLine, Credit, Packet, Withdrawal
from recoup.core.domain.vocabulary import RegisterState
from recoup.intake.json.kinds import Currency, Day, Name, OptionalName, Text, json_object, members_of
from recoup.intake.json.objects import as_sent


def _list_of(shape: Any) -> Any:
    return Annotated[list[shape], Field(max_length=MAX_PACKET_LINES, fail_fast=True)]


def _row_or_null(value: object) -> object:
    """Senders have their own uses for a key called `source`, and those stay ignored."""
    return value if isinstance(value, dict) and value.keys() >= {"file", "row", "quote"} else None


def _only_true(value: object) -> object:
    if value is not True:  # 1 == True would pass a literal
        raise ValueError(f"{as_sent(value)} is not true or false; write one, without quotes")
    return value


def _lower_case(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


SourceInput = json_object(
    "SourceInput",
    {
        "file": Text,
        "sheet": NotRequired[Text | None],
        "row": Annotated[int, Field(ge=1, le=2**31)],
        "quote": Text,
    },
    "The spreadsheet row that this came from. It is cited in place of the JSON.",
)
ReaderWarningInput = json_object(
    "ReaderWarningInput",
    {"reason": Name, "message": Text, "line": NotRequired[Annotated[int, Field(ge=0)] | None]},
    "Noticed when the packet was made from a schedule, and repeated on the decision. `line` indexes `lines`.",
)
PeriodInput = json_object("PeriodInput", {"from": Day, "to": Day})

_CURRENCY = {"currency": NotRequired[Currency | None]}
_SOURCE = {"source": NotRequired[Annotated[SourceInput | None, BeforeValidator(_row_or_null)]]}
_NOTES = {"type": ["array", "string", "null"], "description": "Never read: they decide nothing."}

AgreementInput = json_object("AgreementInput", members_of(Agreement) | _CURRENCY | _SOURCE)
ClaimLineInput = json_object(
    "ClaimLineInput", members_of(ClaimLine, ClaimLine._field_defaults.keys() - {"currency"}) | _SOURCE
)
CreditInput = json_object("CreditInput", members_of(Credit) | _CURRENCY)
PacketInput = json_object(
    "PacketInput",
    {
        **members_of(Packet, ["sample"]),
        "period": NotRequired[PeriodInput | None],
        "agreement": AgreementInput | None,
        "lines": _list_of(ClaimLineInput),
        "credits": _list_of(CreditInput),
        "reader_warnings": NotRequired[Annotated[list[ReaderWarningInput], Field(fail_fast=True)]],  # type: ignore[valid-type]
        "unread_terms": NotRequired[_list_of(Text)],
        "notes": NotRequired[Annotated[Any, WithJsonSchema(_NOTES)]],
    },
    Packet.__doc__,
)
WithdrawalInput = json_object(
    "WithdrawalInput",
    members_of(Withdrawal) | {"withdrawn": Annotated[Literal[True], BeforeValidator(_only_true)]},
    Withdrawal.__doc__,
)


class RegisterRowInput(BaseModel):
    """The state of the relationship with a supplier, or for one of its parts or packets."""

    model_config = ConfigDict(strict=True)

    supplier: Name
    part: OptionalName = None
    packet_id: OptionalName = None
    state: Annotated[RegisterState | None, BeforeValidator(_lower_case)] = Field(
        alias="register", description="Null deletes the row."
    )
