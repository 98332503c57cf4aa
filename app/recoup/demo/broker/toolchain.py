"""Finds Java, and fetches Kafka's jars into the user's cache with Maven."""

import fcntl
import hashlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from platformdirs import user_cache_path

from recoup.core.errors import SetupError
from recoup.demo.broker.child import last_words, run_to_end
from recoup.runtime.bundled import bundled

_OLDEST_JAVA = 17
_FETCH_TIMEOUT_S = 900
_INSTALL = {
    "Java": ("sudo apt install default-jre-headless", "brew install openjdk"),
    "Maven": ("sudo apt install maven", "brew install maven"),
}


def find_java() -> str:
    home = os.environ.get("JAVA_HOME")
    candidates = [shutil.which("java", path=Path(home, "bin")) if home else None, shutil.which("java")]
    releases = {java: _release(java) for java in candidates if java}
    for java, release in releases.items():
        if release >= _OLDEST_JAVA:
            return java
    newest = max(releases.values(), default=0)
    found = f"found Java {newest}" if newest else "none was found"
    wanted = ["Java"] if _jars_folder().is_dir() or shutil.which("mvn") else ["Java", "Maven"]
    also = "; Maven is missing too" if "Maven" in wanted else ""
    raise _missing(f"Java {_OLDEST_JAVA} or newer, but {found}{also}", wanted)


def kafka_jars(notify: Callable[[str], None]) -> Path:
    """The folder of jars. It appears whole or not at all."""
    jars = _jars_folder()
    if jars.is_dir():
        return jars
    maven = shutil.which("mvn")
    if not maven:
        raise _missing("Maven to fetch Apache Kafka once, but mvn was not found", ["Maven"])
    notify("Fetching Apache Kafka with Maven. This happens once.")
    jars.parent.mkdir(parents=True, exist_ok=True)
    # Maven's own repository is not safe for two writers.
    with (jars.parent / "fetch.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not jars.is_dir():
            _fetch(maven, jars)
    return jars


def _jars_folder() -> Path:
    digest = hashlib.sha256(bundled("deploy", "broker", "pom.xml").read_bytes()).hexdigest()
    return user_cache_path("recoup").absolute() / f"kafka-{digest[:12]}"


def _fetch(maven: str, jars: Path) -> None:
    log = jars.parent / "fetch.log"
    with tempfile.TemporaryDirectory(dir=jars.parent) as scratch:
        project = Path(scratch)
        shutil.copy(bundled("deploy", "broker", "pom.xml"), project)
        # Without -U, Maven remembers a failed download for a day.
        command = [maven, "-B", "-q", "-U", "dependency:copy-dependencies", "-DoutputDirectory=jars"]
        if not run_to_end(command, log, cwd=project, timeout_s=_FETCH_TIMEOUT_S):
            raise SetupError(f"Maven could not fetch Apache Kafka: {last_words(log)} (see {log})")
        (project / "jars").rename(jars)


def _release(java: str) -> int:
    """0 if it does not run: macOS ships a `java` that only says to install one."""
    try:
        answer = subprocess.run([java, "-version"], capture_output=True, timeout=30, check=True)
    except (OSError, subprocess.SubprocessError):
        return 0
    match = re.search(rb'version "(?:1\.)?(\d+)', answer.stderr + answer.stdout)
    return int(match[1]) if match else 0


def _missing(need: str, programs: list[str]) -> SetupError:
    line = " && ".join(_INSTALL[program][sys.platform == "darwin"] for program in programs)
    return SetupError(
        f"the local broker needs {need}. Install with `{line}`, "
        "or decide files with `recoup check`, which needs neither Java nor Maven"
    )
