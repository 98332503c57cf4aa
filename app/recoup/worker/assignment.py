"""Runs the two stages for each assignment that the consumer group gives this worker."""

import asyncio
import logging
from collections.abc import Callable, Mapping, Sequence
from contextlib import aclosing
from typing import NamedTuple

from aiokafka import ConsumerRecord

from recoup.core.errors import SetupError
from recoup.core.events import Reviewed, Upheld
from recoup.core.policy import Policy
from recoup.pipeline import Pipeline
from recoup.worker.changelog import Superseded
from recoup.worker.decide_stage import DecideStage
from recoup.worker.faust_internals import StreamApp
from recoup.worker.fetchers import Fetcher
from recoup.worker.offset_tracker import Fetch, OffsetTracker, Partition
from recoup.worker.outputs import Outputs
from recoup.worker.read_stage import ReadStage
from recoup.worker.register_feed import EndOffsets, RegisterFeed

log = logging.getLogger(__name__)

_MAX_LOAD_BYTES = 16 * 1024 * 1024
_CASES_WINDOW = 2000
_FINISH_ROUND_S = 3


class Running(NamedTuple):
    partitions: set[Partition]
    tracker: OffsetTracker
    read: ReadStage
    decide: DecideStage


class Assignments:
    app: StreamApp

    def __init__(
        self,
        policy: Policy,
        pipeline: Pipeline,
        outputs: Outputs,
        fetchers: Sequence[Fetcher],
        register: RegisterFeed,
        ends: EndOffsets,
        fail: Callable[[BaseException], None],
    ) -> None:
        self._policy, self._pipeline, self._outputs = policy, pipeline, outputs
        self._fetchers, self._register, self._ends, self.fail = fetchers, register, ends, fail
        self._task: asyncio.Task[None] | None = None
        self.running: Running | None = None

    @property
    def tracker(self) -> OffsetTracker | None:
        return self.running.tracker if self.running else None

    def begin(self, tracker: OffsetTracker, starts: Mapping[Partition, int]) -> None:
        self._task = asyncio.create_task(self._run(tracker, starts))

    async def end(self) -> None:
        task, running = self._task, self.running
        self.running = None
        if task is None:
            return
        if running:
            running.decide.stop()
            await asyncio.wait([task], timeout=_FINISH_ROUND_S)
        task.cancel()
        await asyncio.wait([task])
        self._task = None

    def unfetched(self, partition: Partition) -> int:
        return sum(fetcher.unfetched(partition) for fetcher in self._fetchers)

    def _has_room(self, partition: Partition) -> bool:
        """Bounds memory however long the backlog. No partition may take all of a topic's share."""
        if self.running is None:
            return False
        topic, tracker = partition[0], self.running.tracker
        window = _CASES_WINDOW if topic == self._outputs.records.names["cases"] else 2 * self._pipeline.window
        of_topic, own = tracker.topic_load[topic], tracker.partition_load[partition]
        return of_topic.records < window and own.records < window // 2 and of_topic.bytes < _MAX_LOAD_BYTES

    async def read(self, fetch: Fetch) -> None:
        if self.running:
            await self.running.read.take_packets(fetch)

    async def relay(self, read: Callable[[ConsumerRecord], Reviewed | Upheld | None], fetch: Fetch) -> None:
        if self.running:
            self.running.read.relay(fetch, read)

    async def decide(self, fetch: Fetch) -> None:
        if self.running:
            self.running.decide.inboxes[fetch.partition].take(fetch)

    async def _run(self, tracker: OffsetTracker, starts: Mapping[Partition, int]) -> None:
        try:
            await self._run_stages(tracker, starts)
        except* _Stopped:
            pass
        except* Superseded:
            log.warning("another worker wrote to a partition; recovering")
            await self.app.ledger_consumer.rejoin()
        except* Exception as errors:
            self.fail(errors)

    async def _run_stages(self, tracker: OffsetTracker, starts: Mapping[Partition, int]) -> None:
        cases = self._outputs.records.names["cases"]
        owned = sorted(index for topic, index in starts if topic == cases)
        if owned and owned[-1] >= self._outputs.records.counts["cases"]:
            raise SetupError(f"{cases} gained partitions, which would part suppliers from their state")
        tables = {index: self.app.table.partition(index) for index in owned}
        first_offsets = {index: starts[cases, index] for index in owned}
        decide = DecideStage(tables, first_offsets, self._policy, self._outputs, self._register, self._ends)
        log.info("partitions assigned", extra={"partitions": owned})
        async with asyncio.TaskGroup() as tasks:
            read = ReadStage(self._pipeline, self._outputs, decide.inboxes, tasks)
            tasks.create_task(read.run())
            self.running = Running(set(starts), tracker, read, decide)
            for fetcher in self._fetchers:
                tasks.create_task(self._feed_agents(fetcher, tracker, starts))
            try:
                await decide.run(read.divert)
            finally:
                self.running = None
                read.close()
            raise _Stopped

    async def _feed_agents(
        self, fetcher: Fetcher, tracker: OffsetTracker, starts: Mapping[Partition, int]
    ) -> None:
        consumer = self.app.ledger_consumer
        async with aclosing(fetcher.fetches(starts, self._has_room)) as fetches:
            async for partition, records in fetches:
                await consumer.deliver(tracker, partition, records)


class _Stopped(Exception):
    """Ends the task group, and with it the model calls in flight."""
