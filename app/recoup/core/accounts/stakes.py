"""What an item's lines come to under any technical factor.

One teardown moves the factor for a whole quarter. The lines are reckoned and published again when there is
time, and until then a statement takes the difference from the little that each item keeps here.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from fractions import Fraction
from functools import cache
from typing import TypedDict

from recoup.core.accounts.books import Books, Sums, no_sums
from recoup.core.accounts.lines import placed
from recoup.core.accounts.reckoning import Reckoning
from recoup.core.accounts.valuing import Valued, sample_group
from recoup.core.domain.statements import AccountLine
from recoup.core.rules import shares
from recoup.core.rules.claim_totals import left_after_reversals, over_cap
from recoup.core.rules.pricing import share_of


class _Charge(TypedDict):
    quarter: str
    bases: list[str]  # fractions, in the agreement's currency
    cap_used_cents: int
    paid_cents: int
    unreversed_cents: int | None  # None if nothing reverses it
    uses_cap: bool
    adds: bool


class _Line(TypedDict):
    currency: str
    to_draft: str  # the total that it is drafted in
    billed_cents: int
    is_pending: bool
    is_active: bool
    in_sums: int  # what it came to when it was reckoned, and where
    in_sum_of: str
    charges: list[_Charge]


class Stake(TypedDict):
    """The lines under one agreement, in the order in which they use up its cap."""

    agreement: str  # the digest of its version
    lines: list[_Line]


def stakes_of(reckoning: Reckoning) -> list[Stake]:
    by_agreement: dict[str, list[_Line]] = {}
    for part, valued in reckoning.valuation.parts.items():
        if valued.contract and valued.contract.fact.terms.technical_factor:
            lines = by_agreement.setdefault(valued.contract.version["digest"], [])
            lines.append(_line(reckoning.lines[part], valued))
    return [{"agreement": digest, "lines": lines} for digest, lines in by_agreement.items()]


def moved_by(supplier: str, stakes: Iterable[Stake], books: Books) -> Sums:
    """What the current factors add to the supplier's sums."""
    contracts, moved = {each.version["digest"]: each for each in books.contracts(supplier)}, no_sums()

    @cache
    def share(agreement: str, quarter: str) -> tuple[int, int]:
        contract = contracts[agreement]
        sample = shares.sample_from(books.sample(supplier, sample_group(contract, quarter)), quarter)
        found = shares.share_by_sample(contract.fact.terms, sample)
        return found.fraction.as_integer_ratio() if found else (0, 1)

    for stake in stakes:
        cap_cents, used_cents = contracts[stake["agreement"]].fact.terms.cap_per_claim_cents, 0
        for line in stake["lines"]:
            worth_cents = 0
            for charge in line["charges"]:
                cents = _worth(charge, share(stake["agreement"], charge["quarter"]), cap_cents, used_cents)
                used_cents += max(cents, 0) if charge["uses_cap"] else 0
                worth_cents += cents if charge["adds"] else 0
            name, cents = placed(worth_cents, line["billed_cents"], line["is_pending"], line["is_active"])
            total: Counter[str] = moved["total", line["currency"]]
            total[line["to_draft"] if name == "draft" else name] += cents
            total[line["in_sum_of"]] -= line["in_sums"]
    return moved


def _worth(charge: _Charge, share: tuple[int, int], cap_cents: int | None, used_cents: int) -> int:
    cents = 0
    for base in charge["bases"]:
        over, _, under = base.partition("/")
        cents += share_of(int(over), share[0], share[1] * int(under or 1))
    if cap_cents is not None:
        cents -= over_cap(cents, cap_cents, used_cents + charge["cap_used_cents"])
    if charge["unreversed_cents"] is None:
        return cents
    return left_after_reversals(cents, charge["paid_cents"], charge["unreversed_cents"])


def _line(line: AccountLine, valued: Valued) -> _Line:
    to_draft = "adjustment" if line["billings"] else "new"
    amounts = {to_draft: line["draft_cents"], "held": line["held_cents"], "pending": line["pending_cents"]}
    name = next((name for name, cents in amounts.items() if cents), to_draft)
    return {
        "currency": line["currency"],
        "to_draft": to_draft,
        "billed_cents": line["billed_cents"],
        "is_pending": line["status"] == "pending",
        "is_active": line["register"] == "active",
        "in_sums": amounts[name],
        "in_sum_of": name,
        "charges": list(_charges(line, valued)),
    }


def _charges(line: AccountLine, valued: Valued) -> Iterator[_Charge]:
    for working in (each for each in valued.workings if not each.charge):
        *bases, rate = working.bases or (0,)
        is_at_stake = not working.exclusions if line["status"] == "pending" else working.counted
        unreversed_cents = max(working.paid_cents - working.reversed_cents, 0)
        yield {
            "quarter": shares.quarter_of(working.line.repair_date),
            "bases": [str(Fraction(base * rate)) for base in bases if base],
            "cap_used_cents": working.line.cap_used_cents or 0,
            "paid_cents": working.paid_cents,
            "unreversed_cents": unreversed_cents if working.reversed_cents else None,
            "uses_cap": working.counted,
            "adds": is_at_stake and line["status"] != "excluded",
        }
