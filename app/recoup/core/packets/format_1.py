"""Reads what format 1 stored by position. These names are that format's, and never change."""

from typing import Any

from recoup.core.packets.case import Case
from recoup.core.rules.rulings import rulings_of

# Each tuple's fields in order. After a colon is the tuple that a field holds; with a star, a list of them.
_TUPLES = {
    "place": "quote start end line file sheet row",
    "line": "claim repair_date part parts_cents labour_cents notified_date finding place:place",
    "agreement": "reference effective_from effective_to share_pct labour_recoverable notice_window_days "
    "covered_parts labour_term:place",
    "period": "first last",
    "credit": "reference cents",
    "oddity": "reason message line",
    "packet": "supplier packet_id part currency period:period agreement:agreement lines:*line "
    "credits:*credit revision commodity oddities:*oddity",
    "proposal": "line finding quote confidence tier",
    "tokens": "input output cached reasoning",
    "reading": "model prompt status findings_sent proposals:*proposal tokens:tokens cost_micro_usd detail "
    "strong_model",
    "position": "append_time_ms partition offset",
    "withdrawal": "supplier packet_id revision",
    "origin": "topic partition offset append_time_ms value",
    "request": "decision_id reviewer verdict reason findings answers",
    "earlier": "position:position name cents counted",
    "summary": "decision_id version fingerprint drafted_cents facts drafted_version",
    "submitted": "packet:packet sha256 position:position reading:reading",
    "withdrawn": "withdrawal:withdrawal sha256 position:position",
    "reviewed": "supplier packet_id request:request origin:origin",
    "upheld": "supplier packet_id version origin:origin",
    "redecide": "request_id policy_sha256",
}
_IN_A_CASE = {
    "current": "submitted",
    "first_position": "position",
    "named_withdrawal": "withdrawn",
    "plain_withdrawal": "withdrawn",
    "last": "summary",
}


def named(kind: str, values: Any) -> Any:
    if not kind or values is None:
        return values
    if kind.startswith("*"):
        return [named(kind[1:], each) for each in values]
    fields = (field.partition(":") for field in _TUPLES[kind].split())
    return {name: named(inner, value) for (name, _, inner), value in zip(fields, values, strict=True)}


def case(stored: dict[str, Any]) -> dict[str, Any]:
    return {name: named(_IN_A_CASE.get(name, ""), value) for name, value in stored.items()} | {
        "earlier_claims": [(key, named("earlier", each)) for key, each in stored["earlier_claims"]],
        "earlier_readings": {key: named("reading", each) for key, each in stored["earlier_readings"].items()},
        "unindexed": stored["current"] is not None,
    }


def with_reviews_bound(opened: Case) -> Case:
    """Its reviews named lines only by index, so they are tied to those lines before a resend moves them."""
    if current := opened.current:
        opened.reviews = list(rulings_of(opened.reviews, current.packet.lines, current.sha256).reviews)
    return opened
