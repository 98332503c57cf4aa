"""Java and Maven are stood in for by scripts, on a PATH that holds nothing else."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from recoup.core.errors import SetupError
from recoup.demo.broker.broker import LocalBroker
from recoup.demo.broker.toolchain import find_java, kafka_jars

MKDIR, SLEEP = shutil.which("mkdir"), shutil.which("sleep")


@pytest.fixture
def install(tmp_path, monkeypatch):
    (tmp_path / "bin").mkdir()
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.delenv("JAVA_HOME", raising=False)

    def program(name, script):
        path = tmp_path / "bin" / name
        path.write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)
        return str(path)

    return program


def ignore(_note):
    pass


def test_both_missing_programs_are_named_with_the_way_round(install):
    with pytest.raises(SetupError, match=r"Java 17 or newer.*Maven is missing.*install.*maven.*recoup check"):
        find_java()


@pytest.mark.parametrize(("version", "release"), [("1.8.0_402", 8), ("11.0.22", 11)])
def test_an_old_java_is_named(install, version, release):
    install("java", f"echo 'openjdk version \"{version}\"' >&2")
    with pytest.raises(SetupError, match=f"found Java {release}"):
        find_java()


@pytest.mark.parametrize("version", ["17.0.15", "21", "26-ea"])
def test_a_new_enough_java_is_taken(install, version):
    java = install("java", f"echo 'openjdk version \"{version}\"' >&2")
    assert find_java() == java


def test_missing_maven_is_named(install):
    with pytest.raises(SetupError, match=r"needs Maven.*install maven.*recoup check"):
        kafka_jars(ignore)


def test_a_failed_fetch_gives_mavens_reason_and_caches_nothing(install):
    install("mvn", f"{MKDIR} jars; : > jars/half.jar; echo '[ERROR] no route to the repository'; exit 1")
    with pytest.raises(SetupError, match="no route to the repository"):
        kafka_jars(ignore)
    install("mvn", f"{MKDIR} jars; : > jars/whole.jar")
    assert [jar.name for jar in kafka_jars(ignore).iterdir()] == ["whole.jar"]


def test_simultaneous_starts_fetch_once(install, tmp_path):
    install("mvn", f"echo run >> '{tmp_path}/runs'; {SLEEP} 0.3; {MKDIR} jars; : > jars/kafka.jar")
    with ThreadPoolExecutor() as pool:
        (jars,) = set(pool.map(kafka_jars, [ignore] * 3))
    assert (jars / "kafka.jar").exists()
    assert (tmp_path / "runs").read_text() == "run\n"


def test_a_broker_that_dies_at_start_up_gives_its_cause(install, tmp_path):
    install("mvn", f"{MKDIR} jars")
    install(
        "java",
        """case "$*" in
        -version) echo 'openjdk version "21"' ;;
        *kafka.Kafka*) echo 'Caused by: java.io.IOException: No space left on device'; exit 1 ;;
        esac""",
    )
    with pytest.raises(SetupError, match="No space left on device"):
        LocalBroker(tmp_path / "data").start()
