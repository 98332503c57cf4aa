"""The spend topic as the ledger: written in order, and followed by every process that has a budget."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from datetime import datetime

import orjson
from aiokafka import AIOKafkaConsumer, TopicPartition

from recoup.core.domain.spend import Entry, parse_entry
from recoup.core.packets.alerts import general_alert
from recoup.kafka.clients import open_consumer, unreachable
from recoup.kafka.publisher import Outgoing, Publisher
from recoup.kafka.reading import STALL_TIMEOUT_S
from recoup.kafka.topics import topic_name
from recoup.model.budget import Budget, Ledger
from recoup.runtime.metrics import Metrics
from recoup.runtime.settings import Settings

log = logging.getLogger(__name__)

_POLL_MS = 100
_LAST_WRITE_S = 3


@asynccontextmanager
async def keep_ledger(
    settings: Settings,
    budget: Budget,
    publisher: Publisher,
    metrics: Metrics,
    fail: Callable[[BaseException | None], None],
) -> AsyncIterator[None]:
    """Enters once the day's spend so far is known. End all calls before leaving: they write entries too."""
    budget.log = topic = LedgerTopic(settings, publisher, metrics)

    def report_failure(task: "asyncio.Task[None]") -> None:
        if not task.cancelled() and (error := task.exception()):
            fail(error)

    def watch(task: "asyncio.Task[None]") -> None:
        stack.callback(task.cancel)
        task.add_done_callback(report_failure)

    async with AsyncExitStack() as stack:
        watch(asyncio.create_task(topic.run()))
        if budget.limit_micro_usd is not None:
            consumer = await stack.enter_async_context(open_consumer(settings, fetch_max_wait_ms=_POLL_MS))
            try:
                await _read_today(consumer, TopicPartition(topic.name, 0), budget)
            except TimeoutError:
                raise unreachable(settings) from None
            watch(asyncio.create_task(_follow(consumer, budget)))
            watch(asyncio.create_task(budget.raise_missed_alert()))
        try:
            yield
        finally:
            with suppress(TimeoutError):
                async with asyncio.timeout(_LAST_WRITE_S):
                    await topic.acknowledged()


class LedgerTopic(Ledger):
    def __init__(self, settings: Settings, publisher: Publisher, metrics: Metrics) -> None:
        self.name, self._alerts_topic = topic_name(settings, "spend"), topic_name(settings, "alerts")
        self._publisher, self._metrics = publisher, metrics
        self._alerts: list[Outgoing] = []
        self._entries: list[Outgoing] = []
        self._wake = asyncio.Event()
        self._next_sent = asyncio.Event()  # for what is queued
        self._last_sent: asyncio.Event | None = None  # for the latest write, queued or on its way

    def write(self, entry: Entry) -> None:
        self._entries.append(Outgoing(self.name, 0, None, orjson.dumps(entry)))
        self._last_sent = self._next_sent
        self._wake.set()

    async def acknowledged(self) -> None:
        if self._last_sent:
            await self._last_sent.wait()

    def alert(self, day: str, budget_micro_usd: int) -> None:
        dollars, micro = divmod(budget_micro_usd, 1_000_000)
        amount = f"${dollars:,}.{f'{micro:06}'.rstrip('0'):0<2}"
        message = (
            f"The model budget of {amount} for {day} (UTC) is spent or reserved. "
            "Packets whose calls do not fit are decided without them, and say so."
        )
        alert = general_alert("budget_spent", day, message)
        self._alerts.append(Outgoing(self._alerts_topic, 0, alert["alert_id"].encode(), orjson.dumps(alert)))
        self._metrics.alerted("budget_spent")
        log.warning("the day's model budget is spent", extra={"day": day})

    async def run(self) -> None:
        while True:
            await self._wake.wait()
            self._wake.clear()
            alerts, entries, sent = self._alerts, self._entries, self._next_sent
            self._alerts, self._entries, self._next_sent = [], [], asyncio.Event()
            await self._publisher.send(alerts)
            await self._publisher.send(entries)
            sent.set()


async def _read_today(consumer: AIOKafkaConsumer, partition: TopicPartition, budget: Budget) -> None:
    midnight_ms = int(datetime.fromisoformat(f"{budget.today}T00:00Z").timestamp() * 1000)
    consumer.assign([partition])
    loop = asyncio.get_running_loop()
    async with asyncio.timeout(STALL_TIMEOUT_S) as stall:
        end = (await consumer.end_offsets([partition]))[partition]
        first = (await consumer.offsets_for_times({partition: midnight_ms}))[partition]
        consumer.seek(partition, first.offset if first else end)
        while await consumer.position(partition) < end:
            if await _observe_some(consumer, budget):
                stall.reschedule(loop.time() + STALL_TIMEOUT_S)


async def _follow(consumer: AIOKafkaConsumer, budget: Budget) -> None:
    while True:
        await _observe_some(consumer, budget)


async def _observe_some(consumer: AIOKafkaConsumer, budget: Budget) -> bool:
    batches = await consumer.getmany(timeout_ms=_POLL_MS, max_records=2000)
    for records in batches.values():
        for record in records:
            if entry := parse_entry(record.value):
                budget.observe(entry)
    return bool(batches)
