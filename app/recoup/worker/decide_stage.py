"""The decide stage: joins packets with the register and publishes decisions. It alone writes the table.

Each round counts the events in hand, catches up on the register, takes a turn on each partition, commits
the turns, publishes their outputs and only then marks their events done.
"""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

import orjson
from aiokafka import ConsumerRecord, TopicPartition

from recoup.core.desk import Issued
from recoup.core.errors import Refusal, SetupError
from recoup.core.policy import Policy
from recoup.core.state import State
from recoup.core.stored import unpack_event
from recoup.core.turn import OUTBOX, Commit, Turn, load_progress, unsent_outputs
from recoup.kafka.publisher import Outgoing
from recoup.worker.changelog import TablePartition
from recoup.worker.inbox import Handed, Inbox, Tally
from recoup.worker.offset_tracker import Fetch
from recoup.worker.outputs import Outputs
from recoup.worker.register_feed import EndOffsets, RegisterFeed

_IDLE_POLL_S = 0.1
_ROUND_BYTES = 8 * 1024 * 1024  # of state: a round's commits share one request to the broker

Divert = Callable[[Handed], None]  # sends a packet through the cases topic


@dataclass
class _Shard:
    cases: TopicPartition
    table: TablePartition
    inbox: Inbox
    has_agenda: bool = True  # until a turn says otherwise
    outbox_sent: bool = False  # and still stored


@dataclass
class _Work:
    shard: _Shard
    commit: Commit
    taken: list[tuple[Fetch, int]] = field(default_factory=list)
    sources: list[Outgoing] = field(default_factory=list)
    rejections: list[Outgoing] = field(default_factory=list)


