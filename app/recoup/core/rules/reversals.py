"""Sets each reversal against its charge, and finds the charges that repeat. Order never moves the figure."""

from collections import defaultdict
from collections.abc import Container
from dataclasses import replace

from recoup.core.domain.vocabulary import QuestionReason
from recoup.core.rules.working import ClaimKey, Working

Answered = Container[tuple[QuestionReason, int | None]]

_MAX_CHARGES_COMPARED = 100  # of one claim; past that its reversals are asked about


def pair_reversals(workings: list[Working], answered: Answered) -> None:
    """Each line has been tested alone."""
    by_claim: dict[str, list[Working]] = defaultdict(list)
    for working in workings:
        by_claim[working.key[0]].append(working)
    for lines in by_claim.values():
        if len(lines) > 1:
            _pair(lines)
            _mark_repeats(lines, answered)


def _pair(lines: list[Working]) -> None:
    """By claim id alone: a core credit is often booked under another part number."""
    charges = [line for line in lines if line.is_charge]
    reversals = [line for line in lines if line.is_reversal]
    for reversal in sorted(reversals, key=lambda each: (each.paid_cents, each.key, each.line.repair_date)):
        if not charges:
            return
        likeness = [_likeness(reversal, charge) for charge in charges[:_MAX_CHARGES_COMPARED]]
        most = max(likeness)
        likeliest = [charge for charge, each in zip(charges, likeness, strict=False) if each == most]
        charge = next((each for each in reversed(likeliest) if each.index < reversal.index), likeliest[0])
        is_unclear = len(charges) > _MAX_CHARGES_COMPARED or any(
            _standing(each) != _standing(charge) for each in likeliest
        )
        # The two disagree on whether the money moved: it may be a reversal that was itself turned down.
        is_void = _is_ineligible(reversal) and not charge.exclusions
        if is_unclear or is_void or reversal.line.currency != charge.line.currency:
            reversal.unsettled.append("unmatched_reversal")
        else:
            reversal.charge = charge
            charge.reversed_cents -= reversal.paid_cents


def _likeness(reversal: Working, charge: Working) -> tuple[int, ...]:
    left_cents = charge.paid_cents - charge.reversed_cents
    return (
        left_cents > 0,
        reversal.key == charge.key,
        _is_ineligible(reversal) == _is_ineligible(charge),
        left_cents == -reversal.paid_cents,
        left_cents > -reversal.paid_cents,
        reversal.coding.fault == charge.coding.fault,
        reversal.line.repair_date == charge.line.repair_date,
        reversal.line.notified_date == charge.line.notified_date,
        -left_cents,
    )


def _standing(charge: Working) -> object:
    return charge.exclusions, charge.unsettled, charge.share


def _is_ineligible(working: Working) -> bool:
    return "ineligible_claim" in working.exclusions


def _mark_repeats(lines: list[Working], answered: Answered) -> None:
    """A claim that was turned down and then sent in again is no repeat."""
    seen: set[ClaimKey] = set()
    for working in lines:
        if working.is_live and not _is_ineligible(working):
            if working.key in seen and ("duplicate_claim", working.index) not in answered:
                working.unsettled.append("duplicate_claim")
            seen.add(working.key)


def follow_charges(workings: list[Working], in_proportion: bool) -> None:
    """Each reversal takes the standing of its charge."""
    if not any(working.gives_back for working in workings):
        return
    charges = [working for working in workings if working.is_charge]
    counted_claims = {charge.key[0] for charge in charges if charge.is_open}
    live_claims = {charge.key[0] for charge in charges if charge.is_open and charge.is_live}
    left_out = {(each.key[1], each.paid_cents) for each in charges if each.is_live and not each.is_open}
    for working in workings:
        if charge := working.charge:
            own_mark = [name for name in working.exclusions if name == "rolled_up_line"]
            working.exclusions = list(dict.fromkeys(own_mark + charge.exclusions))
            working.unsettled = charge.unsettled.copy()
            working.coding = replace(working.coding, fault=charge.coding.fault)
            working.needs_reading, working.missing = charge.needs_reading, ()
            # What is over takes nothing off here, but may reverse something that was drafted.
            is_lost = not working.is_open or (in_proportion and working.key[0] in live_claims)
            working.stray = charge.reversed_cents > charge.paid_cents and is_lost
        elif working.is_reversal:
            # Under an id of its own, it may be the reversal of a charge that does not count.
            working.stray = not working.is_open or (working.key[1], -working.paid_cents) in left_out
        elif working.gives_back:
            working.stray = not working.is_open and working.key[0] in counted_claims
