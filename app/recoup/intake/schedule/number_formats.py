"""What a cell's number format says about its value: a currency, a percentage, leading zeros."""

import re
from functools import lru_cache

from recoup.intake.currencies import units_in

_TOKEN = re.compile(
    r'"([^"]*)"|\\(.)|\[\$([^\]-]*)[^\]]*\]|\[[^\]]*\]|[_*].|(General|E[+-]|.)', re.IGNORECASE
)
_DIGIT = ("0", "#", "?")


@lru_cache(maxsize=256)
def _tokens(pattern: str) -> tuple[tuple[str, bool], ...]:
    """The format of positive numbers, as pieces: each one's text, and whether it is only literal."""
    tokens = []
    for quoted, escaped, currency, code in _TOKEN.findall(pattern):
        if code == ";":
            break
        tokens.append((code, False) if code else (quoted or escaped or currency, True))
    return tuple(tokens)


@lru_cache(maxsize=256)
def is_percentage(pattern: str) -> bool:
    return ("%", False) in _tokens(pattern)


def is_scientific(pattern: str) -> bool:
    return any(not literal and text.upper() in ("E+", "E-") for text, literal in _tokens(pattern))


@lru_cache(maxsize=256)
def units_of(pattern: str) -> tuple[str, ...]:
    return units_in("".join(" " if text == "General" else text for text, _ in _tokens(pattern)))


def as_displayed(number: str, pattern: str) -> str:
    """An identifier as its cell shows it: 4417 under `00000"-B"` is 04417-B."""
    tokens = _tokens(pattern)
    codes = "".join(text for text, literal in tokens if not literal)
    whole, _, fraction = number.partition(".")
    if fraction:
        return f"{whole}.{fraction.ljust(codes.partition('.')[2].count('0'), '0')}"
    if not whole.isdigit() or "0" not in codes or "." in codes or "," in codes:
        return number  # separators and decimals come from formatting a whole sheet as money
    digits, pieces = list(whole), []
    places_left = sum(map(codes.count, _DIGIT))
    for text, literal in reversed(tokens):
        if literal or text not in _DIGIT:
            pieces.append(text)
            continue
        places_left -= 1
        pieces.append(digits.pop() if digits else text.strip("#?"))
        if not places_left:
            pieces.append("".join(digits))
    return "".join(reversed(pieces)).strip()
