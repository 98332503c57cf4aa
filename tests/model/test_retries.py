import logging
import time
from email.utils import formatdate

import pytest

from tests.model.reading import FINDING, Calls, read, with_reader
from tests.support.fake_model import FakeModel, Reply

pytestmark = pytest.mark.usefixtures("quick_retries")


def first(reply):
    return lambda request: reply if request.number == 1 else Reply()


def turning_down(complaint):
    """A server that answers 400 whenever `complaint` finds fault with the body."""
    return lambda request: Reply(status=400, error=said) if (said := complaint(request.body)) else Reply()


def read_twice(model, provider="openai-compatible", **options):
    async def twice(reader):
        return [(await reader(FINDING)).status for _ in range(2)]

    return with_reader(model, twice, provider, **options)


@pytest.mark.parametrize(
    ("reply", "result"),
    [
        (Reply(status=429), "rate_limited"),
        (Reply(drop=True), "unreachable"),
        (Reply(status=503, headers={"Retry-After": "nan"}), "server_error"),
        *((Reply(status=status), "server_error") for status in (408, 409, 500, 529)),
    ],
)
def test_a_passing_fault_is_retried_and_each_attempt_is_seen(model, provider, reply, result):
    model.behaviour, calls = first(reply), Calls()
    assert read(model, provider=provider, observer=calls).status == "ok"
    assert (calls.results, model.calls) == ([result, "ok"], 2)


@pytest.mark.parametrize(
    ("status", "attempts", "detail"),
    [(500, 4, "HTTP 500"), (400, 1, "HTTP 400"), (401, 1, "HTTP 401: check RECOUP_MODEL_API_KEY")],
)
def test_failure_is_bounded_and_repeats_no_key_or_finding(model, provider, caplog, status, attempts, detail):
    model.behaviour = Reply(status=status, error="sk-secret sent cracked")
    with caplog.at_level(logging.DEBUG):
        reading = read(model, provider=provider, api_key="sk-secret")
    assert (reading.status, reading.detail, model.calls) == ("failed", detail, attempts)
    assert "sk-secret" not in caplog.text
    assert "cracked" not in caplog.text


def test_a_server_that_has_gone_fails_the_reading(provider):
    with FakeModel() as gone:
        pass
    assert read(gone, provider=provider).detail == "connection failed"


def test_findings_do_not_follow_a_redirect(model, provider):
    with FakeModel() as elsewhere:
        model.behaviour = Reply(status=307, headers={"Location": f"{elsewhere.url}/v1/messages"})
        assert read(model, provider=provider).detail == "HTTP 307"
        assert elsewhere.calls == 0


@pytest.mark.parametrize("headers", [{"Retry-After": "0.2"}, {"retry-after-ms": "200"}])
def test_retry_after_is_honoured(model, provider, headers):
    model.behaviour = first(Reply(status=429, headers=headers))
    assert read(model, provider=provider).status == "ok"
    assert model.requests[1].at - model.requests[0].at >= 0.2


@pytest.mark.parametrize("wait", ["3600", formatdate(time.time() + 86400, usegmt=True)], ids=["s", "date"])
def test_a_retry_after_beyond_the_deadline_is_not_waited_for(model, provider, wait):
    model.behaviour = Reply(status=429, headers={"Retry-After": wait})
    assert read(model, provider=provider, timeout_s=30).detail == "HTTP 429"
    assert model.calls == 1


def test_reasoning_starts_at_its_lowest(model):
    read(model)
    read(model, provider="anthropic")
    chat, messages = (request.body for request in model.requests)
    assert chat["reasoning_effort"] == "none"
    assert (messages["thinking"], messages["output_config"]["effort"]) == ({"type": "disabled"}, "low")


@pytest.mark.parametrize(
    ("provider", "parameter"),
    [
        *(("openai-compatible", name) for name in ("reasoning_effort", "temperature", "json_schema")),
        *(("anthropic", name) for name in ("thinking", "effort", "cache_control")),
    ],
)
def test_an_unsupported_parameter_is_dropped_once_and_for_all(model, provider, parameter):
    model.behaviour = turning_down(lambda body: repr(parameter) in str(body) and f"Unknown: {parameter}")
    assert read_twice(model, provider) == ["ok", "ok"]
    assert model.calls == 3


def test_an_older_server_still_gets_an_output_limit(model):
    model.behaviour = turning_down(lambda body: "max_completion_tokens" in body and "max_completion_tokens?")
    assert read(model).status == "ok"
    assert model.requests[1].body["max_tokens"] == model.requests[0].body["max_completion_tokens"]


def test_a_model_that_must_reason_gets_the_least_it_takes_and_room_for_it(model):
    def complaint(body):
        effort = body["reasoning_effort"]
        return effort != "low" and f"Unsupported value: 'reasoning_effort' does not support '{effort}'"

    model.behaviour = turning_down(complaint)
    assert read_twice(model) == ["ok", "ok"]
    bodies = [request.body for request in model.requests]
    assert [body["reasoning_effort"] for body in bodies] == ["none", "minimal", "low", "low"]
    assert bodies[-1]["max_completion_tokens"] > bodies[0]["max_completion_tokens"] + 1000


def test_a_complaint_that_only_echoes_the_request_changes_no_later_call(model, provider):
    model.behaviour = turning_down(lambda body: f"Bad request: {sorted(body)}")
    assert read_twice(model, provider) == ["failed", "failed"]
    assert model.calls <= 16
    assert model.requests[model.calls // 2].body == model.requests[0].body


def test_an_effort_that_the_user_chose_is_never_changed(model, provider):
    model.behaviour = Reply(status=400, error="reasoning_effort and thinking are not supported")
    assert read(model, provider=provider, reasoning="HIGH").detail == "HTTP 400"
    [request] = model.requests
    assert (request.body.get("reasoning_effort") or request.body["output_config"]["effort"]) == "high"


def test_reasoning_can_be_left_to_the_model(model, provider):
    read(model, provider=provider, reasoning="default")
    body = model.requests[0].body
    assert not {"reasoning_effort", "thinking", "effort"} & {*body, *body.get("output_config", ())}
