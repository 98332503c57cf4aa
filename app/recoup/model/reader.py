"""Reads findings with one model: under the cap, within the deadline, and never raising."""

import asyncio
import logging
import random
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field

from recoup.core.domain.reading import Tokens, total_tokens
from recoup.model.breaker import Breaker
from recoup.model.exchange import Answer
from recoup.model.prompt import Prompt
from recoup.model.provider import ANSWERED, Attempt, Meter, Provider, SpendObserver, Unsupported, Withheld
from recoup.model.slots import Slots
from recoup.runtime.settings import Settings

RETRY_WAITS_S = (0.25, 0.5, 1.0)
_WORTH_RETRYING = ("unreachable", "rate_limited", "server_error")

OnCall = Callable[[Sequence[str], Attempt], None]

log = logging.getLogger(__name__)


def open_provider(model: str, settings: Settings, prompt: Prompt) -> Provider:
    # Only the chosen SDK is imported: the two take seconds, which every command would pay.
    if settings.model_provider == "anthropic":
        from recoup.model.anthropic_messages import AnthropicMessages

        return AnthropicMessages(model, settings, prompt)
    from recoup.model.openai_chat import OpenAIChat

    return OpenAIChat(model, settings, prompt)


@dataclass
class Job:
    """One packet's calls to one model. Its clock starts when the first of them gets a slot."""

    ticket: int
    allowed_s: float
    meter: Meter = field(init=False)  # set before the first call
    tokens: Tokens = field(default_factory=Tokens)
    strays: list[Answer] = field(default_factory=list)  # answers for ids that were not sent
    deadline: asyncio.Timeout = field(default_factory=lambda: asyncio.timeout(None))
    has_verdict: bool = False  # the breaker has been told how one of its calls ended

    @property
    def used_s(self) -> float:
        due = self.deadline.when()
        return 0 if due is None else self.allowed_s - (due - asyncio.get_running_loop().time())

    def start_clock(self) -> None:
        if self.deadline.when() is None:
            self.deadline.reschedule(asyncio.get_running_loop().time() + self.allowed_s)


class FindingReader:
    """Use it on one event loop. The cap is that of `slots`, which the tiers share."""

    def __init__(
        self,
        model: str,
        prompt: str,
        provider: Provider,
        settings: Settings,
        observer: SpendObserver | None,
        slots: Slots,
        breaker: Breaker,
    ) -> None:
        self.model = model
        self.prompt = prompt
        self._provider = provider
        self._observer = observer
        self._breaker = breaker
        self._slots = slots
        # Half the cap, so that a huge packet leaves room for the ones behind it.
        self._calls_per_packet = (settings.model_concurrency + 1) // 2
        self._unsupported: Unsupported = frozenset()

    async def ask(self, calls: Sequence[Sequence[str]], job: Job, on_call: OnCall) -> bool:
        """Passes on each call's last attempt as it ends. False if the deadline cut the rest short."""
        waiting = iter(calls)
        try:
            async with job.deadline, asyncio.TaskGroup() as group:
                for _ in range(min(len(calls), self._calls_per_packet)):
                    group.create_task(self._work_through(waiting, job, on_call))
        except TimeoutError:
            return False
        return True

    async def aclose(self) -> None:
        await self._provider.aclose()

    async def _work_through(self, calls: Iterator[Sequence[str]], job: Job, on_call: OnCall) -> None:
        for texts in calls:
            try:
                last = await self._call(texts, job)
            except Withheld as withheld:
                last = Attempt("cancelled", str(withheld))
            job.strays += [answer for answer in last.answers if answer.text is None]
            on_call(texts, last)

    async def _call(self, texts: Sequence[str], job: Job) -> Attempt:
        """Attempts until one is final, and gives that one. Raises Withheld."""
        async with AsyncExitStack() as slot, AsyncExitStack() as admission:
            await slot.enter_async_context(self._slots.hold(job.ticket))
            job.start_clock()
            # Only now, so that a backlog sees the outage that began while it queued.
            await admission.enter_async_context(self._breaker.admit())
            try:
                attempt = await self._retry(texts, job, slot)
            except asyncio.CancelledError:
                # A large packet that runs out of time is one failure at most, not one for each call.
                if job.deadline.expired() and not job.has_verdict:
                    self._tell_breaker(job, is_up=False)
                raise
            self._tell_breaker(job, is_up=attempt.result not in _WORTH_RETRYING)
            return attempt

    async def _retry(self, texts: Sequence[str], job: Job, slot: AsyncExitStack) -> Attempt:
        waits_s = iter(RETRY_WAITS_S)
        while True:
            attempt = await self._negotiate(texts, job)
            wait_s = _wait_s(attempt, waits_s)
            if wait_s is None or job.used_s + wait_s >= job.allowed_s:
                return attempt
            if attempt.result == "rate_limited":
                # Asked to slow down, so the slot waits too, rather than pass to the next packet.
                await asyncio.sleep(wait_s)
            else:
                await slot.aclose()
                await asyncio.sleep(wait_s)
                await slot.enter_async_context(self._slots.hold(job.ticket))

    def _tell_breaker(self, job: Job, is_up: bool) -> None:
        job.has_verdict = True
        if is_up:
            self._breaker.answered()
        else:
            self._breaker.failed()

    async def _negotiate(self, texts: Sequence[str], job: Job) -> Attempt:
        """One attempt, and another for each optional parameter that the endpoint turns down."""
        unsupported = self._unsupported
        # This ends: there are few such parameters, and one that is left out cannot be blamed again.
        while (attempt := await self._attempt(texts, unsupported, job)).unsupported:
            unsupported |= {attempt.unsupported}
        # Remembered only once the endpoint takes the request: a complaint alone may have been misread.
        if attempt.result in ANSWERED and (news := unsupported - self._unsupported):
            log.info("The model's endpoint does not take %s; calls go without.", ", ".join(sorted(news)))
            self._unsupported |= news
        return attempt

    async def _attempt(self, texts: Sequence[str], unsupported: Unsupported, job: Job) -> Attempt:
        """The one place where a request is made and accounted for."""
        limit = self._provider.output_limit(texts, unsupported)
        permit = await job.meter.reserve(texts, limit)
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
            seconds = time.perf_counter() - started
            job.tokens = total_tokens((job.tokens, attempt.tokens))
            job.meter.record(permit, texts, attempt, seconds)
            if self._observer:
                self._observer.model_call_ended(self.model, attempt.result, seconds, attempt.tokens)
        return attempt


def _wait_s(attempt: Attempt, waits_s: Iterator[float]) -> float | None:
    """How long to wait before trying again; None for not at all. A poor answer is paid for, and final."""
    if attempt.result not in _WORTH_RETRYING or (backoff_s := next(waits_s, None)) is None:
        return None
    # Jitter, so that calls which failed together do not come back together.
    return (attempt.retry_after_s or 0) + backoff_s * random.uniform(0.5, 1)
