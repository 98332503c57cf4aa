"""A packet may skip the cases topic, but never to overtake another."""

import random
import signal
from types import SimpleNamespace

from recoup.stream.inbox import Handed, Inbox
from recoup.stream.ledger import Ledger
from tests.support.packets import SUPPLIER, line, numbered, packet
from tests.support.workers import current


class Partition:
    """An inbox, with a topic whose writes, acknowledgements and fetches each come when they are told to."""

    def __init__(self, backlog):
        self.inbox, self.topic, self.decided = Inbox(0, lambda: None), list(backlog), []
        self.inbox.wait_for(len(backlog))
        self.queued, self.unacknowledged, self.fetched = [], 0, 0
        self.next_packet = len(backlog)

    def read(self):
        self._forward(Handed(None, self.next_packet, None))
        self.next_packet += 1

    def write(self):
        self.topic += self.queued
        self.unacknowledged, self.queued = self.unacknowledged + len(self.queued), []

    def acknowledge(self):
        self.inbox.sent(self.unacknowledged, len(self.topic))
        self.unacknowledged = 0

    def fetch(self):
        offsets = range(self.fetched, len(self.topic))
        if records := [SimpleNamespace(partition=0, offset=offset, value=b"") for offset in offsets]:
            self.inbox.take(Ledger().book(("cases", 0), records))
        self.fetched = len(self.topic)

    def sweep(self):
        for each in self.inbox.close():
            self._forward(each)

    def decide(self):
        self.inbox.open()
        if self.inbox.waiting:
            each = self.inbox.waiting.popleft()
            self.decided.append(each.event if isinstance(each, Handed) else self.topic[each.record.offset])

    def _forward(self, handed):
        if not self.inbox.offer(handed):
            self.queued.append(handed.event)


def test_packets_are_decided_once_and_in_order_whichever_way_each_goes():
    read = through_the_topic = 0
    for seed in range(300):
        chance = random.Random(seed)
        world = Partition(range(chance.randrange(3)))
        settling = [world.write, world.acknowledge, world.fetch, world.decide]
        for step in chance.choices([world.read, world.sweep, *settling], [3, 1, 4, 4, 4, 4], k=100):
            step()
        for step in settling * world.next_packet:
            step()
        assert world.decided == list(range(world.next_packet)), seed
        read, through_the_topic = read + world.next_packet, through_the_topic + len(world.topic)
    assert 0.1 < through_the_topic / read < 0.9


def test_a_lone_worker_uses_the_topic_only_behind_a_sweep(stream):
    worker = stream.worker({"RECOUP_SESSION_TIMEOUT_S": 60})
    stream.send("packets", *map(numbered, range(2000)))
    stream.settle()
    assert (len(stream.records("cases")), len(stream.records("sources"))) == (0, 2000)

    worker.process.send_signal(signal.SIGSTOP)  # so that the sweep cannot end before they arrive
    stream.set_register(SUPPLIER, "active")
    stream.send("packets", *(packet(line("SHARED"), packet_id=f"LATE-{n}") for n in range(20)), partition=0)
    worker.process.send_signal(signal.SIGCONT)
    stream.settle()
    final = current(stream.values("decisions"))
    assert [final[f"LATE-{n}"]["memo"] for n in range(20)] == ["DRAFT"] + ["HOLD"] * 19
    assert (len(stream.records("cases")), len(stream.records("sources"))) == (20, 2020)
