"""Gets a packet its reading: from which tiers, within the policy's restrictions and the budget."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from recoup.core.domain.packet import Packet
from recoup.core.domain.reading import Proposal, Reading, Tier, Tokens, total_tokens
from recoup.core.domain.spend import Reason
from recoup.core.domain.vocabulary import ReadingStatus
from recoup.core.errors import SetupError
from recoup.core.findings.guard import screen
from recoup.core.model_use.outlook import Outlook
from recoup.core.model_use.routing import Route, may_send, route
from recoup.core.model_use.tiers import escalations, merge
from recoup.core.rules.figure import compute_figure
from recoup.core.rules.policy import Policy
from recoup.model.batching import TOO_LONG, plan_calls, proposals
from recoup.model.breaker import Breaker
from recoup.model.budget import Budget
from recoup.model.cache import AnswerCache
from recoup.model.meter import PacketMeter, SpendRecorder, Subject, Tariff, required_rate
from recoup.model.prices import load_prices
from recoup.model.prompt import load_prompt
from recoup.model.provider import SpendObserver
from recoup.model.reader import FindingReader, Job, open_provider
from recoup.model.slots import Slots
from recoup.model.tier import ModelTier
from recoup.runtime.settings import Settings

RESTRICTED = "the policy restricts this supplier"


class _Part(NamedTuple):
    """One tier's share of a reading."""

    proposals: tuple[Proposal, ...] = ()
    problems: frozenset[str] = frozenset()
    unheard: frozenset[int] = frozenset()
    tokens: Tokens = Tokens()
    cost_micro_usd: int | None = 0
    used_s: float = 0


