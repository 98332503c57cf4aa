"""The figure: which lines count and what each is worth. Nothing here sees the register or a model."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from recoup.core.codes import Codebook, Coding
from recoup.core.money import share_of
from recoup.core.names import fold, loose_forms
from recoup.core.packet import Agreement, ClaimLine, Packet
from recoup.core.reviews import NO_RULINGS, Rulings
from recoup.core.vocabulary import FindingClass, LineExclusion, QuestionReason

ClaimKey = tuple[str, str]  # folded claim id and part; with a supplier, one claim


@dataclass(slots=True)
class Working:
    """One line under the four tests."""

    index: int
    line: ClaimLine
    key: ClaimKey
    code: FindingClass | None  # the teardown's own
    reviewed_as: FindingClass | None
    coding: Coding  # the one in force
    exclusions: list[LineExclusion]  # by its code, date or part; any one keeps it out of the figure
    unsettled: list[QuestionReason]  # what keeps it out until someone answers
    parts_share_cents: int = 0
    labour_share_cents: int = 0
    labour_barred: bool = False
    near_part: str | None = None  # the covered part that this line's nearly matches
    counted: bool = False

    @property
    def worth_cents(self) -> int:
        return self.parts_share_cents + self.labour_share_cents


class Figure(NamedTuple):
    workings: list[Working]
    credits_cents: int
    recoverable_cents: int


def compute_figure(packet: Packet, codebook: Codebook, rulings: Rulings = NO_RULINGS) -> Figure:
    agreement = packet.agreement
    coverage = _Coverage(agreement.covered_parts if agreement else ())
    workings = [
        _work_out(_coded(index, line, codebook, rulings), agreement, coverage)
        for index, line in enumerate(packet.lines)
    ]
    _mark_repeats(workings, rulings)
    for working in workings:
        if working.exclusions:
            working.unsettled.clear()  # no answer could bring the line back
        working.counted = not working.exclusions and not working.unsettled
    _mark_unmatched_reversals(workings)
    # A negative credit is subtracted as if positive, so that it can never raise the figure.
    credits_cents = sum(abs(credit.cents) for credit in packet.credits)
    counted_cents = sum(working.worth_cents for working in workings if working.counted)
    return Figure(workings, credits_cents, counted_cents - credits_cents)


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
    return Working(index, line, (fold(line.claim), fold(line.part)), written.code, recoded, coding, [], [])


def _work_out(working: Working, agreement: Agreement | None, coverage: _Coverage) -> Working:
    line, coding = working.line, working.coding
    if coding.rolled_up:
        working.exclusions.append("rolled_up_line")
    if coding.fault is None:
        working.unsettled.append("uncoded_finding")
    elif coding.fault != "supplier_defect":
        working.exclusions.append(coding.fault)
    if agreement is None:
        working.exclusions.append("outside_agreement")
        return working
    _test_coverage(working, agreement, coverage)
    _test_notice(working, agreement)
    working.parts_share_cents = share_of(line.parts_cents, agreement.share_pct)
    if agreement.labour_recoverable:
        working.labour_share_cents = share_of(line.labour_cents, agreement.share_pct)
    else:
        working.labour_barred = line.labour_cents != 0
    return working


def _test_coverage(working: Working, agreement: Agreement, coverage: _Coverage) -> None:
    if not agreement.effective_from <= working.line.repair_date <= agreement.effective_to:
        working.exclusions.append("outside_agreement")
    elif working.key[1] not in coverage.exact:
        working.near_part = coverage.near_match(working.line.part)
        if working.near_part:
            working.unsettled.append("part_near_match")
        else:
            working.exclusions.append("outside_agreement")


def _test_notice(working: Working, agreement: Agreement) -> None:
    repaired, notified = working.line.repair_date, working.line.notified_date
    if notified is None:
        working.unsettled.append("not_notified")
    elif notified < repaired:
        working.unsettled.append("notice_before_repair")
    elif (notified - repaired).days > agreement.notice_window_days:
        working.exclusions.append("notice_time_barred")


def _mark_repeats(workings: list[Working], rulings: Rulings) -> None:
    if len({working.key for working in workings}) == len(workings):
        return
    unreversed: dict[ClaimKey, tuple[int, int]] = {}
    for working in workings:
        line = working.line
        parts_cents, labour_cents = unreversed.get(working.key, (0, 0))
        repeats = (parts_cents > 0 or labour_cents > 0) and _charges(line)
        if repeats and ("duplicate_claim", working.index) not in rulings.answered:
            working.unsettled.append("duplicate_claim")
        unreversed[working.key] = parts_cents + line.parts_cents, labour_cents + line.labour_cents


def _mark_unmatched_reversals(workings: list[Working]) -> None:
    reversals = [w for w in workings if not w.counted and min(w.line.parts_cents, w.line.labour_cents) < 0]
    if not reversals:
        return
    # By claim id alone: a core credit is often booked under another part number.
    charged = {working.key[0] for working in workings if working.counted and _charges(working.line)}
    for working in reversals:
        if working.key[0] in charged:
            working.unsettled.append("unmatched_reversal")


def _charges(line: ClaimLine) -> bool:
    return line.parts_cents > 0 or line.labour_cents > 0
