"""Asks a model to adapt a narrative, through the reader's cap, breaker, budget and ledger."""

import logging
from collections.abc import Iterable, Sequence
from itertools import filterfalse, islice
from typing import NamedTuple

from recoup.core.model_use.routing import may_send
from recoup.core.rules.policy import Policy
from recoup.memos.guard import fault_in, masked, speaks_of_defects, tidy
from recoup.memos.history import Narrative
from recoup.memos.lines import counts_only_defects
from recoup.memos.records import Decided
from recoup.memos.wording import Instructions, Precedent, fill
from recoup.model.breaker import Breaker
from recoup.model.budget import Budget
from recoup.model.estimate import expected_tokens
from recoup.model.exchange import Answer, Exchange, Nonsense, closed_object, compact_json, reply_document
from recoup.model.meter import Purpose, SpendRecorder, Tariff, required_rate
from recoup.model.prices import load_prices
from recoup.model.prompt import Prompt
from recoup.model.provider import Attempt, Permit, SpendObserver
from recoup.model.reader import FindingReader, Job, open_provider
from recoup.model.slots import Slots
from recoup.runtime.settings import Settings

log = logging.getLogger(__name__)

MAX_PRECEDENTS = 3
_MAX_SIFTED = 200
_EXPECTED_OUTPUT_TOKENS = 100
_MAX_OUTPUT_TOKENS = 600


class Narrator:
    """Give `budget` a ledger before the first call."""

    def __init__(
        self, settings: Settings, policy: Policy, written: Instructions, observer: SpendObserver | None = None
    ) -> None:
        model, prompt = settings.model or "", _prompt(written)
        self._settings, self._policy = settings, policy
        self.window = settings.model_concurrency
        self.budget = Budget(settings.model_budget_micro_usd)
        rate = required_rate(settings, load_prices(settings.model_prices))
        self._recorder = SpendRecorder(Tariff("cheap", model, prompt, rate), self.budget, observer)
        self._slots = Slots(settings.model_concurrency)
        provider = open_provider(model, settings, prompt)
        self._caller = FindingReader(
            model, prompt.version, provider, settings, observer, self._slots, Breaker(model)
        )
        if observer and self.budget.limit_micro_usd is not None:
            observer.watch_budget(lambda: self.budget.left_micro_usd)

    def choose(self, decision: Decided, candidates: Iterable[Precedent]) -> list[str]:
        """The precedents that may be sent for this memo, masked. With none, make no call."""
        if not self._may_send(decision["supplier"]):
            return []
        allowed = (masked(each) for each in candidates if self._may_send(each.supplier))
        if counts_only_defects(decision):
            return list(islice(allowed, MAX_PRECEDENTS))
        return list(islice(filterfalse(speaks_of_defects, islice(allowed, _MAX_SIFTED)), MAX_PRECEDENTS))

    async def adapt(self, decision: Decided, draft: str, precedents: Sequence[str]) -> Narrative | None:
        """None if the model fails or the guard objects. Returns once the ledger has the call."""
        job = Job(self._slots.ticket(), self._settings.model_timeout_s)
        of_defects = counts_only_defects(decision)
        job.meter = _Meter(self._recorder, decision["packet_sha256"], of_defects)
        attempts = [Attempt("timeout", "timeout")]
        await self._caller.ask([[draft, *precedents]], job, lambda _, attempt: attempts.append(attempt))
        await self.budget.log.acknowledged()
        if cause := _objection(attempts[-1], of_defects):
            log.warning(
                "the template is used", extra={"cause": cause, "decision_id": decision["decision_id"]}
            )
            return None
        return Narrative(fill(_narrative(attempts[-1].reply), decision), "model", len(precedents))

    async def aclose(self) -> None:
        await self._caller.aclose()

    def _may_send(self, supplier: str) -> bool:
        return may_send(self._policy, supplier, self._settings.model_url)


class _Meter(NamedTuple):
    recorder: SpendRecorder
    packet_sha256: str
    of_defects: bool

    async def reserve(self, texts: Sequence[str], output_limit: int) -> Permit:
        return await self.recorder.reserve(texts, output_limit)

    def record(self, permit: Permit, texts: Sequence[str], attempt: Attempt, seconds: float) -> None:
        accepted = _objection(attempt, self.of_defects) is None
        purpose = Purpose(
            reason="narrative",
            findings=0,
            expected=expected_tokens(self.recorder.tariff.prompt, texts)._replace(
                output=_EXPECTED_OUTPUT_TOKENS
            ),
            guard={"accepted": int(accepted), "rejected": int(attempt.result == "ok" and not accepted)},
            packet_sha256=self.packet_sha256,
            changed_answer=False,
        )
        self.recorder.record(purpose, permit, attempt, seconds)


def _objection(attempt: Attempt, of_defects: bool) -> str | None:
    if attempt.result != "ok":
        return attempt.detail or attempt.result
    return fault_in(_narrative(attempt.reply), of_defects)


def _narrative(reply: str) -> str:
    match reply_document(reply):
        case {"narrative": str(text)}:
            return tidy(text)
    raise Nonsense("no narrative")


def _check(reply: str, _: Sequence[str]) -> list[Answer]:
    """A narrative is taken from the attempt's reply: it holds no readings."""
    _narrative(reply)
    return []


def _question(texts: Sequence[str]) -> str:
    return compact_json({"draft": texts[0], "precedents": list(texts[1:])})


_SCHEMA = closed_object(narrative={"type": "string"})
_EXCHANGE = Exchange("narrative", _SCHEMA, _question, lambda _: _MAX_OUTPUT_TOKENS, _check)


class _NarrativePrompt(Prompt):
    @property
    def exchange(self) -> Exchange:
        return _EXCHANGE


def _prompt(written: Instructions) -> Prompt:
    example = written.example
    return _NarrativePrompt(
        written.version,
        written.instructions.strip(),
        _question([example.draft, *example.precedents]),
        compact_json({"narrative": example.narrative}),
    )
