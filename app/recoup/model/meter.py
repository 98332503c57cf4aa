"""Reserves each attempt's worst case before it is made, and writes its ledger entry afterwards."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, cast

from recoup.core.domain.messages import TokenCounts
from recoup.core.domain.packet import Packet
from recoup.core.domain.reading import Tier, Tokens
from recoup.core.domain.spend import GuardResult, RateUsed, Reason, Stamp
from recoup.core.errors import SetupError
from recoup.core.findings.guard import screen
from recoup.core.model_use.outlook import Outlook
from recoup.model.batching import Plan, proposals
from recoup.model.budget import Budget
from recoup.model.estimate import expected_tokens, worst_case_tokens
from recoup.model.prices import Rate
from recoup.model.prompt import Prompt
from recoup.model.provider import Attempt, Permit, SpendObserver
from recoup.runtime.settings import Settings


class Subject(NamedTuple):
    """The packet that is being read."""

    packet: Packet
    sha256: str
    outlook: Outlook
    confidence_floor: float


class Tariff(NamedTuple):
    tier: Tier
    model: str
    prompt: Prompt
    rate: Rate | None

    def cost_micro_usd(self, tokens: Tokens) -> int | None:
        return self.rate.cost_micro_usd(tokens) if self.rate else None


def required_rate(settings: Settings, prices: Mapping[str, Rate]) -> Rate | None:
    """A budget cannot be kept without one."""
    rate = prices.get(settings.model or "")
    if rate is None and settings.model_budget_usd is not None:
        raise SetupError(
            f"RECOUP_MODEL_BUDGET_USD: {settings.model!r} has no price; give it one in RECOUP_MODEL_PRICES"
        )
    return rate


class Purpose(NamedTuple):
    """What an attempt was for, and what came of it."""

    reason: Reason
    findings: int
    expected: Tokens
    guard: GuardResult
    packet_sha256: str
    changed_answer: bool


class SpendRecorder(NamedTuple):
    """Prices and books one model's attempts, whatever they ask."""

    tariff: Tariff
    budget: Budget
    observer: SpendObserver | None

    async def reserve(self, texts: Sequence[str], output_limit: int) -> Permit:
        worst = self.tariff.cost_micro_usd(worst_case_tokens(self.tariff.prompt, texts, output_limit))
        return Permit(worst, await self.budget.reserve(worst or 0))

    def record(self, purpose: Purpose, permit: Permit, attempt: Attempt, seconds: float) -> int:
        """Returns the cost, or 0 if the model has no price."""
        tariff = self.tariff
        cost = tariff.cost_micro_usd(attempt.tokens)
        stamp: Stamp = self.budget.stamp()
        self.budget.log.write(
            {
                **stamp,
                "day": (permit.reservation or stamp)["day"],
                "kind": "call",
                "model": tariff.model,
                "tier": tariff.tier,
                "reason": purpose.reason,
                "result": attempt.result,
                "findings": purpose.findings,
                "tokens": cast(TokenCounts, attempt.tokens._asdict()),
                "usage_known": attempt.usage_known,
                "estimated_tokens": cast(TokenCounts, purpose.expected._asdict()),
                "estimated_cost_micro_usd": tariff.cost_micro_usd(purpose.expected),
                "rate": cast(RateUsed, tariff.rate._asdict()) if tariff.rate else None,
                "cost_micro_usd": cost,
                "charged_micro_usd": _charge(cost, permit, attempt),
                "reservation_id": permit.reservation["entry_id"] if permit.reservation else None,
                "latency_ms": round(seconds * 1000),
                "guard": purpose.guard,
                "packet_sha256": purpose.packet_sha256,
                "changed_answer": purpose.changed_answer,
            }
        )
        if self.observer and cost is not None:
            self.observer.model_cost(tariff.model, cost)
        return cost or 0


@dataclass
class PacketMeter:
    """For one packet's calls to one tier. `reasons` says, by line, why that tier is asked."""

    subject: Subject
    recorder: SpendRecorder
    plan: Plan
    reasons: Mapping[int, Reason]
    spent_micro_usd: int = field(default=0, init=False)

    async def reserve(self, texts: Sequence[str], output_limit: int) -> Permit:
        return await self.recorder.reserve(texts, output_limit)

    def record(self, permit: Permit, texts: Sequence[str], attempt: Attempt, seconds: float) -> None:
        tariff, subject = self.recorder.tariff, self.subject
        lines = sorted({line for text in texts for line in self._lines_of[text]})
        asked = self.plan._replace(pieces={line: self.plan.pieces[line] for line in lines})
        screened = screen(proposals(asked, attempt.answers), subject.packet.lines, subject.confidence_floor)
        refused = {proposal.line for proposal, _ in screened.rejected} - {None, *screened.accepted}
        purpose = Purpose(
            reason=self.reasons[lines[0]],
            findings=len(texts),
            expected=expected_tokens(tariff.prompt, texts),
            guard={"accepted": len(screened.accepted), "rejected": len(refused)},
            packet_sha256=subject.sha256,
            changed_answer=bool(screened.accepted) and subject.outlook.take(screened.accepted),
        )
        self.spent_micro_usd += self.recorder.record(purpose, permit, attempt, seconds)

    @cached_property
    def _lines_of(self) -> Mapping[str, list[int]]:
        lines = defaultdict(list)
        for line, pieces in self.plan.pieces.items():
            for piece in pieces:
                lines[piece].append(line)
        return lines


def _charge(cost: int | None, permit: Permit, attempt: Attempt) -> int | None:
    if cost is None or attempt.usage_known:
        return cost
    return max(cost, permit.worst_micro_usd or 0)
