"""People's reviews: what one may say, and which still stand. A review is not an approval.

A confirmation is tied to the packet's bytes and to the answer that it left. A correction stands while any
of its rulings does: see rulings.py. A flag stands, whatever else changes, until a later review clears it.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple, get_args

from recoup.core.domain.messages import Answered, Decision, DecisionLine, Question, Recoded, Review
from recoup.core.domain.names import fold
from recoup.core.domain.vocabulary import FindingClass, Judgement, QuestionReason, ReviewVerdict
from recoup.core.errors import Refusal
from recoup.core.rules.rulings import has_seen, question_mark

MAX_REVIEWS = 100  # on one packet
JUDGEMENTS: tuple[QuestionReason, ...] = get_args(Judgement)

LineName = str | int  # a claim id, or an index into the decision's lines


class ReviewRequest(NamedTuple):
    decision_id: str
    reviewer: str
    verdict: ReviewVerdict
    reason: str
    findings: Sequence[tuple[LineName, FindingClass]] = ()
    answers: Sequence[tuple[Judgement, LineName | None]] = ()


def standing_flags(reviews: Sequence[Review]) -> Sequence[Review]:
    cleared = max((n for n, review in enumerate(reviews, 1) if review["verdict"] != "flagged"), default=0)
    return reviews[cleared:]


def with_status(reviews: Sequence[Review], decision: Decision) -> list[Review]:
    """The reviews as they stand against this answer. A new one records the answer that it left."""
    first_flag = len(reviews) - len(standing_flags(reviews))
    answer = decision["rule"], decision["recoverable_cents"]
    shown = []
    for position, stored in enumerate(reviews):
        review = stored.copy()
        if not review["rule"]:
            review["rule"], review["recoverable_cents"] = answer
        saw = has_seen(review, decision["packet_sha256"])
        if review["verdict"] == "flagged":
            review["status"] = "standing" if position >= first_flag else "cleared"
        elif review["verdict"] == "confirmed":
            is_same = saw and (review["rule"], review["recoverable_cents"]) == answer
            review["status"] = "standing" if is_same else "lapsed"
        else:
            review["status"] = "standing" if _still_rules(review, decision) else "lapsed"
        shown.append(review)
    return shown


def _still_rules(review: Review, decision: Decision) -> bool:
    asked_again = {
        (each["reason"], each["line"]) for each in decision["open_questions"] if each["line"] is None
    }
    return any(not each.get("lapsed") for each in review["findings"]) or any(
        not each.get("lapsed") and (each["question"], each["line"]) not in asked_again
        for each in review["answers"]
    )


def admit(request: ReviewRequest, current: Decision, review_id: str, reviewed_at: str) -> Review:
    """Check a request against the packet's current decision. Raises Refusal."""
    if current["withdrawn"]:
        raise _refused(f"{current['packet_id']} was withdrawn, so there is nothing to review")
    # A flag can only hold, so it is taken even from someone who saw an older version.
    if request.verdict != "flagged" and request.decision_id != current["decision_id"]:
        raise Refusal(
            "superseded_review",
            f"decision {request.decision_id} is superseded: {current['packet_id']} is now at version "
            f"{current['version']}. Look at that one and review it",
        )
    if (request.verdict == "corrected") != bool(request.findings or request.answers):
        raise _refused("a correction, and only a correction, has findings or answers")
    findings = [_recoded(current, name, finding) for name, finding in request.findings]
    _check_reversals(current, findings)
    answers = [_answered(current, question, name) for question, name in request.answers]
    return {
        "review_id": review_id,
        "reviewed_at": reviewed_at,
        "reviewer": request.reviewer,
        "verdict": request.verdict,
        "reason": request.reason,
        "status": "standing",
        "decision_id": request.decision_id,
        "packet_sha256": current["packet_sha256"],
        "rule": "",
        "recoverable_cents": 0,
        "findings": findings,
        "answers": answers + _overruled_conflicts(current, findings, answers),
    }


def make_room(reviews: list[Review]) -> list[Review]:
    """Forget the oldest review that changes nothing now; earlier versions still show it."""
    if len(reviews) < MAX_REVIEWS:
        return reviews
    for position, review in enumerate(reviews):
        # The last non-flag is what clears the flags before it, and they are forgotten first.
        is_idle = review["status"] != "standing" or review["verdict"] != "corrected"
        if is_idle and all(each["finding"] == "supplier_defect" for each in review["findings"]):
            return reviews[:position] + reviews[position + 1 :]
    raise _refused(f"the packet has {MAX_REVIEWS} corrections; send it corrected, under a new id")


