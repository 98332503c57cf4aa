"""Writes records in batches, and returns only when the broker has acknowledged them all."""

import asyncio
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from aiokafka import AIOKafkaProducer
from aiokafka.errors import KafkaTimeoutError
from aiokafka.producer.message_accumulator import BatchBuilder
from aiokafka.record.default_records import DefaultRecordBatch
from aiokafka.structs import RecordMetadata

_WAVE_BYTES = 4 * 1024 * 1024  # with one largest record on top, still under any topic's limit
_NO_BATCH_LIMIT = 2**30  # a batch is never split; the broker limits it once it is compressed


class Outgoing(NamedTuple):
    topic: str
    partition: int
    key: bytes | None
    value: bytes | None
    headers: Sequence[tuple[str, bytes]] = ()


class Publisher:
    """Topics are written uncompressed, so that any client can read them, unless named in `compressed`."""

    def __init__(self, producer: AIOKafkaProducer, compressed: Collection[str] = ()) -> None:
        self._producer, self._compressed = producer, compressed

    async def send(self, records: Iterable[Outgoing]) -> None:
        """Records for one partition keep their order."""
        for wave in _waves(records):
            acks = [await self._enqueue(lane) for lane in wave]
            await (acks[0] if len(acks) == 1 else asyncio.gather(*acks))

    async def append_whole(self, records: Sequence[Outgoing]) -> int:
        """One record batch, which Kafka appends whole or not at all. Returns its first offset."""
        metadata = await (await self._enqueue(records))
        return int(metadata.offset)

    async def _enqueue(self, records: Sequence[Outgoing]) -> "asyncio.Future[RecordMetadata]":
        topic, partition = records[0][:2]
        # Not lz4, which aiokafka runs at its slowest level.
        codec = (
            DefaultRecordBatch.CODEC_SNAPPY if topic in self._compressed else DefaultRecordBatch.CODEC_NONE
        )
        batch = BatchBuilder(_NO_BATCH_LIMIT, codec)
        for _, _, key, value, headers in records:
            if batch.append(key=key, value=value, timestamp=None, headers=list(headers)) is None:
                raise OverflowError("a batch is larger than its topic allows")
        while True:
            try:
                ack: asyncio.Future[RecordMetadata] = await self._producer.send_batch(
                    batch, topic, partition=partition
                )
            except KafkaTimeoutError:
                continue  # never queued, as the broker is away; the health check reports the wait
            return ack


def _waves(records: Iterable[Outgoing]) -> Iterator[list[list[Outgoing]]]:
    lanes: dict[tuple[str, int], list[Outgoing]] = defaultdict(list)
    size = 0
    for record in records:
        lanes[record.topic, record.partition].append(record)
        size += len(record.value or b"") + len(record.key or b"")
        if size >= _WAVE_BYTES:
            yield list(lanes.values())
            lanes.clear()
            size = 0
    if lanes:
        yield list(lanes.values())
