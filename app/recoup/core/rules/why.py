"""The one sentence that says why a decision came out as it did."""

from collections.abc import Sequence

from recoup.core.domain.messages import DecisionLine, Question
from recoup.core.domain.money import format_money
from recoup.core.domain.reading import Reading
from recoup.core.domain.vocabulary import Exclusion
from recoup.core.rules.station import Facts, Rule

_EXCLUSIONS: dict[Exclusion, str] = {
    "rolled_up_line": "{claim} rolls several claims into one line",
    "outside_agreement": "{claim} is outside the agreement",
    "no_fault_found": "no fault was found on {claim}",
    "customer_induced": "the damage on {claim} is customer induced",
    "install_error": "{claim} is an install error",
    "notice_time_barred": "notice of {claim} came too late",
    "beyond_warranty": "{claim} is beyond the warranty's limits",
    "ineligible_claim": "{claim} is unpaid, or of a type that is not recovered",
    "not_analysed": "the part of {claim} was not analysed",
    "labour_not_recoverable": "the agreement recovers parts only",
    "none": "no line is excluded",
}
_NOT_FOR_FAULT = {"rolled_up_line", "outside_agreement", "labour_not_recoverable"}
_FIGURES = {
    "negative": "the figure is below zero",
    "zero": "nothing is left to recover",
    "positive": "money is owed on the counted lines",
}


def exclusion_words(exclusion: Exclusion, claim: str | None) -> str:
    return _EXCLUSIONS[exclusion].format(claim=claim)


def explain(
    rule: Rule,
    facts: Facts,
    cited_claim: str | None,
    open_questions: Sequence[Question],
    figure_cents: int,
    currency: str,
) -> str:
    causes = []
    if rule.register:
        causes.append(f"the register says {facts.register}")
    if rule.exclusion:
        causes.append(exclusion_words(facts.exclusion, cited_claim))
    if rule.open_question:
        reasons = ", ".join(dict.fromkeys(question["reason"] for question in open_questions))
        count = len(open_questions)
        causes.append(f"{'a question is' if count == 1 else f'{count:,} questions are'} open ({reasons})")
    if rule.figure:
        causes.append(_FIGURES[facts.figure])
    cause = " and ".join(causes) or "no earlier rule applies"
    figure = format_money(figure_cents, currency)
    return f"{rule.memo} at {figure} under {rule.id} because {cause}"


def kept_out_clause(lines: Sequence[DecisionLine], currency: str) -> str:
    """For holds by line: what the station did not see."""
    kept_out = [line for line in lines if not line["counted"] and set(line["exclusions"]) <= _NOT_FOR_FAULT]
    if not kept_out:
        return ""
    pending = format_money(sum(line["pending_cents"] for line in kept_out), currency)
    count = "1 line is" if len(kept_out) == 1 else f"{len(kept_out):,} lines are"
    return f"; {count} kept out, with {pending} pending"


def model_clause(reading: Reading | None) -> str:
    cause = f" ({reading.detail})" if reading and reading.detail else ""
    if reading is None or reading.status == "skipped":
        return f"; no model was used{cause}"
    if reading.status == "failed":
        return f"; the model gave no reading{cause}, so code's reading stands"
    return f"; the model read only some findings{cause}" if reading.status == "partial" else ""
