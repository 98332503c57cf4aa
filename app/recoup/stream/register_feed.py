"""Follows the register topic outside the consumer group, since every worker needs all of it."""

import asyncio

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.errors import KafkaError

from recoup.core.errors import Refusal
from recoup.core.register import RegisterRow
from recoup.intake.register import read_register_record
from recoup.stream.faust_internals import require_fetcher

_ROWS_PER_READ = 2000
_POLL_MS = 50
_RETRY_S = 0.2


class EndOffsets:
    """Needs a consumer of its own: on a shared connection it would wait behind a long poll."""

    def __init__(self, consumer: AIOKafkaConsumer) -> None:
        self._consumer = consumer

    async def of(self, partitions: list[TopicPartition]) -> dict[TopicPartition, int]:
        """Waits for a broker that is away."""
        while True:
            try:
                return dict(await self._consumer.end_offsets(partitions))
            except KafkaError as error:
                if not (error.retriable or error.invalid_metadata or "Timeout" in type(error).__name__):
                    raise
                await asyncio.sleep(_RETRY_S)


class RegisterFeed:
    def __init__(self, consumer: AIOKafkaConsumer, topic: str) -> None:
        self._consumer, self._partition = consumer, TopicPartition(topic, 0)
        consumer.assign([self._partition])

    async def read(self, start: int) -> tuple[list[tuple[int, RegisterRow]], int]:
        """Some rows from `start` on, with their offsets, and the offset to go on from."""
        require_fetcher(self._consumer)
        if await self._consumer.position(self._partition) != start:
            self._consumer.seek(self._partition, start)
        fetched = await self._consumer.getmany(timeout_ms=_POLL_MS, max_records=_ROWS_PER_READ)
        rows = []
        for record in fetched.get(self._partition, ()):
            try:
                rows.append((record.offset, read_register_record(record.value or b"")))
            except Refusal:
                continue  # the read stage rejects it
        return rows, await self._consumer.position(self._partition)
