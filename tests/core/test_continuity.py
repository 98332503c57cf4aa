"""Each promise about keeping decisions current, as an example."""

import json
from itertools import count, permutations

import pytest

from recoup.core.packets.events import Redecide
from recoup.core.rules.register import RegisterRow
from recoup.core.step import transaction
from recoup.core.step.transaction import Transaction
from recoup.core.store.outbox import unsent_outputs
from recoup.runtime.policy_file import parse_policy
from tests.support.packets import (
    POLICY,
    POLICY_TEXT,
    SUPPLIER,
    asked,
    event,
    line,
    numbered,
    packet,
    reading,
    withdrawal,
)

WIDER_POLICY = parse_policy(POLICY_TEXT.replace('"SUPPLIER FAULT"', '"BAD CASTING"').encode())


class Partition:
    """One partition's table. Each call returns the decisions that it published."""

    def __init__(self, register="active"):
        self.table, self.policy, self.current, self.alerts = {}, POLICY, {}, []
        self._offsets = count()
        self.set_register(register)

    def send(self, source, at=None, read=None):
        offset = next(self._offsets)
        return self.take(offset, event(source, offset if at is None else at, read))

    def redecide(self, policy):
        return self.take(next(self._offsets), Redecide("request-1", policy.sha256))

    def take(self, offset, taken):
        opened = self.open()
        opened.take_event(offset, taken)
        return self.finish(opened)

    def set_register(self, state, **scope):
        return self.finish(self.file(state, **scope))

    def file(self, *states, supplier=SUPPLIER, **scope):
        opened = self.open()
        for state in states:
            opened.take_row(next(self._offsets), RegisterRow(supplier, state, **scope))
        return opened

    def open(self):
        return Transaction(self.table.get, self.policy)

    def commit(self, opened):
        opened.work_queue()
        commit = opened.close()
        self.table.update(commit.writes)
        return commit.outputs

    def finish(self, opened):
        outputs = self.commit(opened)
        while self.open().has_queue:
            outputs += self.commit(self.open())
        self.alerts = [json.loads(each.value)["kind"] for each in outputs if each.topic == "alerts"]
        decisions = [json.loads(each.value) for each in outputs if each.topic == "decisions"]
        self.current |= {each["packet_id"]: each for each in decisions}
        return decisions


@pytest.fixture
def partition():
    return Partition()


def memos(decisions):
    return [(each["packet_id"], each["memo"]) for each in decisions]


def outcomes_in_every_order(sources, *fields):
    outcomes = set()
    for arrivals in permutations(enumerate(sources)):
        partition = Partition()
        for at, source in arrivals:
            partition.send(source, at)
        outcomes.add(tuple(partition.current["SRP-1"][field] for field in fields))
    return outcomes


def test_a_dispute_pulls_a_draft_back_and_says_why(partition):
    [draft] = partition.send(packet(), read=reading((0, "supplier_defect", "impeller cracked")))
    [held] = partition.set_register("disputed")
    assert (held["memo"], held["version"], held["supersedes"]) == ("HOLD", 2, draft["decision_id"])
    assert (held["previously_drafted_cents"], held["model"]) == (24000, draft["model"])
    memo_change = {"field": "memo", "before": "DRAFT", "after": "HOLD", "why": "the register changed"}
    assert memo_change in held["changes"]
    assert partition.alerts == ["draft_withdrawn", "held"]


def test_a_packet_waits_for_its_row_and_waits_again_when_the_row_is_deleted():
    partition = Partition(register=None)
    assert asked(*partition.send(packet())) == ["register_missing"]
    assert memos(partition.set_register("active", supplier=" HARLOW  pumps")) == [("SRP-1", "DRAFT")]
    assert partition.alerts == ["released"]
    assert asked(*partition.set_register(None)) == ["register_missing"]


@pytest.mark.parametrize("scope", [{"part": "04420-a"}, {"packet_id": "srp-1"}])
def test_a_narrow_row_moves_only_the_packets_that_it_touches(partition, scope):
    partition.send(packet(line(), line("CLM-9", part="04420-A")))
    partition.send(numbered(2))
    assert memos(partition.set_register("suspended", **scope)) == [("SRP-1", "HOLD")]


def test_a_register_change_that_alters_nothing_emits_nothing(partition):
    partition.send(packet())
    assert partition.set_register("active") == []
    assert partition.set_register("active", packet_id="SRP-1") == []
    assert partition.set_register("disputed", supplier="Brent Seals") == []


def test_a_register_backlog_never_drafts_against_a_replaced_state():
    partition = Partition(register="suspended")
    partition.send(packet())
    [decision] = partition.finish(partition.file("active", "disputed"))
    assert decision["outcome"] == "IN-DISPUTE"


def test_a_replayed_row_does_not_take_the_register_backwards(partition):
    partition.send(packet())
    partition.set_register("disputed")
    replay = partition.open()
    replay.take_row(0, RegisterRow(SUPPLIER, "active"))
    assert partition.finish(replay) == []


def test_a_replayed_packet_does_not_take_its_case_backwards(partition):
    partition.send(packet(), at=1)
    partition.send(packet(line(parts_cents=100)), at=2)
    assert partition.send(packet(), at=1) == []


def test_the_higher_revision_wins_in_any_order():
    sources = [packet(line(parts_cents=100), revision=2), packet(revision=1), packet()]
    assert outcomes_in_every_order(sources, "revision", "recoverable_cents") == {(2, 6060)}


def test_between_equal_revisions_the_later_wins_in_any_order():
    sources = [packet(line(parts_cents=cents)) for cents in (300, 200, 100)]
    assert outcomes_in_every_order(sources, "recoverable_cents") == {(6060,)}


