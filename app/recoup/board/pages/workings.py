"""What the templates need to show one decision's reasoning."""

from typing import Any, get_args

from recoup.board.excerpt import excerpt
from recoup.board.next_steps import is_stranded, obstacles
from recoup.board.reviewing import proposals_to_accept
from recoup.core.messages import Decision, DecisionLine
from recoup.core.policy import Policy
from recoup.core.reviews import can_answer, is_marked_roll_up
from recoup.core.station import Rule
from recoup.core.vocabulary import FindingClass

LINES_A_PAGE = 200
_MAX_LISTED = 100


def workings(decision: Decision, source: bytes | None, policy: Policy, line_page: int = 1) -> dict[str, Any]:
    line_page = max(1, min(line_page, -(-len(decision["lines"]) // LINES_A_PAGE)))
    lines = decision["lines"][(line_page - 1) * LINES_A_PAGE : line_page * LINES_A_PAGE]
    shown = {line["index"] for line in lines}
    asked = decision["open_questions"][:_MAX_LISTED]
    model = decision["model"]
    proposals = [*model["accepted"], *model["rejected"]] if model else []
    return {
        "d": decision,
        "lines": lines,
        "line_page": line_page,
        "lines_a_page": LINES_A_PAGE,
        "max_listed": _MAX_LISTED,
        "obstacles": obstacles(decision),
        "stranded": is_stranded(decision),
        "questions": [(each, can_answer(decision, each["reason"], each["line"])) for each in asked],
        "uncoded": {each["line"] for each in asked if each["reason"] == "uncoded_finding"},
        "fixed": {line["index"] for line in lines if is_marked_roll_up(line)},
        "acceptable": proposals_to_accept(decision),
        "proposals": [each for each in proposals if each["line"] in shown or each["line"] is None][
            : 3 * LINES_A_PAGE
        ],
        "known_fields": Decision.__annotations__,
        "known_line_fields": DecisionLine.__annotations__,
        "classes": get_args(FindingClass),
        "conditions": _conditions(decision, policy),
        "excerpt": excerpt(source, decision["citation"]),
    }


def _conditions(decision: Decision, policy: Policy) -> str | None:
    """Known only if the board has the very policy that decided."""
    if decision["policy"]["sha256"] != policy.sha256:
        return None
    return next((_in_words(rule) for rule in policy.station.rules if rule.id == decision["rule"]), None)


def _in_words(rule: Rule) -> str:
    tests = [
        f"the {subject} is {' or '.join(values).replace('_', ' ')}"
        for subject, values in (
            ("register", rule.register),
            ("exclusion", rule.exclusion),
            ("figure", rule.figure),
        )
        if values
    ]
    if rule.open_question is not None:
        tests.append(f"there is {'an' if rule.open_question else 'no'} open question")
    return " and ".join(tests) or "no earlier rule does"
