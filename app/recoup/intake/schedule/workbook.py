"""An XLSX workbook's sheets, as rows.

openpyxl reads the list of sheets, the styles and the dates. Cells are streamed here, because its
reader cannot tell a formula with no saved result from a blank, and trusts a sheet's stated size.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from decimal import Decimal
from functools import lru_cache
from itertools import islice
from xml.etree.ElementTree import Element

from openpyxl.packaging.manifest import Manifest
from openpyxl.reader.workbook import WorkbookParser
from openpyxl.styles.numbers import BUILTIN_FORMATS, is_date_format
from openpyxl.utils.cell import column_index_from_string
from openpyxl.utils.datetime import WINDOWS_EPOCH, from_excel
from openpyxl.xml import constants
from openpyxl.xml.functions import fromstring

from recoup.core.errors import Refusal
from recoup.intake.schedule.archive import Archive, inflates
from recoup.intake.schedule.grid import (
    MAX_ROW_CHARS,
    MAX_ROWS,
    Day,
    Number,
    Row,
    Sheet,
    Uncalculated,
    overlong_row,
    too_many_rows,
)
from recoup.intake.schedule.number_formats import is_percentage

_NS = f"{{{constants.SHEET_MAIN_NS}}}"
_VALUE, _FORMULA, _INLINE, _TEXT, _RUN = (_NS + tag for tag in ("v", "f", "is", "t", "r"))
_WORKBOOK_TYPES = (constants.XLSX, constants.XLSM, constants.XLTX, constants.XLTM)
_EAST_ASIAN_DATE_FORMATS = dict.fromkeys([*range(27, 32), 36, *range(50, 59)], "yyyy-mm-dd")
_ESCAPE = re.compile(r"_x((?!D[89A-F])[0-9A-F]{4})_")
_RECALCULATE = re.compile(rb'fullCalcOnLoad="(?:1|true)"')
_MAX_SHEET_ROWS = 2**20
_MAX_COLUMNS = 1024
_MAX_STRINGS = 5_000_000
_MAX_TEXT_CHARS = 128 * 2**20  # one shared string can fill any number of cells


def workbook_sheets(data: bytes) -> list[Sheet]:
    with _refusing_damage():
        return _Workbook(Archive(data)).sheets()


@contextmanager
def _refusing_damage() -> Iterator[None]:
    try:
        yield
    except (Refusal, MemoryError):
        raise
    except Exception:  # zipfile, zlib, expat and openpyxl raise a dozen kinds between them
        cause = "the workbook is damaged or not an ordinary XLSX; open it and save it again as XLSX or CSV"
        raise Refusal("not_a_packet", cause) from None


class _Workbook:
    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        manifest = Manifest.from_tree(fromstring(archive.read(constants.ARC_CONTENT_TYPES)))
        main = next(filter(None, map(manifest.find, _WORKBOOK_TYPES)), None)
        main_name = main.PartName[1:] if main else constants.ARC_WORKBOOK
        self._parser = WorkbookParser(archive, main_name, keep_links=False)
        self._parser.parse()
        if not all(sheet.id for sheet in self._parser.sheets):
            raise ValueError("a sheet has no part, and openpyxl would skip it")
        self._epoch = self._parser.wb.epoch
        # Writers that cannot calculate save 0 for each formula, and ask for a recalculation.
        self._zero_is_uncalculated = _RECALCULATE.search(archive.read(main_name)) is not None
        self._patterns = self._read_patterns()
        strings = manifest.find(constants.SHARED_STRINGS)
        self._strings = self._read_strings(strings.PartName[1:]) if strings else []
        self._text_chars = 0

    def sheets(self) -> list[Sheet]:
        offset_days = (self._epoch - WINDOWS_EPOCH).days
        return [
            Sheet(sheet.name, self._rows(link.target), sheet.state not in (None, "visible"), offset_days)
            for sheet, link in self._parser.find_sheets()
            if link.Type.endswith("/worksheet")
        ]

    def _read_patterns(self) -> dict[str, str]:
        """Each cell style's number format."""
        if constants.ARC_STYLE not in self._archive:
            return {}
        styles = fromstring(self._archive.read(constants.ARC_STYLE))
        own = styles.iterfind(f"{_NS}numFmts/{_NS}numFmt")
        formats = BUILTIN_FORMATS | _EAST_ASIAN_DATE_FORMATS
        formats |= {int(each.get("numFmtId")): each.get("formatCode", "")[:255] for each in own}
        cell_styles = enumerate(styles.iterfind(f"{_NS}cellXfs/{_NS}xf"))
        return {str(index): formats.get(int(style.get("numFmtId", 0)), "") for index, style in cell_styles}

    def _read_strings(self, name: str) -> list[str]:
        if name not in self._archive:
            return []
        items = self._archive.elements(name, _NS + "si", _NS + "sst")
        strings = [_rich_text(item) for item in islice(items, _MAX_STRINGS + 1)]
        if len(strings) > _MAX_STRINGS:
            raise inflates()
        return strings

    def _rows(self, name: str) -> Iterator[Row]:
        with _refusing_damage():
            if self._archive.count(name, b"></c></row>") > MAX_ROWS:
                raise too_many_rows()
            number = 0
            for count, element in enumerate(self._archive.elements(name, _NS + "row", _NS + "sheetData")):
                number = int(element.get("r", number + 1))
                if count >= _MAX_SHEET_ROWS or not 0 < number <= _MAX_SHEET_ROWS:
                    raise too_many_rows()
                if cells := self._cells(element):
                    hidden = element.get("hidden") in ("1", "true")
                    yield Row(number, cells, self._quote(cells, number), hidden)

    def _quote(self, cells: list[str], number: int) -> str:
        chars = sum(map(len, cells)) + 3 * len(cells)
        self._text_chars += chars
        if chars > MAX_ROW_CHARS:
            raise overlong_row(number)
        if self._text_chars > _MAX_TEXT_CHARS:
            raise inflates()
        return " | ".join(cells).strip()

    def _cells(self, row: Element) -> list[str]:
        cells: list[str] = []
        index = -1
        for element in row:
            reference = element.get("r")
            index = column_index_from_string(reference.rstrip("0123456789")) - 1 if reference else index + 1
            if len(element) and index < _MAX_COLUMNS and (cell := self._cell(element)):
                cells += [""] * (index + 1 - len(cells))
                cells[index] = cell
        return cells

    def _cell(self, element: Element) -> str:
        kind, value = element.get("t", "n"), element.findtext(_VALUE)
        if kind == "s" and value:
            return self._strings[int(value)]
        if (inline := element.find(_INLINE)) is not None:
            return _rich_text(inline)
        formula = element.findtext(_FORMULA)
        if formula is not None and self._lacks_result(kind, value):
            return Uncalculated(f"={formula}")
        if not value:
            return ""
        if kind == "n":
            return self._numeric(value, self._patterns.get(element.get("s", "0"), ""))
        if kind == "b":
            return "TRUE" if value in ("1", "true") else "FALSE"
        return Day(value[:10]) if kind == "d" else value.strip()

    def _lacks_result(self, kind: str, value: str | None) -> bool:
        return value is None or (not value and kind != "str") or (value == "0" and self._zero_is_uncalculated)

    def _numeric(self, value: str, pattern: str) -> str:
        if _is_date(pattern):
            return _day(float(value), self._epoch)
        # A spreadsheet keeps 15 significant digits; the rest is binary noise.
        exact = Decimal(f"{float(value):.15g}")
        if is_percentage(pattern):
            return f"{exact.scaleb(2):f}%"
        number = Number(f"{exact:f}")
        number.pattern = pattern
        return number


_is_date = lru_cache(maxsize=256)(is_date_format)


@lru_cache(maxsize=4096)
def _day(serial: float, epoch: datetime) -> str:
    try:
        return Day(from_excel(serial, epoch).date().isoformat())
    except (AttributeError, OverflowError, ValueError):  # a time of day, or no date at all
        return f"{serial:g} (formatted as a date)"


def _rich_text(item: Element) -> str:
    """Plain text or its formatted runs, less any phonetic guide."""
    text = (item.findtext(_TEXT) or "") + "".join([run.findtext(_TEXT) or "" for run in item.findall(_RUN)])
    return (_ESCAPE.sub(lambda code: chr(int(code[1], 16)), text) if "_x" in text else text).strip()
