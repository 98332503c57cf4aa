"""The daily budget. A reservation is appended to the ledger, and its place there decides the grant."""

import asyncio
import uuid
from collections.abc import Callable
from datetime import UTC, datetime

from recoup.core.domain.spend import Days, Entry, Stamp
from recoup.model.provider import Withheld

READ_BACK_TIMEOUT_S = 10
UNCHECKED = "the budget could not be checked"
_SPENT = "the day's budget is spent"


class Ledger:
    """One order of entries for all who share it. It passes each, ours too, to `Budget.observe`.

    This one keeps nothing. `LedgerFile` and `LedgerTopic` do.
    """

    def write(self, entry: Entry) -> None:
        """Never waits. Raises Withheld for a reservation that it knows to be lost, and nothing else."""

    def catch_up(self, day: str) -> None:
        """Observes what others have written, unless that happens by itself."""

    async def acknowledged(self) -> None:
        """Returns when all that has been written is stored."""

    def alert(self, day: str, budget_micro_usd: int) -> None:
        """Publishes the day's alert, if there is an alerts topic, ahead of any entry written later."""


class Budget:
    """With no limit it grants everything, and reserves nothing. Set `log` before the first call."""

    log: Ledger

    def __init__(self, limit_micro_usd: int | None, clock: Callable[[], datetime] | None = None) -> None:
        self.limit_micro_usd = limit_micro_usd
        self._clock = clock or (lambda: datetime.now(UTC))
        self._days = Days()
        self._asked: dict[str, asyncio.Future[bool]] = {}

    @property
    def today(self) -> str:
        return self._clock().date().isoformat()

    @property
    def left_micro_usd(self) -> int:
        return max((self.limit_micro_usd or 0) - self._days[self.today].committed_micro_usd, 0)

    def stamp(self) -> Stamp:
        now = self._clock()
        time = now.isoformat(timespec="milliseconds")
        return {"schema_version": 1, "entry_id": uuid.uuid4().hex, "time": time, "day": time[:10]}

    def observe(self, entry: Entry) -> None:
        day = self._days[entry["day"]]
        day.fold(entry)
        if (verdict := self._asked.pop(entry["entry_id"], None)) is not None:
            if day.first_refused == entry["entry_id"]:
                self._raise_alert(entry["day"])
            if not verdict.done():
                verdict.set_result(entry["entry_id"] in day.granted)

    async def raise_missed_alert(self) -> None:
        """Run once the day so far has been observed: its first refusal's worker may have died too soon."""
        today = self.today
        day = self._days[today]
        if day.first_refused and not day.alerted:
            # That worker may instead be alive, and yet to read its refusal back.
            await asyncio.sleep(READ_BACK_TIMEOUT_S)
            if not day.alerted:
                self._raise_alert(today)

    async def reserve(self, micro_usd: int) -> Stamp | None:
        """The granted reservation, or None if none is needed. Raises Withheld."""
        if self.limit_micro_usd is None:
            return None
        stamp = self.stamp()
        self._days.forget_before(stamp["day"])
        self.log.catch_up(stamp["day"])
        day = self._days[stamp["day"]]
        # One refusal on record is enough; the rest would only fill the ledger.
        if day.first_refused and not day.has_room(micro_usd, self.limit_micro_usd):
            raise Withheld(_SPENT)
        verdict = self._asked[stamp["entry_id"]] = asyncio.get_running_loop().create_future()
        try:
            self.log.write(
                {
                    **stamp,
                    "kind": "reservation",
                    "reserved_micro_usd": micro_usd,
                    "budget_micro_usd": self.limit_micro_usd,
                }
            )
        except Withheld:
            del self._asked[stamp["entry_id"]]
            raise
        if not await self._read_back(stamp, verdict):
            raise Withheld(_SPENT)
        return stamp

    async def _read_back(self, stamp: Stamp, verdict: "asyncio.Future[bool]") -> bool:
        try:
            async with asyncio.timeout(READ_BACK_TIMEOUT_S):
                return await verdict
        except TimeoutError:
            self._release(stamp)
            raise Withheld(UNCHECKED) from None
        except asyncio.CancelledError:
            self._release(stamp)
            raise

    def _release(self, stamp: Stamp) -> None:
        self.log.write(
            {**self.stamp(), "day": stamp["day"], "kind": "release", "reservation_id": stamp["entry_id"]}
        )

    def _raise_alert(self, day: str) -> None:
        self.log.alert(day, self.limit_micro_usd or 0)
        self.log.write({**self.stamp(), "day": day, "kind": "alerted"})
