"""Where something stands in its source."""

from typing import NamedTuple


class Place(NamedTuple):
    """`text[start:end] == quote`, on 1-based `line`.

    A schedule's row has `file`, `sheet` and `row` instead.
    """

    quote: str
    start: int | None = None
    end: int | None = None
    line: int | None = None
    file: str | None = None
    sheet: str | None = None
    row: int | None = None
