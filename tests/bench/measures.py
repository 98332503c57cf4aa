"""Each benchmark. They report; none passes or fails on time."""

import itertools
import math
import os
import random
import signal
import statistics
import subprocess
import sys
import time
import uuid
from collections import defaultdict
from contextlib import contextmanager
from pathlib import Path

from tests.bench import load
from tests.bench.load import PARTITIONS, SUPPLIERS, Gauge
from tests.support import clients
from tests.support.fake_model import FakeModel, Reply
from tests.support.workers import Stream

BACKLOG = int(os.environ.get("BENCH_BACKLOG", "20000"))
STORED = int(os.environ.get("BENCH_STORED", "200000"))
ROUNDS = int(os.environ.get("BENCH_ROUNDS", "5"))
_TRICKLE_S = 6
_TARGET = "Target Supplier"


@contextmanager
def _recoup(address, folder, env=None):
    prefix = f"bench-{uuid.uuid4().hex[:8]}"
    with Stream(address, prefix, folder / prefix, PARTITIONS) as stream:
        worker = stream.worker({"RECOUP_SESSION_TIMEOUT_S": 120} | (env or {}))
        stream.send("register", *({"supplier": name, "register": "active"} for name in [*SUPPLIERS, _TARGET]))
        yield stream, worker.process, Gauge(address, stream.topic("decisions"))


@contextmanager
def _pass_through(name, address, folder):
    source, sink = (f"bench-{uuid.uuid4().hex[:8]}" for _ in range(2))
    for topic in (source, sink):
        clients.create_topic(address, topic, PARTITIONS)
    python = os.environ.get("BENCH_QUIX_PYTHON", sys.executable) if name == "quix_streams" else sys.executable
    process = subprocess.Popen(
        [python, Path(__file__).with_name("pass_throughs.py"), name, address, source, sink], cwd=folder
    )
    try:
        gauge = Gauge(address, sink)
        load.publish(address, source, range(PARTITIONS))
        gauge.reach(PARTITIONS)
        yield source, sink, process, gauge
    finally:
        process.kill()
        process.wait()


def _backlog_rate(address, source, process, gauge, numbers, make=load.text_packet):
    """The process is paused while its backlog is published, so the publisher takes none of its CPU."""
    before, pieces = gauge.count(), [make(number) for number in numbers]
    producer = clients.producer(address, linger_ms=20)
    process.send_signal(signal.SIGSTOP)
    for number, packet in zip(numbers, pieces, strict=True):
        producer.produce(source, packet, partition=number % PARTITIONS)
    assert producer.flush(60) == 0
    process.send_signal(signal.SIGCONT)
    return gauge.rate(before, len(numbers), process.pid)


def _median_rate(rounds):
    return {name: round(statistics.median(each[name] for each in rounds)) for name in rounds[0]}


def speed(address, folder):
    """recoup and stock Faust take turns, so that a host whose speed drifts favours neither."""
    numbers, rates, waits = itertools.count(100_000), defaultdict(list), defaultdict(list)

    def fresh(count):
        return list(itertools.islice(numbers, count))

    with (
        _recoup(address, folder) as (stream, *worker),
        _pass_through("stock_faust", address, folder) as (source, sink, *stock),
    ):
        packets, decisions = stream.topic("packets"), stream.topic("decisions")
        _backlog_rate(address, packets, *worker, fresh(BACKLOG // 4))  # warms the broker's JIT too
        for _ in range(ROUNDS):
            rates["text"].append(_backlog_rate(address, packets, *worker, fresh(BACKLOG // 2)))
            rates["stock_faust"].append(_backlog_rate(address, source, *stock, fresh(BACKLOG // 2)))
            for form, make in {"json": load.json_packet, "other_layout": load.other_layout}.items():
                rates[form].append(_backlog_rate(address, packets, *worker, fresh(BACKLOG // 2), make))
        tenth = _median_rate(rates["text"])["per_s"] // 10
        for _ in range(ROUNDS):
            waits["recoup"].append(
                load.waits_ms(address, packets, decisions, fresh(tenth * _TRICKLE_S), tenth)
            )
            waits["stock_faust"].append(
                load.waits_ms(address, source, sink, fresh(tenth * _TRICKLE_S), tenth)
            )
    for name in ("bare_aiokafka", "quix_streams"):
        with _pass_through(name, address, folder) as (source, _, *copier):
            rates[name].append(_backlog_rate(address, source, *copier, fresh(4 * BACKLOG)))
    ratios = {
        form: [
            round(a["per_s"] / b["per_s"], 2) for a, b in zip(rates[form], rates["stock_faust"], strict=True)
        ]
        for form in ("text", "json", "other_layout")
    }
    return {
        "rate": {name: _median_rate(rounds) for name, rounds in rates.items()},
        "to_stock_faust": {
            form: {"median": statistics.median(of), "by_round": of} for form, of in ratios.items()
        },
        "latency_at_per_s": tenth,
        "latency_ms": {name: load.latency_ms(rounds) for name, rounds in waits.items()},
    }


def cap(address, folder):
    """Counted at the model's end. Call times are log-normal with sigma 1: the slowest 1% take 10 medians."""
    busy, rng = {}, random.Random(1)
    for size, median_s in ((16, 0.5), (256, 2)):
        with FakeModel(
            lambda _, m=median_s: Reply(delay_s=rng.lognormvariate(math.log(m), 1)), history=0
        ) as model:
            with _recoup(address, folder, model.env() | {"RECOUP_MODEL_CONCURRENCY": size}) as (
                stream,
                _,
                gauge,
            ):
                load.publish(address, stream.topic("packets"), range(8000))
                gauge.reach(size)
                samples = [time.sleep(0.01) or model.in_flight for _ in range(2000)]
            busy[size] = {
                "busy_pct": round(100 * statistics.mean(samples) / size, 1),
                "peak": model.peak_in_flight,
            }
    return busy


def scale(address, folder):
    with _recoup(address, folder) as (stream, process, gauge):
        packets, stored = stream.topic("packets"), 1000

        def fill(up_to):
            nonlocal stored
            before = gauge.count()
            load.publish(address, packets, range(stored, up_to))
            gauge.reach(before + up_to - stored)
            stored = up_to

        def rate_up_to(up_to):
            nonlocal stored
            fill(up_to - BACKLOG + 1000)
            rate, stored = _backlog_rate(address, packets, process, gauge, range(stored, up_to)), up_to
            return rate | {"peak_mb": load.peak_memory_mb(process.pid)}

        def register_change_s():
            times = []
            for state in ("disputed", "active") * 2:
                before, began = gauge.count(), time.perf_counter()
                stream.set_register(_TARGET, state)
                times.append(gauge.reach(before + 1000, 0.01)[1] - began)
            return round(statistics.median(times), 2)

        load.publish(address, packets, range(1000), _TARGET)
        gauge.reach(1000)
        changes, rates = {0: register_change_s()}, {BACKLOG: rate_up_to(BACKLOG)}
        fill(STORED // 2 + 1000)
        changes[STORED // 2] = register_change_s()
        rates[STORED] = rate_up_to(STORED)
    return {"register_change_s_by_other_packets": changes, "by_packets_stored": rates}
