import json

import pytest

from recoup.model.costing.report import ENOUGH_PACKETS, Tally
from tests.support import clients
from tests.support.commands import recoup
from tests.support.packets import CASES, line, numbered, packet
from tests.support.spend_entries import NO_TOKENS, call, stamp

FAILED = {"result": "server_error", "tokens": NO_TOKENS, "cost_micro_usd": 0, "charged_micro_usd": 0}
UNPRICED = dict.fromkeys(("rate", "cost_micro_usd", "estimated_cost_micro_usd", "charged_micro_usd"))


def report(*entries):
    tally = Tally()
    for entry in entries:
        tally.take(entry)
    return tally.report()


def test_spend_is_summed_by_day_and_model_and_a_repeated_entry_counts_once():
    made = report(call(1, day="2026-03-02"), call(2), call(3), call(3), call(4, model="large"))
    assert [(row.day, row.model, row.calls, row.cost_micro_usd) for row in made.days] == [
        ("2026-03-01", "large", 1, 540),
        ("2026-03-01", "small", 2, 1080),
        ("2026-03-02", "small", 1, 540),
    ]
    assert (made.total.cost_micro_usd, made.total.estimated_cost_micro_usd) == (2160, 2040)


def test_a_call_with_no_usage_is_kept_out_of_the_estimate_and_its_worst_case_is_shown():
    lost = FAILED | {"result": "timeout", "usage_known": False, "charged_micro_usd": 9000}
    total = report(call(1), call(2, **FAILED), call(3, **lost)).total
    assert (total.calls, total.failed_calls, total.calls_without_usage) == (3, 2, 1)
    assert (total.estimated_tokens.input, total.estimated_cost_micro_usd) == (450, 510)
    assert (total.cost_micro_usd, total.charged_micro_usd) == (540, 9540)


def test_an_unpriced_model_is_not_reported_as_free():
    made = report(call(1, model="local", **UNPRICED), call(2))
    assert [row.cost_micro_usd for row in made.days] == [None, 540]
    assert (made.total.calls_without_price, made.tiers[0].cost_micro_usd) == (1, None)


@pytest.mark.parametrize(
    ("count", "changes", "verdict", "words"),
    [
        (ENOUGH_PACKETS, {}, "not_worth_its_cost", "was not worth its cost"),
        (ENOUGH_PACKETS, {"result": "nonsense"}, "not_worth_its_cost", "for $0.032400"),
        (ENOUGH_PACKETS - 1, {}, "too_little_data", "too little data"),
        (ENOUGH_PACKETS, FAILED, "too_little_data", "in 0 packets"),
        (ENOUGH_PACKETS, {"packet_sha256": "one"}, "too_little_data", "in 1 packet,"),
        (2, {"changed_answer": True, "packet_sha256": "one"}, "changed_decisions", "worth $0.001080"),
    ],
)
def test_each_tier_is_judged_on_the_decisions_that_it_changed(count, changes, verdict, words):
    strong = (call(number, tier="strong", **changes) for number in range(count))
    cheap, judged = report(call("cheap", changed_answer=True), *strong).tiers
    assert (cheap.verdict, judged.verdict) == ("changed_decisions", verdict)
    assert words in judged.message


def test_a_reservation_that_was_never_settled_is_reported():
    held = {"kind": "reservation", "reserved_micro_usd": 9000, "budget_micro_usd": 10**6}
    made = report(stamp("a") | held, stamp("b") | held, call(1, reservation_id="a"), stamp("a") | held)
    assert made.unsettled_micro_usd == 9000


def test_a_check_is_reported_from_its_own_ledger(office):
    assert "no model calls" in office.run("spend", "--local").stdout
    office.write(numbered(1), packet(line("CLM-2", finding="bench retest ok"), packet_id="SRP-2"))
    decided = office.run("check", "in", "--register", CASES / "register.csv", "--json").stdout.splitlines()
    cost = sum(json.loads(each)["model"]["cost_micro_usd"] for each in decided)
    [tier] = office.json("spend", "--local")["tiers"]
    assert (tier["packets"], tier["cost_micro_usd"]) == (2, cost)
    assert f"$0.{cost:06}" in office.run("spend", "--local").stdout


def test_the_topic_is_reported_and_foreign_records_are_counted(broker, prefix, kafka_env):
    records = [call(1), call(1), b"not json", call(2, tokens="many"), call(3)]
    clients.create_topic(broker.address, f"{prefix}.spend", 1)
    clients.produce(broker.address, f"{prefix}.spend", records)
    made = json.loads(recoup("spend", "--json", env=kafka_env).stdout)
    assert (made["total"]["calls"], made["total"]["cost_micro_usd"]) == (2, 1080)
    assert made["unreadable_entries"] == 2
