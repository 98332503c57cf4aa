"""What the queue keeps of a decision."""

import hashlib
from collections import Counter
from typing import Any

import orjson

from recoup.board.next_steps import next_steps
from recoup.core.domain.messages import Decision
from recoup.core.domain.money import decimals
from recoup.core.domain.names import fold

RANKS = {"HOLD": 0, "DRAFT": 1, "NO-MEMO": 2}
TO_DO = RANKS["HOLD"]  # also the rank of a draft that keeps lines out
_MAX_STEP_CHARS = 300


def ref_for(supplier: str, packet_id: str) -> str:
    """Safe in an address whatever the names hold, and the same after a rebuild."""
    return hashlib.sha256(orjson.dumps([fold(supplier), fold(packet_id)])).hexdigest()[:24]


def packet_row(ref: str, decision: Decision) -> dict[str, Any]:
    steps = next_steps(decision)
    step = steps[0] if steps else ""
    is_part_drafted = decision["memo"] == "DRAFT" and bool(steps)
    at_stake = decision["pending_cents"] + (0 if is_part_drafted else decision["recoverable_cents"])
    names = [decision["packet_id"], decision["supplier"], decision["part"] or "", decision["commodity"] or ""]
    names += (name for line in decision["lines"] for name in (line["claim"], line["part"]))
    return {
        "ref": ref,
        "supplier_key": fold(decision["supplier"]),
        "packet_key": fold(decision["packet_id"]),
        "version": decision["version"],
        "rank": TO_DO if is_part_drafted else RANKS[decision["memo"]],
        "stake": _stake(at_stake, decision),
        "memo": decision["memo"],
        "exclusion": decision["exclusion"],
        "grade": decision["grade"],
        "outcome": decision["outcome"],
        "rule": decision["rule"],
        "currency": decision["currency"] or "",
        "figure": decision["recoverable_cents"],
        "pending": decision["pending_cents"],
        "supplier": decision["supplier"],
        "packet_id": decision["packet_id"],
        "part": decision["part"] or "",
        "questions": "".join({f"[{each['reason']}]" for each in decision["open_questions"]}),
        "next_step": step if len(step) <= _MAX_STEP_CHARS else step[: _MAX_STEP_CHARS - 1] + "…",
        "more_steps": len(steps[1:]),
        "search": "\n".join(map(fold, dict.fromkeys(names))),
    }


def deadline_rows(ref: str, decision: Decision) -> list[tuple[str, str, str, int, float]]:
    """The pending money that has had no notice, by its last day."""
    if decision["memo"] == "NO-MEMO" or not decision["open_questions"]:
        return []
    due: Counter[str] = Counter()
    for line in decision["lines"]:
        charge = decision["lines"][line.get("reverses", line["index"])]
        if charge["notified_date"] is None and charge["notice_deadline"]:
            due[charge["notice_deadline"]] += line["pending_cents"]
    days = sorted(day for day, cents in due.items() if cents > 0)
    return [
        (ref, day, previous, due[day], _stake(due[day], decision))
        for previous, day in zip(["", *days], days, strict=False)
    ]


def _stake(cents: int, decision: Decision) -> float:
    """Only for ordering: whole units of the packet's own currency."""
    return float(cents / 10 ** decimals(decision["currency"] or ""))
