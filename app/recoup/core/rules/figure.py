"""The figure: which lines count and what each is worth. Nothing here sees the register or a model."""

from dataclasses import replace
from datetime import date
from typing import NamedTuple

from recoup.core.domain.money import share_of
from recoup.core.domain.names import fold, loose_forms
from recoup.core.domain.packet import Agreement, ClaimLine, Packet
from recoup.core.findings.codes import Codebook, Coding
from recoup.core.rules.policy import Policy
from recoup.core.rules.reversals import settle_claims
from recoup.core.rules.rulings import NO_RULINGS, Rulings
from recoup.core.rules.working import Working


class Figure(NamedTuple):
    workings: list[Working]
    credits_cents: int
    recoverable_cents: int
    rulings: Rulings
    arrived: date


def compute_figure(
    packet: Packet, policy: Policy, rulings: Rulings = NO_RULINGS, arrived: date = date.max
) -> Figure:
    """Nothing in the packet can have happened after the day on which it `arrived`."""
    agreement = packet.agreement
    coverage = _Coverage(agreement.covered_parts if agreement else ())
    workings = [_coded(index, line, policy.codebook, rulings) for index, line in enumerate(packet.lines)]
    for working in workings:
        _test_finding(working, rulings)
        if policy.eligibility.excludes(working.line):
            working.exclusions.append("ineligible_claim")
        if agreement is None:
            working.exclusions.append("outside_agreement")
            continue
        _test_coverage(working, agreement, coverage, arrived)
        if not working.is_reversal:
            _test_notice(working, agreement, arrived)
        _price(working, agreement)
    settle_claims(workings, rulings.answered)
    for working in workings:
        if working.exclusions:
            working.unsettled.clear()  # no answer could bring the line back
        working.counted = working.is_open
    # A negative credit is subtracted as if positive, so that it can never raise the figure.
    credits_cents = sum(abs(credit.cents) for credit in packet.credits)
    counted_cents = sum(working.worth_cents for working in workings if working.counted)
    return Figure(workings, credits_cents, counted_cents - credits_cents, rulings, arrived)


class _Coverage:
    def __init__(self, covered_parts: tuple[str, ...]) -> None:
        self.exact = {fold(part): part for part in covered_parts}
        self._loose: dict[str, str] | None = None

    def near_match(self, part: str) -> str | None:
        if self._loose is None:
            self._loose = {form: name for name in self.exact.values() for form in loose_forms(name)}
        return next((self._loose[form] for form in sorted(loose_forms(part)) if form in self._loose), None)


def _coded(index: int, line: ClaimLine, codebook: Codebook, rulings: Rulings) -> Working:
    coding = written = codebook.read(line.claim, line.finding)
    recoded = None if written.rolled_up else rulings.recodes.get(index)
    if recoded == "rolled_up_line":
        coding = Coding(None, True, None)
    elif recoded:
        coding = replace(written, fault=recoded)
    return Working(index, line, (fold(line.claim), fold(line.part)), written.code, recoded, coding)


def _test_finding(working: Working, rulings: Rulings) -> None:
    coding = working.coding
    if coding.rolled_up:
        working.exclusions.append("rolled_up_line")
    if coding.fault is None:
        working.unsettled.append("uncoded_finding")
    elif coding.fault != "supplier_defect":
        working.exclusions.append(coding.fault)
    elif working.index in rulings.lapsed_exclusions:
        working.unsettled.append("review_lapsed")


def _test_coverage(working: Working, agreement: Agreement, coverage: _Coverage, arrived: date) -> None:
    repaired = working.line.repair_date
    if repaired <= arrived and not agreement.effective_from <= repaired <= agreement.effective_to:
        working.exclusions.append("outside_agreement")
    elif working.key[1] not in coverage.exact:
        working.near_part = coverage.near_match(working.line.part)
        if working.near_part:
            working.unsettled.append("part_near_match")
        else:
            working.exclusions.append("outside_agreement")
    if repaired > arrived:
        working.unsettled.append("future_date")


def _test_notice(working: Working, agreement: Agreement, arrived: date) -> None:
    repaired, notified = working.line.repair_date, working.line.notified_date
    if repaired > arrived:
        return  # already asked about, and no window can be counted from it
    if notified is None:
        working.unsettled.append("not_notified")
    elif notified > arrived:
        working.unsettled.append("future_date")
    elif notified < repaired:
        working.unsettled.append("notice_before_repair")
    elif (notified - repaired).days > agreement.notice_window_days:
        working.exclusions.append("notice_time_barred")


def _price(working: Working, agreement: Agreement) -> None:
    line = working.line
    working.parts_share_cents = share_of(line.parts_cents, agreement.share_pct)
    if agreement.labour_recoverable:
        working.labour_share_cents = share_of(line.labour_cents, agreement.share_pct)
    else:
        working.labour_barred = line.labour_cents != 0
