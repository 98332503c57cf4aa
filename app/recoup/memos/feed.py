"""Reads a consumer's partitions into the store."""

import asyncio
import logging
import time

from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition

from recoup.core.errors import Refusal
from recoup.intake.reviews import read_verdict
from recoup.memos.records import read_decision, read_memo
from recoup.memos.store import Store

log = logging.getLogger(__name__)

POLL_MS = 50
_RECORDS_PER_POLL = 500
_PATIENCE_S = 30


class Feed:
    def __init__(self, consumer: AIOKafkaConsumer, store: Store) -> None:
        self.consumer, self._store = consumer, store
        self.read_to: dict[TopicPartition, int] = {}
        self.ends: dict[TopicPartition, int] = {}
        self.moved_at = time.monotonic()

    async def catch_up(self) -> None:
        """Reads all that is there now. Raises TimeoutError if it stops arriving."""
        loop = asyncio.get_running_loop()
        async with asyncio.timeout(_PATIENCE_S) as patience:
            assignment = list(self.consumer.assignment())
            self.ends = await self.consumer.end_offsets(assignment) if assignment else {}
            while await self._is_behind():
                if await self.poll(POLL_MS):
                    patience.reschedule(loop.time() + _PATIENCE_S)

    async def poll(self, timeout_ms: int) -> bool:
        batches = await self.consumer.getmany(timeout_ms=timeout_ms, max_records=_RECORDS_PER_POLL)
        for partition, records in batches.items():
            for record in records:
                self._take(record)
            self.read_to[partition] = records[-1].offset + 1
            self.moved_at = time.monotonic()
        await asyncio.sleep(0)  # fetched records come without a wait, which would starve the heartbeat
        return bool(batches)

    async def _is_behind(self) -> bool:
        """Goes by position: the last offsets may be transaction markers, which never arrive."""
        for partition in self.ends:
            self.read_to[partition] = await self.consumer.position(partition)
        return any(self.read_to[partition] < end for partition, end in self.ends.items())

    def _take(self, record: ConsumerRecord) -> None:
        value, at_ms = record.value or b"", record.timestamp
        try:
            match record.topic.rpartition(".")[2]:
                case "decisions":
                    self._store.take_decision(read_decision(value), record.partition, record.offset, at_ms)
                case "memos":
                    self._store.take_memo(read_memo(value), at_ms)
                case "verdicts":
                    self._store.take_verdict(read_verdict(value), record.offset, at_ms)
        except Refusal:
            pass  # the worker puts a bad verdict on the rejected topic
        except (ValueError, OverflowError):
            where = {"topic": record.topic, "partition": record.partition, "offset": record.offset}
            log.warning("skipped a record that recoup did not write", extra=where)
