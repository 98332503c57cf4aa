"""The cap on calls in flight."""

import asyncio
import heapq
import itertools
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager


class Slots:
    """A semaphore that serves the oldest packet first.

    With a plain one, a retry or a packet's second call would queue behind the whole backlog,
    with that packet's deadline already running.
    """

    def __init__(self, size: int) -> None:
        self._free = size
        self._numbers = itertools.count()
        self._waiting: list[tuple[int, int, asyncio.Future[None]]] = []

    def ticket(self) -> int:
        """A packet's place in the queue, for all of its calls."""
        return next(self._numbers)

    @asynccontextmanager
    async def hold(self, ticket: int) -> AsyncIterator[None]:
        await self._acquire(ticket)
        try:
            yield
        finally:
            self._release()

    async def _acquire(self, ticket: int) -> None:
        if self._free:
            self._free -= 1
            return
        granted = asyncio.get_running_loop().create_future()
        heapq.heappush(self._waiting, (ticket, next(self._numbers), granted))
        try:
            await granted
        except asyncio.CancelledError:
            if not granted.cancelled():  # the slot arrived just before the cancellation did
                self._release()
            raise

    def _release(self) -> None:
        while self._waiting:
            *_, granted = heapq.heappop(self._waiting)
            if not granted.cancelled():
                granted.set_result(None)
                return
        self._free += 1
