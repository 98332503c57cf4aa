"""Every use of Faust's private parts, and of those of aiokafka's consumer, at the pinned versions.

Stock Faust commits past unfinished records, drops records while it recovers, and spends ten times
aiokafka's cost on each one. Here an agent's event is a whole fetch, booked in a tracker that alone
decides what is committed, and sources are read only between a recovery and the next rebalance.
"""

import asyncio
import inspect
import logging
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, Protocol

import faust
from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition
from aiokafka.errors import ConsumerStoppedError, IllegalStateError, KafkaError
from faust.app import BootStrategy
from faust.transport.drivers import aiokafka as driver
from faust.types import TP, ConsumerMessage, EventT

from recoup.worker.changelog import TablePartition
from recoup.worker.offset_tracker import Fetch, OffsetTracker, Partition

log = logging.getLogger(__name__)
_faust_log = logging.getLogger("faust")  # or each subclass would announce its life cycle in our log

_POLL_S = 0.1
_ERROR_CHECK_S = 1
_COMMIT_TIMEOUT_S = 5


class Tenant(Protocol):
    """Does the work of an assignment."""

    def begin(self, tracker: OffsetTracker, starts: Mapping[Partition, int]) -> None:
        """`starts` has the offset from which to read each assigned partition."""

    async def end(self) -> None:
        """Stop all work. Called at least once between any two calls of `begin`."""


class _FetchMessage(ConsumerMessage):
    __slots__ = ("fetch", "tracker")
    fetch: Fetch
    tracker: OffsetTracker


def fetch_of(event: EventT[Any], tracker: OffsetTracker | None) -> Fetch | None:
    """The records behind an agent's event, unless they were fetched for an earlier assignment."""
    message = event.message
    assert isinstance(message, _FetchMessage)
    return message.fetch if message.tracker is tracker else None


def unfetched(consumer: AIOKafkaConsumer, partition: Partition) -> int:
    with suppress(AssertionError, AttributeError, IllegalStateError, TypeError):  # not known yet
        state = consumer._subscription.subscription.assignment.state_value(TopicPartition(*partition))
        return int(state.highwater - state.position)
    return 0


def require_fetcher(consumer: AIOKafkaConsumer) -> None:
    """Once its fetching task has died, `getmany` only returns nothing, as if the topic were quiet."""
    if (task := consumer._fetcher.error_future).done():
        raise task.exception() or KafkaError("the fetcher stopped")


def undecodable(consumer: AIOKafkaConsumer) -> tuple[TopicPartition, int] | None:
    """After `getmany` has raised: where its decoder broke off, if that was the cause."""
    for partition, fetched in consumer._fetcher._records.items():
        records = getattr(fetched, "_partition_records", None)
        if records and inspect.getgeneratorstate(records._records_iterator) == inspect.GEN_CLOSED:
            return partition, records.next_fetch_offset
    return None


class StateTable(faust.Table[bytes, bytes]):
    """A RocksDB table that is read and written a partition at a time, through `TablePartition`."""

    logger = _faust_log

    def partition(self, index: int) -> TablePartition:
        store: Any = self.data
        return TablePartition(store._db_for_partition(index), self.changelog_topic.get_topic_name(), index)

    def apply_changelog_batch(self, batch: Iterable[EventT[Any]]) -> None:
        """The consumer applied these as it fetched them."""


class _ConsumerThread(driver.AIOKafkaConsumerThread):
    logger = _faust_log

    def _create_worker_consumer(self, transport: Any) -> AIOKafkaConsumer:
        app: Any = self.app
        self._assignor = app.assignor
        return AIOKafkaConsumer(partition_assignment_strategy=[app.assignor], **app.consumer_options)

    def on_crash(self, msg: str, *fmt: Any, **kwargs: Any) -> None:
        """Faust logs the crash. This would print it again, as a traceback among the JSON lines."""

    async def _commit(self, offsets: Mapping[TP, int]) -> bool:
        """A commit that fails costs a replay at worst, so it is tried again rather than fatal."""
        try:
            async with asyncio.timeout(_COMMIT_TIMEOUT_S):
                await self._ensure_consumer().commit({TopicPartition(*tp): at for tp, at in offsets.items()})
        except (KafkaError, TimeoutError) as error:
            log.info("offsets not committed", extra={"cause": type(error).__name__})
            return False
        return True

    async def release(self, sources: Iterable[TP]) -> dict[Partition, int]:
        """Stop fetching these here, and return the offsets from which the tenant must."""
        consumer, starts = self._ensure_consumer(), {}
        partitions = [TopicPartition(*tp) for tp in sources]
        consumer.pause(*partitions)
        for partition, first in (await consumer.beginning_offsets(partitions)).items():
            offset = await consumer.committed(partition)
            if offset is not None and offset < first:
                gone = {**partition._asdict(), "from": offset, "to": first}
                log.error("records were deleted before they were read; publish them again", extra=gone)
            starts[partition] = max(offset or 0, first)
            consumer.seek(partition, starts[partition])  # frees whatever was fetched ahead
        return starts

    async def rejoin(self) -> None:
        self._ensure_consumer()._coordinator.request_rejoin()

    async def raise_group_errors(self) -> None:
        self._ensure_consumer()._coordinator.check_errors()


