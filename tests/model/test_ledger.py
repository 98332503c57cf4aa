import asyncio
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import orjson
import pytest

from recoup.core.domain.spend import CallEntry, parse_entry
from recoup.core.errors import SetupError
from recoup.model.budget import Budget
from recoup.model.ledger_file import LedgerFile, read_local_ledger
from recoup.model.provider import Withheld
from tests.model.spending import calls, finding, read_all, settings_for
from tests.support.fake_model import FakeModel, Reply
from tests.support.packets import decide, event, line, packet

pytestmark = pytest.mark.usefixtures("quick_retries")

NO_FAULT = finding("within spec")
SPENT = "the day's budget is spent"


def reserved(settings):
    return [
        each["reserved_micro_usd"] for each in read_local_ledger(settings) if each["kind"] == "reservation"
    ]


def open_budget(settings, clock=None):
    budget = Budget(settings.model_budget_micro_usd, clock)
    budget.log = LedgerFile(settings, budget.today, budget.observe)
    return budget


def test_every_attempt_has_an_entry_that_holds_no_packet_text(model):
    usage = {"prompt_tokens": 600, "completion_tokens": 40}
    model.behaviour = lambda request: Reply(status=500) if request.number == 1 else Reply(usage=usage)
    settings = settings_for(model)
    [reading] = read_all(settings, NO_FAULT)
    failed, paid = entries = list(read_local_ledger(settings))
    assert paid.keys() == CallEntry.__required_keys__
    assert (failed["result"], failed["charged_micro_usd"], failed["changed_answer"]) == (
        "server_error",
        0,
        False,
    )
    assert (paid["cost_micro_usd"], reading.cost_micro_usd, paid["rate"]["output"]) == (680, 680, 2_000_000)
    assert (paid["guard"], paid["changed_answer"]) == ({"accepted": 1, "rejected": 0}, True)
    assert paid["packet_sha256"] == event(NO_FAULT).sha256
    assert b"within" not in orjson.dumps(entries)


def test_the_budget_drops_to_the_cheap_tier_then_to_code_and_outlives_the_process(model):
    dear = packet(line(finding="housing cracked", parts_cents=900_000))
    with FakeModel() as strong:
        settings = settings_for(model, strong, budget_usd="0.006")
        [first] = read_all(settings, dear)
        assert (first.status, first.detail, strong.calls) == ("partial", f"strong tier: {SPENT}", 0)
        later = [read_all(settings, finding(f"porosity {n}"))[0] for n in range(10)]
    assert (later[0].status, later[-1].status) == ("ok", "failed")
    assert SPENT in decide(finding("porosity 9"), read=later[-1])["why"]
    assert sum(each["cost_micro_usd"] for each in calls(settings)) <= 6000
    assert read_all(settings_for(model, budget_usd=0), dear)[0].status == "ok"  # from the cache


@pytest.mark.parametrize(
    "reply", [Reply(hang=True), Reply(drop=True), Reply(status=504), Reply(usage={"total_tokens": 5})]
)
def test_an_attempt_of_unknown_usage_counts_at_its_worst_case(model, reply):
    model.behaviour, settings = reply, settings_for(model, budget_usd=1, timeout_s=0.5)
    read_all(settings, NO_FAULT)
    assert {(each["usage_known"], each["charged_micro_usd"]) for each in calls(settings)} == {
        (False, reserved(settings)[0])
    }


def test_an_endpoint_that_cannot_be_reached_costs_nothing(provider):
    with FakeModel() as gone:
        settings = settings_for(gone, budget_usd=1, provider=provider)
    read_all(settings, NO_FAULT)
    assert [each["charged_micro_usd"] for each in calls(settings)] == [0] * 4


def test_the_only_overshoot_is_what_granted_calls_report_beyond_their_worst_case(model):
    model.behaviour = Reply(usage={"prompt_tokens": 50_000, "completion_tokens": 1}, delay_s=0.1)
    settings = settings_for(model, budget_usd="0.01")
    read_all(settings, *(finding(f"noise {n}") for n in range(8)))
    granted = model.calls
    assert 0 < sum(reserved(settings)[:granted]) <= 10_000 < sum(reserved(settings)[: granted + 1])
    assert sum(each["charged_micro_usd"] for each in calls(settings)) == granted * 50_002
    assert (read_all(settings, NO_FAULT)[0].detail, model.calls) == (SPENT, granted)


def test_a_dead_process_keeps_its_reservation_until_midnight(model):
    settings, now = settings_for(model, budget_usd="0.0001"), [datetime(2026, 3, 1, 23, 59, tzinfo=UTC)]

    async def scenario():
        await open_budget(settings, lambda: now[0]).reserve(60)
        with (settings.state_dir / "spend" / "2026-03-01.jsonl").open("ab") as ledger:
            ledger.write(b'{"kind": "call", "cut sh')
        survivor = open_budget(settings, lambda: now[0])
        with pytest.raises(Withheld, match=SPENT):
            await survivor.reserve(60)
        assert await survivor.reserve(40)
        assert survivor.left_micro_usd == 0
        now[0] += timedelta(minutes=2)
        assert (await survivor.reserve(60))["day"] == "2026-03-02"

    asyncio.run(scenario())


def test_a_reservation_that_is_not_read_back_in_time_is_given_up_and_released(model, monkeypatch):
    monkeypatch.setattr("recoup.model.budget.READ_BACK_TIMEOUT_S", 0.01)
    settings = settings_for(model, budget_usd="0.0001")
    deaf = Budget(100)
    deaf.log = LedgerFile(settings, deaf.today, lambda entry: None)
    with pytest.raises(Withheld, match="could not be checked"):
        asyncio.run(deaf.reserve(100))
    assert asyncio.run(open_budget(settings).reserve(100))


@pytest.mark.parametrize("setting", ["model", "strong_model"])
def test_a_budget_with_an_unpriced_model_is_refused(model, setting):
    settings = replace(settings_for(model, model, budget_usd=5), **{setting: "unpriced"})
    with pytest.raises(SetupError, match=r"^RECOUP_MODEL_BUDGET_USD: 'unpriced' has no price"):
        read_all(settings)


def test_a_ledger_that_cannot_be_written_stops_only_a_run_with_a_budget(model):
    (settings_for(model).state_dir / "spend").write_text("a file, where a folder belongs")
    with pytest.raises(SetupError, match=r"^RECOUP_DATA_DIR: "):
        read_all(settings_for(model, budget_usd=5), NO_FAULT)
    assert (read_all(settings_for(model), NO_FAULT)[0].status, model.calls) == ("ok", 1)


@pytest.mark.parametrize("record", [None, b"\xff", b"[]", b"7", b'{"kind": []}', b'{"kind": "call"}'])
def test_a_record_that_recoup_did_not_write_is_no_entry(record):
    assert parse_entry(record) is None
