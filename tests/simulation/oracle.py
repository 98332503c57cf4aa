"""What should stand, worked out from the rules over the inputs in log order. It uses no product code."""

import hashlib

from tests.simulation.inputs import (
    DEFECT,
    HOUSE_CODE,
    NO_FAULT,
    OWN_PART,
    ROLLED_UP,
    UNCOVERED_PART,
    Submission,
    source_of,
)

_READING_RANK = {"failed": 0, "partial": 1, "ok": 2}


def register_state(rows, supplier, packet_id, line_parts):
    table = {
        ((row.part or "").lower(), (row.packet_id or "").lower()): row.register
        for row in rows
        if row.supplier.lower() == supplier
    }
    own = [table.get(key) for key in [("", ""), (OWN_PART.lower(), ""), ("", packet_id)]]
    others = [table.get((part.lower(), "")) for part in line_parts]
    for state in ["disputed", "suspended", "none", "expired"]:
        if state in own + others:
            return state
    return "active" if "active" in own else None


def expected(key, deliveries, rows, holders, policy_name):
    """The fields of one packet's current decision."""
    current, replaced, withdrawn_up_to = _play_log(deliveries)
    if current is None or withdrawn_up_to >= current.revision:
        return {
            "withdrawn": True,
            "revision": withdrawn_up_to,
            "part": OWN_PART if current else None,
            "rule": "WITHDRAWN",
            "memo": "NO-MEMO",
            "recoverable_cents": 0,
        }
    defects = [DEFECT, HOUSE_CODE] if policy_name.startswith("wider") else [DEFECT]
    counted = [line for line in current.lines if line.finding in defects and line.part != UNCOVERED_PART]
    uncoded = [line for line in current.lines if line.finding == HOUSE_CODE and line not in counted]
    rivals = [holder for line in counted for holder in _other_holders(key, line, holders)[:1]]
    answer = _standing_answer(deliveries, current)
    sees_roll_up = bool(answer and answer.sees_roll_up)
    register = register_state(rows, *key, [line.part for line in current.lines])
    earlier_claims = {_claim(line) for each in replaced for line in each.lines}
    questions = {
        "register_missing": register is None,
        "uncoded_finding": uncoded,
        "duplicate_claim": rivals,
        "claims_dropped": earlier_claims - set(map(_claim, current.lines)),
        "credits_dropped": not current.credit_cents and any(each.credit_cents for each in replaced),
        "model_conflict": sees_roll_up and current.lines[0] in counted,
    }
    asked = sorted(reason for reason, is_open in questions.items() if is_open)
    figure = sum(line.parts_cents * 60 // 100 for line in counted) - current.credit_cents
    rule, memo = _station(current, register, asked, figure, sees_roll_up and current.lines[0] in uncoded)
    return {
        "withdrawn": False,
        "revision": current.revision,
        "packet_sha256": hashlib.sha256(source_of(current)).hexdigest(),
        "register": register,
        "recoverable_cents": figure,
        "pending_cents": sum(line.parts_cents * 60 // 100 for line in uncoded),
        "asked": asked,
        "waits_for": rivals,
        "answer_serial": answer and answer.serial,
        "rule": rule,
        "memo": memo,
    }


def alert_kinds(decision, superseded):
    before, memo = superseded and superseded["memo"], decision["memo"]
    money_left = decision["recoverable_cents"] > 0 or decision["pending_cents"] > 0
    due = {
        "held": memo == "HOLD",
        "released": before == "HOLD" and memo != "HOLD",
        "draft_withdrawn": before == "DRAFT",
        "stranded": memo == "NO-MEMO" and money_left and not decision["withdrawn"],
        "over_recovered": decision["outcome"] == "OVER-RECOVERED",
    }
    return sorted(kind for kind, is_due in due.items() if is_due)


def _play_log(deliveries):
    current, replaced, withdrawn_up_to = None, [], -1
    for _, sent in sorted({each.index: each.sent for each in deliveries}.items()):
        if not isinstance(sent, Submission):
            covered = (current.revision if current else 0) if sent.revision is None else sent.revision
            withdrawn_up_to = max(withdrawn_up_to, covered)
        elif current is None or sent.revision > current.revision:
            current, replaced = sent, []
        elif sent.revision == current.revision:
            current, replaced = sent, [*replaced, current]
    return current, replaced, withdrawn_up_to


def _standing_answer(deliveries, current):
    """The first of the fullest answers to these bytes, in order of arrival."""
    answers = [answer for _, sent, answer in deliveries if sent == current and answer]
    return max(answers, key=lambda answer: _READING_RANK[answer.status], default=None)


def _station(current, register, asked, figure, read_as_roll_up):
    findings = [line.finding for line in current.lines]
    rules = [
        (register == "disputed", "SR-1", "HOLD"),
        (ROLLED_UP in findings or read_as_roll_up, "SR-2", "HOLD"),
        (register == "suspended", "SR-3", "HOLD"),
        (register == "none", "SR-4", "NO-MEMO"),
        (register == "expired", "SR-5", "NO-MEMO"),
        (asked, "EV-1", "HOLD"),
        (any(line.part == UNCOVERED_PART for line in current.lines), "SR-6", "NO-MEMO"),
        (figure < 0, "SR-7", "NO-MEMO"),
        (figure == 0, "SR-8", "NO-MEMO"),
        (NO_FAULT in findings, "SR-9", "DRAFT"),
        (True, "SR-14", "DRAFT"),
    ]
    return next((rule, memo) for fires, rule, memo in rules if fires)


def _other_holders(key, line, holders):
    supplier, packet_id = key
    claims = [(supplier, *_claim(line)), (supplier, line.claim.lower(), line.parts_cents)]
    return [holders[claim] for claim in claims if holders.get(claim, packet_id) != packet_id]


def _claim(line):
    return line.claim.lower(), line.part.lower()
