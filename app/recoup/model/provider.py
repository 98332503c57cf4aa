"""One attempt at a call: what every provider's adapter offers, and how an attempt can end."""

from collections.abc import Callable, Iterable, Sequence
from typing import Literal, NamedTuple, Protocol

from recoup.core.domain.reading import Tokens
from recoup.core.domain.spend import Reason, Stamp
from recoup.model.exchange import Answer

# A closed list, because it labels a metric.
CallResult = Literal[
    "ok",
    "timeout",
    "unreachable",
    "rate_limited",
    "server_error",
    "client_error",
    "unsupported",
    "refused",
    "cut_off",
    "nonsense",
    "cancelled",
    "internal_error",
]
ANSWERED = ("ok", "refused", "cut_off", "nonsense")

# The optional parameters, or values of one, that an endpoint has turned down.
Unsupported = frozenset[str]


class Attempt(NamedTuple):
    result: CallResult
    detail: str | None = None  # in our words: a provider's may repeat the key or the findings
    tokens: Tokens = Tokens()
    answers: Sequence[Answer] = ()
    retry_after_s: float | None = None
    unsupported: str | None = None  # what to leave out next time
    is_free: bool = False  # the request never arrived, or was turned away
    reply: str = ""  # whole, if the result is ok

    @property
    def usage_known(self) -> bool:
        return self.is_free or (self.tokens.input > 0 and self.tokens.output > 0)


class Withheld(Exception):
    """An attempt that is not to be made. The message says why, for the decision."""


class Permit(NamedTuple):
    worst_micro_usd: int | None
    reservation: Stamp | None


class Meter(Protocol):
    async def reserve(self, texts: Sequence[str], output_limit: int) -> Permit:
        """Raises Withheld."""

    def record(self, permit: Permit, texts: Sequence[str], attempt: Attempt, seconds: float) -> None: ...


class Provider(Protocol):
    async def attempt(self, texts: Sequence[str], unsupported: Unsupported) -> Attempt:
        """Exactly one HTTP request, with no retry and no deadline."""

    def output_limit(self, texts: Sequence[str], unsupported: Unsupported) -> int:
        """The most output tokens, reasoning included, that this attempt would allow."""

    async def aclose(self) -> None: ...


class SpendObserver(Protocol):
    """Told of every attempt. `Metrics` is one."""

    def model_call_started(self) -> None: ...

    def model_call_ended(self, model: str, result: CallResult, seconds: float, tokens: Tokens) -> None: ...

    def model_cost(self, model: str, micro_usd: int) -> None: ...

    def model_cache_hits(self, model: str, findings: int) -> None: ...

    def model_escalated(self, reasons: Iterable[Reason]) -> None: ...

    def watch_budget(self, left_micro_usd: Callable[[], int]) -> None: ...
