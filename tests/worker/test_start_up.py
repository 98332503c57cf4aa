"""A broker that falters just as Faust's consumer starts."""

import json

from tests.support.faulty_start import with_fault
from tests.support.packets import SUPPLIER, numbered


def test_a_failed_metadata_refresh_does_not_leave_the_worker_idle(stream):
    worker = stream.worker(command=(*with_fault("first_refresh"), "worker"))
    stream.set_register(SUPPLIER, "active")
    stream.send("packets", numbered(1))
    assert stream.decision("SRP-1")["memo"] == "DRAFT"
    assert "fault injected" in worker.log


def test_a_broker_that_has_just_gone_is_named_and_the_log_stays_json(stream):
    worker = stream.worker(wait=False, command=(*with_fault("bootstrap"), "worker"))
    assert worker.process.wait(60) == 2
    *logged, cause = worker.log.splitlines()
    assert cause.startswith(f"recoup: no Kafka broker answers at {stream.address}")
    assert "KafkaConnectionError" in {json.loads(line).get("error") for line in logged}
