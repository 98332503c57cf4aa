"""Each benchmark. They report; none passes or fails on time."""

import compileall
import math
import os
import random
import signal
import statistics
import subprocess
import sys
import time
import uuid
from contextlib import contextmanager
from pathlib import Path

from tests.bench import load
from tests.bench.load import PARTITIONS, SUPPLIERS, Gauge
from tests.support import clients
from tests.support.commands import RECOUP
from tests.support.fake_model import FakeModel, Reply
from tests.support.packets import CASES, ROOT
from tests.support.workers import Stream

BACKLOG = int(os.environ.get("BENCH_BACKLOG", "20000"))
STORED = int(os.environ.get("BENCH_STORED", "200000"))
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


def _backlog_rate(address, source, process, gauge, numbers):
    """The process is paused while its backlog is published, so the publisher takes none of its CPU."""
    before, pieces = gauge.count(), [load.text_packet(number) for number in numbers]
    producer = clients.producer(address, linger_ms=20)
    process.send_signal(signal.SIGSTOP)
    for number, packet in zip(numbers, pieces, strict=True):
        producer.produce(source, packet, partition=number % PARTITIONS)
    assert producer.flush(60) == 0
    process.send_signal(signal.SIGCONT)
    return gauge.rate(before, len(numbers), process.pid)


def speed(address, folder):
    backlog = range(100_000, 100_000 + BACKLOG)
    with _recoup(address, folder) as (stream, process, gauge):
        # The broker's JIT is warmed too, so that whoever goes first is not handicapped.
        _backlog_rate(address, stream.topic("packets"), process, gauge, range(BACKLOG // 4))
        rates = {"recoup": _backlog_rate(address, stream.topic("packets"), process, gauge, backlog)}
        tenth = rates["recoup"]["per_s"] / 10
        trickle = range(500_000, 500_000 + int(tenth * 15))
        waits = {
            "recoup": load.latency_ms(
                address, stream.topic("packets"), stream.topic("decisions"), trickle, tenth
            )
        }
    for name in ("stock_faust", "bare_aiokafka", "quix_streams"):
        with _pass_through(name, address, folder) as (source, sink, process, gauge):
            rates[name] = _backlog_rate(address, source, process, gauge, backlog)
            if name == "stock_faust":
                waits[name] = load.latency_ms(address, source, sink, trickle, tenth)
    ratio = round(rates["recoup"]["per_s"] / rates["stock_faust"]["per_s"], 2)
    return {"rate": rates, "recoup_to_stock_faust": ratio, "latency_at_per_s": tenth, "latency_ms": waits}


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


def start_up(_, folder):
    compileall.compile_dir(ROOT / "app", quiet=1)  # as an install does
    check = [RECOUP, "check", CASES / "sample.txt", "--register", CASES / "register.csv"]
    commands = {
        "import pydantic, click": [sys.executable, "-c", "import pydantic, click"],
        "with BaseModel": [sys.executable, "-c", "import click; from pydantic import BaseModel"],
        "check --json": [*check, "--json"],
        "check": check,
    }
    times = {name: [] for name in commands}
    for _ in range(15):
        for name, command in commands.items():
            began = time.perf_counter()
            subprocess.run(command, check=True, capture_output=True, cwd=folder)
            times[name].append(time.perf_counter() - began)
    return {f"{name} ms": round(statistics.median(each) * 1000) for name, each in times.items()}
