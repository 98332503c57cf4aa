"""The JSON inputs. Their docstrings and descriptions are published in schemas/."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from decimal import Decimal

from pydantic_core.core_schema import no_info_before_validator_function

from recoup.core.packet import MAX_PACKET_LINES
from recoup.core.vocabulary import RegisterState
from recoup.intake import json_kinds as kind
from recoup.intake.fields import MAX_NOTICE_DAYS
from recoup.intake.json_kinds import list_of, nullable, whole
from recoup.intake.json_objects import described, member, object_of


@dataclass
class PeriodInput:
    first: date = member(kind.DAY, key="from")
    last: date = member(kind.DAY, key="to")


@dataclass
class SourceInput:
    """The spreadsheet row that this came from. It is cited in place of the JSON."""

    file: str = member(kind.TEXT)
    sheet: str | None = member(nullable(kind.TEXT), None)
    row: int = member(whole(ge=1, le=2**31))
    quote: str = member(kind.TEXT)


@dataclass
class ReaderWarningInput:
    """Something noticed when the packet was made from a schedule. It is repeated on the decision."""

    reason: str = member(kind.NAME)
    message: str = member(kind.TEXT)
    line: int | None = member(described(nullable(whole(ge=0)), "An index into `lines`."), None)


def _row_or_null(value: object) -> object:
    """Senders have their own uses for a key called `source`, and those stay ignored."""
    return value if isinstance(value, dict) and value.keys() >= {"file", "row", "quote"} else None


_SOURCE = no_info_before_validator_function(_row_or_null, nullable(object_of(SourceInput)))


@dataclass
class AgreementInput:
    reference: str | None = member(kind.OPTIONAL_NAME, None)
    effective_from: date = member(kind.DAY)
    effective_to: date = member(kind.DAY)
    share_pct: Decimal = member(kind.SHARE)
    labour_recoverable: bool = member(kind.YES_OR_NO)
    notice_window_days: int = member(whole(ge=0, le=MAX_NOTICE_DAYS))
    covered_parts: list[str] = member(list_of(kind.NAME))
    currency: str | None = member(nullable(kind.CURRENCY), None)
    source: SourceInput | None = member(_SOURCE, None)


@dataclass
class ClaimLineInput:
    claim: str = member(kind.NAME)
    repair_date: date = member(kind.REPAIR_DAY)
    part: str = member(kind.NAME)
    parts_cents: int = member(kind.CENTS)
    labour_cents: int = member(kind.CENTS)
    notified_date: date | None = member(kind.NOTICE_DAY, None)
    finding: str | None = member(nullable(kind.TEXT))
    currency: str | None = member(nullable(kind.CURRENCY), None)
    source: SourceInput | None = member(_SOURCE, None)


@dataclass
class CreditInput:
    reference: str | None = member(kind.OPTIONAL_NAME, None)
    cents: int = member(kind.CENTS)
    currency: str | None = member(nullable(kind.CURRENCY), None)


@dataclass
class PacketInput:
    """One supplier's claims for one part and period, with the agreement and the credits already received."""

    packet_id: str = member(kind.NAME)
    supplier: str = member(kind.NAME)
    part: str = member(kind.NAME)
    currency: str = member(kind.CURRENCY)
    commodity: str | None = member(kind.OPTIONAL_NAME, None)
    revision: int | None = member(nullable(kind.REVISION), None)
    period: PeriodInput | None = member(nullable(object_of(PeriodInput)), None)
    agreement: AgreementInput | None = member(nullable(object_of(AgreementInput)))
    lines: list[ClaimLineInput] = member(list_of(object_of(ClaimLineInput), MAX_PACKET_LINES))
    credits: list[CreditInput] = member(list_of(object_of(CreditInput), MAX_PACKET_LINES))
    reader_warnings: Sequence[ReaderWarningInput] = member(list_of(object_of(ReaderWarningInput)), ())
    notes: object = member(described(kind.NOTES, "Never read: they decide nothing."), None)


@dataclass
class WithdrawalInput:
    """Withdraws a packet: its current revision, unless one is given."""

    supplier: str = member(kind.NAME)
    packet_id: str = member(kind.NAME)
    withdrawn: bool = member(kind.TRUE)
    revision: int | None = member(nullable(kind.REVISION), None)


@dataclass
class RegisterRowInput:
    """The state of the relationship with a supplier, or for one of its parts or packets."""

    supplier: str = member(kind.NAME)
    part: str | None = member(kind.OPTIONAL_NAME, None)
    packet_id: str | None = member(kind.OPTIONAL_NAME, None)
    register: RegisterState | None = member(described(kind.STATE, "Null deletes the row."))
