"""The decide stage: joins packets with the register and publishes decisions. It alone writes the table.

Each round takes the events in hand, catches up on the register, then for each partition commits a
turn, publishes its outputs and only then marks its events done.
"""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

import orjson
from aiokafka import ConsumerRecord

from recoup.core.desk import Issued
from recoup.core.errors import Refusal, SetupError
from recoup.core.policy import Policy
from recoup.core.state import State
from recoup.core.stored import unpack_event
from recoup.core.turn import OUTBOX, Commit, Turn, load_progress, unsent_outputs
from recoup.kafka.partitioning import partition_for
from recoup.kafka.publisher import Outgoing
from recoup.stream.changelog import TablePartition
from recoup.stream.inbox import Fetched, Handed, Inbox
from recoup.stream.ledger import Fetch
from recoup.stream.register_feed import EndOffsets, RegisterFeed
from recoup.stream.wiring import Wiring

_IDLE_POLL_S = 0.1
_ROUND_BYTES = 8 * 1024 * 1024  # a round's commits share one request to the broker


@dataclass
class _Shard:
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
        wiring: Wiring,
        register: RegisterFeed,
        ends: EndOffsets,
    ) -> None:
        self._wake = asyncio.Event()
        self.inboxes = {partition: Inbox(first_offsets[partition], self._wake.set) for partition in tables}
        self._shards = {index: _Shard(table, self.inboxes[index]) for index, table in tables.items()}
        self._policy, self._wiring, self._register, self._ends = policy, wiring, register, ends
        self._rotation = deque(self._shards.values())
        self._register_offset = 0
        self._stopping = False
        self.caught_up = False
        self.last_round_at = time.monotonic()

    @property
    def is_sweeping(self) -> bool:
        return any(shard.has_agenda for shard in self._shards.values())

    def stop(self) -> None:
        """`run` returns after the round in hand."""
        self._stopping = True
        self._wake.set()

    async def run(self, forward: Callable[[Handed], None]) -> None:
        """`forward` takes back the packets that an inbox has given up."""
        await self._resume()
        while not self._stopping:
            await self._round(forward)
            self.last_round_at = time.monotonic()
            if not any(shard.inbox.waiting or shard.has_agenda for shard in self._shards.values()):
                await self._idle()
        await self._clear_outboxes()

    async def _resume(self) -> None:
        """Send what the last owner committed and may not have sent."""
        register_offsets = []
        for partition, shard in self._shards.items():
            progress = load_progress(State(shard.table.lookup))
            register_offsets.append(progress["next_register_offset"])
            backlog_end = await self._end_of("cases", partition, at_least=progress["next_case_offset"])
            shard.inbox.wait_for(backlog_end)
            await shard.table.commit({}, self._wiring.for_decide)  # rewrites any void keys
            if outputs := unsent_outputs(shard.table.lookup):
                await self._wiring.for_decide.send(self._wiring.outgoing(outputs))
                shard.outbox_sent = True
        self._register_offset = min(register_offsets, default=0)

    async def _round(self, forward: Callable[[Handed], None]) -> None:
        # Counted before the register is checked, so no row written before a packet can be missed.
        in_hand = [(shard, len(shard.inbox.waiting)) for shard in self._rotation]
        self._rotation.rotate(-1)
        await self._catch_up_on_register()
        work, size = [], 0
        for shard, count in in_hand:
            if (count or shard.has_agenda) and size < _ROUND_BYTES and not self._stopping:
                work.append(self._take_turn(shard, count))
                size += work[-1].commit.size_bytes
                _divert_while_sweeping(shard, forward)
                await asyncio.sleep(0)
        await self._commit(work)

    async def _catch_up_on_register(self) -> None:
        """File every row before deciding anything, so that no DRAFT rests on a replaced one."""
        end = await self._end_of("register", 0, at_least=self._register_offset) if self._shards else 0
        partitions = self._wiring.outlets.counts["cases"]
        while self._register_offset < end and not self._stopping:
            rows, next_offset = await self._register.read(self._register_offset)
            turns = {index: Turn(shard.table.lookup, self._policy) for index, shard in self._shards.items()}
            for offset, row in rows:
                if turn := turns.get(partition_for(row.supplier, partitions)):
                    turn.take_row(offset, row)
            for index, turn in turns.items():
                turn.pass_register(next_offset)
                self._shards[index].has_agenda = turn.has_agenda
            await self._commit([_Work(self._shards[index], turn.close()) for index, turn in turns.items()])
            self._register_offset, self.last_round_at = next_offset, time.monotonic()
        self.caught_up = True

    def _take_turn(self, shard: _Shard, count: int) -> _Work:
        turn = Turn(shard.table.lookup, self._policy)
        taken: list[tuple[Fetch, int]] = []
        sources: list[Outgoing] = []
        rejections: list[Outgoing] = []
        while turn.work_agenda() and len(taken) < count:
            match shard.inbox.waiting.popleft():
                case Handed(fetch, event, source):
                    taken.append((fetch, event.position.offset))
                    sources.append(source)
                    turn.take_packet(event)
                case Fetched(fetch, record):
                    taken.append((fetch, record.offset))
                    rejections += self._take_record(turn, record)
        shard.has_agenda = turn.has_agenda
        return _Work(shard, turn.close(), taken, sources, rejections)

    def _take_record(self, turn: Turn, record: ConsumerRecord) -> list[Outgoing]:
        """Returns its rejection, if it is not an event."""
        try:
            event = unpack_event(record.value or b"")
        except ValueError as error:
            return self._wiring.reject(record, Refusal("invalid_event", str(error)))
        turn.take_event(record.offset, event)
        return []

    async def _commit(self, work: list[_Work]) -> None:
        if not work:
            return
        wiring = self._wiring
        async with asyncio.TaskGroup() as commits:
            for each in work:
                commits.create_task(each.shard.table.commit(each.commit.writes, wiring.for_decide))
            if sources := [record for each in work for record in each.sources]:
                commits.create_task(wiring.for_decide.send(sources))
        outputs = [record for each in work for record in wiring.outgoing(each.commit.outputs)]
        await wiring.for_decide.send(outputs + [record for each in work for record in each.rejections])
        now = time.time()
        for each in work:
            each.shard.outbox_sent |= bool(each.commit.outputs)
            for fetch, offset in each.taken:
                fetch.done(offset)
            for issued in each.commit.issued:
                self._count(issued, now)

    def _count(self, issued: Issued, now: float) -> None:
        metrics = self._wiring.metrics
        metrics.decided(issued.decision)
        for alert in issued.alerts:
            metrics.alerted(alert["kind"])
        if issued.cause:
            metrics.packet_latency(now - issued.cause.append_time_ms / 1000)
            if report := issued.decision["model"]:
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

    async def _end_of(self, name: str, partition: int, at_least: int) -> int:
        topic = self._wiring.outlets.names[name]
        end = await self._ends.of(topic, partition)
        if end < at_least:
            raise SetupError(
                f"{topic} partition {partition} ends at offset {end}, but the stored state has applied "
                f"{at_least}: the topic was emptied or made again, and new records would be skipped"
            )
        return end


def _divert_while_sweeping(shard: _Shard, forward: Callable[[Handed], None]) -> None:
    """A sweep can take minutes, and a packet that waited for it in memory would hold back commits."""
    if not shard.has_agenda:
        shard.inbox.open()
        return
    for packet in shard.inbox.close():
        forward(packet)
