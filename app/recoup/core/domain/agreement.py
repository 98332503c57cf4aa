"""A supply agreement's terms. docs/terms.md says what each means, and CONTRIBUTING.md how to add one."""

from datetime import date
from decimal import Decimal
from graphlib import CycleError, TopologicalSorter
from typing import Annotated, Literal, NamedTuple

from recoup.core.domain.kinds import Called, Kind
from recoup.core.domain.names import fold
from recoup.core.domain.place import Place
from recoup.core.errors import Refusal

DistanceUnit = Literal["mi", "km"]


class Shares(NamedTuple):
    """Percent by finding. A supplier defect's is the agreement's `share_pct`."""

    no_fault_found: Annotated[Decimal, Kind.PERCENT, Called("No fault found share")] = Decimal(0)
    customer_induced: Annotated[Decimal, Kind.PERCENT, Called("Customer induced share")] = Decimal(0)
    install_error: Annotated[Decimal, Kind.PERCENT, Called("Install error share")] = Decimal(0)
    not_analysed: Annotated[Decimal | None, Kind.PERCENT, Called("Not analysed share")] = None


class TechnicalFactor(NamedTuple):
    """Every line is shared at the rate of defects in its quarter's teardowns."""

    ntf_weight_pct: Annotated[Decimal, Kind.PERCENT, Called("NTF weight")] = Decimal(0)
    min_sample: Annotated[int, Kind.COUNT, Called("Minimum sample")] = 1
    default_pct: Annotated[Decimal | None, Kind.PERCENT, Called("Default factor")] = None


class Successor(NamedTuple):
    """A part that is covered, for repairs from a day, if the one that it replaces is."""

    part: Annotated[str, Kind.NAME]
    replaces: Annotated[str, Kind.NAME]
    from_: Annotated[date, Kind.DAY]


class Agreement(NamedTuple):
    reference: Annotated[str | None, Kind.NAME]
    effective_from: Annotated[date, Kind.DAY]
    effective_to: Annotated[date, Kind.DAY]
    share_pct: Annotated[Decimal, Kind.PERCENT]
    labour_recoverable: Annotated[bool, Kind.YES_OR_NO]
    notice_window_days: Annotated[int, Kind.DAYS]
    covered_parts: Annotated[tuple[str, ...], Kind.NAMES]
    labour_term: Place
    shares: Annotated[Shares | None, Kind.GROUP, Called("Shares by finding")] = None
    dealer_codes: Annotated[bool, Kind.YES_OR_NO, Called("Dealer codes")] = False
    technical_factor: Annotated[TechnicalFactor | None, Kind.GROUP, Called("Technical factor")] = None
    max_months: Annotated[int | None, Kind.MONTHS, Called("Months limit")] = None
    max_distance: Annotated[Decimal | None, Kind.QUANTITY, Called("Distance limit")] = None
    distance_unit: Annotated[DistanceUnit | None, Kind.CHOICE, Called("Distance unit")] = None
    claim_types: Annotated[tuple[str, ...] | None, Kind.NAMES, Called("Claim types")] = None
    notice_from: Annotated[Literal["repair", "paid"], Kind.CHOICE, Called("Notice from")] = "repair"
    successors: Annotated[tuple[Successor, ...], Kind.GROUPS, Called("Successors")] = ()
    parts_basis: Annotated[Literal["paid", "net"], Kind.CHOICE, Called("Parts basis")] = "paid"
    handling_pct: Annotated[Decimal, Kind.PERCENT, Called("Handling")] = Decimal(0)
    labour_rate_cap_cents: Annotated[int | None, Kind.LIMIT, Called("Labour rate cap")] = None
    standard_time: Annotated[bool, Kind.YES_OR_NO, Called("Standard time")] = False
    other_recoverable: Annotated[bool, Kind.YES_OR_NO, Called("Other costs recoverable")] = False
    cap_per_claim_cents: Annotated[int | None, Kind.LIMIT, Called("Cap per claim")] = None

    @property
    def has_options(self) -> bool:
        """Whether it says more than a flat share of proven defects."""
        return self[-len(_NO_OPTIONS) :] != _NO_OPTIONS


_NO_OPTIONS = tuple(Agreement._field_defaults.values())


def check_terms(terms: Agreement) -> None:
    """Raises Refusal for terms that are each possible, but not together."""
    if terms.effective_to < terms.effective_from:
        cause = f"effective_to {terms.effective_to} is before effective_from {terms.effective_from}"
        raise Refusal("invalid_date", f"{cause}; correct it")
    if contradiction := _contradiction(terms):
        raise Refusal("invalid_field", contradiction)


def _contradiction(terms: Agreement) -> str | None:
    if terms.technical_factor and (terms.shares or terms.dealer_codes):
        other = "shares by finding" if terms.shares else "dealer_codes"
        return f"a technical_factor gives every line one share, so it cannot stand with {other}; keep one"
    if terms.technical_factor and terms.technical_factor.min_sample < 1:
        return "the technical_factor's min_sample is 0, and an empty sample gives no factor; give 1 or more"
    if terms.claim_types == ():
        return "claim_types is empty, so no claim could count; name the types, or leave it out"
    if circular := _replacing_itself(terms.successors):
        return f"the successors make part {circular} replace itself; correct them"
    return None


def _replacing_itself(successors: tuple[Successor, ...]) -> str | None:
    replaced: dict[str, set[str]] = {}
    for each in successors:
        replaced.setdefault(fold(each.part), set()).add(fold(each.replaces))
    try:
        TopologicalSorter(replaced).prepare()
    except CycleError as cycle:
        return next(each.part for each in successors if fold(each.part) == cycle.args[1][0])
    return None
