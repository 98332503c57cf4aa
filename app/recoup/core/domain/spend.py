"""The ledger of model spend: its entries, and the daily budget that follows from their order."""

from dataclasses import dataclass, field
from typing import Any, Literal

import orjson
from typing_extensions import TypedDict

from recoup.core.domain.messages import TokenCounts
from recoup.core.domain.reading import Tier

# The first two are modes, and are the cheap tier's, as is a memo's narrative. The others say why the strong
# tier was asked.
Reason = Literal["always", "unsure", "narrative", "plan", "restricted", "money", "rejected", "unclear"]

_DAYS_KEPT = 3


class RateUsed(TypedDict):
    """Millionths of a dollar for a million tokens."""

    as_of: str
    input: int
    output: int
    cached_input: int


class GuardResult(TypedDict):
    """Findings with an accepted proposal, and findings whose proposals were all rejected."""

    accepted: int
    rejected: int


class Stamp(TypedDict):
    schema_version: Literal[1]
    entry_id: str  # two records with one id are the same entry
    time: str  # ISO 8601, UTC
    day: str  # the UTC day that it counts against


class CallEntry(Stamp):
    """One attempt, so a retry has its own. Each amount is null if the model has no price."""

    kind: Literal["call"]
    model: str
    tier: Tier
    reason: Reason
    result: str
    findings: int
    tokens: TokenCounts
    usage_known: bool  # false: the provider may have charged for it, and did not say how much
    estimated_tokens: TokenCounts
    estimated_cost_micro_usd: int | None
    rate: RateUsed | None
    cost_micro_usd: int | None  # of `tokens`
    charged_micro_usd: int | None  # to the budget: the cost, or the worst case if usage is not known
    reservation_id: str | None
    latency_ms: int
    guard: GuardResult
    packet_sha256: str
    changed_answer: bool  # the packet's exclusion, outcome or memo, against those without this call


class Reservation(Stamp):
    """Asks for one attempt's worst case. It holds its own cap, so that all readers judge it alike."""

    kind: Literal["reservation"]
    reserved_micro_usd: int
    budget_micro_usd: int


class Release(Stamp):
    """Gives back a reservation whose attempt was never made."""

    kind: Literal["release"]
    reservation_id: str


class Alerted(Stamp):
    """The day's `budget_spent` alert has been published."""

    kind: Literal["alerted"]


Entry = CallEntry | Reservation | Release | Alerted

_AMOUNTS = {
    "call": ("charged_micro_usd",),
    "reservation": ("reserved_micro_usd", "budget_micro_usd"),
    "release": (),
    "alerted": (),
}
_FIELDS = {
    "call": CallEntry.__required_keys__,
    "reservation": Reservation.__required_keys__,
    "release": Release.__required_keys__,
    "alerted": Alerted.__required_keys__,
}


def parse_entry(record: bytes | None) -> Entry | None:
    """None for anything that recoup did not write. Only what the budget relies on is checked in depth."""
    try:
        entry: Any = orjson.loads(record or b"")
        kind = entry["kind"]
        names = entry["entry_id"], entry["day"], entry.get("reservation_id") or ""
        amounts = [0 if kind == "call" and entry[name] is None else entry[name] for name in _AMOUNTS[kind]]
    except (ValueError, LookupError, TypeError):
        return None
    is_sound = all(type(name) is str for name in names) and all(type(n) is int and n >= 0 for n in amounts)
    return entry if is_sound and _FIELDS[kind] <= entry.keys() else None


@dataclass
class Day:
    """One day's budget. Whoever folds the same entries in the same order makes the same grants."""

    committed_micro_usd: int = 0  # charged, or reserved and not yet settled
    granted: dict[str, int] = field(default_factory=dict)  # the reservations not yet settled
    first_refused: str | None = None
    alerted: bool = False

    def fold(self, entry: Entry) -> None:
        if entry["kind"] == "reservation":
            self._reserve(entry)
        elif entry["kind"] == "alerted":
            self.alerted = True
        elif (reservation := entry["reservation_id"]) is None or reservation in self.granted:
            charged = entry["charged_micro_usd"] or 0 if entry["kind"] == "call" else 0
            self.committed_micro_usd += charged - self.granted.pop(reservation or "", 0)

    def has_room(self, micro_usd: int, budget_micro_usd: int) -> bool:
        return self.committed_micro_usd + micro_usd <= budget_micro_usd

    def _reserve(self, entry: Reservation) -> None:
        if entry["entry_id"] in self.granted:
            return
        if self.has_room(entry["reserved_micro_usd"], entry["budget_micro_usd"]):
            self.granted[entry["entry_id"]] = entry["reserved_micro_usd"]
            self.committed_micro_usd += entry["reserved_micro_usd"]
        else:
            self.first_refused = self.first_refused or entry["entry_id"]


class Days(dict[str, Day]):
    """By ISO date. Days are made on demand."""

    def __missing__(self, day: str) -> Day:
        return self.setdefault(day, Day())

    def forget_before(self, today: str) -> None:
        for day in sorted(day for day in self if day <= today)[:-_DAYS_KEPT]:
            del self[day]
