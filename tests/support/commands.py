"""Runs the installed `recoup` command as a user would, away from any .env file."""

import os
import queue
import signal
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager
from pathlib import Path

RECOUP = str(Path(sys.executable).with_name("recoup"))


def environment(env=None):
    # A wide terminal, so that no test depends on where a line wraps.
    return os.environ | {"COLUMNS": "200"} | {name: str(value) for name, value in (env or {}).items()}


def recoup(*arguments, env=None, cwd=None, stdin=None, timeout_s=120):
    """The finished process, with text output. Fails on a traceback, whatever the status."""
    with tempfile.TemporaryDirectory() as empty:
        result = subprocess.run(
            [RECOUP, *map(str, arguments)],
            env=environment(env),
            cwd=cwd or empty,
            input=stdin or "",
            capture_output=True,
            encoding="utf-8",
            timeout=timeout_s,
        )
    assert "Traceback" not in result.stderr, result.stderr
    return result


class Running:
    """A command in the background. `process` is its Popen."""

    def __init__(self, process, errors):
        self.process = process
        self._errors = errors
        self._lines = queue.Queue()
        threading.Thread(target=self._pump, daemon=True).start()

    def _pump(self):
        with self.process.stdout as output:
            for line in output:
                self._lines.put(line.rstrip("\n"))
        self._lines.put(None)

    @property
    def stderr(self):
        return self._errors.read_text()

    @property
    def has_output(self):
        return not self._lines.empty()

    def line(self, containing="", timeout_s=120):
        """The next line of standard output that contains the text."""
        deadline = time.monotonic() + timeout_s
        while True:
            try:
                line = self._lines.get(timeout=max(0, deadline - time.monotonic()))
            except queue.Empty:
                line = None
            assert line is not None, f"no line with {containing!r}; standard error: {self.stderr}"
            if containing in line:
                return line

    def stop(self, signal_number, timeout_s=60):
        self.process.send_signal(signal_number)
        return self.process.wait(timeout_s)


@contextmanager
def _interruptible_children():
    """A shell's background job ignores SIGINT. A child inherits that, but not a handler."""
    is_ignored = signal.getsignal(signal.SIGINT) is signal.SIG_IGN
    if is_ignored:
        signal.signal(signal.SIGINT, lambda *_: None)
    try:
        yield
    finally:
        if is_ignored:
            signal.signal(signal.SIGINT, signal.SIG_IGN)


@contextmanager
def started(*arguments, env=None, cwd=None):
    with tempfile.TemporaryDirectory() as scratch:
        errors = Path(scratch, "stderr")
        with errors.open("w") as sink, _interruptible_children():
            process = subprocess.Popen(
                [RECOUP, *map(str, arguments)],
                env=environment(env),
                cwd=cwd or scratch,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=sink,
                encoding="utf-8",
            )
        try:
            yield Running(process, errors)
        finally:
            process.kill()
            process.wait()


def _processes():
    listing = subprocess.run(
        ["ps", "-A", "-o", "pid=,ppid=,stat="], capture_output=True, text=True, check=True
    )
    rows = [line.split() for line in listing.stdout.splitlines()]
    return {int(pid): int(parent) for pid, parent, state in rows if not state.startswith("Z")}


def descendants(pid):
    parents, found = _processes(), {pid}
    while more := {child for child, parent in parents.items() if parent in found} - found:
        found |= more
    return found - {pid}


def survivors(pids, within_s=0):
    """Those of the processes that are still alive after the wait."""
    deadline = time.monotonic() + within_s
    while (alive := set(pids) & _processes().keys()) and time.monotonic() < deadline:
        time.sleep(0.05)
    return alive
