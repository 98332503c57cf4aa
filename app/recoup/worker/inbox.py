"""What waits to be decided on one partition.

A packet whose supplier's partition is on the worker that read it is handed over in memory, which spares
two trips to the broker. It stays uncommitted in `packets` until its decision is acknowledged. It is
decided from here only straight after all that the `cases` topic holds. Otherwise it goes there after all.
"""

from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from aiokafka import ConsumerRecord

from recoup.core.case import Submitted, Withdrawn
from recoup.kafka.publisher import Outgoing
from recoup.worker.offset_tracker import Fetch


class Handed(NamedTuple):
    """A packet from this worker's read stage. Whoever finishes it also writes its source."""

    fetch: Fetch
    event: Submitted | Withdrawn
    source: Outgoing


class Tally(NamedTuple):
    """What was waiting at one moment."""

    fetched: int
    handed: int
    fetched_to: int
    unacknowledged: int

    def covers(self, topic_end: int) -> bool:
        """Whether nothing else was in the topic or on its way. The end must be asked for afterwards."""
        return self.fetched_to >= topic_end and not self.unacknowledged


class Inbox:
    def __init__(self, first_offset: int, wake: Callable[[], None]) -> None:
        self.fetched: deque[tuple[Fetch, ConsumerRecord]] = deque()
        self.handed: deque[Handed] = deque()
        self.unacknowledged = 0  # events that this worker is writing to the partition
        self._fetched_to, self._wake = first_offset, wake

    def __len__(self) -> int:
        return len(self.fetched) + len(self.handed)

    def take(self, fetch: Fetch) -> None:
        self.fetched.extend((fetch, record) for record in fetch.take())
        self._fetched_to = fetch.next_offset
        self._wake()

    def hand(self, packet: Handed) -> None:
        self.handed.append(packet)
        self._wake()

    def tally(self) -> Tally:
        return Tally(len(self.fetched), len(self.handed), self._fetched_to, self.unacknowledged)
