"""The drafter's logic with a list for Kafka, fed by the real decide step."""

import json
from itertools import count

from recoup.core.rules.register import RegisterRow
from recoup.core.step.offline import OfflineDecider
from recoup.intake.reviews import VerdictInput
from recoup.memos.planner import Planner
from recoup.memos.records import read_decision, read_memo
from recoup.memos.store import Store
from recoup.memos.wording import load_wording
from tests.support.packets import POLICY, SUPPLIER, event, line, packet

WORDING = load_wording()
SUPPLIERS = (SUPPLIER, "Brightwell Castings", "Oakham Seals")


def claims(number, **changes):
    """SRP-1 with this many claims, each worth 24,000 cents."""
    return packet(*(line(f"CLM-{each}") for each in range(number)), **changes)


def held(**changes):
    return packet(line("CLM-0"), line("CLM-X", finding="awaiting teardown"), **changes)


class Bench:
    def __init__(self, narrator=None, policy=POLICY):
        self.decider = OfflineDecider(policy, [RegisterRow(name, "active") for name in SUPPLIERS])
        self.narrator, self.clock, self.log, self.memos = narrator, count(1), [], []
        self.restart()

    def restart(self, order=list):
        self.store = Store()
        self.planner = Planner(self.store, WORDING.template, self.narrator)
        for record in order(self.log):
            self.take(*record)

    def take(self, topic, value, at):
        if topic == "decisions":
            self.store.take_decision(read_decision(value), 0, at, at)
        elif topic == "memos":
            self.store.take_memo(read_memo(value), at)
        else:
            self.store.take_verdict(value, at, at)

    def append(self, topic, value):
        self.log.append((topic, value, next(self.clock)))
        self.take(*self.log[-1])

    def decide(self, source):
        """Each packet is a higher revision than the last."""
        at = next(self.clock)
        issued = self.decider.receive(event(source | {"revision": at}, at))
        for each in issued:
            self.append("decisions", each.record)
        return json.loads(issued[0].record)

    def verdict(self, verdict, version=None, packet_id="SRP-1", supplier=SUPPLIER):
        self.append(
            "verdicts", VerdictInput(supplier=supplier, packet_id=packet_id, verdict=verdict, version=version)
        )

    def draft(self):
        """The revisions that are published before the drafter falls idle."""
        before = len(self.memos)
        while memos := list(self.planner.revisions([0])):
            for memo in memos:
                self.memos.append(memo)
                self.append("memos", json.dumps(memo).encode())
        return self.memos[before:]

    def memo_of(self, source):
        self.decide(source)
        (memo,) = self.draft()
        return memo
