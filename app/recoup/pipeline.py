"""Bytes in, event out: the read step that the worker and the offline commands share."""

import hashlib
from collections import deque
from collections.abc import Collection, Iterable, Iterator
from typing import TYPE_CHECKING

from recoup.core.case import Position, Submitted, Withdrawn
from recoup.core.errors import Refusal
from recoup.core.offline import OfflineDesk
from recoup.core.packet import Withdrawal
from recoup.core.policy import Policy
from recoup.core.register import RegisterRow
from recoup.intake.packets import read_packet
from recoup.settings import Settings

if TYPE_CHECKING:
    from recoup.model.budget import Budget
    from recoup.model.packet_reader import PacketReader
    from recoup.model.provider import SpendObserver

# A packet under the first size cannot expand past the second, which leaves room in a 64 MiB
# commit for a model's proposals and later questions.
_SURELY_FITS_BYTES = 128 * 1024
_MAX_EXPANDED_BYTES = 36 * 1024 * 1024
_MIN_WINDOW = 512


def parse(data: bytes, position: Position, policy: Policy) -> Submitted | Withdrawn:
    """Raises Refusal."""
    parsed = read_packet(data)
    sha256 = hashlib.sha256(data).hexdigest()
    if isinstance(parsed, Withdrawal):
        return Withdrawn(parsed, sha256, position)
    submitted = Submitted(parsed, sha256, position)
    if len(data) > _SURELY_FITS_BYTES:
        _check_fits(submitted, policy)
    return submitted


def _check_fits(submitted: Submitted, policy: Policy) -> None:
    """Escaping can multiply a packet's size. Refuse here what the decide step could not publish."""
    desk = OfflineDesk(policy, [RegisterRow(submitted.packet.supplier, "active")])
    desk.receive(submitted)
    if desk.stored_bytes > _MAX_EXPANDED_BYTES:
        raise Refusal("too_large", "its decision and state would be larger than 36 MiB; split the packet")


class Pipeline:
    """Takes parsed events through the model, if there is one."""

    def __init__(
        self,
        settings: Settings,
        policy: Policy,
        observer: "SpendObserver | None" = None,
        *,
        strong_packets: Collection[str] | None = None,
    ) -> None:
        """Given `strong_packets`, the strong tier reads the packets with those SHA-256s and no others."""
        self._settings, self.policy = settings, policy
        self._reader: PacketReader | None = None
        # Enough packets in hand to keep every call slot busy behind a slow one.
        self.window = max(_MIN_WINDOW, 4 * settings.model_concurrency)
        if settings.model and settings.model_mode != "off":
            from recoup.model import packet_reader

            self._reader = packet_reader.PacketReader(settings, policy, observer, strong_packets)

    @property
    def budget(self) -> "Budget | None":
        """None with no model. A caller of `read` must first give it a ledger."""
        return self._reader.budget if self._reader else None

    @property
    def uses_model(self) -> bool:
        return self._reader is not None

    async def read(self, event: Submitted | Withdrawn) -> Submitted | Withdrawn:
        """Add the model's reading. A model's failure is recorded in it, never raised."""
        if self._reader is None or isinstance(event, Withdrawn):
            return event
        return event._replace(reading=await self._reader.read(event.packet, event.sha256))

    def read_all(self, events: Iterable[Submitted | Withdrawn]) -> Iterator[Submitted | Withdrawn]:
        """`read` for a command with no event loop: concurrent calls, results in order. Use it once."""
        if self._reader is None:
            yield from events
            return
        import asyncio

        from recoup.model.ledger_file import LedgerFile

        budget = self._reader.budget
        budget.log = LedgerFile(self._settings, budget.today, budget.observe)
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
