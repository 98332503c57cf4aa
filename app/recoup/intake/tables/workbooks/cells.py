"""What each format's reader hands over, and how a stored number becomes a cell."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple

from openpyxl.styles.numbers import BUILTIN_FORMATS, is_date_format
from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH, from_excel

from recoup.intake.tables.grid import Day, Number
from recoup.intake.tables.number_formats import is_percentage
from recoup.intake.tables.workbooks.archive import inflates

MAX_COLUMNS = 1024
MAX_STRINGS = 5_000_000
MAX_PATTERN_CHARS = 255
_MAX_MERGES = 2_000_000
_EAST_ASIAN_DATES = dict.fromkeys([*range(27, 32), 36, *range(50, 59)], "yyyy-mm-dd")
BUILT_IN_PATTERNS: Mapping[int, str] = BUILTIN_FORMATS | _EAST_ASIAN_DATES


class Merge(NamedTuple):
    """Rows count from 1 and columns from 0, as in `Row`."""

    first_row: int
    last_row: int
    first_column: int
    last_column: int


class StoredRow(NamedTuple):
    number: int
    cells: dict[int, str]  # by column
    hidden: bool
    merges: Iterable[Merge]  # those that start in this row
    struck: bool = False  # through, in at least half of its cells


class StoredSheet(NamedTuple):
    name: str
    rows: Iterable[StoredRow]
    hidden: bool
    epoch: datetime


def epoch_of(is_1904: bool) -> datetime:
    epoch: datetime = MAC_EPOCH if is_1904 else WINDOWS_EPOCH
    return epoch


def by_first_row(merges: Iterable[Merge]) -> dict[int, list[Merge]]:
    rows: dict[int, list[Merge]] = {}
    for count, merge in enumerate(merges):
        if count > _MAX_MERGES:
            raise inflates()
        rows.setdefault(merge.first_row, []).append(merge)
    return rows


def numeric(value: float, pattern: str, epoch: datetime) -> str:
    if _is_date(pattern):
        return _day(value, epoch)
    # A spreadsheet keeps 15 significant digits; the rest is binary noise.
    exact = Decimal(f"{value:.15g}")
    if is_percentage(pattern):
        return f"{exact.scaleb(2):f}%"
    number = Number(f"{exact:f}")
    number.pattern = pattern
    return number


def boolean(value: bool) -> str:
    return "TRUE" if value else "FALSE"


_is_date = lru_cache(maxsize=256)(is_date_format)


@lru_cache(maxsize=4096)
def _day(serial: float, epoch: datetime) -> str:
    try:
        return Day(from_excel(serial, epoch).date().isoformat())
    except (AttributeError, OverflowError, ValueError):  # a time of day, or no date at all
        return f"{serial:g} (formatted as a date)"
