"""What waits to be decided on one partition.

A packet whose supplier's partition is on the worker that read it is handed over in memory, which spares
two trips to the broker. It stays uncommitted in `packets` until its decision is acknowledged. It goes
through the `cases` topic instead if it would overtake an earlier packet, or wait behind a long sweep.
"""

from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from aiokafka import ConsumerRecord

from recoup.core.case import Submitted, Withdrawn
from recoup.kafka.publisher import Outgoing
from recoup.stream.ledger import Fetch


class Fetched(NamedTuple):
    """From the `cases` topic."""

    fetch: Fetch
    record: ConsumerRecord


class Handed(NamedTuple):
    """From this worker's read stage. Whoever finishes it also writes its source."""

    fetch: Fetch
    event: Submitted | Withdrawn
    source: Outgoing


class Inbox:
    def __init__(self, first_offset: int, wake: Callable[[], None]) -> None:
        self.waiting: deque[Fetched | Handed] = deque()
        self._wake = wake
        self._fetched_to = first_offset
        self._sent_to = 0  # where the last packet that must not be overtaken ends in the topic
        self._unacknowledged = 0
        self._open = False

    def take(self, fetch: Fetch) -> None:
        self.waiting.extend(Fetched(fetch, record) for record in fetch.take())
        self._fetched_to = fetch.next_offset
        self._wake()

    def offer(self, packet: Handed) -> bool:
        """If False, the caller sends it through the topic, and then calls `sent`."""
        if not self._open or self._unacknowledged or self._fetched_to < self._sent_to:
            self._unacknowledged += 1
            return False
        self.waiting.append(packet)
        self._wake()
        return True

    def sent(self, packets: int, next_offset: int) -> None:
        """The topic has that many more of the refused packets, all before `next_offset`."""
        self._unacknowledged -= packets
        self.wait_for(next_offset)

    def wait_for(self, next_offset: int) -> None:
        """Refuse offers until the topic has been fetched this far."""
        self._sent_to = max(self._sent_to, next_offset)

    def open(self) -> None:
        self._open = True

    def close(self) -> list[Handed]:
        """Refuse offers until `open`, and give back those that wait, to be offered again."""
        self._open = False
        handed = [each for each in self.waiting if isinstance(each, Handed)]
        if handed:
            self.waiting = deque(each for each in self.waiting if isinstance(each, Fetched))
        return handed
