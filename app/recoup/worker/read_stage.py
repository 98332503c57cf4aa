"""The read agent's work: parse each packet, ask the model, and pass it to its supplier's partition.

It stores nothing, so any worker can read any packet, in any order.
"""

import asyncio
import logging
from collections.abc import Callable, Sequence

from aiokafka import ConsumerRecord

from recoup.core.errors import Refusal
from recoup.core.packets.case import Position, Submitted, Withdrawn
from recoup.core.packets.codec import pack_event
from recoup.core.packets.decider import packet_key
from recoup.core.packets.events import Origin, Reviewed, Upheld
from recoup.intake.events import parse
from recoup.intake.register import read_register_record
from recoup.intake.reviews import read_review, read_verdict
from recoup.kafka.publisher import Outgoing
from recoup.model.pipeline import Pipeline
from recoup.worker.offset_tracker import Fetch
from recoup.worker.outputs import Outputs

log = logging.getLogger(__name__)

_RECORDS_PER_YIELD = 100


Vet = Callable[[ConsumerRecord], Reviewed | Upheld | None]  # raises Refusal


class ReadStage:
    """Lives for one assignment. Whatever it has not finished by then, the next owner reads again."""

    def __init__(self, pipeline: Pipeline, outputs: Outputs, tasks: asyncio.TaskGroup) -> None:
        self._pipeline, self._outputs, self._tasks = pipeline, outputs, tasks
        self._finished: list[tuple[Fetch, int, list[Outgoing]]] = []
        self._wake = asyncio.Event()

    async def send_finished(self) -> None:
        """Send whatever has finished since the last send, in order, so that batches grow with the load."""
        while True:
            await self._wake.wait()
            self._wake.clear()
            finished, self._finished = self._finished, []
            await self._outputs.for_read.send([record for *_, records in finished for record in records])
            for fetch, offset, _ in finished:
                fetch.done(offset)

    async def take_packets(self, fetches: Sequence[Fetch]) -> None:
        taken = ((fetch, record) for fetch in fetches for record in fetch.take())
        for count, (fetch, record) in enumerate(taken, start=1):
            try:
                event = self._parse(record)
            except Refusal as refusal:
                self._finish(fetch, record, self._outputs.reject(record, refusal))
            else:
                if self._pipeline.uses_model:
                    self._tasks.create_task(self._read_with_model(fetch, record, event))
                else:
                    self._forward(fetch, record, event)
            if count % _RECORDS_PER_YIELD == 0:
                await asyncio.sleep(0)

    async def relay(self, fetches: Sequence[Fetch], vet: Vet) -> None:
        """The small inputs: reject what cannot be read, and pass on, in order, any event in the rest."""
        for fetch in fetches:
            for record in fetch.take():
                try:
                    outgoing = [self._case(event)] if (event := vet(record)) else []
                except Refusal as refusal:
                    outgoing = self._outputs.reject(record, refusal)
                self._finish(fetch, record, outgoing)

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

    async def _read_with_model(
        self, fetch: Fetch, record: ConsumerRecord, event: Submitted | Withdrawn
    ) -> None:
        self._forward(fetch, record, await self._pipeline.read(event))

    def _forward(self, fetch: Fetch, record: ConsumerRecord, event: Submitted | Withdrawn) -> None:
        source = self._outputs.records.source(event.sha256, record.value)
        self._finish(fetch, record, [source, self._case(event)])

    def _case(self, event: Submitted | Withdrawn | Reviewed | Upheld) -> Outgoing:
        return self._outputs.records.case(packet_key(event)[0], pack_event(event))

    def _finish(self, fetch: Fetch, record: ConsumerRecord, outgoing: list[Outgoing]) -> None:
        self._finished.append((fetch, record.offset, outgoing))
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
