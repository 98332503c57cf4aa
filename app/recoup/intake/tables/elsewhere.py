"""What a workbook's other sheets say about the table that is read from it."""

import re
from collections.abc import Iterator

from recoup.intake.tables.grid import Number, Row
from recoup.intake.tables.ids import bare_id, ids_in, shape_of
from recoup.intake.tables.statements import (
    MAX_TEXT_CHARS,
    heads_credits,
    heads_other_claims,
    is_scaled,
    states_a_term,
    withdraws_a_claim,
)
from recoup.intake.tables.table import Table
from recoup.intake.tables.unread import Unread
from recoup.intake.values.amounts import parse_amount
from recoup.intake.values.currencies import units_stated
from recoup.intake.values.fields import shown

SUMMARY = re.compile(r"summar|pivot|overview|dashboard|übersicht|\blog\b", re.IGNORECASE)
_MAX_STATEMENT_CELLS = 3  # a sentence, or a label and its value; a wider row is another table's
_PERCENTAGE = re.compile(r"[0-9] ?%")
_OF_THE_AMOUNTS = re.compile(r"\b(?:in|en|currency|ccy|währung|devise|moneda|valuta)\b", re.IGNORECASE)
_SCALE_LABEL = re.compile(r"^(?:scale|units?):? ", re.IGNORECASE)


def currency_elsewhere(table: Table) -> tuple[str, list[str]]:
    """A sheet, and the currency that it states. One that names several leaves it to the rows."""
    stated = {
        unit: sheet
        for sheet, row, text in _statements(table)
        if _OF_THE_AMOUNTS.search(text) and not any(type(cell) is Number for cell in row.cells)
        for unit in units_stated(text)
    }
    return next(iter(stated.values()), ""), list(stated) if len(stated) == 1 else []


def terms_elsewhere(table: Table) -> Iterator[Unread]:
    """A scale may be that sheet's own, so it is asked about. A summary or a percentage only reports."""
    for sheet, _, text in _statements(table):
        has_scale = bool(table.layout.amounts) and is_scaled(_SCALE_LABEL.sub("Unit: ", text))
        if (has_scale or states_a_term(_PERCENTAGE.sub("", text))) and not SUMMARY.search(sheet):
            yield Unread(f"the sheet {shown(sheet)}", text)


def changes_elsewhere(table: Table) -> Iterator[tuple[str | None, Unread]]:
    """Each with the bare id of the claim that it may take back, or None if it may be for any."""
    for sheet, rows in table.other_sheets.items():
        is_named_so = heads_other_claims(sheet)
        for row in rows:
            unread = Unread(f"the sheet {shown(sheet)}", row.quote[:MAX_TEXT_CHARS])
            amounts = list(filter(None, map(parse_amount, row.cells)))
            if amounts and heads_credits(sheet):
                yield None, unread
            elif (
                is_named_so
                or any(each.negative for each in amounts)
                or any(map(withdraws_a_claim, row.cells))
            ):
                yield from ((name, unread) for name in ids_in(row.quote))


def has_other_claims(table: Table, rows: list[Row]) -> bool:
    """Whether a row has a figure, and a new id that is formed like those of the table."""
    ids = {record.cells.get(table.layout.key, "") for record in table.records}
    shapes, known = {shape_of(each) for each in ids if any(map(str.isalpha, each))}, set(map(bare_id, ids))
    return any(
        "9" in shape_of(cell) and shape_of(cell) in shapes and bare_id(cell) not in known
        for row in rows
        if any(map(parse_amount, row.cells))
        for cell in row.cells[:2]
    )


def _statements(table: Table) -> Iterator[tuple[str, Row, str]]:
    for sheet, rows in table.other_sheets.items():
        for row in rows:
            if len(cells := list(filter(None, row.cells))) <= _MAX_STATEMENT_CELLS:
                yield sheet, row, " ".join(cells)[:MAX_TEXT_CHARS]
