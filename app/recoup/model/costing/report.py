"""Sums the ledger: by day and model, estimate against actual, and what each tier's money bought."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Literal

from pydantic import BaseModel, ConfigDict, NonNegativeInt, ValidationError

from recoup.core.domain.spend import Days, Entry
from recoup.model.costing.amounts import counted, dollars

# With no change in 60 packets, the true rate is under 5% at 95% confidence.
ENOUGH_PACKETS = 60

Verdict = Literal["changed_decisions", "not_worth_its_cost", "too_little_data"]


class Usage(BaseModel):
    input: NonNegativeInt = 0
    output: NonNegativeInt = 0


class _Call(BaseModel):
    """The part of a call's entry that is reported on."""

    model_config = ConfigDict(strict=True)

    day: str
    model: str
    tier: str
    reason: str
    result: str
    tokens: Usage
    usage_known: bool
    estimated_tokens: Usage
    estimated_cost_micro_usd: NonNegativeInt | None
    cost_micro_usd: NonNegativeInt | None
    charged_micro_usd: NonNegativeInt | None
    packet_sha256: str
    changed_answer: bool


class Spent(BaseModel):
    """The estimates are of the calls that reported usage, so that like is set against like."""

    calls: int = 0
    failed_calls: int = 0
    calls_without_usage: int = 0
    calls_without_price: int = 0
    tokens: Usage = Usage()
    estimated_tokens: Usage = Usage()
    cost_micro_usd: int | None = None  # of the calls that had a price; None if none had
    estimated_cost_micro_usd: int | None = None
    charged_micro_usd: int | None = None

    def take(self, call: _Call) -> None:
        self.calls += 1
        self.failed_calls += call.result != "ok"
        self.calls_without_usage += not call.usage_known
        self.calls_without_price += call.cost_micro_usd is None
        has_usage = bool(call.tokens.input or call.tokens.output)
        if has_usage:
            for total, more in ((self.tokens, call.tokens), (self.estimated_tokens, call.estimated_tokens)):
                total.input += more.input
                total.output += more.output
        if call.cost_micro_usd is not None:
            estimate = call.estimated_cost_micro_usd if has_usage else 0
            self.cost_micro_usd = (self.cost_micro_usd or 0) + call.cost_micro_usd
            self.estimated_cost_micro_usd = (self.estimated_cost_micro_usd or 0) + (estimate or 0)
            self.charged_micro_usd = (self.charged_micro_usd or 0) + (call.charged_micro_usd or 0)


class DaySpent(Spent):
    day: str
    model: str


class TierWorth(BaseModel):
    tier: str
    model: str
    packets: int
    decisions_changed: int
    cost_micro_usd: int | None
    cost_per_change_micro_usd: int | None
    verdict: Verdict
    message: str


class Report(BaseModel):
    schema_version: Literal[1] = 1
    days: list[DaySpent]
    total: Spent
    tiers: list[TierWorth]
    unsettled_micro_usd: int
    unreadable_entries: int


@dataclass
class _Tier:
    spent: Spent = field(default_factory=Spent)
    packets: set[str] = field(default_factory=set)
    changed: set[str] = field(default_factory=set)


class Tally:
    def __init__(self) -> None:
        self._seen: set[str] = set()
        self._days: dict[tuple[str, str], DaySpent] = {}
        self._total = Spent()
        self._tiers: dict[tuple[str, str], _Tier] = defaultdict(_Tier)
        self._budgets = Days()
        self._unreadable = 0

    def take(self, entry: Entry | None) -> None:
        """None stands for a record that is not an entry."""
        if entry is None:
            self._unreadable += 1
        elif entry["entry_id"] not in self._seen:
            self._seen.add(entry["entry_id"])
            self._budgets[entry["day"]].fold(entry)
            if entry["kind"] == "call":
                try:
                    self._take_call(_Call.model_validate(entry))
                except ValidationError:
                    self._unreadable += 1

    def report(self) -> Report:
        return Report(
            days=[self._days[key] for key in sorted(self._days)],
            total=self._total,
            tiers=[_worth(*key, self._tiers[key]) for key in sorted(self._tiers)],
            unsettled_micro_usd=sum(sum(day.granted.values()) for day in self._budgets.values()),
            unreadable_entries=self._unreadable,
        )

    def _take_call(self, call: _Call) -> None:
        key = call.day, call.model
        if key not in self._days:
            self._days[key] = DaySpent(day=call.day, model=call.model)
        for spent in (self._days[key], self._total):
            spent.take(call)
        if call.reason == "narrative":
            return  # it cannot change a decision, so it says nothing of a tier's worth
        tier = self._tiers[call.tier, call.model]
        tier.spent.take(call)
        # An outage says nothing of a model's worth. A useless reply that was paid for does.
        if call.result == "ok" or call.tokens.input:
            tier.packets.add(call.packet_sha256)
        if call.changed_answer:
            tier.changed.add(call.packet_sha256)


def _worth(name: str, model: str, tier: _Tier) -> TierWorth:
    packets, changed = len(tier.packets), len(tier.changed)
    # A cost that leaves calls out would flatter the tier.
    cost = None if tier.spent.calls_without_price else tier.spent.cost_micro_usd
    each = -(-cost // changed) if changed and cost is not None else None
    paid = counted(tier.spent.calls, "call") if not cost else dollars(cost)
    facts = f"changed {counted(changed, 'decision')} in {counted(packets, 'packet')}, for {paid}"
    verdict: Verdict
    if changed:
        verdict = "changed_decisions"
        finding = f"{facts}." + (f" It paid if a change is worth {dollars(each)} to you." if each else "")
    elif packets >= ENOUGH_PACKETS:
        verdict, finding = "not_worth_its_cost", f"was not worth its cost: it {facts}."
    else:
        verdict = "too_little_data"
        finding = f"{facts}. That is too little data to judge it: {ENOUGH_PACKETS} packets are needed."
    return TierWorth(
        tier=name,
        model=model,
        packets=packets,
        decisions_changed=changed,
        cost_micro_usd=cost,
        cost_per_change_micro_usd=each,
        verdict=verdict,
        message=f"The {name} tier ({model}) {finding}",
    )
