"""What the user says about a schedule's files."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

from recoup.intake.values.dates import DateOrder


class File(NamedTuple):
    name: str
    data: bytes


class Options(NamedTuple):
    columns: Mapping[str, str] = {}  # field, `agreements.FIELD` or `credits.FIELD`, to a column's heading
    date_order: DateOrder | None = None
    revision: int = 0
    sheets: tuple[str, ...] = ()
    encoding: str | None = None  # of files that are not Unicode; `files.in_code_page` applies it
    decimal_mark: Literal[".", ","] | None = None
    ignored_columns: tuple[str, ...] = ()  # headings that the user says change nothing


class BadOption(Exception):
    """An option is missing or makes no sense, whatever the files hold."""
