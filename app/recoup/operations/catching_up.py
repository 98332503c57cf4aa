"""Waits until the workers have stored everything that was sent before now. It reads offsets, not records."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager
from dataclasses import dataclass

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import CoordinatorLoadInProgressError, CoordinatorNotAvailableError, NotCoordinatorError

from recoup.core.errors import SetupError
from recoup.kafka.clients import open_admin, open_consumer, require_group, unreachable
from recoup.kafka.reading import STALL_TIMEOUT_S
from recoup.kafka.topics import existing_topics, require_visible, topic_name
from recoup.runtime.settings import Settings

INPUTS = ("facts", "reviews", "register", "packets")  # a packet may count a claim of an account
_PASSES = 3  # through `cases`: a reversal goes by its reference, then its claim, then its supplier
_POLL_S = 0.1
_QUIET_S = 1.5  # a shorter wait is not worth a note
_STARTING_S = 10  # a worker that has just been started is not yet in the group

_Offsets = dict[TopicPartition, int]


class Behind(SetupError):
    """The workers have not stored all that was sent, and waiting has not helped."""


@dataclass
class Backlog:
    settings: Settings
    admin: AIOKafkaAdminClient
    consumer: AIOKafkaConsumer
    note: Callable[[str], None]

    async def wait(self) -> int:
        """Returns where the register ended: the group's offset does not show that its rows are filed."""
        await require_visible(self.admin, self.settings, [*INPUTS, "cases"])
        await require_group(self.settings, topic_name(self.settings, "worker"))
        inputs, cases = await self._ends(INPUTS), None
        await self._reach(inputs)
        for _ in range(_PASSES):
            if cases == (cases := await self._ends(["cases"])):
                break
            await self._reach(cases)
        return inputs.get(TopicPartition(topic_name(self.settings, "register"), 0), 0)

    async def _ends(self, names: Iterable[str]) -> _Offsets:
        """Of the partitions that hold any record."""
        existing = await existing_topics(self.admin, self.settings)
        partitions = [
            TopicPartition(topic_name(self.settings, name), index)
            for name in names
            for index in range(len(existing.get(name, ())))
        ]
        try:
            async with asyncio.timeout(STALL_TIMEOUT_S):
                starts = await self.consumer.beginning_offsets(partitions)
                ends = await self.consumer.end_offsets(partitions)
        except TimeoutError:
            raise unreachable(self.settings) from None
        return {each: ends[each] for each in partitions if ends[each] > starts[each]}

    async def _reach(self, ends: _Offsets) -> None:
        """The ends are fixed, so this is bounded however much more is sent."""
        began = moved = time.monotonic()
        fewest, noted = sum(ends.values()), False
        while behind := await self._behind(ends):
            now, count = time.monotonic(), sum(behind.values())
            backlog = f"{count:,} of the records on {', '.join(sorted({each.topic for each in behind}))}"
            if count < fewest:
                fewest, moved = count, now
            if not noted and now - began > _QUIET_S:
                noted = True
                self.note(f"waiting for the workers to take {backlog}")
            idle_s, most_s = now - moved, self.settings.stall_timeout_s
            if idle_s > min(_STARTING_S, most_s) and not await has_workers(self.settings, self.admin):
                raise Behind(f"no worker is running to take {backlog}. Start `recoup worker`")
            if idle_s > most_s:
                raise Behind(f"in {most_s:g} s the workers have not taken {backlog}. Check their /readyz")
            await asyncio.sleep(_POLL_S)

    async def _behind(self, ends: _Offsets) -> _Offsets:
        if not ends:
            return {}
        group = topic_name(self.settings, "worker")
        try:
            committed = await self.admin.list_consumer_group_offsets(group, partitions=list(ends))
        except (CoordinatorNotAvailableError, CoordinatorLoadInProgressError, NotCoordinatorError):
            return ends
        reached = {each: max(committed[each].offset, 0) if each in committed else 0 for each in ends}
        return {each: end - reached[each] for each, end in ends.items() if reached[each] < end}


@asynccontextmanager
async def backlog(settings: Settings, note: Callable[[str], None]) -> AsyncIterator[Backlog]:
    async with open_admin(settings) as admin, open_consumer(settings) as consumer:
        yield Backlog(settings, admin, consumer, note)


async def has_workers(settings: Settings, admin: AIOKafkaAdminClient) -> bool:
    try:
        responses = await admin.describe_consumer_groups([topic_name(settings, "worker")])
    except CoordinatorNotAvailableError:  # no group has ever used this cluster
        return False
    # An error, such as a refusal to describe the group, is no proof that it is empty.
    return any(error or members for each in responses for error, _, _, _, _, members, *_ in each.groups)
