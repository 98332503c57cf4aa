"""The tutorial's commands, run in order, print what it shows."""

import doctest
import os
import re
import subprocess
from pathlib import Path

from tests.support.commands import RECOUP, environment
from tests.support.packets import ROOT
from tests.support.workers import Stream

*OFFLINE, ON_THE_STREAM = re.findall(r"(?s)```console\n(.*?)```", (ROOT / "docs/tutorial.md").read_text())


def follow(sessions, folder, env):
    (folder / "examples").symlink_to(ROOT / "examples")
    env = environment(env | {"PATH": f"{Path(RECOUP).parent}{os.pathsep}{os.environ['PATH']}"})
    for command, shown in re.findall(r"(?ms)^\$ (.*?)\n(.*?)(?=^\$ |\Z)", "".join(sessions)):
        result = subprocess.run(command, shell=True, cwd=folder, env=env, capture_output=True, text=True)
        assert result.returncode == 0, (command, result.stderr)
        flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
        due = re.sub(r"\s*\.\.\.\s*", "...", shown)
        assert doctest.OutputChecker().check_output(due, result.stdout, flags), (command, result.stdout)


def test_with_no_broker(tmp_path):
    follow(OFFLINE, tmp_path, {})


def test_the_readmes_sessions(tmp_path):
    follow(re.findall(r"(?s)```console\n(.*?)```", (ROOT / "README.md").read_text())[1:], tmp_path, {})


def test_on_the_stream(broker, prefix, tmp_path):
    copying = [each for each in "".join(OFFLINE).splitlines(True) if each.startswith(("$ mkdir", "$ cp"))]
    with Stream(broker.address, prefix, tmp_path, partitions=1) as stream:
        stream.worker()
        follow([*copying, ON_THE_STREAM], tmp_path, stream.env)
