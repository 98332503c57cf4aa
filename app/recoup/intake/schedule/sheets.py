"""Which sheets of a file hold a table, and where each one's header is."""

import re
from itertools import chain, islice
from pathlib import PureWindowsPath

from recoup.core.errors import Refusal
from recoup.core.names import fold
from recoup.intake.decoding import decode, wrong_kind
from recoup.intake.fields import shown
from recoup.intake.files import MAX_FILE_BYTES, oversized_file
from recoup.intake.schedule.columns import MAX_TITLE_ROWS, Matcher
from recoup.intake.schedule.delimited import delimited_sheet
from recoup.intake.schedule.faults import Faults
from recoup.intake.schedule.grid import Sheet
from recoup.intake.schedule.options import File
from recoup.intake.schedule.table import NearMiss, NoHeader, Table, add_sheet

_MIN_HEADER_FIELDS = 3


def is_workbook(data: bytes) -> bool:
    return data.startswith(b"PK\x03\x04")


def base_name(name: str) -> str:
    """So that a packet's bytes do not depend on the folder it was read from."""
    return PureWindowsPath(name).name.encode(errors="replace").decode()[:255]


def read_table(file: File, matcher: Matcher, wanted_sheets: tuple[str, ...] = ()) -> Table:
    """Reads the wanted sheets, or else every visible one that has this table's header."""
    name = base_name(file.name)
    table = Table(matcher.layout, name, Faults(name))
    wanted = set(map(fold, wanted_sheets)) if is_workbook(file.data) else set()
    sheets = _sheets(file.data, matcher)
    if missing := wanted - {fold(sheet.name or "") for sheet in sheets}:
        names = ", ".join(shown(sheet.name or "") for sheet in sheets)
        raise Refusal(
            "missing_field", f"there is no sheet {shown(min(missing))}; give --sheet one of {names}"
        )
    near_miss = None
    for sheet in sheets:
        is_read = fold(sheet.name or "") in wanted if wanted else not sheet.hidden
        try:
            if is_read:
                _read_sheet(table, sheet, matcher)
        except NearMiss as refusal:
            if wanted:
                raise
            is_read, near_miss = False, near_miss or refusal
        if sheet.name and (not is_read or not table.headers or table.headers[-1].sheet != sheet.name):
            table.unread_sheets.append(sheet.name)
    if not table.headers:
        raise near_miss or _no_header(table)
    return table


def _sheets(data: bytes, matcher: Matcher) -> list[Sheet]:
    if len(data) > MAX_FILE_BYTES:
        raise oversized_file()
    if is_workbook(data):
        from recoup.intake.schedule.workbook import workbook_sheets  # brings in openpyxl

        return workbook_sheets(data)
    text = decode(data)
    if not text or text.isspace():
        raise Refusal("empty", "the file is empty; it needs at least a header row")
    if re.match(r"\s*<(?:\?xml|!doctype|html|table)", text, re.IGNORECASE):
        raise wrong_kind("a web page or XML")
    return [delimited_sheet(text, matcher.score)]


def _no_header(table: Table) -> NoHeader:
    needed = ", ".join(each.name for each in table.layout.fields if each.required)
    option = f"--map {table.layout.prefix}FIELD=COLUMN"
    hidden = "; a hidden sheet is not read" if table.unread_sheets else ""
    cause = (
        f"no header row of {table.layout.name} was found{hidden}; name the columns {needed}, or use {option}"
    )
    return NoHeader("not_a_packet", cause)


def _read_sheet(table: Table, sheet: Sheet, matcher: Matcher) -> None:
    head, scores = [], []
    for row in islice(sheet.rows, MAX_TITLE_ROWS):
        head.append(row)
        scores.append(matcher.score(row.cells))
        if scores[-1] >= len(matcher.layout.fields) - _MIN_HEADER_FIELDS:
            break
    if max(scores, default=0) < _MIN_HEADER_FIELDS:
        return
    at = scores.index(max(scores))
    add_sheet(table, sheet, head[at], head[:at], chain(head[at + 1 :], sheet.rows), matcher)
