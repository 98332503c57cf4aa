"""Kafka through librdkafka: a client that shares no code with the product. Topic names are in full."""

import json
import time
import uuid
from contextlib import closing, suppress

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, ConfigResource, NewTopic

TIMEOUT_S = 60


def _options(address):
    return {"bootstrap.servers": address, "log_level": 0}


def _connect(client, topic):
    """Asked to work before it knows a broker, librdkafka waits half a second to try again."""
    with suppress(KafkaException):  # the work that follows waits for a broker that is away
        client.list_topics(topic, timeout=1)


def producer(address, **options):
    """Options are librdkafka's, with underscores for dots."""
    defaults = {"message.max.bytes": 64 * 2**20, "enable.idempotence": True, "linger.ms": 1}
    dotted = {name.replace("_", "."): value for name, value in options.items()}
    return Producer(_options(address) | defaults | dotted)


def open_transaction(address, topic, value):
    """The producer, whose transaction has written this JSON-able value."""
    client = producer(address, transactional_id=uuid.uuid4().hex, transaction_timeout_ms=300_000)
    client.init_transactions(TIMEOUT_S)
    client.begin_transaction()
    client.produce(topic, json.dumps(value))
    assert client.flush(TIMEOUT_S) == 0
    return client


def delete_records(address, topic, before):
    admin = AdminClient(_options(address))
    (deleted,) = admin.delete_records([TopicPartition(topic, 0, before)]).values()
    deleted.result(TIMEOUT_S)


def produce(address, topic, values, **record):
    """Sends bytes, text, None or JSON-able values and returns once all are acknowledged.

    `record` may give a key, partition or headers for all of them.
    """
    client, outcomes = producer(address), []
    _connect(client, topic)
    for value in values:
        data = value if isinstance(value, bytes | str | None) else json.dumps(value)
        client.produce(topic, data, on_delivery=lambda error, _: outcomes.append(error), **record)
    assert client.flush(TIMEOUT_S) == 0, f"{topic} did not acknowledge everything"
    assert not any(outcomes), [error for error in outcomes if error]


def read(address, topic, count=0, *, until=None, timeout_s=TIMEOUT_S):
    """Every message from the beginning, once there are at least `count` and `until(messages)` holds."""
    deadline, messages, at_end = time.monotonic() + timeout_s, [], set()
    options = {"group.id": uuid.uuid4().hex, "enable.auto.commit": False, "enable.partition.eof": True}
    while not (partitions := partition_counts(address).get(topic)):
        assert time.monotonic() < deadline, f"{topic} does not exist"
        time.sleep(0.1)
    with closing(Consumer(_options(address) | options | {"fetch.wait.max.ms": 20})) as consumer:
        _connect(consumer, topic)
        consumer.assign([TopicPartition(topic, index, OFFSET_BEGINNING) for index in range(partitions)])
        while len(at_end) < partitions or len(messages) < count or (until and not until(messages)):
            assert time.monotonic() < deadline, f"gave up on {topic} after {len(messages)} messages"
            for message in consumer.consume(1000, 0.05):
                if not message.error():
                    messages.append(message)
                    at_end.discard(message.partition())
                elif message.error().code() == KafkaError._PARTITION_EOF:
                    at_end.add(message.partition())
    return messages


def read_json(address, topic, count=0, *, until=None, timeout_s=TIMEOUT_S):
    """As `read`, but of parsed values, which is also what `until` is given."""
    values = []

    def done(messages):
        values.extend(json.loads(message.value()) for message in messages[len(values) :])
        return until is None or until(values)

    read(address, topic, count, until=done, timeout_s=timeout_s)
    return values


def partition_counts(address):
    admin = AdminClient(_options(address))
    return {
        name: len(topic.partitions) for name, topic in admin.list_topics(timeout=TIMEOUT_S).topics.items()
    }


def create_topic(address, topic, partitions=1, config=None):
    admin = AdminClient(_options(address))
    admin.create_topics([NewTopic(topic, partitions, config=config or {})])[topic].result(TIMEOUT_S)
    deadline = time.monotonic() + TIMEOUT_S
    while topic not in admin.list_topics(timeout=TIMEOUT_S).topics:
        assert time.monotonic() < deadline, f"{topic} never appeared"
        time.sleep(0.02)


def topic_config(address, topic):
    admin = AdminClient(_options(address))
    (answer,) = admin.describe_configs([ConfigResource("topic", topic)]).values()
    return {name: entry.value for name, entry in answer.result(TIMEOUT_S).items()}
