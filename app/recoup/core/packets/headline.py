"""As much of a decision as the metrics count."""

from typing import TypedDict

from recoup.core.domain.messages import Decision, ModelReport
from recoup.core.domain.vocabulary import Exclusion, Memo, Outcome


class Headline(TypedDict):
    exclusion: Exclusion
    outcome: Outcome
    memo: Memo
    model: ModelReport | None


def headline_of(decision: Decision) -> Headline:
    return {
        "exclusion": decision["exclusion"],
        "outcome": decision["outcome"],
        "memo": decision["memo"],
        "model": decision["model"],
    }
