"""What a cell may hold, and text that any spreadsheet can show."""

import re
from collections.abc import Mapping
from datetime import date
from decimal import Decimal

from recoup.core.domain.money import decimals

Cell = str | int | Decimal | date | None
Row = Mapping[str, Cell]

MAX_CELL_UNITS = 32_767  # Excel counts UTF-16 units
CUT_MARK = " [cut]"
_LINE_END = re.compile("\r\n?")
_UNSHOWABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ufffe\uffff]")


class Total(dict[str, Cell]):
    """A row that adds up those above it."""


def amount(cents: int, currency: str | None) -> Decimal:
    """Exact, and with the currency's decimals even when they are zeros."""
    return Decimal(f"{cents}E-{decimals(currency or '')}")


def visible(text: str) -> str:
    """Control characters are spelt out, as `\\x07`. Tabs and line breaks stay."""
    if text.isprintable():
        return text
    return _UNSHOWABLE.sub(lambda match: ascii(match[0])[1:-1], _LINE_END.sub("\n", text))


def fitted(text: str) -> str:
    if len(text) * 2 <= MAX_CELL_UNITS:
        return text
    units = text.encode("utf-16-le")
    if len(units) <= MAX_CELL_UNITS * 2:
        return text
    return units[: (MAX_CELL_UNITS - len(CUT_MARK)) * 2].decode("utf-16-le", "ignore") + CUT_MARK