class LedgerConsumer(driver.Consumer):
    logger = _faust_log
    app: "StreamApp"
    _thread: _ConsumerThread

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.tracker: OffsetTracker | None = None
        self.restored_records = 0
        self._starts: Mapping[Partition, int] = {}
        self._vacated = asyncio.Event()
        # Goes up at every revocation and assignment. Changelog records and start offsets that were
        # fetched across one are dropped, and a seek in the new epoch makes up for them.
        self._epoch = 0
        self._assigned_in = self._changelog_sought_in = self._sources_sought_in = -1
        self._fetching = asyncio.Lock()

    def _new_consumer_thread(self) -> _ConsumerThread:
        return _ConsumerThread(self, loop=self.loop, beacon=self.beacon)

    async def deliver(
        self, tracker: OffsetTracker, partition: Partition, records: Sequence[ConsumerRecord]
    ) -> None:
        """Book a fetch, and send it to its topic's agent as one event."""
        message = self._message(TP(*partition), records)
        message.fetch, message.tracker = tracker.book(partition, records), tracker
        await self.callback(message)

    async def rejoin(self) -> None:
        """Cause a rebalance, after which tables are recovered and sources are read from their commits."""
        await self._thread.call_thread(self._thread.rejoin)

    async def vacate(self) -> None:
        self._epoch += 1
        await self.app.tenant.end()
        await self.force_commit()
        self.tracker = None
        self._vacated.set()

    async def on_partitions_revoked(self, revoked: set[TP]) -> None:
        await self.vacate()
        await super().on_partitions_revoked(revoked)

    async def on_partitions_assigned(self, assigned: set[TP], generation_id: int = 0) -> None:
        await self.vacate()
        self._assigned_in = self._epoch
        await super().on_partitions_assigned(assigned, generation_id)

    async def seek_wait(self, partitions: Mapping[TP, int]) -> None:
        epoch = self._epoch
        async with self._fetching:
            await super().seek_wait(partitions)
        self._changelog_sought_in = epoch

    async def perform_seek(self) -> None:
        epoch = self._epoch
        if self.tracker is None:
            starts = await self._thread.call_thread(self._thread.release, self._assigned_sources())
            if epoch == self._epoch:
                self._starts, self._sources_sought_in = starts, epoch

    def on_recovered(self) -> None:
        recovery: Any = self.app.tables.recovery  # type: ignore[attr-defined]
        sources = self._assigned_sources()
        current = (
            self._assigned_in == self._epoch and recovery._generation_id == self.app.consumer_generation_id
        )
        if self.tracker is None and current and (self._sources_sought_in == self._epoch or not sources):
            self.tracker = OffsetTracker()
            self._vacated.clear()
            self.app.tenant.begin(self.tracker, {tp: self._starts[tp] for tp in sources})

    def _assigned_sources(self) -> set[TP]:
        return {tp for tp in self.assignment() if not self._is_changelog_tp(tp)}

    async def force_commit(self, topics: Any = None, start_new_transaction: bool = True) -> bool:
        tracker = self.tracker
        if tracker is None or not (offsets := tracker.committable()):
            return False
        if committed := await self._commit({TP(*partition): at for partition, at in offsets.items()}):
            tracker.committed(offsets)
        return committed

    async def verify_all_partitions_active(self) -> None:
        """Faust's guess at a stall goes by its own acks. The health check goes by the tracker."""

    async def _drain_messages(self, fetcher: Any) -> None:
        with suppress(ConsumerStoppedError):
            while not (self.should_stop or fetcher.should_stop):
                await (self._restore_table() if self.tracker is None else self._watch_group())

    async def _watch_group(self) -> None:
        """aiokafka tells of a fatal error in the group only when it is asked."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_ERROR_CHECK_S):
                await self._vacated.wait()
        await self._thread.call_thread(self._thread.raise_group_errors)

    async def _restore_table(self) -> None:
        epoch = self._epoch
        may_fetch = self.flow_active and self._changelog_sought_in == epoch
        wanted = set(filter(self._is_changelog_tp, self._get_active_partitions())) if may_fetch else None
        if not wanted:  # aiokafka would read an empty set as all partitions
            await asyncio.sleep(_POLL_S / 5)
            return
        async with self._fetching:
            fetched = await self._getmany(wanted, _POLL_S)
        for partition, records in fetched.items():
            if records and epoch == self._epoch:
                self.app.table.partition(partition.partition).restore(records)
                self.restored_records += len(records)
                # Faust's recovery is told only how far the table has got.
                await self.callback(self._message(TP(*partition), records))

    def _message(self, tp: TP, records: Sequence[ConsumerRecord]) -> _FetchMessage:
        message = _FetchMessage(*tp, records[-1].offset, 0.0, 0, [], None, None, None, tp=tp)
        message.generation_id = self.app.consumer_generation_id
        return message


class _BootStrategy(BootStrategy):
    enable_kafka_producer = False  # it is not idempotent, and only logs a refused write
    enable_web = False  # it serves table values to anyone


class StreamApp(faust.App):
    BootStrategy = _BootStrategy
    logger = _faust_log

    tenant: Tenant
    table: StateTable
    consumer_options: Mapping[str, Any]

    @property
    def ledger_consumer(self) -> LedgerConsumer:
        assert isinstance(self.consumer, LedgerConsumer)
        return self.consumer

    @property
    def failure(self) -> BaseException | None:
        return self._crash_reason

    def _new_transport(self) -> Any:
        transport: Any = super()._new_transport()
        transport.Consumer = LedgerConsumer
        return transport

    def on_rebalance_end(self) -> None:
        super().on_rebalance_end()
        self.ledger_consumer.on_recovered()
