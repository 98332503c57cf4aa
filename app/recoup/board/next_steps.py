"""What would release a hold, and what is left behind by a packet that gets no memo."""

from recoup.core.domain.messages import Decision, DecisionLine
from recoup.core.packets.alerts import stranded_cents
from recoup.core.rules.reviews import is_marked_roll_up

_REGISTER_BARS = {
    "disputed": "The register says disputed. It is decided again when that row changes.",
    "suspended": "The register says suspended. It is decided again when that row changes.",
}


def next_steps(decision: Decision) -> list[str]:
    if decision["memo"] == "HOLD":
        asked = [question["message"] for question in decision["open_questions"]]
        return obstacles(decision) + asked
    if stranded_cents(decision):
        return [f"Money is left unclaimed. {decision['why']}"]
    return []


def obstacles(decision: Decision) -> list[str]:
    """What holds a packet besides its open questions."""
    if decision["memo"] != "HOLD":
        return []
    bar = _REGISTER_BARS.get(decision["register"] or "")
    found = [bar] if bar else []
    found += (_roll_up(line) for line in decision["lines"] if "rolled_up_line" in line["exclusions"])
    if found or decision["open_questions"]:
        return found
    return [
        f"Rule {decision['rule']} of {decision['policy']['id']} holds it, until the packet or policy changes."
    ]


def _roll_up(line: DecisionLine) -> str:
    recode = "" if is_marked_roll_up(line) else ", or recode it in a review"
    return f"{line['claim']}: several claims in one line. Split it by claim in a higher revision{recode}."
