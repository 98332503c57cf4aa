"""A declared shape's optional fields as columns and labels, flattened and under what people type."""

import re
import unicodedata
from functools import cache, lru_cache
from typing import Any, NamedTuple

from recoup.core.domain.kinds import Declared, Kind, declared
from recoup.intake.values.currencies import without_units

MONEY = (Kind.CENTS, Kind.LIMIT)

_MAX_HEADING_CHARS = 200
_SAME_WORDS = {
    "labor": "labour",
    "analyz": "analys",
    "imum": "",
    "percentage": "pct",
    "percent": "pct",
    "%": "pct",
    "#": "no",
    "hrs": "hours",
    "'s": "",
    "’s": "",
}
_PER_HOUR = r"(?:/ ?|(?:per|an) )(?:h|hr|hour)"
_UNITS = {
    Kind.PERCENT: "pct",
    Kind.QUANTITY: r"mi|miles|kms?|kilomet(?:re|er)s|h|hours",
    Kind.MONTHS: r"months|mths|years|yrs",
    Kind.YES_OR_NO: r"y/n|yes/no|flag",
    Kind.GROUP: r"y/n|yes/no|flag",
    Kind.CENTS: "cents",
    Kind.LIMIT: rf"cents|{_PER_HOUR}",
}


class Option(NamedTuple):
    name: str  # of its column: money has no `_cents`, and a percentage ends in `_pct`
    field: Declared
    group: Declared | None  # that it is a member of
    spellings: frozenset[str]


@cache
def options(shape: Any) -> tuple[Option, ...]:
    """In declared order, each group followed by its members."""
    found = []
    for field in (each for each in declared(shape) if each.optional):
        found.append(option_of(field))
        if field.kind is Kind.GROUP:
            found += [option_of(member, field) for member in declared(field.of)]
    return tuple(found)


def option_of(field: Declared, group: Declared | None = None) -> Option:
    name = field.key.removesuffix("_cents")
    if field.kind is Kind.PERCENT:
        name = f"{name.removesuffix('_pct')}_pct"
    names = [name, field.key, *([f"{group.key} {field.key}", f"{group.key} {name}"] if group else ())]
    spellings = map(_spelling, [*names, field.called.label, *field.called.also.split(",")])
    return Option(name, field, group, frozenset(spellings) - {""})


@lru_cache(maxsize=4096)
def option_called(heading: str, among: tuple[Option, ...]) -> Option | None:
    """By the whole heading, or else by what is left without its unit."""
    heading = heading[:_MAX_HEADING_CHARS]
    whole = _spelling(heading)
    if any(unicodedata.category(each) == "Sc" for each in heading):  # `Handling ($)` is no percentage
        among = tuple(each for each in among if each.field.kind in MONEY)
    return next((each for each in among if whole in each.spellings), None) or next(
        (each for each in among if _less_unit(heading, each.field.kind) in each.spellings), None
    )


def _less_unit(heading: str, kind: Kind) -> str:
    if kind not in _UNITS:
        return ""
    words = _same_words(without_units(heading) if kind in MONEY else heading).replace("_", " ")
    return _spelling(re.sub(rf"(?:\bin\b\W*)?(?:\b(?:{_UNITS[kind]})|{_PER_HOUR})?\W*$", "", words, count=1))


def _same_words(text: str) -> str:
    text = text.lower().replace("%", " %")
    for written, same in _SAME_WORDS.items():
        text = text.replace(written, same)
    return text


def _spelling(text: str) -> str:
    return "".join(filter(str.isalnum, _same_words(text)))
