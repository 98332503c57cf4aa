"""The facts that the chaos run publishes: a half-year in any order, with repeats and moves."""

import json

from recoup.kafka.partitioning import partition_for
from tests.support.packets import CASES

_TEXT = (CASES / "accounts/facts.jsonl").read_text()
# The workers have a model and the offline answer has none, so no finding is left for one to read.
_CODED = _TEXT.replace("bench result attached", "ROLLED-UP").replace("noisy, replaced", "NTF - noisy")
_CASE = [json.loads(row) for row in _CODED.splitlines()]
_PARTS = {fact["supplier"]: fact["covered_parts"] for fact in _CASE if fact["kind"] == "agreement"}
_MOVABLE = [fact for fact in _CASE if fact["kind"] == "claim" and "part" in fact and "lines" not in fact]
ACCOUNTS = sorted(_PARTS)


class FactWorkload:
    """Each fact states when it was recorded, so the answer does not depend on the broker's order."""

    def __init__(self, rng, partitions):
        self._rng, self._partitions = rng, partitions
        self._unsent = rng.sample(_CASE, len(_CASE))
        self._restless = rng.sample(_MOVABLE, 60)  # few, so that some move on, and back
        self.sent, self.poison = [], []

    def facts(self, count):
        """More of the half-year, and for every five of `count` a repeat and a move."""
        fresh, self._unsent = self._unsent[:count], self._unsent[count:]
        repeats = self._rng.sample(self.sent, min(count // 5, len(self.sent)))
        records = [json.dumps(fact).encode() for fact in (*fresh, *(self._move() for _ in range(count // 5)))]
        self.sent += records
        return self._rng.sample(records + repeats, len(records) + len(repeats))

    def rest(self):
        return self.facts(len(self._unsent))

    def ghost(self):
        """For an aborted transaction: it would change a statement."""
        named = {"kind": "credit", "supplier": self._rng.choice(ACCOUNTS), "reference": "GHOST"}
        return json.dumps(named | {"cents": 100, "currency": "USD", "date": "2026-08-01"})

    def poison_records(self):
        records = [self._rng.randbytes(200), json.dumps(self._rng.choice(_MOVABLE)).encode()[:-20]]
        self.poison += records
        return records

    def _move(self):
        """To a supplier on another partition. Revisions come in any order, and two may conflict."""
        claim = self._rng.choice(self._restless)
        home = partition_for(claim["supplier"], self._partitions)
        away = [name for name in ACCOUNTS if partition_for(name, self._partitions) != home]
        supplier = self._rng.choice([claim["supplier"], *away])
        return claim | {
            "supplier": supplier,
            "part": self._rng.choice(_PARTS[supplier]),
            "notified_date": claim["paid_date"],
            "revision": self._rng.randrange(10, 100),
        }
