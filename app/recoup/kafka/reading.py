"""Reads a topic with no consumer group. Records are in order within a partition, and committed only."""

import asyncio
import time
from collections.abc import AsyncGenerator, Iterable

from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition

from recoup.kafka.clients import open_admin, open_consumer, unreachable
from recoup.kafka.topics import existing_topics, require_visible, topic_name
from recoup.settings import Settings

STALL_TIMEOUT_S = 30
_POLL_MS = 100
_TOPIC_POLL_S = 0.5


async def read_to_end(
    settings: Settings, name: str, partitions: Iterable[int] | None = None
) -> AsyncGenerator[ConsumerRecord, None]:
    """The records that are there when reading starts. A topic that does not exist has none."""
    assignment = await _assignment(settings, name, partitions)
    if not assignment:
        return
    async with open_consumer(settings, fetch_max_wait_ms=_POLL_MS) as consumer:
        consumer.assign(assignment)
        try:
            async with asyncio.timeout(STALL_TIMEOUT_S):
                ends = await consumer.end_offsets(assignment)
            while ends := await _unfinished(consumer, ends):
                for partition, records in (await _advance(consumer, list(ends))).items():
                    for record in records:
                        if record.offset < ends[partition]:
                            yield record
        except TimeoutError:
            raise unreachable(settings) from None


async def follow(
    settings: Settings, name: str, partitions: Iterable[int] | None = None, *, from_end: bool = False
) -> AsyncGenerator[ConsumerRecord, None]:
    """Never ends: waits for the topic to exist, and for a broker that has gone to come back."""
    chosen = None if partitions is None else list(partitions)
    while not (assignment := await _assignment(settings, name, chosen)):
        from_end = False  # whatever it holds when it appears is new
        await asyncio.sleep(_TOPIC_POLL_S)
    async with open_consumer(settings) as consumer:
        consumer.assign(assignment)
        if from_end:
            await consumer.seek_to_end()
        while True:
            for records in (await consumer.getmany(timeout_ms=1000)).values():
                for record in records:
                    yield record


async def _assignment(
    settings: Settings, name: str, partitions: Iterable[int] | None
) -> list[TopicPartition]:
    async with open_admin(settings) as admin:
        count = len((await existing_topics(admin, settings)).get(name, ()))
        if not count:
            await require_visible(admin, settings, [name])
    chosen = range(count) if partitions is None else partitions
    return [TopicPartition(topic_name(settings, name), index) for index in chosen if index < count]


async def _positions(consumer: AIOKafkaConsumer, partitions: Iterable[TopicPartition]) -> list[int]:
    async with asyncio.timeout(STALL_TIMEOUT_S):
        return [await consumer.position(partition) for partition in partitions]


async def _unfinished(
    consumer: AIOKafkaConsumer, ends: dict[TopicPartition, int]
) -> dict[TopicPartition, int]:
    """Goes by position: the last offsets may be transaction markers, or compacted away, and never arrive."""
    positions = await _positions(consumer, ends)
    left = {partition: end for (partition, end), at in zip(ends.items(), positions, strict=True) if at < end}
    consumer.pause(*ends.keys() - left.keys())
    return left


async def _advance(
    consumer: AIOKafkaConsumer, partitions: list[TopicPartition]
) -> dict[TopicPartition, list[ConsumerRecord]]:
    """Waits until some position moves, with or without records."""
    before, deadline = await _positions(consumer, partitions), time.monotonic() + STALL_TIMEOUT_S
    while time.monotonic() < deadline:
        batches: dict[TopicPartition, list[ConsumerRecord]]
        batches = await consumer.getmany(*partitions, timeout_ms=_POLL_MS)
        if batches or await _positions(consumer, partitions) != before:
            return batches
    raise TimeoutError
