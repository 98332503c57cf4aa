"""Sets a model's accepted proposals beside code's workings: each line's basis, questions and warnings."""

from collections.abc import Mapping
from datetime import date
from functools import lru_cache
from typing import NamedTuple, cast, get_args

from recoup.core.domain.kinds import options_of
from recoup.core.domain.messages import Caution, DecisionLine, Location, Question
from recoup.core.domain.packet import Packet, Place
from recoup.core.domain.reading import Proposal
from recoup.core.domain.vocabulary import Basis, LineExclusion
from recoup.core.findings.rollups import roll_up_sign
from recoup.core.rules import questions
from recoup.core.rules.figure import Figure
from recoup.core.rules.questions import Rival
from recoup.core.rules.working import Working

EXCLUSION_ORDER: tuple[LineExclusion, ...] = get_args(LineExclusion)

_iso = lru_cache(maxsize=4096)(date.isoformat)


class Evidence(NamedTuple):
    lines: list[DecisionLine]
    questions: list[Question]
    warnings: list[Caution]


def weigh(
    packet: Packet,
    figure: Figure,
    accepted: Mapping[int, Proposal],
    rivals: Mapping[int, Rival],
    trust_model: bool,
) -> Evidence:
    """`rivals` names the other packet that holds the claim of each contested line."""
    evidence = Evidence([], [], [])
    agreement, period = packet.agreement, packet.period
    window_days = agreement.notice_window_days if agreement else None
    for working in figure.workings:
        proposal, charge = accepted.get(working.index), working.charge or working
        read_exclusion = _read_exclusion(charge, accepted.get(charge.index))
        trusted = trust_model and read_exclusion is not None
        evidence.lines.append(_line(working, window_days, proposal, read_exclusion, trusted))
        for reason in () if working.charge else working.unsettled:  # its charge asks for both
            if reason == "future_date":
                evidence.questions.append(questions.future_date(working, figure.arrived))
            elif reason != "unmatched_reversal" and not (trusted and reason == "uncoded_finding"):
                evidence.questions.append(questions.unsettled(reason, working, agreement, proposal))
        if working.stray:
            evidence.questions.append(questions.unmatched_reversal(working))
        if sign := _unmarked_roll_up(working):
            evidence.questions.append(questions.possible_roll_up(working, sign))
        if working.index in rivals:
            evidence.questions.append(questions.held_elsewhere(working, rivals[working.index]))
        if proposal:
            _note_disagreement(evidence, working, proposal)
        if period and not working.charge and not period.first <= working.line.repair_date <= period.last:
            text = f"the repair on {working.line.repair_date} is outside the claim period."
            evidence.warnings.append(_caution(working, "outside_claim_period", text))
    return evidence


def location(place: Place) -> Location:
    _, start, end, line, file, sheet, row = place
    if start is None or end is None:
        return {"file": file or "", "sheet": sheet, "row": row or 0}
    return {"start": start, "end": end} if line is None else {"start": start, "end": end, "line": line}


def _read_exclusion(working: Working, proposal: Proposal | None) -> LineExclusion | None:
    """The exclusion that a model may give: only to a line that has no code."""
    if proposal is None or working.coding.code is not None:
        return None
    kind = proposal.finding
    return None if kind == "supplier_defect" or kind == "unclear" else kind


def _unmarked_roll_up(working: Working) -> str | None:
    if working.coding.rolled_up:
        return None
    return working.coding.roll_up_words or roll_up_sign(working.line.claim, working.line.finding)


def _agrees(working: Working, proposal: Proposal) -> bool:
    coding = working.coding
    return proposal.finding == coding.fault or (coding.rolled_up and proposal.finding == "rolled_up_line")


def _note_disagreement(evidence: Evidence, working: Working, proposal: Proposal) -> None:
    if working.coding.code is None or _agrees(working, proposal):
        return
    if working.charge and working.code is None and proposal.finding != "rolled_up_line":
        return  # the code is its charge's, and was never its own to disagree with
    if working.counted and proposal.finding == "rolled_up_line":
        evidence.questions.append(questions.model_conflict(working, proposal))
    else:
        text = f"the code {working.coding.code} stands. {questions.proposes(proposal)}"
        evidence.warnings.append(_caution(working, "model_disagrees", text))


def _basis(working: Working, proposal: Proposal | None, read_exclusion: LineExclusion | None) -> Basis:
    if working.reviewed_as:
        return "reviewed"
    if working.coding.code is None:
        return "model_read" if read_exclusion else "open"
    return "cross_checked" if proposal and _agrees(working, proposal) else "coded"


def _line(
    working: Working,
    window_days: int | None,
    proposal: Proposal | None,
    read_exclusion: LineExclusion | None,
    trusted: bool,
) -> DecisionLine:
    claim, repaired, part, parts_cents, labour_cents, notified, finding, place, *_ = working.line
    exclusions = [*working.exclusions]
    if read_exclusion:
        exclusions.append(read_exclusion)
    if working.labour_barred:
        exclusions.append("labour_not_recoverable")
    if len(exclusions) > 1:
        exclusions.sort(key=EXCLUSION_ORDER.index)
    pending = not (working.counted or working.exclusions or trusted)
    line: DecisionLine = {
        "index": working.index,
        "claim": claim,
        "part": part,
        "repair_date": _iso(repaired),
        "notified_date": _iso(notified) if notified else None,
        "notice_days": (notified - repaired).days if notified else None,
        "notice_deadline": None if window_days is None else questions.notice_deadline(repaired, window_days),
        "finding": finding,
        "code": working.code,
        "reviewed_as": working.reviewed_as,
        "parts_cents": parts_cents,
        "labour_cents": labour_cents,
        "parts_share_cents": working.parts_share_cents,
        "labour_share_cents": working.labour_share_cents,
        "counted": working.counted,
        "recoverable_cents": working.worth_cents if working.counted else 0,
        "pending_cents": working.worth_cents if pending else 0,
        "exclusions": exclusions,
        "basis": _basis(working, proposal, read_exclusion),
        "source": location(place),
        "quote": place.quote if exclusions else None,
    }
    if working.charge:
        line["reverses"] = working.charge.index
    return cast(DecisionLine, line | options_of(working.line))


def _caution(working: Working, reason: str, text: str) -> Caution:
    claim = working.line.claim
    return {"reason": reason, "message": f"{claim}: {text}", "line": working.index, "claim": claim}
