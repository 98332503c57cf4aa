"""The read stage: parse each packet, ask the model, and pass it to its supplier's partition.

It stores nothing, so any worker can read any packet, in any order.
"""

import asyncio
import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from aiokafka import ConsumerRecord

from recoup.core.case import Position, Submitted, Withdrawn
from recoup.core.desk import packet_key
from recoup.core.errors import Refusal
from recoup.core.events import Origin, Reviewed, Upheld
from recoup.core.stored import pack_event
from recoup.intake.register import read_register_record
from recoup.intake.reviews import read_review, read_verdict
from recoup.kafka.partitioning import partition_for
from recoup.kafka.publisher import Outgoing
from recoup.pipeline import Pipeline, parse
from recoup.worker.inbox import Handed, Inbox
from recoup.worker.offset_tracker import Fetch
from recoup.worker.outputs import Outputs

log = logging.getLogger(__name__)

_RECORDS_PER_YIELD = 100


@dataclass
class _Finished:
    """Records whose work is done but for the broker's acknowledgement."""

    outgoing: list[Outgoing] = field(default_factory=list)
    offsets: list[tuple[Fetch, int]] = field(default_factory=list)
    inboxes: list[Inbox] = field(default_factory=list)  # one for each event to a partition of our own


class ReadStage:
    """Lives for one assignment. Cancelling `run` abandons its work, which the next owner reads again."""

    def __init__(
        self, pipeline: Pipeline, outputs: Outputs, inboxes: Mapping[int, Inbox], tasks: asyncio.TaskGroup
    ) -> None:
        self._pipeline, self._outputs, self._inboxes, self._tasks = pipeline, outputs, inboxes, tasks
        self._finished = _Finished()
        self._wake = asyncio.Event()
        self._closed = False

    async def run(self) -> None:
        """Send whatever has finished since the last send, so that batches grow with the load."""
        try:
            while True:
                await self._wake.wait()
                self._wake.clear()
                finished, self._finished = self._finished, _Finished()
                await self._outputs.for_read.send(finished.outgoing)
                for inbox in finished.inboxes:
                    inbox.unacknowledged -= 1
                for fetch, offset in finished.offsets:
                    fetch.done(offset)
        finally:
            self.close()

    def close(self) -> None:
        """Take no more packets."""
        self._closed = True

    async def take_packets(self, fetch: Fetch) -> None:
        for count, record in enumerate(fetch.take(), start=1):
            if self._closed:
                return
            self._take_packet(fetch, record)
            if count % _RECORDS_PER_YIELD == 0:
                await asyncio.sleep(0)

    def relay(self, fetch: Fetch, read: Callable[[ConsumerRecord], Reviewed | Upheld | None]) -> None:
        """The small inputs: reject what cannot be read, and pass on, in order, any event in the rest."""
        for record in fetch.take():
            try:
                if event := read(record):
                    self._send_event(event)
            except Refusal as refusal:
                self._finished.outgoing += self._outputs.reject(record, refusal)
            self._finish(fetch, record.offset)

    def divert(self, packet: Handed) -> None:
        """Send it through the cases topic."""
        self._finished.outgoing.append(packet.source)
        self._send_event(packet.event)
        self._finish(packet.fetch, packet.event.position.offset)

    def _forward(self, packet: Handed) -> None:
        supplier, _ = packet_key(packet.event)
        inbox = self._inboxes.get(partition_for(supplier, self._outputs.records.counts["cases"]))
        if inbox is None:
            self.divert(packet)
        else:
            inbox.hand(packet)

    def _send_event(self, event: Submitted | Withdrawn | Reviewed | Upheld) -> None:
        record = self._outputs.records.case(packet_key(event)[0], pack_event(event))
        self._finished.outgoing.append(record)
        if (inbox := self._inboxes.get(record.partition)) is not None:
            inbox.unacknowledged += 1
            self._finished.inboxes.append(inbox)

    def _take_packet(self, fetch: Fetch, record: ConsumerRecord) -> None:
        try:
            event = self._parse(record)
        except Refusal as refusal:
            self._finished.outgoing += self._outputs.reject(record, refusal)
            self._finish(fetch, record.offset)
            return
        packet = Handed(fetch, event, self._outputs.records.source(event.sha256, record.value))
        if self._pipeline.uses_model:
            self._tasks.create_task(self._read_with_model(packet))
        else:
            self._forward(packet)

    def _parse(self, record: ConsumerRecord) -> Submitted | Withdrawn:
        position = Position(record.timestamp, record.partition, record.offset)
        try:
            return parse(record.value or b"", position, self._pipeline.policy)
        except Refusal:
            raise
        except Exception as error:
            # A record that trips a fault in a reader would otherwise stop every worker in turn.
            log.exception("reader failed")
            raise Refusal("internal_error", f"recoup failed to read this ({type(error).__name__})") from error

    async def _read_with_model(self, packet: Handed) -> None:
        self._forward(packet._replace(event=await self._pipeline.read(packet.event)))

    def _finish(self, fetch: Fetch, offset: int) -> None:
        self._finished.offsets.append((fetch, offset))
        self._wake.set()


def vet_register_row(record: ConsumerRecord) -> None:
    """Every worker follows the register itself; this is the one place that rejects a bad row."""
    read_register_record(record.value or b"")


def review_event(record: ConsumerRecord) -> Reviewed:
    review = read_review(record.value or b"")
    return Reviewed(review.supplier, review.packet_id, review.request, _origin(record))


def verdict_event(record: ConsumerRecord) -> Upheld | None:
    said = read_verdict(record.value or b"")
    return (
        Upheld(said.supplier, said.packet_id, said.version, _origin(record))
        if said.verdict == "upheld"
        else None
    )


def _origin(record: ConsumerRecord) -> Origin:
    return Origin(
        record.topic, record.partition, record.offset, record.timestamp, record.value.decode("latin-1")
    )
