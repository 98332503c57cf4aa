"""One attempt at a call: what every provider's adapter offers, and how an attempt can end."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, Protocol

from recoup.core.reading import Tokens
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

# The optional parameters, or values of one, that an endpoint has turned down.
Unsupported = frozenset[str]


class Attempt(NamedTuple):
    result: CallResult
    detail: str | None = None  # in our words: a provider's may repeat the key or the findings
    tokens: Tokens = Tokens()
    answers: Sequence[Answer] = ()
    retry_after_s: float | None = None
    unsupported: str | None = None  # what to leave out next time


class Provider(Protocol):
    async def attempt(self, texts: Sequence[str], unsupported: Unsupported) -> Attempt:
        """Exactly one HTTP request, with no retry and no deadline."""

    async def aclose(self) -> None: ...


class ModelObserver(Protocol):
    """Told of every attempt. recoup.metrics.Metrics is one."""

    def model_call_started(self) -> None: ...

    def model_call_ended(self, model: str, result: CallResult, seconds: float, tokens: Tokens) -> None: ...
