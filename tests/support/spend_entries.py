"""Entries of the spend ledger."""

NO_TOKENS = {"input": 0, "output": 0, "cached": 0, "reasoning": 0}


def stamp(entry_id, day="2026-03-01"):
    return {"schema_version": 1, "entry_id": entry_id, "time": f"{day}T12:00:00Z", "day": day}


def call(number, **changes):
    entry = stamp(f"call-{number}") | {
        "kind": "call",
        "model": "small",
        "tier": "cheap",
        "reason": "always",
        "result": "ok",
        "findings": 1,
        "tokens": NO_TOKENS | {"input": 500, "output": 20},
        "usage_known": True,
        "estimated_tokens": NO_TOKENS | {"input": 450, "output": 30},
        "estimated_cost_micro_usd": 510,
        "rate": {"as_of": "2026-01-31", "input": 10**6, "output": 2 * 10**6, "cached_input": 10**6},
        "cost_micro_usd": 540,
        "charged_micro_usd": 540,
        "reservation_id": None,
        "latency_ms": 5,
        "guard": {"accepted": 1, "rejected": 0},
        "packet_sha256": f"packet-{number}",
        "changed_answer": False,
    }
    return entry | changes
