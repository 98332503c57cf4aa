import asyncio
import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest

from recoup.model.cache import AnswerCache
from recoup.model.exchange import Answer
from recoup.runtime.metrics import Metrics
from tests.model.reading import item
from tests.model.spending import calls, finding, read_all, settings_for, until, with_pipeline
from tests.support.fake_model import FakeModel, Reply

CRACKED = finding("housing cracked")


def test_unsure_makes_no_call_for_a_coded_packet_and_sends_only_what_is_uncoded(model):
    coded = finding("SUPPLIER DEFECT - cracked", "NFF", "ROLLED-UP")
    mixed = finding("CID", "within spec", "")
    readings = read_all(settings_for(model, mode="unsure"), coded, mixed)
    assert [reading.status for reading in readings] == ["skipped", "ok"]
    assert [request.texts for request in model.requests] == [["within spec"]]


def test_a_finding_is_paid_for_once_across_packets_and_processes(model):
    settings, metrics = settings_for(model), Metrics()
    first, *others = read_all(settings, *[CRACKED] * 20, observer=metrics)
    [later] = read_all(settings, finding("within spec", "housing cracked"))
    assert [request.texts for request in model.requests] == [["housing cracked"], ["within spec"]]
    assert {(each.proposals, each.tokens.input, each.cost_micro_usd) for each in others} == {
        (first.proposals, 0, 0)
    }
    assert later.proposals[1] == first.proposals[0]._replace(line=1)
    assert b'recoup_model_cache_hits_total{model="fake-model"} 19.0' in metrics.render()


def test_another_model_or_endpoint_does_not_get_the_cached_answer(model):
    settings = settings_for(model)
    read_all(settings, CRACKED)
    read_all(replace(settings, model="other"), CRACKED)
    with FakeModel() as elsewhere:
        read_all(settings_for(elsewhere), CRACKED)
    assert (model.calls, elsewhere.calls) == (2, 1)


@pytest.mark.parametrize(
    "failure",
    [
        Reply(status=401),
        Reply(text="nonsense"),
        Reply(readings=[item(quote="made up")]),
        Reply(readings=[item(), item(finding="install_error")]),
    ],
)
def test_a_failure_is_not_cached(model, failure):
    model.behaviour = lambda request: failure if request.number == 1 else Reply()
    read_all(settings_for(model), CRACKED)
    [reading] = read_all(settings_for(model), CRACKED)
    assert (reading.status, model.calls) == ("ok", 2)


def test_a_shared_call_outlives_the_packet_that_started_it_but_not_the_last(model):
    model.behaviour, settings = Reply(hang=True), settings_for(model)

    async def scenario(read):
        starter, joiner, alone = (
            asyncio.create_task(read(each)) for each in (CRACKED, CRACKED, finding("x"))
        )
        await until(lambda: model.in_flight == 2)
        starter.cancel()
        alone.cancel()
        await until(lambda: model.in_flight == 1)
        model.release()
        return await joiner

    assert (with_pipeline(settings, scenario).status, model.calls) == ("ok", 2)
    assert [entry["result"] for entry in calls(settings)] == ["cancelled", "ok"]


def test_a_shared_call_that_times_out_ends_for_everyone(model):
    model.behaviour = Reply(hang=True)
    assert [each.detail for each in read_all(settings_for(model, timeout_s=0.3), CRACKED, CRACKED)] == [
        "timeout"
    ] * 2


def test_size_zero_turns_off_both_the_cache_and_sharing(model):
    settings = settings_for(model, cache_size=0)
    read_all(settings, CRACKED, CRACKED)
    assert model.calls == 2
    assert not (settings.state_dir / "cache").exists()


def test_a_broken_cache_fails_no_packet_and_a_corrupt_one_is_replaced(model):
    settings = settings_for(model)
    folder = settings.state_dir / "cache"
    folder.write_text("a file, where a folder belongs")
    assert read_all(settings, CRACKED)[0].status == "ok"
    folder.unlink()
    folder.mkdir()
    (folder / "answers.sqlite").write_bytes(b"not a database" * 100)
    assert [read_all(settings, CRACKED)[0].status for _ in range(2)] == ["ok", "ok"]
    assert model.calls == 2


def test_the_cache_keeps_the_newest_and_is_shared_even_while_locked(tmp_path):
    path, texts = tmp_path / "answers.sqlite", [f"private finding {number}" for number in range(10)]
    with closing(AnswerCache(path, 3)) as one, closing(AnswerCache(path, 3)) as other:
        for number, text in enumerate(texts):
            (one, other)[number % 2].put(["scope"], [Answer(text, "unclear", "finding", 0.9)])
        with closing(sqlite3.connect(path)) as third:
            third.execute("BEGIN IMMEDIATE")
            one.put(["scope"], [Answer(texts[0], "unclear", "finding", 0.9)])
            assert list(one.get(["scope"], texts)) == texts[-3:]
    assert b"private" not in path.read_bytes()
