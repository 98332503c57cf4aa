"""Why a line is now worth something other than what was billed, from the facts as they stand."""

from datetime import UTC, datetime

from recoup.core.accounts.books import Memo
from recoup.core.accounts.history import Version
from recoup.core.accounts.joining import Claim
from recoup.core.accounts.valuing import Valued
from recoup.core.domain.statements import AccountLine
from recoup.core.rules.shares import quarter_of
from recoup.core.rules.why import exclusion_words

_GONE = {
    "reversed": "the claim was reversed",
    "deleted": "the claim was deleted",
    "moved": "the claim moved to another supplier or part",
}


def cause_of(line: AccountLine, claim: Claim, valued: Valued | None, memo: Memo) -> tuple[str, str | None]:
    """The cause, and the quarter if nothing but its technical factor explains it."""
    if line["gone"] or valued is None:
        return _GONE[line["gone"] or "moved"], None
    if line["status"] == "excluded":
        return " and ".join(exclusion_words(name, line["claim"]) for name in line["exclusions"]), None
    later = {version["key"][0] for version in valued.joined.facts if _may_be_after(version, memo)}
    contract = valued.contract
    is_factored = bool(contract and contract.fact.terms.technical_factor)
    causes = {
        "the claim was corrected": "claim" in later and claim.was_corrected,
        "part of the claim was reversed": any(working.charge for working in valued.workings)
        and bool(later & {"reversal", "claim"}),
        "its teardown was recorded": "teardown" in later and not is_factored,
        "a reviewer recoded it": not is_factored and any(working.reviewed_as for working in valued.workings),
        "the agreement was corrected": "agreement" in later and bool(contract and contract.was_corrected),
    }
    if found := [cause for cause, applies in causes.items() if applies]:
        return " and ".join(found), None
    if is_factored:
        quarter = quarter_of(valued.joined.rows[0].repair_date)
        return f"the technical factor for {quarter} moved", quarter
    return (
        "its exchange rate was recorded later"
        if "rate" in later
        else "the amount billed differs from its worth",
        None,
    )


def _may_be_after(version: Version, memo: Memo) -> bool:
    at_ms = version["recorded_ms"]
    return at_ms is None or datetime.fromtimestamp(at_ms // 1000, UTC).date() >= memo.fact.date