class DecideStage:
    """Lives for one assignment."""

    def __init__(
        self,
        tables: Mapping[int, TablePartition],
        first_offsets: Mapping[int, int],
        policy: Policy,
        outputs: Outputs,
        register: RegisterFeed,
        ends: EndOffsets,
    ) -> None:
        self._wake = asyncio.Event()
        names = outputs.records.names
        self.inboxes = {index: Inbox(first_offsets[index], self._wake.set) for index in tables}
        self._shards = {
            index: _Shard(TopicPartition(names["cases"], index), table, self.inboxes[index])
            for index, table in tables.items()
        }
        self._register_partition = TopicPartition(names["register"], 0)
        self._policy, self._outputs, self._register, self._ends = policy, outputs, register, ends
        self._rotation = deque(self._shards.values())
        self._register_offset = 0
        self._stopping = self._filing_rows = False
        self.caught_up = False
        self.last_round_at = time.monotonic()

    @property
    def has_prior_work(self) -> bool:
        """Register rows or re-decisions, which come before any event."""
        return self._filing_rows or any(shard.has_agenda for shard in self._shards.values())

    @property
    def register_wait_s(self) -> float:
        """How long deciding has waited for someone's open transaction on the register."""
        return self._register.blocked_s if self._filing_rows else 0.0

    def stop(self) -> None:
        """`run` returns after the round in hand."""
        self._stopping = True
        self._wake.set()

    async def run(self, divert: Divert) -> None:
        await self._resume()
        while not self._stopping:
            await self._round(divert)
            self.last_round_at = time.monotonic()
            if not any(shard.inbox or shard.has_agenda for shard in self._shards.values()):
                await self._idle()
        await self._clear_outboxes()

    async def _resume(self) -> None:
        """Send what the last owner committed and may not have sent."""
        register_offsets = []
        for shard in self._shards.values():
            progress = load_progress(State(shard.table.lookup))
            register_offsets.append(progress["next_register_offset"])
            ends = await self._ends.of([shard.cases])
            _check_end(shard.cases, ends[shard.cases], applied=progress["next_case_offset"])
            await shard.table.commit({}, self._outputs.for_decide)  # rewrites any void keys
            if outputs := unsent_outputs(shard.table.lookup):
                await self._outputs.for_decide.send(self._outputs.outgoing(outputs))
                shard.outbox_sent = True
        self._register_offset = min(register_offsets, default=0)

    async def _round(self, divert: Divert) -> None:
        # Counted before the broker is asked, so no row or event written before a packet can be missed.
        in_hand = [(shard, shard.inbox.tally()) for shard in self._rotation]
        self._rotation.rotate(-1)
        ends = await self._ask_ends([shard.cases for shard, tally in in_hand if tally.handed])
        had_rows = self._register_offset < ends[self._register_partition]
        await self._catch_up_on_register(ends[self._register_partition], divert)
        work, size = [], 0
        for shard, tally in in_hand:
            if tally.handed and (had_rows or not tally.covers(ends[shard.cases])):
                _divert_handed(shard, divert)
                tally = tally._replace(handed=0)
            has_work = tally.fetched or tally.handed or shard.has_agenda
            if has_work and size < _ROUND_BYTES and not self._stopping:
                work.append(self._take_turn(shard, tally))
                size += work[-1].commit.size_bytes
                if shard.has_agenda or len(work[-1].taken) < tally.fetched:
                    _divert_handed(shard, divert)
                await asyncio.sleep(0)
        await self._commit(work)

    async def _ask_ends(self, cases: list[TopicPartition]) -> dict[TopicPartition, int]:
        """Of these partitions and the register, in one trip."""
        register = self._register_partition
        ends = await self._ends.of([register, *cases]) if self._shards else {register: 0}
        _check_end(register, ends[register], applied=self._register_offset)
        return ends

    async def _catch_up_on_register(self, end: int, divert: Divert) -> None:
        """File every row before deciding anything, so that no DRAFT rests on a replaced one."""
        while self._register_offset < end and not self._stopping:
            self._filing_rows = True
            for shard in self._shards.values():
                _divert_handed(shard, divert)
            rows, next_offset = await self._register.read(self._register_offset)
            if next_offset == self._register_offset:
                continue
            work = []
            # Each partition takes every row: one also stops nearly spelt suppliers, which hash elsewhere.
            for shard in self._shards.values():
                turn = Turn(shard.table.lookup, self._policy)
                for offset, row in rows:
                    turn.take_row(offset, row)
                turn.pass_register(next_offset)
                shard.has_agenda = turn.has_agenda
                work.append(_Work(shard, turn.close()))
                await asyncio.sleep(0)
            await self._commit(work)
            self._register_offset, self.last_round_at = next_offset, time.monotonic()
        self.caught_up, self._filing_rows = True, False

    def _take_turn(self, shard: _Shard, tally: Tally) -> _Work:
        turn = Turn(shard.table.lookup, self._policy)
        taken: list[tuple[Fetch, int]] = []
        sources: list[Outgoing] = []
        rejections: list[Outgoing] = []
        while turn.work_agenda() and len(taken) < tally.fetched + tally.handed:
            if len(taken) < tally.fetched:
                fetch, record = shard.inbox.fetched.popleft()
                taken.append((fetch, record.offset))
                rejections += self._take_record(turn, record)
            else:
                fetch, event, source = shard.inbox.handed.popleft()
                taken.append((fetch, event.position.offset))
                sources.append(source)
                turn.take_packet(event)
        shard.has_agenda = turn.has_agenda
        return _Work(shard, turn.close(), taken, sources, rejections)

    def _take_record(self, turn: Turn, record: ConsumerRecord) -> list[Outgoing]:
        """Returns its rejection, if it is not an event."""
        try:
            event = unpack_event(record.value or b"")
        except ValueError as error:
            return self._outputs.reject(record, Refusal("invalid_event", str(error)))
        turn.take_event(record.offset, event)
        return []

    async def _commit(self, work: list[_Work]) -> None:
        if not work:
            return
        outputs = self._outputs
        async with asyncio.TaskGroup() as commits:
            for each in work:
                commits.create_task(each.shard.table.commit(each.commit.writes, outputs.for_decide))
            if sources := [record for each in work for record in each.sources]:
                commits.create_task(outputs.for_decide.send(sources))
        records = [record for each in work for record in outputs.outgoing(each.commit.outputs)]
        await outputs.for_decide.send(records + [record for each in work for record in each.rejections])
        now = time.time()
        for each in work:
            each.shard.outbox_sent |= bool(each.commit.outputs)
            for fetch, offset in each.taken:
                fetch.done(offset)
            for issued in each.commit.issued:
                self._count(issued, now)
            for alert in each.commit.alerts:
                outputs.metrics.alerted(alert["kind"])

    def _count(self, issued: Issued, now: float) -> None:
        metrics = self._outputs.metrics
        metrics.decided(issued.headline)
        if issued.cause:
            metrics.packet_latency(now - issued.cause.append_time_ms / 1000)
            if report := issued.headline["model"]:
                metrics.proposals(report)

    async def _idle(self) -> None:
        """Wait for an event, or until it is time to look at the register again."""
        self._wake.clear()
        if self._stopping:
            return
        with suppress(TimeoutError):
            async with asyncio.timeout(_IDLE_POLL_S):
                await self._wake.wait()
                return
        await self._clear_outboxes()

    async def _clear_outboxes(self) -> None:
        """Only spares the next owner some duplicates, so it waits for a quiet moment."""
        sent = [shard for shard in self._shards.values() if shard.outbox_sent]
        await self._commit([_Work(shard, Commit({orjson.dumps(OUTBOX): None}, [], [])) for shard in sent])
        for shard in sent:
            shard.outbox_sent = False


def _check_end(partition: TopicPartition, end: int, applied: int) -> None:
    if end < applied:
        raise SetupError(
            f"{partition.topic} partition {partition.partition} ends at offset {end}, but the stored state "
            f"has applied {applied}: the topic was emptied or made again, and new records would be skipped"
        )


def _divert_handed(shard: _Shard, divert: Divert) -> None:
    """They may not go first, and to wait in memory would hold back their commits and the model's calls."""
    while shard.inbox.handed:
        divert(shard.inbox.handed.popleft())
