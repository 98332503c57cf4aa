"""A child process that cannot outlive its parent, even one killed with SIGKILL."""

import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

# Blocks on a pipe that only the parent holds open, then ends its own process group.
_TETHER = ("/bin/sh", "-c", "read -r line; kill -s KILL 0")
_GRACE_S = 20


class Child:
    """Runs in a process group of its own, so Ctrl-C reaches only the parent, which stops things in order."""

    def __init__(
        self,
        command: Sequence[str],
        log: Path,
        *,
        cwd: Path | None = None,
        env: Mapping[str, str] | None = None,
        pass_fds: Sequence[int] = (),
    ) -> None:
        self._tether = subprocess.Popen(
            _TETHER,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            process_group=0,
        )
        try:
            with log.open("wb") as output:
                self._process = subprocess.Popen(
                    command,
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=subprocess.STDOUT,
                    cwd=cwd,
                    env=env,
                    pass_fds=pass_fds,
                    process_group=self._tether.pid,
                )
        except BaseException:
            self._tether.communicate()
            raise

    @property
    def running(self) -> bool:
        return self._process.poll() is None

    def wait(self, timeout_s: float | None = None) -> int:
        return self._process.wait(timeout_s)

    def stop(self) -> None:
        try:
            self._process.terminate()
            self._process.wait(_GRACE_S)
        except subprocess.TimeoutExpired:
            pass
        finally:
            self.kill()

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()
        if self._tether.returncode is None:
            self._tether.communicate()


def run_to_end(command: Sequence[str], log: Path, *, cwd: Path, timeout_s: float) -> bool:
    """Whether the command succeeded in time."""
    child = Child(command, log, cwd=cwd)
    try:
        return child.wait(timeout_s) == 0
    except subprocess.TimeoutExpired:
        return False
    finally:
        child.kill()


def last_words(log: Path) -> str:
    """The line of a failed program's log that most likely names the cause."""
    with log.open("rb") as file:
        file.seek(max(0, log.stat().st_size - 64 * 1024))
        text = file.read().decode(errors="replace")
    lines = [line.strip() for line in text.splitlines() if line.strip() and not line.startswith("\t")]
    causes = [line for line in lines if line.startswith("Caused by")]
    errors = [line for line in lines if "ERROR" in line or "Exception" in line]
    return (causes[-1:] or errors[:1] or lines[-1:] or ["no output"])[0][:400]
