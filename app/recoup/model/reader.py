"""Reads a packet's findings with a model: under the cap, within the deadline, and never raising."""

import asyncio
import logging
import random
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from recoup.core.reading import Reading, Tokens
from recoup.core.vocabulary import ReadingStatus
from recoup.model.batching import Plan, plan_calls, proposals
from recoup.model.exchange import Answer
from recoup.model.prompt import load_prompt
from recoup.model.provider import Attempt, ModelObserver, Provider, Unsupported
from recoup.model.slots import Slots
from recoup.settings import Settings

__all__ = ["FindingReader", "ModelObserver", "open_reader"]

RETRY_WAITS_S = (0.25, 0.5, 1.0)
_WORTH_RETRYING = ("unreachable", "rate_limited", "server_error")
_TAKEN = ("ok", "refused", "cut_off", "nonsense")

log = logging.getLogger(__name__)


def open_reader(settings: Settings, observer: ModelObserver | None = None) -> "FindingReader | None":
    """None if no model is to be used. Calls nothing, so a model that is down does not stop start-up."""
    if settings.model is None or settings.model_mode == "off":
        return None
    prompt = load_prompt()
    provider: Provider
    # Each SDK is slow to import, so only the chosen one is.
    if settings.model_provider == "anthropic":
        from recoup.model.anthropic_messages import AnthropicMessages

        provider = AnthropicMessages(settings.model, settings, prompt)
    else:
        from recoup.model.openai_chat import OpenAIChat

        provider = OpenAIChat(settings.model, settings, prompt)
    return FindingReader(settings.model, prompt.version, provider, settings, observer)


@dataclass
class _Job:
    """One packet's reading so far. It outlives the deadline, so answers that came in time are kept."""

    ticket: int
    deadline: asyncio.Timeout
    tokens: Tokens = field(default_factory=Tokens)
    answers: list[Answer] = field(default_factory=list)
    problems: set[str] = field(default_factory=set)

    def has_time_for(self, seconds: float) -> bool:
        due = self.deadline.when()
        return due is None or asyncio.get_running_loop().time() + seconds < due


class FindingReader:
    """Use one for the whole process, on one event loop: the cap is the reader's."""

    def __init__(
        self, model: str, prompt: str, provider: Provider, settings: Settings, observer: ModelObserver | None
    ) -> None:
        self.model = model
        self.prompt = prompt
        self._provider = provider
        self._observer = observer
        self._timeout_s = settings.model_timeout_s
        self._slots = Slots(settings.model_concurrency)
        # Half the cap, so that a huge packet leaves room for the ones behind it.
        self._calls_per_packet = (settings.model_concurrency + 1) // 2
        self._unsupported: Unsupported = frozenset()

    async def read(self, findings: Mapping[int, str]) -> Reading:
        """`findings` maps a line's index to its finding. Quotes are of the masked text."""
        plan = plan_calls(findings)
        if not plan.calls:
            return Reading(self.model, self.prompt, "skipped", 0)
        job = _Job(self._slots.ticket(), asyncio.timeout(None))
        calls = iter(plan.calls)
        try:
            async with job.deadline, asyncio.TaskGroup() as group:
                for _ in range(min(len(plan.calls), self._calls_per_packet)):
                    group.create_task(self._work_through(calls, job))
        except TimeoutError:
            job.problems.add("timeout")
        return self._reading(plan, job)

    async def aclose(self) -> None:
        await self._provider.aclose()

    async def _work_through(self, calls: Iterator[Sequence[str]], job: _Job) -> None:
        for texts in calls:
            last = await self._call(texts, job)
            job.answers += last.answers
            if last.detail:
                job.problems.add(last.detail)
            elif not {answer.text for answer in last.answers}.issuperset(texts):
                job.problems.add("findings left unanswered")

    async def _call(self, texts: Sequence[str], job: _Job) -> Attempt:
        """Attempts until one is final, and gives that one."""
        waits_s = iter(RETRY_WAITS_S)
        while True:
            async with self._slots.hold(job.ticket):
                self._start_clock(job)
                while True:
                    attempt = await self._negotiate(texts, job)
                    wait_s = _wait_s(attempt, waits_s)
                    if wait_s is None or not job.has_time_for(wait_s):
                        return attempt
                    if attempt.result != "rate_limited":
                        break
                    # Asked to slow down, so the slot waits too, rather than pass to the next packet.
                    await asyncio.sleep(wait_s)
            await asyncio.sleep(wait_s)

    async def _negotiate(self, texts: Sequence[str], job: _Job) -> Attempt:
        """One attempt, and another for each optional parameter that the endpoint turns down."""
        unsupported = self._unsupported
        # This ends: there are few such parameters, and one that is left out cannot be blamed again.
        while (attempt := await self._attempt(texts, unsupported, job)).unsupported:
            unsupported |= {attempt.unsupported}
        # Remembered only once the endpoint takes the request: a complaint alone may have been misread.
        if attempt.result in _TAKEN and (news := unsupported - self._unsupported):
            log.info("The model's endpoint does not take %s; calls go without.", ", ".join(sorted(news)))
            self._unsupported |= news
        return attempt

    def _start_clock(self, job: _Job) -> None:
        if job.deadline.when() is None:
            job.deadline.reschedule(asyncio.get_running_loop().time() + self._timeout_s)

    async def _attempt(self, texts: Sequence[str], unsupported: Unsupported, job: _Job) -> Attempt:
        """The one place where a request is made and accounted for."""
        started = time.perf_counter()
        if self._observer:
            self._observer.model_call_started()
        attempt = Attempt("internal_error", "internal error")
        try:
            attempt = await self._provider.attempt(texts, unsupported)
        except asyncio.CancelledError:
            attempt = Attempt("timeout" if job.deadline.expired() else "cancelled")
            raise
        except Exception as error:
            # Only the type: the message may hold findings.
            log.error("A model call failed with %s.", type(error).__name__)
        finally:
            job.tokens = Tokens(*map(sum, zip(job.tokens, attempt.tokens, strict=True)))
            if self._observer:
                seconds = time.perf_counter() - started
                self._observer.model_call_ended(self.model, attempt.result, seconds, attempt.tokens)
        return attempt

    def _reading(self, plan: Plan, job: _Job) -> Reading:
        if plan.shortened:
            job.problems.add("a finding was too long to send whole")
        status: ReadingStatus = "failed" if not job.answers else "partial" if job.problems else "ok"
        return Reading(
            model=self.model,
            prompt=self.prompt,
            status=status,
            findings_sent=len(plan.pieces),
            proposals=proposals(plan, job.answers),
            tokens=job.tokens,
            detail="; ".join(sorted(job.problems)) or None,
        )


def _wait_s(attempt: Attempt, waits_s: Iterator[float]) -> float | None:
    """How long to wait before trying again; None for not at all. A poor answer is paid for, and final."""
    if attempt.result not in _WORTH_RETRYING or (backoff_s := next(waits_s, None)) is None:
        return None
    # Jitter, so that calls which failed together do not come back together.
    return (attempt.retry_after_s or 0) + backoff_s * random.uniform(0.5, 1)
