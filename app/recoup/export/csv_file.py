"""Every table in one rectangular CSV file."""

import codecs
import csv
import re
from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import IO

from recoup.core.domain.messages import Decision
from recoup.export.cells import Cell, Row, fitted, visible
from recoup.export.current import current_decisions
from recoup.export.reconciliation import Reconciliation
from recoup.export.tables import LATER_COLUMNS, TABLES

_LEADING = ("packet_id", "supplier", "claim", "part", "memo", "currency", *Reconciliation._fields)
_MIDDLE = (name for table in TABLES for name in table.columns if name not in LATER_COLUMNS)
_COLUMNS = tuple(dict.fromkeys([*_LEADING, *_MIDDLE, *LATER_COLUMNS]))

# Where the list separator is `;`, Excel also starts a cell after a semicolon or a line break.
_FORMULA_START = re.compile(r'(?:^|(?<=[;\n]))(?=(?:[^\S\n]|["\u200b\ufeff])*+[-=+@－＝＋＠])|^(?=[\t\n])')


def write_csv(decisions: Iterable[Decision], stream: IO[bytes]) -> None:
    with current_decisions(decisions) as current:
        rows = ({**row, "row_kind": table.kind} for table in TABLES for row in table.rows(current))
        write_rows(("row_kind", *_COLUMNS), rows, stream)


def write_rows(columns: Sequence[str], rows: Iterable[Row], stream: IO[bytes]) -> None:
    writer = csv.writer(codecs.getwriter("utf-8-sig")(stream))
    writer.writerow(columns)
    writer.writerows([_field(row.get(name)) for name in columns] for row in rows)


def _field(cell: Cell) -> Cell:
    if isinstance(cell, str):
        # Cut first to bound the search, and again since the marks add length.
        return fitted(_FORMULA_START.sub("'", fitted(visible(cell))))
    return f"{cell:f}" if isinstance(cell, Decimal) else cell
