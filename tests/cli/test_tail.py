import base64
import json
import signal
import subprocess
from pathlib import Path

import pytest

from tests.support.clients import produce
from tests.support.commands import RECOUP, environment, recoup, started
from tests.support.later_release import later_decision

CASES = Path(__file__).parent.parent / "cases"


def alert(message):
    return {"kind": "held", "packet_id": "SRP-1", "supplier": "Acme", "message": message}


def test_decisions_print_for_people_or_byte_for_byte(broker, prefix, kafka_env):
    decision = recoup("check", CASES / "sample.txt", "--register", CASES / "register.csv", "--json").stdout
    produce(broker.address, f"{prefix}.decisions", [decision.strip()])
    assert recoup("tail", "decisions", "--json", "--exit-at-end", env=kafka_env).stdout == decision
    line = recoup("tail", f"{prefix}.decisions", "--exit-at-end", env=kafka_env).stdout
    assert {"SRP-9001", "DRAFT", "$390.00"} <= set(line.split())


@pytest.fixture
def as_a_background_job():
    before = signal.signal(signal.SIGINT, signal.SIG_IGN)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.mark.usefixtures("as_a_background_job")
def test_following_shows_old_then_new_records_at_once_and_ends_quietly(broker, prefix, kafka_env):
    produce(broker.address, f"{prefix}.alerts", [alert("old")])
    with started("tail", "alerts", "--json", env=kafka_env) as tail:
        assert json.loads(tail.line()) == alert("old")
        produce(broker.address, f"{prefix}.alerts", [json.dumps(alert("new"), indent=2)])
        assert json.loads(tail.line()) == alert("new")
        assert tail.stop(signal.SIGINT) == 0
        assert tail.stderr == ""


def test_from_end_skips_what_was_there(broker, prefix, kafka_env):
    produce(broker.address, f"{prefix}.alerts", [alert("old")])
    with started("tail", "alerts", "--from-end", env=kafka_env) as tail:
        while not tail.has_output:
            produce(broker.address, f"{prefix}.alerts", [alert("new")])
        assert tail.line() == "held  SRP-1  Acme  new"


def test_a_closed_pipe_ends_it_quietly(broker, prefix, kafka_env):
    produce(broker.address, f"{prefix}.alerts", [alert("x" * 1000)] * 500)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([RECOUP, "tail", "alerts"], env=environment(kafka_env), **pipes) as tail:
        tail.stdout.readline()
        tail.stdout.close()
        assert (tail.stderr.read(), tail.wait()) == (b"", 0)


def test_rejected_records_show_their_cause_and_keep_their_bytes(broker, prefix, kafka_env):
    headers = {"reason": "not_text", "message": "binary", "topic": "in", "partition": "2", "offset": "7"}
    produce(broker.address, f"{prefix}.rejected", [b"\xff\x00", b"two\nlines"], headers=headers)
    shown = recoup("tail", "rejected", "--exit-at-end", env=kafka_env).stdout
    assert shown == "in partition 2 offset 7  not_text  binary\n" * 2
    lines = recoup("tail", "rejected", "--exit-at-end", "--json", env=kafka_env).stdout.splitlines()
    assert list(map(json.loads, lines)) == [
        headers | {"value_base64": base64.b64encode(b"\xff\x00").decode()},
        headers | {"value": "two\nlines"},
    ]


def test_stray_records_are_reported_and_control_codes_stay_text(broker, prefix, kafka_env):
    produce(broker.address, f"{prefix}.alerts", [b"junk", None, [1], {}, alert("\x1b[2Jwiped")])
    result = recoup("tail", "alerts", "--exit-at-end", env=kafka_env)
    assert (result.returncode, result.stdout) == (0, "held  SRP-1  Acme  \\x1b[2Jwiped\n")
    assert len(result.stderr.splitlines()) == 4


def test_a_later_releases_decisions_and_alerts_are_shown(broker, prefix, kafka_env):
    alert = {"kind": "notice_due", "packet_id": "SRP-1", "supplier": None, "message": "In 14 days.", "due": 1}
    for topic, value, shown in [
        ("decisions", later_decision("HOLD"), "CAPPED  TR-7  below_threshold rate_missing?"),
        ("alerts", alert, "notice_due  SRP-1  In 14 days."),
    ]:
        produce(broker.address, f"{prefix}.{topic}", [value])
        assert shown in recoup("tail", topic, "--exit-at-end", env=kafka_env).stdout