def is_marked_roll_up(line: DecisionLine) -> bool:
    """By the packet's own words, not by a model's or a reviewer's."""
    by_others = line["basis"] == "model_read" or line["reviewed_as"] is not None
    return "rolled_up_line" in line["exclusions"] and not by_others


def can_answer(current: Decision, question: QuestionReason, index: int | None) -> bool:
    return any(
        (each["reason"], each["line"]) == (question, index) and is_judgement(each, current["lines"])
        for each in current["open_questions"]
    )


def is_judgement(question: Question, lines: Sequence[DecisionLine]) -> bool:
    """Whether a person may answer it. None may free the very claim that another packet holds."""
    index = question["line"]
    if (
        question["reason"] == "duplicate_claim"
        and index is not None
        and ("held_by" in question or lines[index]["counted"])
    ):
        return question.get("other_part", False)
    return question["reason"] in JUDGEMENTS


def index_name(index: int, folded_claims: Collection[str]) -> str:
    """`#3`, or `#03` if that is some claim's id."""
    spellings = [f"#{index:0{width}d}" for width in range(1, 6)]
    return next((each for each in spellings if each not in folded_claims), spellings[0])


def _recoded(current: Decision, name: LineName, finding: FindingClass) -> Recoded:
    line = _line(current, name)
    if is_marked_roll_up(line):
        raise _refused(f"{line['claim']} is marked as rolled up. No review can recode it: split it by claim")
    return {"line": line["index"], "claim": line["claim"], "finding": finding, "part": line["part"]}


def _check_reversals(current: Decision, findings: list[Recoded]) -> None:
    lines, recoded = current["lines"], {each["line"]: each["finding"] for each in findings}
    for index, finding in recoded.items():
        if (at := lines[index].get("reverses")) is not None and finding != "rolled_up_line":
            charge = recoded.get(at) or lines[at]["reviewed_as"] or lines[at]["code"]
            if charge not in (None, finding):
                raise _refused(f"line #{index} is a reversal, and follows its charge: recode line #{at}")


def _answered(current: Decision, question: Judgement, name: LineName | None) -> Answered:
    index = None if name is None else _line(current, name)["index"]
    if not can_answer(current, question, index):
        where = "the packet" if index is None else current["lines"][index]["claim"]
        raise _refused(f"{where} has no open {question} question that a review can answer")
    if index is not None:
        return {"question": question, "line": index}
    seen = [question_mark(each) for each in current["open_questions"] if each["reason"] == question]
    return {"question": question, "line": None, "about": seen}


def _overruled_conflicts(current: Decision, findings: list[Recoded], given: list[Answered]) -> list[Answered]:
    """Recoding a line that the model was seen to read as rolled up is an answer to the model."""
    proposals = current["model"]["accepted"] if current["model"] else []
    doubted = {each["line"] for each in proposals if each["finding"] == "rolled_up_line"}
    implied: list[Answered] = [
        {"question": "model_conflict", "line": each["line"]}
        for each in findings
        if each["line"] in doubted and each["finding"] == "supplier_defect"
    ]
    return [each for each in implied if each not in given]


def _line(current: Decision, name: LineName) -> DecisionLine:
    lines = current["lines"]
    if isinstance(name, str):
        claim, claims = fold(name), [fold(line["claim"]) for line in lines]
        named = [line for line, each in zip(lines, claims, strict=True) if each == claim]
        if len(named) == 1:
            return named[0]
        if named:
            indexes = ", ".join(index_name(line["index"], claims) for line in named[:10])
            raise _refused(f"{name} is on several lines; name one by its index: {indexes}")
        digits = name.removeprefix("#")
        if digits.isascii() and digits.isdigit() and len(digits) < 6:
            # Among numeric claim ids, a bare number is more likely a mistyped id than an index.
            if digits == name and any(each.isdigit() for each in claims):
                raise _refused(f"{current['packet_id']} has no claim {name}; write an index as #{name}")
            name = int(digits)
    if isinstance(name, str) or not 0 <= name < len(lines):
        raise _refused(f"{current['packet_id']} has no line {name}")
    return lines[name]


def _refused(cause: str) -> Refusal:
    return Refusal("invalid_review", cause)
