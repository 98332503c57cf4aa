"""`recoup withdraw`, and a schedule that is corrected and published again, on real Kafka."""

import json

import pytest

from tests.kafka.secured import secured_kafka
from tests.support import schedules
from tests.support.commands import recoup
from tests.support.packets import SUPPLIER, decide, numbered, packet, withdrawal
from tests.support.workers import Stream

OTHER = "Oakham Seals"
NEXT_QUARTER = {"repair_date": "2026-07-14", "notified_date": "2026-07-20"}


@pytest.fixture
def stream(broker, prefix, tmp_path):
    with Stream(broker.address, prefix, tmp_path) as running:
        yield running


def schedule(folder, *rows):
    (folder / "claims.csv").write_text(schedules.claims(*rows))
    (folder / "terms.csv").write_text(schedules.agreements({}, {"supplier": OTHER, "reference": "RA-2"}))
    return folder / "claims.csv", "--agreements", folder / "terms.csv", "--no-credits"


def publish(stream, rows, *options):
    return stream.run("publish", *schedule(stream.folder, *rows), *options)


def withdrawn(stream):
    return [each for each in stream.values("packets") if each.get("withdrawn")]


def test_withdrawing_takes_back_the_current_revision_and_a_higher_one_revives_it(stream):
    stream.worker()
    stream.set_register(SUPPLIER, "active")
    stream.send("packets", packet(revision=2))
    stream.decision("SRP-1", memo="DRAFT")
    result = stream.run("withdraw", "srp-1")
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout.startswith("Withdrew SRP-1 of Harlow Pumps. Only publishing it as revision 3 or")
    stream.decision("SRP-1", withdrawn=True, revision=2)
    assert "already withdrawn" in stream.run("withdraw", SUPPLIER, "SRP-1").stdout
    stream.send("packets", packet(revision=3))
    stream.decision("SRP-1", memo="DRAFT", revision=3)


def test_only_a_packet_that_was_published_and_is_named_beyond_doubt_is_withdrawn(stream):
    assert stream.run("publish", "--replace", "-").returncode == 2
    assert stream.run("withdraw", "SRP-1").returncode == 1
    assert publish(stream, [{}]).returncode == 0
    stream.send("packets", packet(revision=2), b"junk", packet(supplier=OTHER))
    for arguments, status, words in [
        (["SRP-l"], 1, "there is no published packet SRP-l"),
        (["Harlow Pump", "SRP-1"], 1, "used by Harlow Pumps, Oakham Seals"),
        (["SRP-1"], 2, "give --supplier"),
        (["Harlow", "Pumps", "SRP-1"], 2, "quote a name"),
        (["SRP-1", "--supplier", SUPPLIER, "--revision", 1], 1, "is at revision 2"),
    ]:
        result = stream.run("withdraw", *arguments)
        assert (result.returncode, result.stdout, words in result.stderr) == (status, "", True), result.stderr
    receipt = json.loads(stream.run("withdraw", "oakham seals", "SRP-1", "--revision", 4, "--json").stdout)
    assert receipt.keys() == {"supplier", "packet_id", "revision", "partition", "offset"}
    assert [
        json.loads(each.value()) for each in stream.records("packets") if b"withdrawn" in each.value()
    ] == [withdrawal(supplier=OTHER, revision=4)]


@pytest.mark.parametrize(
    "corrected",
    [{"supplier": OTHER}, {"part": "04420-A"}, NEXT_QUARTER, {"supplier": OTHER, "part": "04420-A"}],
    ids=["supplier", "part", "quarter", "supplier and part"],
)
def test_the_packet_that_a_correction_leaves_is_named_then_replaced_with_no_worker(stream, corrected):
    old = json.loads(publish(stream, [{}], "--json").stdout)["packet_id"]
    named = publish(stream, [corrected])
    assert (named.returncode, withdrawn(stream)) == (0, [])
    assert f"{old} of Harlow Pumps still holds CLM-1" in named.stderr
    replaced = publish(stream, [corrected], "--replace", "--json")
    assert json.loads(replaced.stdout).keys() == {"source", "supplier", "packet_id", "partition", "offset"}
    assert replaced.stderr.startswith(f"Withdrew {old}")
    assert withdrawn(stream) == [withdrawal(old, revision=0)]


