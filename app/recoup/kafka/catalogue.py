"""The topics as topics/topics.toml declares them."""

import math
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache

from recoup.bundled import bundled


@dataclass(frozen=True)
class Topic:
    """The fields are explained at the top of topics.toml."""

    direction: str
    key: str
    value: str
    partitions: int | None = None
    ordered: bool = False
    partitioned_like: str | None = None
    exactly: Mapping[str, str | int] = field(default_factory=dict)
    at_least: Mapping[str, int] = field(default_factory=dict)

    @property
    def configuration(self) -> dict[str, str]:
        return {name: str(value) for name, value in {**self.exactly, **self.at_least}.items()}

    def shortfall(self, actual: Mapping[str, str]) -> dict[str, str]:
        """The declared settings that an existing topic does not meet."""
        return {
            name: value
            for name, value in self.configuration.items()
            # A broker that only speaks Kafka's protocol may have no such setting.
            if name in actual and not self._met(name, actual[name])
        }

    def _met(self, name: str, actual: str) -> bool:
        if name in self.at_least:
            return _amount(int(actual)) >= _amount(self.at_least[name])
        return actual == str(self.exactly[name])


@cache
def declared_topics() -> Mapping[str, Topic]:
    declarations = tomllib.loads(bundled("topics", "topics.toml").read_text(encoding="utf-8"))
    return {name: Topic(**fields) for name, fields in declarations.items()}


def _amount(setting: int) -> float:
    return math.inf if setting < 0 else setting
