"""Bytes in, event out: the read step that the worker and the offline commands share."""

import hashlib
from collections import deque
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from recoup.core.case import Position, Submitted, Withdrawn
from recoup.core.errors import Refusal
from recoup.core.figure import compute_figure
from recoup.core.offline import OfflineDesk
from recoup.core.packet import Packet, Withdrawal
from recoup.core.policy import Policy
from recoup.core.stored import pack_event
from recoup.intake.packets import read_packet
from recoup.settings import Settings

if TYPE_CHECKING:
    from recoup.model.reader import FindingReader, ModelObserver

# A packet under the first size cannot expand past the second, which leaves room in a 64 MiB
# commit for a model's proposals and later questions.
_SURELY_FITS_BYTES = 128 * 1024
_MAX_EXPANDED_BYTES = 36 * 1024 * 1024
_MIN_WINDOW = 512


class Pipeline:
    def __init__(self, settings: Settings, policy: Policy, observer: "ModelObserver | None" = None) -> None:
        self._policy, self._mode = policy, settings.model_mode
        self._reader: FindingReader | None = None
        # Enough packets in hand to keep every call slot busy behind a slow one.
        self.window = max(_MIN_WINDOW, 4 * settings.model_concurrency)
        if settings.model and settings.model_mode != "off":
            from recoup.model.reader import open_reader

            self._reader = open_reader(settings, observer)

    @property
    def uses_model(self) -> bool:
        return self._reader is not None

    def parse(self, data: bytes, position: Position) -> Submitted | Withdrawn:
        """Raises Refusal."""
        parsed = read_packet(data)
        sha256 = hashlib.sha256(data).hexdigest()
        if isinstance(parsed, Withdrawal):
            return Withdrawn(parsed, sha256, position)
        submitted = Submitted(parsed, sha256, position)
        if len(data) > _SURELY_FITS_BYTES:
            self._check_fits(submitted)
        return submitted

    async def read(self, event: Submitted | Withdrawn) -> Submitted | Withdrawn:
        """Add the model's reading. A model's failure is recorded in it, never raised."""
        if self._reader is None or isinstance(event, Withdrawn):
            return event
        return event._replace(reading=await self._reader.read(self._findings(event.packet)))

    def read_all(self, events: Iterable[Submitted | Withdrawn]) -> Iterator[Submitted | Withdrawn]:
        """`read` for a command with no event loop: concurrent calls, results in order. Use it once."""
        if self._reader is None:
            yield from events
            return
        import asyncio

        with asyncio.Runner() as runner:
            loop = runner.get_loop()
            started: deque[asyncio.Task[Submitted | Withdrawn]] = deque()
            for event in events:
                started.append(loop.create_task(self.read(event)))
                if len(started) >= self.window:
                    yield loop.run_until_complete(started.popleft())
            while started:
                yield loop.run_until_complete(started.popleft())
            runner.run(self.aclose())

    async def aclose(self) -> None:
        if self._reader:
            await self._reader.aclose()

    def _findings(self, packet: Packet) -> dict[int, str]:
        if self._mode == "always":
            return {index: line.finding for index, line in enumerate(packet.lines)}
        workings = compute_figure(packet, self._policy.codebook).workings
        return {working.index: working.line.finding for working in workings if working.coding.code is None}

    def _check_fits(self, submitted: Submitted) -> None:
        """Escaping can multiply a packet's size. Refuse here what the decide step could not publish."""
        [issued] = OfflineDesk(self._policy).receive(submitted)
        if len(issued.record) + len(pack_event(submitted)) > _MAX_EXPANDED_BYTES:
            raise Refusal("too_large", "its decision would be larger than 36 MiB; split the packet")
