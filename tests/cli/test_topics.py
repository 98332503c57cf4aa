import asyncio
import json

import pytest
from click.testing import CliRunner
from confluent_kafka.admin import AdminClient, NewPartitions

from recoup.cli.topics import command
from recoup.kafka.catalogue import declared_topics
from recoup.kafka.clients import open_producer
from recoup.kafka.publisher import Publisher
from recoup.worker.local_state import changelog_identity
from tests.support.clients import create_topic, partition_counts, topic_config
from tests.support.commands import recoup
from tests.support.workers import eventually


@pytest.fixture
def topics(kafka_env, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: CliRunner().invoke(command, arguments, env=kafka_env)


def actions(result):
    return {each["topic"].rpartition(".")[2]: each["action"] for each in json.loads(result.stdout)["topics"]}


def test_plan_changes_nothing_and_apply_does_what_it_showed_once(topics, broker, prefix):
    lossy = {"retention.ms": "1000", "unclean.leader.election.enable": "true", "segment.ms": "7200000"}
    create_topic(broker.address, f"{prefix}.decisions", 2, lossy)
    planned = topics("plan", "--json")
    assert actions(planned) == dict.fromkeys(declared_topics(), "create") | {"decisions": "alter"}
    assert [name for name in partition_counts(broker.address) if prefix in name] == [f"{prefix}.decisions"]

    assert json.loads(topics("apply", "--json").stdout) == json.loads(planned.stdout) | {"applied": True}
    durable = {"min.insync.replicas": "1", "unclean.leader.election.enable": "false"}
    for name, topic in declared_topics().items():
        assert (topic.configuration | durable).items() <= topic_config(
            broker.address, f"{prefix}.{name}"
        ).items()
    assert topic_config(broker.address, f"{prefix}.decisions")["segment.ms"] == "7200000"
    counts = partition_counts(broker.address)
    assert [counts[f"{prefix}.{name}"] for name in ("decisions", "packets", "register")] == [2, 3, 1]

    again = topics("apply")
    assert (again.exit_code, again.stdout.splitlines()[-1]) == (0, "Nothing to change.")
    assert "warning: every topic: replication factor 1" in again.stderr
    assert f"{prefix}.decisions: partition count stays 2, though RECOUP_PARTITIONS is 3" in again.stderr


def test_more_replicas_than_brokers_is_refused(topics):
    assert "--replication-factor 3 needs as many brokers" in str(
        topics("plan", "--replication-factor", "3").exception
    )


def test_a_conflict_stops_apply_before_any_change(kafka_env, broker, prefix):
    create_topic(broker.address, f"{prefix}.register", 2)
    result = recoup("topics", "apply", "--json", env=kafka_env)
    assert (result.returncode, json.loads(result.stdout)["applied"]) == (2, False)
    assert f"{prefix}.register has 2 partitions" in result.stderr
    assert [name for name in partition_counts(broker.address) if prefix in name] == [f"{prefix}.register"]


def test_partitions_added_under_stored_state_are_a_conflict(
    topics, kafka_settings, kafka_env, broker, prefix
):
    async def start_as_a_worker_does():
        async with open_producer(kafka_settings) as producer:
            await changelog_identity(kafka_settings, Publisher(producer), 3)

    topics("apply")
    asyncio.run(start_as_a_worker_does())
    assert topics("plan").exit_code == 0
    admin, grown = AdminClient({"bootstrap.servers": broker.address}), [f"{prefix}.cases", f"{prefix}.state"]
    for done in admin.create_partitions([NewPartitions(topic, 4) for topic in grown]).values():
        done.result(60)
    eventually(lambda: {partition_counts(broker.address)[topic] for topic in grown} == {4})
    (conflict,) = json.loads(topics("plan", "--json").stdout)["conflicts"]
    assert "has 4 partitions but its state was written with 3" in conflict
    doctor = recoup("doctor", env=kafka_env)
    assert doctor.returncode == 1
    assert f"failed   topics    {conflict}" in doctor.stdout