def test_correcting_back_needs_a_higher_revision_and_withdraws_nothing_until_then(stream):
    stream.worker()
    stream.set_register(OTHER, "active")
    first = json.loads(publish(stream, [{}], "--json").stdout)["packet_id"]
    stream.decision(first, memo="HOLD")
    second = json.loads(publish(stream, [{"supplier": OTHER}], "--replace", "--json").stdout)["packet_id"]
    stream.decision(first, withdrawn=True)
    assert publish(stream, [{"supplier": OTHER}], "--replace").stderr == ""
    back = publish(stream, [{}], "--replace")
    assert (back.returncode, len(withdrawn(stream))) == (1, 1)
    assert back.stdout.startswith("Published 0 packets")
    assert "Publish with --revision 1 to revive it" in back.stderr
    stream.set_register(SUPPLIER, "active")
    assert f"Withdrew {second}" in publish(stream, [{}], "--replace", "--revision", 1).stdout
    stream.decision(first, memo="DRAFT", revision=1)
    stream.decision(second, withdrawn=True)
    assert "is already at revision 1" in publish(stream, [{}]).stderr


def test_a_packet_with_other_claims_or_another_line_of_the_claim_is_never_withdrawn(stream):
    publish(stream, [{}, {"claim": "CLM-2"}])
    partly = publish(stream, [{"supplier": OTHER}], "--replace")
    assert "It has other claims too, so it stays: publish the claims that it should keep" in partly.stderr
    assert publish(stream, [{"claim": "CLM-2"}], "--revision", 1).stderr == ""
    second_part = {"claim": "CLM-2", "part": "04420-A", "parts": "55.00"}
    assert "with other details, so it stays" in publish(stream, [second_part], "--replace").stderr
    other_repair = NEXT_QUARTER | {"claim": "CLM-2", "supplier": OTHER, "part": "00812", "parts": "7.00"}
    reversal = NEXT_QUARTER | {"claim": "CLM-2", "parts": "-1300.00", "labour": "-100.00"}
    for row in (other_repair, reversal):
        assert "CLM-2" not in publish(stream, [row], "--replace").stderr
    assert withdrawn(stream) == []


def test_a_decision_stands_for_an_expired_record_but_not_against_a_later_one(stream):
    publish(stream, [{"claim": "CLM-9"}])
    stream.send("decisions", decide(numbered(1)), b"junk", decide(numbered(2)), decide(numbered(3)))
    stream.send("packets", numbered(4) | {"packet_id": "SRP-2"}, withdrawal("SRP-3"))
    result = publish(stream, [{"supplier": OTHER, "parts": "300.00"}] * 3, "--replace")
    assert result.stderr == ""
    assert [each["packet_id"] for each in withdrawn(stream) if "revision" in each] == ["SRP-1"]


@pytest.mark.kafka
def test_publishing_needs_no_right_to_read_but_withdrawing_does(prefix, tmp_path):
    with secured_kafka(tmp_path) as cluster, Stream(cluster.broker.address, prefix, tmp_path, 1) as stream:
        assert stream.run("topics", "apply").returncode == 0
        cluster.grant("publish", prefix, [("TOPIC", "packets", "WRITE")])

        def run(*arguments):
            return recoup(*arguments, env=stream.env | cluster.env(user="publish"))

        result = run("publish", *schedule(tmp_path, {}))
        assert (result.returncode, result.stdout) == (0, f"Published 1 packet to {prefix}.packets.\n")
        assert "not checked" in result.stderr
        moved = ("publish", *schedule(tmp_path, {"supplier": OTHER}), "--replace")
        for arguments in (moved, ("withdraw", "SRP-1")):
            result = run(*arguments)
            assert (result.returncode, f"{prefix}.decisions" in result.stderr) == (2, True)
        cluster.grant("publish", prefix, [("TOPIC", "decisions", "READ")])
        result = run(*moved)
        assert (result.returncode, "that a worker has decided" in result.stderr) == (0, True)
        cluster.grant("publish", prefix, [("TOPIC", "packets", "READ")])
        assert "Withdrew HARLOW" in run(*moved).stdout
