"""Each of three brokers is lost in turn, under load. `make chaos` runs this, and `make test` does not."""

import json
import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Event

import pytest

from tests.chaos import audit
from tests.chaos.cluster import copies_in_sync, running_cluster
from tests.chaos.workload import SUPPLIERS, Workload
from tests.support import clients
from tests.support.workers import Stream, eventually

pytestmark = [pytest.mark.cluster, pytest.mark.timeout(900)]


@contextmanager
def publishing(stream, workload):
    done = Event()

    def publish():
        producer, outcomes = clients.producer(stream.address), []

        def send(name, value):
            producer.produce(stream.topic(name), value, on_delivery=lambda error, _: outcomes.append(error))

        while not done.wait(0.05):
            for packet in workload.packets(5):
                send("packets", packet)
            if len(workload.histories) % 500 == 0:
                send("register", json.dumps(workload.some_row()))
        assert producer.flush(60) == 0
        assert not any(outcomes)

    with ThreadPoolExecutor(1) as pool:
        publisher = pool.submit(publish)
        try:
            yield
        finally:
            done.set()
        publisher.result()


def await_decisions(workers):
    def decided():
        for worker in workers:
            assert worker.process.poll() is None, worker.log
        return [worker.metric("recoup_decisions_total") for worker in workers]

    before = decided()
    eventually(lambda: all(now > then + 100 for now, then in zip(decided(), before, strict=True)), 90)


def test_workers_go_on_deciding_and_lose_nothing_as_each_broker_is_lost(prefix, tmp_path):
    workload = Workload(random.Random(1))
    with running_cluster(tmp_path) as nodes:
        address = ",".join(node.address for node in nodes)
        with Stream(address, prefix, tmp_path, 6) as stream:
            plan = json.loads(stream.run("topics", "apply", "--json").stdout)
            assert {each["replication_factor"] for each in plan["topics"]} == {3}
            assert {each["settings"]["min.insync.replicas"] for each in plan["topics"]} == {"2"}
            assert plan["warnings"] == []
            workers = [stream.worker({"RECOUP_SESSION_TIMEOUT_S": 10}) for _ in range(2)]
            drafter = stream.drafter({"RECOUP_SESSION_TIMEOUT_S": 10})
            stream.send("register", *(workload.row(supplier, "active") for supplier in SUPPLIERS))
            with publishing(stream, workload):
                for lose, node in [(lose, node) for lose in ("kill", "stop") for node in nodes]:
                    print(lose, node.address, flush=True)
                    getattr(node, lose)()
                    eventually(lambda: copies_in_sync(address) == {2}, what="new leaders", pause_s=0.5)
                    await_decisions(workers)
                    result = stream.run("register", "list")
                    assert result.returncode == 0, result.stderr
                    node.start()
                    eventually(lambda: copies_in_sync(address) == {3}, what="replicas", pause_s=0.5)
                    await_decisions(workers)
            stream.settle(120)
            harms, final, duplicates = audit.delivery(stream, workload)
            print(f"{len(workload.histories)} packets, {duplicates} duplicates, {harms}")
            assert not any(harms.values()), harms
            drafts = {each["decision_id"] for each in final.values() if each["memo"] == "DRAFT"}
            assert drafts
            stream.values("memos", until=lambda memos: drafts <= {memo["decision_id"] for memo in memos})
            assert drafter.process.poll() is None, drafter.log
