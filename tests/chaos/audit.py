"""Sets the topics beside what was published."""

import hashlib
import json
from collections import defaultdict

from tests.support.commands import recoup
from tests.support.packets import asked
from tests.support.workers import current

_VERSIONING = ("decision_id", "version", "supersedes", "changes", "previously_drafted_cents")


def delivery(stream, workload):
    """Counts of what must never happen, and the current decisions."""
    records = [record.value() for record in stream.records("decisions", timeout_s=600)]
    decisions = [json.loads(record) for record in dict.fromkeys(records)]
    versions = defaultdict(list)
    for decision in decisions:
        versions[decision["packet_id"]].append(decision["version"])
    final = current(decisions)
    rejected = {record.value() for record in stream.records("rejected")}
    alerted = {
        alert["decision_id"] for alert in stream.values("alerts", timeout_s=600) if alert["kind"] == "held"
    }
    harms = {
        "lost packets": sum(
            final.get(packet_id, {}).get("packet_sha256") != hashlib.sha256(history[-1]).hexdigest()
            and not (b"withdrawn" in history[-1] and final.get(packet_id, {}).get("withdrawn"))
            for packet_id, history in workload.histories.items()
        ),
        "lost versions": sum(max(seen) - len(set(seen)) for seen in versions.values()),
        "lost alerts": sum(d["memo"] == "HOLD" and d["decision_id"] not in alerted for d in decisions),
        "lost rejections": len(set(workload.poison) - rejected),
        "differing duplicates": sum(len(seen) - len(set(seen)) for seen in versions.values()),
        "decided from aborted records": len(final.keys() - workload.histories.keys())
        + sum(decision["register"] == "none" for decision in decisions),
        "claims in two drafts": _double_drafts(decisions),
    }
    return harms, final, len(records) - len(decisions)


def differences_from_check(final, workload, model, folder):
    """Both answers, where `recoup check` gives another with the claim holders read first."""
    order = sorted(final, key=lambda packet_id: "duplicate_claim" in asked(final[packet_id]))
    packets, register = folder / "packets.jsonl", folder / "register.json"
    packets.write_bytes(b"\n".join(record for packet_id in order for record in workload.histories[packet_id]))
    register.write_text(
        json.dumps([{"supplier": s, "register": r} for s, r in workload.register.items() if r])
    )
    env = model.env() | {"RECOUP_MODEL_CACHE_SIZE": 0}  # as the workers, so that token counts compare too
    result = recoup("check", packets, "--register", register, "--json", env=env, timeout_s=1800)
    assert result.returncode == 0, result.stderr
    offline = current(map(json.loads, result.stdout.splitlines()))
    pairs = {packet_id: (_answer(final[packet_id]), _answer(offline[packet_id])) for packet_id in order}
    return {packet_id: pair for packet_id, pair in pairs.items() if pair[0] != pair[1]}


def _answer(decision):
    if decision["withdrawn"]:
        return (
            "withdrawn"  # a repeated withdrawal issues nothing, so the first to arrive is the one on record
        )
    return {name: value for name, value in decision.items() if name not in _VERSIONING}


def _double_drafts(decisions):
    """Checked after every record, in each supplier's order."""
    drafted, holders, count = {}, {}, 0
    for decision in decisions:
        for claim in drafted.pop(decision["packet_id"], ()):
            holders.pop(claim, None)
        if decision["memo"] == "DRAFT":
            claims = {(decision["supplier"], line["claim"]) for line in decision["lines"] if line["counted"]}
            count += len(claims & holders.keys())
            drafted[decision["packet_id"]] = claims
            holders |= dict.fromkeys(claims)
    return count
