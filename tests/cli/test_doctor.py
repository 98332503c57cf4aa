import json
import socket

import pytest
from click.testing import CliRunner

from recoup.cli.doctor import command
from recoup.model.ledger_file import read_local_ledger
from recoup.runtime.settings import load_settings
from tests.support.clients import create_topic, partition_counts
from tests.support.fake_model import FakeModel, Reply

NAMES = ["settings", "broker", "topics", "policy", "prices", "data_dir", "model"]


@pytest.fixture
def doctor(tmp_path, monkeypatch):
    """Gives the exit status and each check as one line. The broker is a closed port unless one is named."""
    monkeypatch.chdir(tmp_path)

    def run(env):
        env = {"RECOUP_BROKER": f"127.0.0.1:{closed.getsockname()[1]}"} | env
        result = CliRunner().invoke(command, ["--json"], env=env, catch_exceptions=False)
        report = json.loads(result.stdout)
        assert [check["name"] for check in report["checks"]] == NAMES
        assert report["ok"] == (result.exit_code == 0)
        lines = {each["name"]: f"{each['status']}: {' '.join(each['messages'])}" for each in report["checks"]}
        return result.exit_code, lines

    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        yield run


@pytest.fixture
def model():
    with FakeModel() as fake:
        yield fake


def test_a_fresh_cluster_passes_with_a_warning_and_is_left_as_it_was(doctor, kafka_env, broker, prefix):
    status, checks = doctor(kafka_env)
    assert status == 0
    assert [name for name in NAMES if not checks[name].startswith("ok")] == ["topics"]
    assert "recoup topics apply" in checks["topics"]
    assert [name for name in partition_counts(broker.address) if prefix in name] == []


def test_a_topic_that_would_lose_records_fails(doctor, kafka_env, broker, prefix):
    create_topic(broker.address, f"{prefix}.decisions", 3, {"retention.ms": "1000"})
    status, checks = doctor(kafka_env)
    assert status == 1
    assert checks["topics"].startswith(
        f"failed: {prefix}.decisions needs retention.ms=-1; run `recoup topics apply`"
    )


@pytest.mark.slow
def test_every_check_runs_whatever_failed_before_it(doctor, model, tmp_path):
    (tmp_path / "file").write_text("not TOML")
    model.behaviour = Reply(status=401, error="s3cret is wrong")
    bad = {
        "PARTITIONS": "0",
        "HTTP_PORT": "x",
        "POLICY": "file",
        "MODEL_PRICES": "file",
        "DATA_DIR": "file/data",
    }
    more = {"RECOUP_MODEL_API_KEY": "s3cret", "RECOUP_TOPIC_PREFX": "ours"}
    status, checks = doctor({f"RECOUP_{name}": value for name, value in bad.items()} | more | model.env())
    assert status == 1
    assert checks.pop("topics").startswith("skipped")
    assert all(line.startswith("failed") and "s3cret" not in line for line in checks.values())
    for name, fix in [
        ("settings", "RECOUP_PARTITIONS"),
        ("settings", "RECOUP_HTTP_PORT"),
        ("settings", "did you mean RECOUP_TOPIC_PREFIX?"),
        ("broker", "RECOUP_BROKER"),
        ("policy", "policy file"),
        ("prices", "RECOUP_MODEL_PRICES"),
        ("data_dir", "RECOUP_DATA_DIR"),
        ("model", "HTTP 401: check RECOUP_MODEL_API_KEY"),
    ]:
        assert fix in checks[name]


def test_nothing_is_contacted_with_a_default_in_place_of_a_bad_setting(doctor, model):
    _, checks = doctor(model.env() | {"RECOUP_MODEL_BUDGET_USD": "lots", "RECOUP_SECURITY_PROTOCOL": "TLS"})
    assert checks["broker"] == "skipped: not checked until RECOUP_SECURITY_PROTOCOL can be used"
    assert checks["model"] == "skipped: not checked until RECOUP_MODEL_BUDGET_USD can be used"
    assert model.calls == 0


def test_each_run_makes_one_call_that_no_cache_answers_and_the_ledger_counts(doctor, model):
    for _ in range(2):
        _, checks = doctor(model.env() | {"RECOUP_MODEL_MODE": "unsure"})
        assert checks["model"].startswith("ok: fake-model answered")
    assert checks["prices"].startswith("warning: 'fake-model' has no price")
    assert [entry["kind"] for entry in read_local_ledger(load_settings())] == ["call", "call"]
    assert doctor(model.env() | {"RECOUP_MODEL_MODE": "off"})[1]["model"].startswith("ok: none is used")
    assert [len(request.findings) for request in model.requests] == [1, 1]


def test_a_spent_budget_stops_the_call(doctor, model, tmp_path):
    (tmp_path / "prices").write_text('[models."fake-model"]\nas_of = 2026-01-01\ninput = 1\noutput = 1\n')
    _, checks = doctor(model.env() | {"RECOUP_MODEL_BUDGET_USD": "0", "RECOUP_MODEL_PRICES": "prices"})
    assert checks["model"].startswith("failed")
    assert "budget" in checks["model"]
    assert model.calls == 0


@pytest.mark.parametrize("broken", ["fake-model", "strong"])
def test_neither_tier_hides_the_others_failure(doctor, model, broken):
    model.behaviour = lambda request: Reply(status=404 if request.body["model"] == broken else 200)
    _, checks = doctor(model.env() | {"RECOUP_STRONG_MODEL": "strong"})
    assert checks["model"].startswith(f"failed: {broken} gave no reading")
