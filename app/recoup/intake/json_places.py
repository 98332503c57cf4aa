"""Where the citable parts of a usual JSON packet stand, found without walking it member by member."""

import re
from typing import Any

from recoup.core.patterns import regex
from recoup.intake.json_text import Path, Span


def _member(key: str, value: str) -> re.Pattern[str]:
    """After a backslash, the quote would be inside a longer key."""
    return regex(rf'"{key}"(?<!\\"{key}")\s*+:\s*+({value})')


_LINES = _member("lines", r"\[")
_LINE = regex(r"[\s,]*+(\{[^}]*+\})")
_AGREEMENT = _member("agreement", r"\{[^}]*+\}")
_LABOUR_TERM = _member("labour_recoverable", "true|false")


def usual_spans(text: str, value: Any) -> dict[Path, Span] | None:
    """`value` is the text, decoded. None if it has a key spelt another way, or an unexpected brace."""
    if not isinstance(value, dict):
        return None
    lines, credited, terms = value.get("lines"), value.get("credits"), value.get("agreement")
    if not (isinstance(lines, list) and isinstance(credited, list)):
        return None
    objects = [value, *lines, *credited, *(each for each in (value.get("period"), terms) if each is not None)]
    # So every brace is one of these objects' own: none is in a string, and nothing else is nested.
    if not all(isinstance(each, dict) for each in objects) or not text.count("{") == text.count("}") == len(
        objects
    ):
        return None
    spans: dict[Path, Span] = {}
    found = _LINES.search(text)
    for index in range(len(lines)):
        if not (found := found and _LINE.match(text, found.end())):
            return None
        spans["lines", index] = found.span(1)
    if terms is not None:
        found = _AGREEMENT.search(text)
        if not (found := found and _LABOUR_TERM.search(text, *found.span(1))):
            return None
        spans["agreement", "labour_recoverable"] = found.span()
    return spans