class PacketReader:
    """One for the whole process. Calls nothing at start-up, so a model that is down does not stop it."""

    def __init__(
        self,
        settings: Settings,
        policy: Policy,
        observer: SpendObserver | None = None,
        strong_packets: Collection[str] | None = None,
    ) -> None:
        self._settings, self._policy, self._observer = settings, policy, observer
        self._strong_packets = None if strong_packets is None else frozenset(strong_packets)
        self.budget = Budget(settings.model_budget_micro_usd)
        self._slots = Slots(settings.model_concurrency)
        size = settings.model_cache_size
        self._cache = AnswerCache(settings.state_dir / "cache" / "answers.sqlite", size) if size else None
        self._prompt, self._prices = load_prompt(), load_prices(settings.model_prices)
        self._tiers: dict[Tier, ModelTier] = {"cheap": self._open_tier(settings)}
        if strong := settings.strong_tier:
            try:
                self._tiers["strong"] = self._open_tier(strong)
            except SetupError as error:
                raise SetupError(_in_strong_terms(str(error))) from None
        if observer and self.budget.limit_micro_usd is not None:
            observer.watch_budget(lambda: self.budget.left_micro_usd)

    async def read(self, packet: Packet, sha256: str) -> Reading:
        """Never raises for a model's failure. Returns once the packet's ledger entries are stored."""
        policy = self._policy
        figure = compute_figure(packet, policy)
        chosen = route(figure, self._settings.model_mode, policy)
        allowed = [name for name, tier in self._tiers.items() if may_send(policy, packet.supplier, tier.url)]
        if not chosen.findings or not allowed:
            detail = RESTRICTED if chosen.findings else None
            return Reading(
                self._tiers["cheap"].reader.model, self._prompt.version, "skipped", 0, detail=detail
            )
        subject = Subject(packet, sha256, Outlook(packet, figure, policy), policy.confidence_floor)
        cheap, strong = await self._ask_in_turn(subject, chosen, allowed)
        await self.budget.log.acknowledged()
        return self._reading(packet, len(chosen.findings), cheap, strong)

    async def aclose(self) -> None:
        for tier in self._tiers.values():
            await tier.aclose()
        if self._cache:
            self._cache.close()

    def _open_tier(self, settings: Settings) -> ModelTier:
        model = settings.model or ""
        required_rate(settings, self._prices)
        provider = open_provider(model, settings, self._prompt)
        reader = FindingReader(
            model, self._prompt.version, provider, settings, self._observer, self._slots, Breaker(model)
        )
        return ModelTier(reader, settings, self._cache)

    async def _ask_in_turn(
        self, subject: Subject, chosen: Route, allowed: list[Tier]
    ) -> tuple[_Part, _Part | None]:
        ticket, allowed_s = self._slots.ticket(), self._settings.model_timeout_s
        reasons: dict[int, Reason]
        if "cheap" in allowed:
            mode: Reason = "unsure" if self._settings.model_mode == "unsure" else "always"
            reasons = dict.fromkeys(chosen.findings, mode)
            cheap = await self._ask("cheap", subject, reasons, Job(ticket, allowed_s))
            reasons = self._for_strong(subject, chosen, cheap)
        else:
            cheap, reasons = _Part(), dict.fromkeys(chosen.findings, "restricted")
        if not reasons:
            return cheap, None
        if "strong" not in allowed:
            return cheap, _Part(problems=frozenset([RESTRICTED]))
        if cheap.used_s >= allowed_s:
            return cheap, _Part(problems=frozenset(["no time left"]))
        if self._observer:
            self._observer.model_escalated(reasons.values())
        return cheap, await self._ask("strong", subject, reasons, Job(ticket, allowed_s - cheap.used_s))

    def _for_strong(self, subject: Subject, chosen: Route, cheap: _Part) -> dict[int, Reason]:
        if "strong" not in self._tiers:
            return {}
        accepted = screen(cheap.proposals, subject.packet.lines, subject.confidence_floor).accepted
        reasons: dict[int, Reason] = {}
        if self._strong_packets is None:
            reasons = escalations(chosen, accepted, cheap.unheard)
        elif subject.sha256 in self._strong_packets:
            reasons = dict.fromkeys(chosen.findings, "plan")
        if reasons:
            subject.outlook.take(accepted)  # so that the strong tier gets no credit for a cached answer
        return reasons

    async def _ask(self, name: Tier, subject: Subject, reasons: Mapping[int, Reason], job: Job) -> _Part:
        tier = self._tiers[name]
        model = tier.reader.model
        plan = plan_calls({line: subject.packet.lines[line].finding for line in reasons})
        tariff = Tariff(name, model, self._prompt, self._prices.get(model))
        job.meter = meter = PacketMeter(
            subject, SpendRecorder(tariff, self.budget, self._observer), plan, reasons
        )
        heard = await tier.ask(plan, job)
        if self._observer:
            self._observer.model_cache_hits(model, heard.reused)
        return _Part(
            tuple(proposal._replace(tier=name) for proposal in proposals(plan, heard.answers)),
            frozenset(heard.problems | ({TOO_LONG} if plan.shortened else set())),
            frozenset(line for line, pieces in plan.pieces.items() if heard.unheard.issuperset(pieces)),
            job.tokens,
            meter.spent_micro_usd if tariff.rate else None,
            heard.used_s,
        )

    def _reading(self, packet: Packet, findings_sent: int, cheap: _Part, strong: _Part | None) -> Reading:
        found, problems = cheap.proposals, sorted(cheap.problems)
        parts = [cheap, strong] if strong else [cheap]
        if strong:
            found = merge(found, strong.proposals, packet.lines, self._policy.confidence_floor)
            # A poor answer that the strong tier has made good leaves nothing to retry.
            is_whole = len({each.line for each in found} - {None}) == findings_sent
            problems = [each for each in problems if each == TOO_LONG or not is_whole]
            problems += sorted(f"strong tier: {_in_strong_terms(each)}" for each in strong.problems)
        status: ReadingStatus = "failed" if not found else "partial" if problems else "ok"
        costs = [part.cost_micro_usd for part in parts]
        return Reading(
            model=self._tiers["cheap"].reader.model,
            prompt=self._prompt.version,
            status=status,
            findings_sent=findings_sent,
            proposals=found,
            tokens=total_tokens(part.tokens for part in parts),
            cost_micro_usd=None if None in costs else sum(cost or 0 for cost in costs),
            detail="; ".join(problems) or None,
            strong_model=self._tiers["strong"].reader.model if strong else None,
        )


def _in_strong_terms(message: str) -> str:
    """The adapters know only one set of settings."""
    for suffix in ("_API_KEY", "_BASE_URL", " "):
        message = message.replace(f"RECOUP_MODEL{suffix}", f"RECOUP_STRONG_MODEL{suffix}")
    return message
