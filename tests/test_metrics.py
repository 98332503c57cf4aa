import math
import re
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from recoup.core.domain.reading import Tokens
from recoup.runtime.metrics import WINDOW_S, WINDOW_SIZE, Metrics


def families(metrics):
    return list(text_string_to_metric_families(metrics.render().decode()))


def value(metrics, name, **labels):
    samples = [sample for family in families(metrics) for sample in family.samples]
    return next((s.value for s in samples if s.name == name and s.labels == labels), None)


def decision(exclusion, memo):
    return {"exclusion": exclusion, "outcome": "PART-RECOVERY", "memo": memo, "supplier": "Harlow Pumps"}


def test_the_median_is_unknown_until_a_packet_is_decided():
    assert math.isnan(value(Metrics(), "recoup_packet_latency_p50_seconds"))


def test_the_median_follows_the_latest_packets_while_the_histogram_keeps_all():
    metrics = Metrics()
    for seconds in [9.0] * 2 * WINDOW_SIZE + [0.25] * WINDOW_SIZE:
        metrics.packet_latency(seconds)
    assert value(metrics, "recoup_packet_latency_p50_seconds") == 0.25
    assert value(metrics, "recoup_packet_latency_seconds_count") == 3 * WINDOW_SIZE


def test_the_median_outlasts_an_idle_spell_and_then_starts_afresh():
    now = 0
    metrics = Metrics(clock=lambda: now)
    for seconds in (1, 2, 30):
        metrics.packet_latency(seconds)
    now = WINDOW_S + 1
    assert value(metrics, "recoup_packet_latency_p50_seconds") == 2
    metrics.packet_latency(0.5)
    assert value(metrics, "recoup_packet_latency_p50_seconds") == 0.5


def test_a_seen_class_shows_all_three_memos_and_an_unseen_one_shows_none():
    metrics = Metrics()
    for memo in ("DRAFT", "DRAFT", "DRAFT", "HOLD"):
        metrics.decided(decision("install_error", memo))
    rates = {s.labels["memo"]: s.value for f in families(metrics) for s in f.samples if "rate" in s.name}
    assert rates == {"DRAFT": 0.75, "HOLD": 0.25, "NO-MEMO": 0}
    labels = {"exclusion": "install_error", "outcome": "PART-RECOVERY", "memo": "DRAFT"}
    assert value(metrics, "recoup_decisions_total", **labels) == 3
    assert b"Harlow" not in metrics.render()


def test_a_busy_class_does_not_push_a_rare_one_out_of_its_window():
    metrics = Metrics()
    metrics.decided(decision("rolled_up_line", "HOLD"))
    for memo in ["HOLD"] * 10 + ["DRAFT"] * WINDOW_SIZE:
        metrics.decided(decision("none", memo))
    assert value(metrics, "recoup_memo_rate", exclusion="rolled_up_line", memo="HOLD") == 1
    assert value(metrics, "recoup_memo_rate", exclusion="none", memo="DRAFT") == 1


def test_model_calls_are_counted_with_their_tokens_and_cost():
    metrics = Metrics()
    metrics.model_call_started()
    metrics.model_call_started()
    metrics.model_call_ended("m", "ok", 0.2, Tokens(input=100, output=20, cached=60, reasoning=5))
    metrics.model_cost("m", 250_000)
    assert value(metrics, "recoup_model_inflight") == 1
    assert value(metrics, "recoup_model_calls_total", model="m", result="ok") == 1
    assert value(metrics, "recoup_model_latency_seconds_sum") == 0.2
    assert value(metrics, "recoup_model_cost_usd_total", model="m") == 0.25
    for kind, count in {"input": 100, "output": 20, "cached": 60, "reasoning": 5}.items():
        assert value(metrics, "recoup_model_tokens_total", model="m", kind=kind) == count


def test_refusals_alerts_and_proposals_count_up_from_zero():
    metrics = Metrics()
    assert value(metrics, "recoup_rejected_total", reason="empty") == 0
    metrics.rejected("empty")
    metrics.alerted("held")
    metrics.proposals({"accepted": [{}, {}], "rejected": [{"reason": "quote_not_found"}]})
    assert value(metrics, "recoup_rejected_total", reason="empty") == 1
    assert value(metrics, "recoup_alerts_total", kind="held") == 1
    assert value(metrics, "recoup_model_proposals_total", result="accepted") == 2
    assert value(metrics, "recoup_model_proposals_total", result="quote_not_found") == 1


def test_lag_is_forgotten_when_partitions_move():
    metrics = Metrics()
    metrics.set_lag("recoup.packets", 3, 40)
    assert value(metrics, "recoup_consumer_lag", topic="recoup.packets", partition="3") == 40
    metrics.clear_lag()
    assert value(metrics, "recoup_consumer_lag", topic="recoup.packets", partition="3") is None


def test_the_manual_lists_exactly_the_metrics_that_are_exported():
    metrics = Metrics()
    metrics.watch_budget(lambda: 0)
    exported = set(re.findall(r"# TYPE (recoup_\w+)", metrics.render().decode()))
    manual = (Path(__file__).parents[1] / "docs/metrics.md").read_text()
    assert set(re.findall(r"^\| `(recoup_\w+)", manual, re.MULTILINE)) == exported
