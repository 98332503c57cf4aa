import json

from confluent_kafka.admin import AdminClient, NewPartitions

from tests.support.packets import SUPPLIER, line, packet, withdrawal
from tests.support.workers import free_port


def test_reviews_and_verdicts_travel_on_their_topics(stream, tmp_path):
    worker = stream.worker()
    source = packet(line(finding="shaft under drawing"))
    stream.set_register(SUPPLIER, "active")
    stream.send("packets", source)
    named = {"supplier": SUPPLIER, "packet_id": "SRP-1"}
    review = named | {
        "decision_id": stream.decision("SRP-1", memo="HOLD")["decision_id"],
        "reviewer": "Prüfer A",
        "verdict": "corrected",
        "reason": "measured on the rig",
        "findings": {"CLM-1": "supplier_defect"},
    }
    sent = json.dumps(review, ensure_ascii=False).encode()
    stream.send("reviews", b"{}", sent, sent)
    reviewed = stream.decision("SRP-1", memo="DRAFT", grade="reviewed")
    refused = {dict(each.headers())["reason"]: each.value() for each in stream.records("rejected", 2)}
    assert refused == {b"invalid_review": b"{}", b"superseded_review": sent}

    (tmp_path / "packet.json").write_text(json.dumps(source))
    (tmp_path / "decisions.jsonl").write_text(json.dumps(reviewed, sort_keys=True))
    verified = stream.run("verify", tmp_path / "decisions.jsonl", tmp_path / "packet.json")
    assert verified.returncode == 0, verified.stdout + verified.stderr

    stream.send("verdicts", named | {"verdict": "upheld"})
    stream.settle()
    stream.send("packets", withdrawal(), packet(packet_id="SRP-2"), partition=0)
    assert stream.decision("SRP-2")["memo"] == "HOLD"

    # More partitions would part the supplier from the claims that it holds.
    assert worker.terminate() == 0
    admin = AdminClient({"bootstrap.servers": stream.address})
    for grown in admin.create_partitions(
        [NewPartitions(stream.topic(name), 4) for name in ("cases", "state")]
    ).values():
        grown.result(30)
    restarted = stream.run("worker", env=worker.env | {"RECOUP_HTTP_PORT": free_port()})
    assert (restarted.returncode, "written with 3" in restarted.stderr) == (2, True)
