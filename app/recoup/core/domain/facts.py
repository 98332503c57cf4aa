"""The facts that an account is kept from. The last four record what people did elsewhere."""

from datetime import date
from decimal import Decimal
from typing import Annotated, Any, Literal, NamedTuple

from recoup.core.domain.agreement import Agreement
from recoup.core.domain.kinds import Kind
from recoup.core.domain.packet import ClaimLine

MAX_FACT_BYTES = 4 * 1024 * 1024
MAX_CLAIM_BYTES = 64 * 1024  # and every other kind but agreements and issued memos
MAX_CLAIM_LINES = 100
MAX_ISSUED_LINES = 50_000

Day = date  # a field that is itself called `date` hides the type


class AgreementFact(NamedTuple):
    """One of a supplier's agreements."""

    supplier: Annotated[str, Kind.NAME]
    reference: Annotated[str, Kind.NAME]
    currency: Annotated[str, Kind.CURRENCY]
    terms: Agreement
    unread_terms: tuple[str, ...] = ()


class SuppliedLine(NamedTuple):
    """The line's amounts are in `currency`."""

    supplier: Annotated[str, Kind.NAME]
    currency: Annotated[str, Kind.CURRENCY]
    line: ClaimLine


class ClaimFact(NamedTuple):
    """A claim that a dealer made. Its key has no supplier, so a correction moves it and never doubles it."""

    claim: Annotated[str, Kind.NAME]
    lines: tuple[SuppliedLine, ...]
    unread_terms: tuple[str, ...] = ()


class Teardown(NamedTuple):
    """Replaces the claim's own finding."""

    claim: Annotated[str, Kind.NAME]
    finding: Annotated[str, Kind.PROSE]
    part: Annotated[str | None, Kind.NAME] = None


class Notice(NamedTuple):
    """Replaces the claim's notice date, for this supplier only."""

    claim: Annotated[str, Kind.NAME]
    supplier: Annotated[str, Kind.NAME]
    date: Annotated[Day, Kind.EVENT_DAY]


class Reversal(NamedTuple):
    """Takes back some of what was paid for a claim, in the claim's currency. With no `cents`, all of it."""

    reference: Annotated[str, Kind.NAME]
    claim: Annotated[str, Kind.NAME]
    part: Annotated[str | None, Kind.NAME] = None
    cents: Annotated[int | None, Kind.LIMIT] = None


class Rate(NamedTuple):
    """Units of `to` for one of `from`, from this day on."""

    from_: Annotated[str, Kind.CURRENCY]
    to: Annotated[str, Kind.CURRENCY]
    date: Annotated[Day, Kind.EVENT_DAY]
    rate: Annotated[Decimal, Kind.RATE]


class IssuedLine(NamedTuple):
    claim: Annotated[str, Kind.NAME]
    part: Annotated[str, Kind.NAME]
    cents: Annotated[int, Kind.CENTS]


class IssuedMemo(NamedTuple):
    """A memo that a person issued in their own system, with its amounts. It is due in 30 days by default."""

    supplier: Annotated[str, Kind.NAME]
    number: Annotated[str, Kind.NAME]
    date: Annotated[Day, Kind.EVENT_DAY]
    currency: Annotated[str, Kind.CURRENCY]
    lines: tuple[IssuedLine, ...]
    due_date: Annotated[Day | None, Kind.EVENT_DAY] = None


class Response(NamedTuple):
    """What the supplier accepted of one claim on one memo."""

    supplier: Annotated[str, Kind.NAME]
    number: Annotated[str, Kind.NAME]
    claim: Annotated[str, Kind.NAME]
    accepted_cents: Annotated[int, Kind.CENTS]
    part: Annotated[str | None, Kind.NAME] = None
    reason: Annotated[str | None, Kind.PROSE] = None


class CreditFact(NamedTuple):
    """Pays the memo that it names, or else the earliest that billed its claim."""

    supplier: Annotated[str, Kind.NAME]
    reference: Annotated[str, Kind.NAME]
    cents: Annotated[int, Kind.LIMIT]
    currency: Annotated[str, Kind.CURRENCY]
    date: Annotated[Day, Kind.EVENT_DAY]
    number: Annotated[str | None, Kind.NAME] = None
    claim: Annotated[str | None, Kind.NAME] = None


class WriteOff(NamedTuple):
    """What a person gave up of a memo, in its currency."""

    supplier: Annotated[str, Kind.NAME]
    reference: Annotated[str, Kind.NAME]
    number: Annotated[str, Kind.NAME]
    cents: Annotated[int, Kind.LIMIT]
    date: Annotated[Day, Kind.EVENT_DAY]


FactKind = Literal[
    "agreement",
    "claim",
    "teardown",
    "notice",
    "reversal",
    "rate",
    "issued",
    "response",
    "credit",
    "write_off",
]


class Layout(NamedTuple):
    shape: Any
    key: tuple[str, ...]  # its fields, as JSON names them


FACTS: dict[FactKind, Layout] = {
    "agreement": Layout(AgreementFact, ("supplier", "reference")),
    "claim": Layout(ClaimFact, ("claim",)),
    "teardown": Layout(Teardown, ("claim", "part")),
    "notice": Layout(Notice, ("claim", "supplier")),
    "reversal": Layout(Reversal, ("reference",)),
    "rate": Layout(Rate, ("from", "to", "date")),
    "issued": Layout(IssuedMemo, ("supplier", "number")),
    "response": Layout(Response, ("supplier", "number", "claim", "part")),
    "credit": Layout(CreditFact, ("supplier", "reference")),
    "write_off": Layout(WriteOff, ("supplier", "reference")),
}


class Fact(NamedTuple):
    """One version of what is said under a key."""

    kind: FactKind
    key: tuple[str, ...]  # folded; "" for a part that is not named
    body: Any  # of its kind's shape; None deletes the fact
    revision: int = 0
    recorded_ms: int | None = None
