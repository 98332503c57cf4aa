"""The dated price table. Prices are read as exact decimals and held as integers."""

import tomllib
from collections.abc import Mapping
from datetime import date
from decimal import Decimal, InvalidOperation
from pathlib import Path
from typing import NamedTuple

from recoup.bundled import bundled
from recoup.core.errors import SetupError
from recoup.core.reading import Tokens

_MILLION = 1_000_000
_MICRO = Decimal("0.000001")
_MAX_TABLE_BYTES = 1024 * 1024
_MAX_USD = 100_000  # for a million tokens; keeps every cost within a 64-bit integer
_MAX_AS_OF_CHARS = 100
_FIELDS = ("as_of", "input", "output", "cached_input", "source")


class Rate(NamedTuple):
    """Micro-USD per million tokens."""

    as_of: str
    input: int
    output: int
    cached_input: int

    def cost_micro_usd(self, tokens: Tokens) -> int:
        """Rounded up, so that a sum of costs never understates the bill."""
        cached = min(tokens.cached, tokens.input)
        total = (tokens.input - cached) * self.input + cached * self.cached_input
        return -(-(total + tokens.output * self.output) // _MILLION)


def load_prices(path: Path | None) -> Mapping[str, Rate]:
    """The rates in `path`, or the shipped ones, by exact model name."""
    path = path or bundled("policy", "prices.toml")
    try:
        with path.expanduser().open("rb") as file:
            return parse_prices(file.read(_MAX_TABLE_BYTES + 1))
    except OSError as error:
        cause = error.strerror
    except (ValueError, RuntimeError) as error:
        cause = str(error)
    except InvalidOperation:
        cause = "a number is out of range"
    raise SetupError(f"RECOUP_MODEL_PRICES: {path}: {cause}")


def parse_prices(data: bytes) -> dict[str, Rate]:
    if len(data) > _MAX_TABLE_BYTES:
        raise ValueError("larger than 1 MiB")
    models = tomllib.loads(data.decode("utf-8-sig"), parse_float=Decimal).get("models")
    if not isinstance(models, dict):
        raise ValueError('no [models."NAME"] table')
    rates = {}
    for name, entry in models.items():
        try:
            rates[name] = _rate(entry)
        except ValueError as error:
            raise ValueError(f"model {name!r}: {error}") from None
    return rates


def _rate(entry: object) -> Rate:
    if not isinstance(entry, dict):
        raise ValueError("expected a table with as_of, input and output")
    if any(isinstance(value, dict) for value in entry.values()):
        raise ValueError('a name with a dot needs quotes, as in [models."NAME"]')
    # A misspelt cached_input that was ignored would misstate every cost.
    if unknown := [field for field in entry if field not in _FIELDS]:
        raise ValueError(f"unknown field {unknown[0]!r}; expected {', '.join(_FIELDS)}")
    if missing := [field for field in ("as_of", "input", "output") if field not in entry]:
        raise ValueError(f"{missing[0]} is missing")
    full = _micro_usd("input", entry["input"])
    cached = _micro_usd("cached_input", entry.get("cached_input", entry["input"]))
    if cached > full:
        # The worst case assumes that nothing is cached.
        raise ValueError("cached_input is more than input")
    return Rate(_as_of(entry["as_of"]), full, _micro_usd("output", entry["output"]), cached)


def _as_of(value: object) -> str:
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, str) and 0 < len(value.strip()) <= _MAX_AS_OF_CHARS and value.isprintable():
        return value.strip()
    raise ValueError("as_of: expected a date, such as 2026-01-31")


def _micro_usd(field: str, value: object) -> int:
    try:
        usd = Decimal(str(value))
        if 0 <= usd <= _MAX_USD:
            return int(usd.quantize(_MICRO, rounding="ROUND_CEILING") * _MILLION)
    except InvalidOperation:
        pass
    raise ValueError(f"{field}: expected USD per million tokens, from 0 to {_MAX_USD:,}")
