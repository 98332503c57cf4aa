"""A decision as a later release might publish it."""

from tests.support.packets import decide, line, packet


def later_decision(memo="DRAFT"):
    """$240 counted, less $40 under a term that this release does not have."""
    decision = decide(packet(line("CLM-1"), line("CLM-2", finding="NO FAULT FOUND")))
    decision["lines"][1] |= {"exclusions": ["below_threshold"], "code": "wear", "basis": "sampled", "km": 9}
    decision["agreement"] |= {"cap_cents": 20000}
    asked = {"reason": "rate_missing", "message": "Add a rate.", "line": 1, "claim": "CLM-2", "day": "Monday"}
    return decision | {
        "memo": memo,
        "outcome": "CAPPED",
        "rule": "TR-7",
        "exclusion": "below_threshold",
        "register": "probation",
        "grade": "audited",
        "recoverable_cents": 20000,
        "open_questions": [asked] if memo == "HOLD" else [],
        "cap_applied": True,
    }
