"""Fetches the agents' records on the worker's own event loop, with a consumer for each group of topics.

Faust's consumer lives in a thread, and handing each fetch across costs more than deciding a packet.
It keeps the heartbeats, the commits and the table's recovery, which must not wait for a long transaction.
"""

import asyncio
from collections.abc import AsyncGenerator, Callable, Collection, Mapping, Sequence
from contextlib import AsyncExitStack

from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition

from recoup.core.errors import SetupError
from recoup.kafka.catalogue import declared_topics
from recoup.kafka.clients import open_consumer
from recoup.runtime.settings import Settings
from recoup.worker.faust_internals import require_fetcher, undecodable
from recoup.worker.offset_tracker import Partition

_POLL_MS = 500
_THROTTLED_POLL_MS = 5
FETCH_OPTIONS = {
    "max_poll_records": 500,
    # A partition whose records were held back rejoins the fetch only when the last one returns.
    "fetch_max_wait_ms": 100,
    "fetch_max_bytes": 16 * 1024 * 1024,
}


class Fetcher:
    def __init__(self, consumer: AIOKafkaConsumer, topics: Collection[str]) -> None:
        self._consumer, self._topics = consumer, topics
        self.unfetched: dict[Partition, int] = {}

    async def fetches(
        self,
        starts: Mapping[Partition, int],
        has_room: Callable[[Partition], bool],
        reached: Callable[[Partition, int], None],
    ) -> AsyncGenerator[tuple[Partition, Sequence[ConsumerRecord]], None]:
        """From `starts` on, for those that are of this fetcher's topics. Close it before calling it again."""
        partitions = [TopicPartition(*each) for each in starts if each[0] in self._topics]
        if not partitions:
            return
        self._consumer.assign(partitions)
        try:
            for partition in partitions:
                self._consumer.seek(partition, starts[partition])
            while True:
                wanted = list(filter(has_room, partitions))
                if not wanted:  # aiokafka would read that as all partitions
                    await asyncio.sleep(_THROTTLED_POLL_MS / 1000)
                    continue
                timeout_ms = _POLL_MS if wanted == partitions else _THROTTLED_POLL_MS
                for fetched in (await self._poll(wanted, timeout_ms)).items():
                    yield fetched
                for partition in partitions:
                    if (end := self._consumer.highwater(partition)) is not None:
                        position = await self._consumer.position(partition)
                        self.unfetched[partition] = end - position
                        reached(partition, position)
        finally:
            self.unfetched.clear()
            self._consumer.unsubscribe()

    async def _poll(self, wanted: list[Partition], timeout_ms: int) -> dict[Partition, list[ConsumerRecord]]:
        require_fetcher(self._consumer)
        try:
            return dict(await self._consumer.getmany(*wanted, timeout_ms=timeout_ms))
        except Exception as error:
            if not (found := undecodable(self._consumer)):
                raise
            (topic, partition), offset = found
            raise SetupError(
                f"{topic} partition {partition} has a batch at offset {offset} that cannot be decoded "
                f"({type(error).__name__}); docs/delivery.md says how to pass it"
            ) from None


def fetched_topics() -> list[str]:
    """Those that have an agent."""
    return [name for name, topic in declared_topics().items() if topic.direction == "in"] + [
        "findings",
        "cases",
    ]


async def open_fetchers(stack: AsyncExitStack, settings: Settings, names: Mapping[str, str]) -> list[Fetcher]:
    """aiokafka names every partition in every fetch, so only topics of one partition share a consumer."""
    small = [name for name in fetched_topics() if declared_topics()[name].ordered]
    groups = [small, *([name] for name in fetched_topics() if name not in small)]
    return [
        Fetcher(
            await stack.enter_async_context(open_consumer(settings, **FETCH_OPTIONS)),
            [names[name] for name in group],
        )
        for group in groups
    ]
