"""Gives a decision of the first release the facts that it had only in the words of its questions.

Whatever is read here is worded again and compared, so a misreading can only be a mismatch.
"""

import re

from recoup.core.domain.messages import Decision, Question

_HELD = re.compile(r": packet (.*) already holds this claim for part ", re.DOTALL)
_DROPPED = re.compile(r"This submission lacks (.*), worth (-?)\D{1,4}(\d[\d,.]{0,30}), which an ", re.DOTALL)


def questions_of(decision: Decision) -> list[Question]:
    return [_with_facts(question) for question in decision["open_questions"]]


def _with_facts(question: Question) -> Question:
    reason, message = question["reason"], question["message"]
    if "held_by" in question or "dropped" in question:
        return question
    if reason == "duplicate_claim" and (held := _HELD.search(message, len(question["claim"] or ""))):
        return question | {"held_by": held[1]}
    if reason == "claims_dropped" and (dropped := _DROPPED.match(message)):
        names, sign, amount = dropped.groups()  # one name stands for them all
        return question | {
            "dropped": {"names": [names], "count": 1, "cents": int(sign + re.sub(r"\D", "", amount))}
        }
    return question