@pytest.mark.parametrize(
    ("sources", "withdrawn", "revision"),
    [
        ([packet(), packet(revision=1), withdrawal()], True, 1),
        ([packet(revision=1), withdrawal(), packet(line(parts_cents=1), revision=1)], True, 1),
        ([packet(revision=1), withdrawal(), packet(revision=2)], False, 2),
        ([packet(revision=2), withdrawal(revision=1)], False, 2),
        ([packet(), withdrawal(revision=1), withdrawal(revision=5), packet(revision=3)], True, 5),
    ],
)
def test_a_withdrawal_covers_the_same_revisions_in_any_order(sources, withdrawn, revision):
    assert outcomes_in_every_order(sources, "withdrawn", "revision") == {(withdrawn, revision)}


def test_a_withdrawn_packet_recovers_nothing_and_stays_quiet(partition):
    partition.send(packet())
    [gone] = partition.send(withdrawal())
    assert (gone["rule"], gone["outcome"], gone["memo"]) == ("WITHDRAWN", "NO-RECOVERY", "NO-MEMO")
    assert (gone["recoverable_cents"], partition.alerts) == (0, ["draft_withdrawn"])
    assert partition.send(withdrawal()) == partition.send(withdrawal(revision=0)) == []
    assert partition.send(packet()) == partition.set_register("disputed") == []


def test_the_same_packet_emits_again_only_when_a_failed_reading_succeeds(partition):
    partition.send(packet(), read=reading(status="failed"))
    assert partition.send(packet(), read=reading(status="failed")) == []
    [read] = partition.send(packet(), read=reading((0, "supplier_defect", "cracked")))
    assert (read["version"], read["model"]["status"]) == (2, "ok")
    assert partition.send(packet(), read=reading((0, "rolled_up_line", "cracked"))) == []
    assert partition.send(packet(), read=reading(status="failed")) == []


def test_a_resubmission_that_drops_a_claim_is_held_until_the_revision_rises(partition):
    partition.send(packet(line(), line("CLM-2")))
    assert asked(*partition.send(packet())) == ["claims_dropped"]
    assert memos(partition.send(packet(revision=1))) == [("SRP-1", "DRAFT")]


@pytest.mark.parametrize(
    ("letting_go", "memo"), [(withdrawal(), "NO-MEMO"), (packet(line("CLM-2"), revision=1), "DRAFT")]
)
def test_a_freed_claim_goes_to_one_waiting_packet_after_the_release(partition, letting_go, memo):
    partition.send(packet())
    assert asked(*partition.send(packet(packet_id="SRP-2"))) == ["duplicate_claim"]
    partition.send(packet(packet_id="SRP-3"))
    decisions = partition.send(letting_go)
    assert memos(decisions) == [("SRP-1", memo), ("SRP-2", "DRAFT"), ("SRP-3", "HOLD")]
    assert "SRP-2" in decisions[-1]["open_questions"][0]["message"]


def test_a_holder_keeps_its_claims_through_a_hold(partition):
    partition.send(packet())
    partition.set_register("disputed", packet_id="SRP-1")
    assert asked(*partition.send(packet(packet_id="SRP-2"))) == ["duplicate_claim"]
    assert memos(partition.set_register(None, packet_id="SRP-1")) == [("SRP-1", "DRAFT")]


def test_one_row_that_releases_two_rivals_drafts_only_one():
    partition = Partition(register="suspended")
    partition.send(packet())
    partition.send(packet(packet_id="SRP-2"))
    assert memos(partition.set_register("active")) == [("SRP-1", "DRAFT"), ("SRP-2", "HOLD")]


def test_money_left_behind_or_credited_twice_raises_an_alert(partition):
    partition.send(packet(line(), line("CLM-9", part="99999-Z")))
    assert partition.alerts == ["stranded"]
    partition.send(numbered(2, credits=[{"reference": "CN-1", "cents": 30000}]))
    assert partition.alerts == ["over_recovered"]


def test_only_a_redecide_that_names_the_running_policy_applies_it(partition):
    uncoded = packet(line(finding="BAD CASTING"))
    partition.send(uncoded)
    partition.send(numbered(2))
    partition.policy = WIDER_POLICY
    assert partition.send(uncoded) == partition.redecide(POLICY) == []
    [moved] = partition.redecide(WIDER_POLICY)
    assert (moved["packet_id"], moved["memo"]) == ("SRP-1", "DRAFT")
    assert {change["why"] for change in moved["changes"]} == {"the policy changed"}


def test_a_replaced_submission_replayed_under_a_newer_policy_issues_nothing(partition):
    first = packet(line(), line("CLM-2", finding="BAD CASTING"))
    partition.policy = parse_policy(POLICY_TEXT.replace('"NFF"', '"BAD CASTING"').encode())
    partition.send(first, at=1)
    partition.send(packet(), at=2)
    partition.policy = WIDER_POLICY
    assert partition.send(first, at=1) == []


def test_a_crash_in_a_sweep_leaves_its_outputs_and_the_rest_of_its_work(partition, monkeypatch):
    for number in range(5):
        partition.send(numbered(number))
    monkeypatch.setattr(transaction, "_MAX_STEPS", 2)
    unsent = partition.commit(partition.file("disputed"))
    assert len(unsent) == 6  # two decisions, with two alerts each
    assert unsent_outputs(partition.table.get) == unsent
    assert memos(partition.finish(partition.open())) == [(f"SRP-{number}", "HOLD") for number in (2, 3, 4)]
