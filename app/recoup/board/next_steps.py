"""What would release a hold or a draft's other lines, and what a packet with no memo leaves behind."""

from recoup.core.domain.messages import Decision, DecisionLine
from recoup.core.packets.alerts import stranded_cents
from recoup.core.rules.reviews import is_marked_roll_up

_REGISTER_BARS = {
    "disputed": "The register says disputed. It is decided again when that row changes.",
    "suspended": "The register says suspended. It is decided again when that row changes.",
}


def next_steps(decision: Decision) -> list[str]:
    if decision["memo"] != "NO-MEMO":
        asked = [question["message"] for question in decision["open_questions"]]
        return obstacles(decision) + asked
    if stranded_cents(decision):
        return [f"Money is left unclaimed. {decision['why']}"]
    return []


def obstacles(decision: Decision) -> list[str]:
    """What holds a packet, or some of a draft's lines, besides its open questions."""
    if decision["memo"] == "DRAFT":
        return [step for line in decision["lines"] if (step := _kept_out(line))]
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


def _kept_out(line: DecisionLine) -> str | None:
    if "rolled_up_line" in line["exclusions"]:
        return _roll_up(line)
    if "outside_agreement" in line["exclusions"] and "reverses" not in line:
        return (
            f"{line['claim']}: outside the agreement. Correct it, or move it to the agreement that covers it."
        )
    return None


def _roll_up(line: DecisionLine) -> str:
    recode = "" if is_marked_roll_up(line) else ", or recode it in a review"
    return f"{line['claim']}: several claims in one line. Split it by claim in a higher revision{recode}."
