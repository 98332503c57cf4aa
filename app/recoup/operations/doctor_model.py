"""Tries each model on an invented finding, by the path that a packet takes: budget and ledger included."""

from dataclasses import replace

import orjson

from recoup.core.domain.reading import Tokens
from recoup.core.errors import SetupError
from recoup.core.packets.case import Position, Submitted
from recoup.intake.events import parse
from recoup.model.pipeline import Pipeline
from recoup.model.prices import load_prices
from recoup.runtime.metrics import Metrics
from recoup.runtime.policy_file import load_policy
from recoup.runtime.settings import Settings

_LINE = {
    "claim": "DOCTOR-1",
    "repair_date": "2026-01-01",
    "part": "DOCTOR",
    "parts_cents": 0,
    "labour_cents": 0,
    "notified_date": None,
    "finding": "Bench retest passed, no fault found",
}
_PACKET = {
    "supplier": "recoup doctor",
    "packet_id": "DOCTOR",
    "part": "DOCTOR",
    "currency": "USD",
    "agreement": None,
    "lines": [_LINE],
    "credits": [],
}


class _Witness(Metrics):
    """A reading alone would not show a failure that the strong model made good."""

    def __init__(self) -> None:
        super().__init__()
        self.last_calls: dict[str, tuple[str, float]] = {}

    def model_call_ended(self, model: str, result: str, seconds: float, tokens: Tokens) -> None:
        super().model_call_ended(model, result, seconds, tokens)
        self.last_calls[model] = result, seconds


def try_models(settings: Settings) -> str:
    """What went well. Raises SetupError."""
    witness, policy = _Witness(), load_policy()  # the user's own may be at fault, and nothing here needs it
    event = parse(orjson.dumps(_PACKET), Position(0, 0, 0), policy)
    pipeline = Pipeline(_for_one_call(settings), policy, witness, strong_packets=[event.sha256])
    (read,) = pipeline.read_all([event])
    assert isinstance(read, Submitted)
    assert read.reading is not None
    failed = {model: result for model, (result, _) in witness.last_calls.items() if result != "ok"}
    if failed or read.reading.status != "ok":
        cause = read.reading.detail or ", ".join(failed.values())
        raise SetupError(f"{', '.join(failed) or settings.model} gave no reading: {cause}{_advice(failed)}")
    answered = (f"{model} answered in {seconds:.1f} s" for model, (_, seconds) in witness.last_calls.items())
    return f"{', '.join(answered)}; {read.reading.tokens.input + read.reading.tokens.output:,} tokens"


def _for_one_call(settings: Settings) -> Settings:
    settings = replace(settings, model_mode="always", model_cache_size=0)
    try:
        load_prices(settings.model_prices)
    except SetupError:
        if settings.model_budget_usd is None:  # a budget cannot be kept without its prices
            return replace(settings, model_prices=None)
    return settings


def _advice(failed: dict[str, str]) -> str:
    if "unreachable" in failed.values():
        return "; check its base URL, and that its server is running"
    if "timeout" in failed.values():
        return "; raise RECOUP_MODEL_TIMEOUT_S, or use a faster model"
    if "nonsense" in failed.values():
        return "; check its provider and base URL, or use a model that can answer in JSON"
    return ""
