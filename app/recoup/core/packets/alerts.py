"""Which alerts a new version raises. Ids are derived, so a replay raises the same ones."""

import hashlib
from collections import Counter
from collections.abc import Iterator
from typing import cast

from recoup.core.domain.messages import Alert, Decision
from recoup.core.domain.money import format_money
from recoup.core.domain.names import fold
from recoup.core.domain.vocabulary import AlertKind
from recoup.core.packets.versions import Summary


def alerts_for(decision: Decision, superseded: Summary | None) -> list[Alert]:
    return [
        {
            **general_alert(kind, decision["decision_id"], f"{decision['packet_id']}: {message}"),
            "packet_id": decision["packet_id"],
            "supplier": decision["supplier"],
            "decision_id": decision["decision_id"],
            "version": decision["version"],
            "rule": decision["rule"],
            "currency": decision["currency"],
            "recoverable_cents": decision["recoverable_cents"],
            "pending_cents": decision["pending_cents"],
        }
        for kind, message in _raised(decision, superseded)
    ]


def general_alert(kind: AlertKind, subject: str, message: str) -> Alert:
    """One kind and subject always give one id."""
    return {
        "schema_version": 1,
        "alert_id": hashlib.sha256(f"{kind} {subject}".encode()).hexdigest()[:32],
        "kind": kind,
        "packet_id": None,
        "supplier": None,
        "decision_id": None,
        "message": message,
        "version": None,
        "rule": None,
        "currency": None,
        "recoverable_cents": None,
        "pending_cents": None,
    }


def ignored_alert(supplier: str, packet_id: str, origin: object, cause: str, last: Summary) -> Alert:
    """`origin` names the record that changed nothing."""
    revision = last.facts["revision"]
    state = "withdrawn at" if last.facts["withdrawn"] else "at"
    message = f"{packet_id}: {cause} was ignored, as the packet is {state} revision {revision}."
    return general_alert("input_ignored", f"{origin} {last.decision_id}", message) | {
        "packet_id": packet_id,
        "supplier": supplier,
        "decision_id": last.decision_id,
        "version": last.version,
        "revision": cast(int, revision),
    }


def stranded_cents(decision: Decision) -> int:
    """Money, counted or pending, that a NO-MEMO will never draft."""
    if decision["memo"] != "NO-MEMO":
        return 0
    return max(decision["recoverable_cents"], 0) + _pending_on_claims(decision)


def _raised(decision: Decision, superseded: Summary | None) -> Iterator[tuple[AlertKind, str]]:
    memo, why, currency = decision["memo"], decision["why"], decision["currency"] or ""
    figure_cents = decision["recoverable_cents"]
    if superseded and superseded.facts["memo"] == "DRAFT":
        drafted = format_money(superseded.drafted_cents or 0, str(superseded.facts["currency"]))
        yield "draft_withdrawn", f"the DRAFT for {drafted} is superseded. Now {why}"
    if superseded and superseded.facts["memo"] == "HOLD" and memo != "HOLD":
        yield "released", f"no longer held. Now {why}"
    if memo == "HOLD":
        yield "held", why
    if left_cents := stranded_cents(decision):
        left = format_money(left_cents, currency)
        yield "stranded", f"{left}, counted or pending, will not be drafted. {why}"
    if decision["outcome"] == "OVER-RECOVERED":
        yield "over_recovered", f"{format_money(-figure_cents, currency)} too much has been credited. {why}"


def _pending_on_claims(decision: Decision) -> int:
    """One claim's reversal does not hide another claim's money."""
    by_claim: Counter[str] = Counter()
    for line in decision["lines"]:
        by_claim[fold(line["claim"])] += line["pending_cents"]
    return sum(cents for cents in by_claim.values() if cents > 0)
