"""With `holds = "line"`, a doubt about a line keeps only that line out, and the rest are drafted."""

from collections.abc import Sequence

from recoup.core.domain.messages import Question
from recoup.core.domain.vocabulary import Exclusion
from recoup.core.rules.figure import Figure

KEPT_OUT_ALONE: tuple[Exclusion, ...] = ("rolled_up_line", "outside_agreement")


def lines_in_doubt(figure: Figure, open_questions: Sequence[Question]) -> set[int]:
    """Those that are asked about. Money that a line may give back keeps its whole claim out."""
    asked = {line for each in open_questions if (line := each["line"]) is not None}
    asked |= {each.index for each in figure.workings if each.coding.rolled_up}
    claims = {figure.workings[line].key[0] for line in asked if figure.workings[line].gives_back}
    return asked | {working.index for working in figure.workings if working.key[0] in claims}


def holds_all(figure: Figure, question: Question) -> bool:
    """To keep out a reversal that has no charge here would raise the figure, so it holds the packet."""
    if question["line"] is None:
        return True
    asked = figure.workings[question["line"]]
    return asked.paid_cents < 0 and not any(
        each.key[0] == asked.key[0] and each.paid_cents > 0 for each in figure.workings
    )
