"""Builds a memo from a decision. Every number is the decision's, or a difference of two. No I/O."""

from recoup.core.memo import ExcludedLine, MemoLine, MemoMessage, memo_id_for
from recoup.core.money import format_money
from recoup.memos.history import Draft, Narrative
from recoup.memos.records import Decided, DecidedLine
from recoup.memos.text import render


def draft_memo(decision: Decided, revision: int, narrative: Narrative, upheld: Draft | None) -> MemoMessage:
    memo = _blank(decision, revision, narrative, decision["currency"] or "")
    lines = decision["lines"]
    memo["status"] = "draft"
    memo["total_cents"] = memo["new_cents"] = decision["recoverable_cents"]
    memo["credits_cents"], memo["credits"] = decision["credits_cents"], decision["credits"]
    memo["agreement"], memo["citation"] = decision["agreement"], decision["citation"]
    memo["schedule"] = [_scheduled(line) for line in lines if line["counted"]]
    memo["exclusions"] = [_excluded(line) for line in lines if line["exclusions"]]
    if upheld:
        is_comparable = upheld.currency == memo["currency"]
        memo["upheld_cents"], memo["upheld_version"] = upheld.total_cents, upheld.version
        memo["new_cents"] = memo["total_cents"] - upheld.total_cents if is_comparable else None
        memo["upheld_notice"] = _upheld_notice(memo, upheld)
    memo["text"] = render(memo)
    return memo


def withdrawn_memo(
    decision: Decided, revision: int, drafted_currency: str, upheld: Draft | None = None
) -> MemoMessage:
    narrative = Narrative(f"Do not use any earlier draft of this memo. The packet is now {decision['why']}")
    memo = _blank(decision, revision, narrative, decision["currency"] or drafted_currency)
    if upheld:
        memo["currency"] = upheld.currency  # of the only amount that it has
        memo["upheld_cents"], memo["upheld_version"] = upheld.total_cents, upheld.version
        memo["upheld_notice"] = _upheld_notice(memo, upheld)
    memo["text"] = render(memo)
    return memo


def _upheld_notice(memo: MemoMessage, upheld: Draft) -> str:
    currency, new_cents = memo["currency"], memo["new_cents"]
    amount = format_money(upheld.total_cents, upheld.currency)
    opening = f"Already upheld: the supplier upheld an earlier draft of this memo, for {amount}."
    if memo["status"] == "withdrawn":
        return f"{opening} The memo is now withdrawn, so a person must look at what was upheld."
    if new_cents is None:
        return f"{opening} This one is in another currency, so a person must work out what is new."
    difference = format_money(abs(new_cents), currency)
    if new_cents > 0:
        change = f"Only the difference, {difference}, is new."
    else:
        change = f"Nothing is new: the total is {f'{difference} lower' if new_cents else 'unchanged'}."
    if (credited := memo["credits_cents"] - upheld.credits_cents) > 0:
        change += (
            f" Prior credits have risen by {format_money(credited, currency)} since then. "
            "Any of that which paid the upheld draft has been taken off twice."
        )
    return f"{opening} {change}"


def _blank(decision: Decided, revision: int, narrative: Narrative, currency: str) -> MemoMessage:
    return {
        "schema_version": 1,
        "memo_id": memo_id_for(decision["supplier"], decision["packet_id"]),
        "revision": revision,
        "status": "withdrawn",
        "packet_id": decision["packet_id"],
        "supplier": decision["supplier"],
        "decision_id": decision["decision_id"],
        "decision_version": decision["version"],
        "grade": decision["grade"],
        "exclusion": decision["exclusion"],
        "part": decision["part"],
        "commodity": decision["commodity"],
        "period": decision["period"],
        "currency": currency,
        "total_cents": 0,
        "credits_cents": 0,
        "upheld_cents": None,
        "upheld_version": None,
        "new_cents": 0,
        "upheld_notice": None,
        "narrative": narrative.text,
        "method": narrative.method,
        "precedent_count": narrative.precedent_count,
        "agreement": None,
        "schedule": [],
        "exclusions": [],
        "citation": None,
        "credits": [],
        "text": "",
    }


def _scheduled(line: DecidedLine) -> MemoLine:
    return {
        "index": line["index"],
        "claim": line["claim"],
        "part": line["part"],
        "repair_date": line["repair_date"],
        "parts_cents": line["parts_cents"],
        "labour_cents": line["labour_cents"],
        "parts_share_cents": line["parts_share_cents"],
        "labour_share_cents": line["labour_share_cents"],
        "recoverable_cents": line["recoverable_cents"],
        "reviewed_as": line["reviewed_as"],
    }


def _excluded(line: DecidedLine) -> ExcludedLine:
    return {
        "index": line["index"],
        "claim": line["claim"],
        "counted": line["counted"],
        "exclusions": line["exclusions"],
        "quote": line["quote"],
        "reviewed_as": line["reviewed_as"],
    }
