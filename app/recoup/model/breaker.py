"""Stops calling an endpoint that is down, so that an outage does not cost each packet a timeout."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from recoup.model.provider import Withheld

FAILURES_TO_OPEN = 5
FIRST_PAUSE_S = 2.0
LONGEST_PAUSE_S = 30.0
PROBE_PATIENCE_S = 2.0
OUTAGE = "not called during an outage"

log = logging.getLogger(__name__)


class Breaker:
    """Opens after a run of failed calls. After each pause, one call goes through to try the endpoint."""

    def __init__(self, model: str) -> None:
        self._model = model
        self._failures = 0
        self._pause_s, self._probe_at = FIRST_PAUSE_S, 0.0
        self._probe: asyncio.Event | None = None

    @property
    def is_open(self) -> bool:
        return self._failures >= FAILURES_TO_OPEN

    @asynccontextmanager
    async def admit(self) -> AsyncIterator[None]:
        """Raises Withheld. Report how the call ended before leaving the block."""
        await self._await_probe()
        if not self.is_open:
            yield
            return
        if self._probe or time.monotonic() < self._probe_at:
            raise Withheld(OUTAGE)
        probe = self._probe = asyncio.Event()
        self._probe_at = time.monotonic()
        try:
            yield
        finally:
            if self.is_open:
                self._pause(min(2 * self._pause_s, LONGEST_PAUSE_S))
            self._probe = None
            probe.set()

    def answered(self) -> None:
        """Any answer counts, however poor: the endpoint is up."""
        if self.is_open:
            log.info("The model %s answers again.", self._model)
        self._failures = 0

    def failed(self) -> None:
        self._failures += 1
        if self._failures == FAILURES_TO_OPEN:
            log.warning("The model %s is not answering; packets are decided without it.", self._model)
            self._pause(FIRST_PAUSE_S)

    def _pause(self, seconds: float) -> None:
        self._pause_s, self._probe_at = seconds, time.monotonic() + seconds

    async def _await_probe(self) -> None:
        """Briefly, so that the first burst after a recovery is not turned away."""
        if self._probe and (patience_s := self._probe_at + PROBE_PATIENCE_S - time.monotonic()) > 0:
            with suppress(TimeoutError):
                async with asyncio.timeout(patience_s):
                    await self._probe.wait()
