"""A sheet for each table, written a row at a time."""

import tempfile
from collections.abc import Iterable
from datetime import date
from decimal import Decimal
from typing import IO, Any

from xlsxwriter import Workbook
from xlsxwriter.exceptions import FileCreateError

from recoup.core.domain.messages import Decision
from recoup.export.cells import Cell, Row, fitted, visible
from recoup.export.current import current_decisions
from recoup.export.tables import TABLES, Table

MAX_SHEET_ROWS = 1_048_576
_EXACT_DIGITS = 15  # Excel rounds a number that has more
_FIRST_DATE = date(1900, 3, 1)  # Excel's calendar is wrong or missing before this
_USUAL_WIDTH = 17
_WIDTHS = {
    **dict.fromkeys(("memo", "currency", "status", "rule", "packets", "revision", "version"), 11),
    **dict.fromkeys(("supplier", "exclusion", "exclusions", "reason", "source", "warnings"), 26),
    **dict.fromkeys(("finding", "why", "open_questions", "citation"), 60),
    "decision_id": 35,
    **dict.fromkeys(("term", "label"), 26),
    **dict.fromkeys(("question", "workings", "terms"), 120),
    "step": 80,
}


def write_xlsx(decisions: Iterable[Decision], stream: IO[bytes]) -> None:
    # A folder of our own, so that a failure leaves none of the library's row files behind.
    with current_decisions(decisions) as current, tempfile.TemporaryDirectory() as scratch:
        book = Workbook(stream, {"constant_memory": True, "tmpdir": scratch, "use_zip64": True})
        sheets = _Sheets(book)
        for table in TABLES:
            sheets.add(table, table.rows(current))
        try:
            book.close()
        except FileCreateError as error:
            raise error.args[0] from None  # the OSError that it wraps


class _Sheets:
    def __init__(self, book: Any) -> None:
        self._book = book
        self._heading = book.add_format({"bold": True, "bottom": 1, "bg_color": "#E7ECF2"})
        self._text = book.add_format({"num_format": "@", "quote_prefix": True})
        self._date = book.add_format({"num_format": "yyyy-mm-dd"})
        self._numbers = {
            -places: book.add_format({"num_format": f"#,##0.{'0' * places}".rstrip(".")})
            for places in range(_EXACT_DIGITS + 1)
        }

    def add(self, table: Table, rows: Iterable[Row]) -> None:
        """Rows that one sheet cannot hold go on to `Schedule 2`, and so on."""
        sheet, page, last_row = self._start(table.sheet, table), 1, 0
        for row in rows:
            if last_row + 1 == MAX_SHEET_ROWS:
                sheet.autofilter(0, 0, last_row, len(table.columns) - 1)
                page += 1
                sheet, last_row = self._start(f"{table.sheet} {page}", table), 0
            last_row += 1
            for column, name in enumerate(table.columns):
                self._write(sheet, last_row, column, row[name])
        sheet.autofilter(0, 0, last_row, len(table.columns) - 1)

    def _start(self, name: str, table: Table) -> Any:
        sheet = self._book.add_worksheet(name)
        sheet.freeze_panes(1, 1)
        sheet.ignore_errors({"number_stored_as_text": "A1:XFD1048576"})
        for column, heading in enumerate(table.columns):
            sheet.set_column(column, column, _WIDTHS.get(heading, _USUAL_WIDTH))
            sheet.write_string(0, column, heading, self._heading)
        return sheet

    def _write(self, sheet: Any, row: int, column: int, cell: Cell) -> None:
        if isinstance(cell, str):
            if cell:
                sheet.write_string(row, column, fitted(visible(cell)), self._text)
        elif isinstance(cell, date):
            if cell < _FIRST_DATE:
                sheet.write_string(row, column, cell.isoformat(), self._text)
            else:
                sheet.write_datetime(row, column, cell, self._date)
        elif cell is not None:
            self._write_number(sheet, row, column, Decimal(cell))

    def _write_number(self, sheet: Any, row: int, column: int, number: Decimal) -> None:
        """A Decimal's own digits reach the file. One that Excel would round is written as text."""
        _, digits, exponent = number.as_tuple()
        if len(digits) <= _EXACT_DIGITS and exponent in self._numbers:
            sheet.write_number(row, column, number, self._numbers[int(exponent)])
        else:
            sheet.write_string(row, column, f"{number:f}", self._text)
