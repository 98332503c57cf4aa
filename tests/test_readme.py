"""The README's own text, run as a reader would run it."""

import re
import shlex
import subprocess
import sys
from contextlib import contextmanager

from tests.support.commands import Running, environment, recoup
from tests.support.packets import ROOT, numbered
from tests.support.workers import Stream

README = (ROOT / "README.md").read_text(encoding="utf-8")


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```$", README, re.MULTILINE | re.DOTALL)


def run_from_the_checkout(command, folder, env=None):
    program, *arguments = shlex.split(command)
    assert program == "recoup"
    return recoup(*arguments, cwd=with_examples(folder), env=env)


def with_examples(folder):
    """Stands for the checkout, whose own .env could name a developer's model."""
    if not (folder / "examples").exists():
        (folder / "examples").symlink_to(ROOT / "examples")
    return folder


@contextmanager
def running(snippet, folder, env):
    errors = folder / "snippet-errors"
    with errors.open("w") as sink:
        command = [sys.executable, "-c", snippet]
        process = subprocess.Popen(
            command, env=environment(env), cwd=folder, stdout=subprocess.PIPE, stderr=sink, text=True
        )
    try:
        yield Running(process, errors)
    finally:
        process.kill()
        process.wait()


def test_the_first_decision_is_real_output(tmp_path):
    session, _ = blocks("console")
    command, *shown = session.splitlines()
    result = run_from_the_checkout(command.removeprefix("$ "), tmp_path)
    assert (result.returncode, result.stderr) == (0, "")
    assert [each.rstrip() for each in result.stdout.splitlines()] == shown


def test_the_producer_and_consumer_are_at_most_ten_lines():
    assert [len(snippet.splitlines()) <= 10 for snippet in blocks("python")] == [True, True]


def test_the_producers_packet_reaches_the_consumer_as_one_draft(broker, prefix, tmp_path):
    producer, consumer = blocks("python")
    [load_register] = [block for block in blocks("sh") if block.startswith("recoup register load")]
    with Stream(broker.address, prefix, tmp_path, partitions=1) as stream:
        stream.worker()
        assert run_from_the_checkout(load_register, tmp_path, stream.env).returncode == 0
        stream.send("packets", numbered(1, supplier="Not In The Register"))
        stream.decision("SRP-1", memo="HOLD")

        command = [sys.executable, "-c", producer]
        subprocess.run(command, env=environment(stream.env), cwd=tmp_path, check=True, timeout=60)
        with running(consumer, tmp_path, stream.env) as printed:
            assert printed.line() == "DRAFT Example Pumps SRP-1001 15000"

            draft = stream.records("decisions", 2)[-1]
            stream.send("decisions", draft.value(), key=draft.key())  # as a redelivery would
            stream.set_register("Example Pumps", "disputed")
            assert printed.line() == "HOLD Example Pumps SRP-1001 15000"
