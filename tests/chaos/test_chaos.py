"""Every fault in turn against real Kafka. `make chaos` runs the long form."""

import itertools
import os
import random
import sys
from pathlib import Path

import pytest

from tests.chaos import audit, faults
from tests.chaos.workload import SUPPLIERS, Workload
from tests.support.fake_model import FakeModel, Reply
from tests.support.workers import Stream, current

PACKETS = int(os.environ.get("CHAOS_PACKETS", 1000))  # besides those that the faults themselves send
FAULTS = int(os.environ.get("CHAOS_FAULTS", len(faults.NAMES)))
SEED = int(os.environ.get("CHAOS_SEED", 1))
WORKER = {}
if os.environ.get("CHAOS_WITHOUT_TRACKER"):
    WORKER = {"command": (sys.executable, Path(__file__).with_name("worker_without_tracker.py"), "worker")}


@pytest.mark.timeout(400 + PACKETS // 5)
def test_nothing_is_lost_doubled_or_stale_through_every_fault(private_broker, prefix, tmp_path):
    rng = random.Random(SEED)
    workload = Workload(rng)
    with FakeModel(history=0) as model, Stream(private_broker.address, prefix, tmp_path, 4) as stream:
        chaos = faults.Faults(stream, private_broker, model, workload, random.Random(SEED), **WORKER)
        stream.send("register", *(workload.row(supplier, "active") for supplier in SUPPLIERS))
        for name in itertools.islice(itertools.cycle(faults.NAMES), FAULTS):
            print("fault:", name, flush=True)
            stream.send("packets", *workload.packets(-(-PACKETS // FAULTS)))
            stream.send("register", workload.some_row())
            getattr(chaos, name)()
            assert all(worker.process.poll() is None for worker in chaos.live), "a worker died by itself"

        model.behaviour = Reply()
        stream.settle(900)
        harms, final, duplicates = audit.delivery(stream, workload)
        print(f"seed {SEED}: {len(workload.histories)} packets, {FAULTS} faults, {duplicates} duplicates")
        print(harms)
        assert not any(harms.values()), harms
        assert chaos.sweeps_cut_short or len(faults.NAMES) > FAULTS

        # Only now, since sending again would hide a loss: retry the readings that the faults broke.
        for _ in range(5):
            unread = [
                name for name, each in final.items() if each["model"] and each["model"]["status"] != "ok"
            ]
            print(f"{len(unread)} readings to retry")
            if not unread:
                break
            stream.send("packets", *(workload.histories[packet_id][-1] for packet_id in unread))
            stream.settle(900)
            final = current(stream.values("decisions", timeout_s=600))
        differing = audit.differences_from_check(final, workload, model, tmp_path)
        print(f"{len(differing)} decisions differ from check")
        assert differing == {}
