"""The circumstances that a decision says it was made in, read back from the decision alone.

These are all that verification takes on trust. A new field of `Circumstances` is read here.
"""

import re
from typing import Any

from recoup.core.answer import Circumstances
from recoup.core.figure import ClaimKey
from recoup.core.messages import Answered, Decision, ModelReport, Recoded, Review
from recoup.core.names import fold
from recoup.core.questions import DroppedClaim
from recoup.core.reading import Proposal, Reading, Tokens

# Holders and dropped claims are published only in the words of questions.py. Whatever is read here is
# worded again and compared, so a misreading can only be a mismatch.
_DROPPED = re.compile(r"This submission lacks (.*), worth (-?)\D{1,4}(\d[\d,.]{0,30}), which an ", re.DOTALL)


def declared_circumstances(decision: Decision) -> Circumstances:
    reading = _reading(decision["model"]) if decision["model"] else None
    return Circumstances(
        decision["register"], reading, declared_rivals(decision), _dropped(decision), _reviews(decision)
    )


def declared_rivals(decision: Decision) -> dict[ClaimKey, str]:
    rivals = {}
    for question in decision["open_questions"]:
        index = question["line"]
        if (
            question["reason"] == "duplicate_claim"
            and index is not None
            and 0 <= index < len(decision["lines"])
        ):
            line = decision["lines"][index]
            words = question["message"].removeprefix(f"{line['claim']}: packet ")
            holder = words.rpartition(f" already holds this claim for part {line['part']}. ")[0]
            if holder and fold(holder) != fold(decision["packet_id"]):
                rivals[fold(line["claim"]), fold(line["part"])] = holder
    return rivals


def _dropped(decision: Decision) -> list[DroppedClaim]:
    """One entry stands for them all: the question gives only their names and their joint worth."""
    for question in decision["open_questions"]:
        if question["reason"] == "claims_dropped" and (found := _DROPPED.match(question["message"])):
            names, sign, amount = found.groups()
            return [DroppedClaim(names, int(sign + re.sub(r"\D", "", amount)))]
    return []


def _reading(report: ModelReport) -> Reading:
    """Accepted and rejected alike, so that the guard judges each proposal again."""
    # jq writes a confidence of 1.0 as 1.
    proposals = tuple(
        Proposal(each["line"], each["finding"], each["quote"], float(each["confidence"]), each["tier"])
        for each in (*report["accepted"], *report["rejected"])
    )
    return Reading(
        model=report["name"],
        prompt=report["prompt"],
        status=report["status"],
        findings_sent=report["findings_sent"],
        proposals=proposals,
        tokens=Tokens(**report["tokens"]),
        cost_micro_usd=report["cost_micro_usd"],
        detail=report["detail"],
        strong_model=report["strong_name"],
    )


def _reviews(decision: Decision) -> list[Review]:
    """With their fields in the published order, which the id depends on."""

    def ordered(shape: type, record: Any) -> Any:
        return {name: record[name] for name in shape.__annotations__}

    return [
        ordered(Review, review)
        | {
            "findings": [ordered(Recoded, each) for each in review["findings"]],
            "answers": [ordered(Answered, each) for each in review["answers"]],
        }
        for review in decision["reviews"]
    ]
