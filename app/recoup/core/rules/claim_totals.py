"""The two steps that look across a claim's lines: its cap, and then its reversals in proportion."""

from collections import Counter, defaultdict
from math import trunc

from recoup.core.domain.messages import Step
from recoup.core.domain.money import format_money
from recoup.core.rules.pricing import exchange_rate
from recoup.core.rules.working import Working


def total_claims(workings: list[Working], cap_cents: int | None, currency: str) -> None:
    """May be run again once other lines count. The cap is used up by what counted lines finally recover."""
    reversals: dict[int, list[Working]] = defaultdict(list)
    for working in workings:
        if working.charge:
            reversals[working.charge.index].append(working)
    used_cents: Counter[str] = Counter()
    for working in (each for each in workings if not each.charge):
        working.cap = (
            None if cap_cents is None else _cap(working, cap_cents, used_cents[working.key[0]], currency)
        )
        left_cents = _reverse(working, reversals[working.index], currency)
        if working.counted:
            used_cents[working.key[0]] += max(left_cents, 0)


def over_cap(cents: int, cap_cents: int, used_cents: int) -> int:
    """What the cap takes off. A negative line is held to the whole cap."""
    return max(cents - max(cap_cents - used_cents, 0), 0) if cents > 0 else min(cents + cap_cents, 0)


def left_after_reversals(worth_cents: int, paid_cents: int, unreversed_cents: int) -> int:
    return worth_cents * unreversed_cents // paid_cents if paid_cents > 0 else 0


def _cap(working: Working, cap_cents: int, used_here_cents: int, currency: str) -> Step | None:
    cents = working.shares_cents
    used_cents = used_here_cents + (working.line.cap_used_cents or 0) if cents > 0 else 0
    if not (over_cents := over_cap(cents, cap_cents, used_cents)):
        return None
    used = f", of which its other lines use {format_money(used_cents, currency)}" if used_cents else ""
    worth, cap = format_money(abs(cents), currency), format_money(cap_cents, currency)
    text = f"{worth} is over the cap of {cap} a claim{used}"
    return {"term": "cap_per_claim_cents", "text": text, "cents": -over_cents}


def _reverse(charge: Working, reversals: list[Working], currency: str) -> int:
    """What is left of the charge's worth. A reversal takes its share, rate and cap, whatever it states."""
    left_cents, paid_cents, own = charge.worth_cents, charge.paid_cents, charge.line.currency or currency
    rate, unreversed_cents = exchange_rate(charge, currency), paid_cents
    for reversal in reversals:
        unreversed_cents = max(unreversed_cents + reversal.paid_cents, 0)
        after_cents = left_after_reversals(charge.worth_cents, paid_cents, unreversed_cents)
        reversal.parts_share_cents, left_cents = after_cents - left_cents, after_cents
        reversal.converted_cents = None if rate is None else trunc(reversal.paid_cents * rate)
        reversal.share, reversal.labour_barred = (
            charge.share,
            charge.labour_barred and bool(reversal.line.labour_cents),
        )
        taken = f"{format_money(-reversal.paid_cents, own)} of the {format_money(paid_cents, own)} paid"
        left = f"{format_money(left_cents, currency)} of {format_money(charge.worth_cents, currency)}"
        text = f"reverses {taken}, which leaves {left}"
        cents = reversal.shares_cents - (reversal.converted_cents or 0)
        reversal.steps = [{"term": "reversal", "text": text, "cents": cents}] if charge.share else []
    return left_cents
