"""Statements as a workbook for people, and as the `issued` rows that a person completes and loads."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from typing import IO

from recoup.core.accounts import sections
from recoup.core.accounts.sections import Money, Section, Value
from recoup.core.accounts.statement import Report
from recoup.core.domain.statements import AccountLine, Statement
from recoup.export.cells import Cell, Row, Total, amount
from recoup.export.csv_file import write_rows
from recoup.export.workbook import Sheet, write_sheets

MARK = "DRAFT statement"  # in A1: `recoup facts load` passes such a sheet over
_OWNER = ("Supplier", "Currency")
_ISSUED = ("supplier", "number", "date", "due_date", "currency", "claim", "part", "amount")
_LINE = ("Claim", "Part", "Status", "Worth", "Billed", "To draft", "Held", "At stake", "Why", "Workings")


def write_statement_xlsx(report: Report, stream: IO[bytes]) -> None:
    write_sheets(_sheets(report), stream)


def write_statement_csv(report: Report, stream: IO[bytes]) -> None:
    """A CSV file is one sheet, and this is the one that has to load."""
    write_rows(_ISSUED, _issued_rows(report.statements), stream)


WRITERS = {".xlsx": write_statement_xlsx, ".csv": write_statement_csv}


def _sheets(report: Report) -> Iterator[Sheet]:
    statements = report.statements
    days = ", ".join(sorted({each["as_of"] for each in statements}))

    def sheet(name: str, columns: Sequence[str], rows: Iterable[Row]) -> Sheet:
        return Sheet(name, columns, rows, (MARK, f"{name}{days and f' as of {days}'}. {sections.CAVEAT}"))

    summaries = [
        _cells(sections.heading_of(each) + sections.summary_of(each), each["currency"]) for each in statements
    ]
    yield sheet("Summary", list(summaries[0]) if summaries else _OWNER, summaries)
    for alike in zip(*map(sections.sections_of, statements), strict=True):
        if any(each.rows for each in alike):
            yield sheet(alike[0].title, (*_OWNER, *alike[0].columns), _section_rows(statements, alike))
    if report.unplaced:
        yield sheet("On no statement", ("Fact",), ({"Fact": each["message"]} for each in report.unplaced))
    yield sheet(
        "Lines", (*_OWNER, *_LINE), (_line_row(line) for each in statements for line in each["lines"])
    )
    yield Sheet(
        "issued", _ISSUED, _issued_rows(statements), to_fill={"number": str, "date": date, "due_date": date}
    )


def _section_rows(statements: list[Statement], alike: Iterable[Section]) -> Iterator[Row]:
    for statement, section in zip(statements, alike, strict=True):
        columns, currency = (*_OWNER, *section.columns), statement["currency"]
        for row in section.rows:
            yield _cells(zip(columns, (statement["supplier"], currency, *row), strict=True), currency)
        if section.rows and (total := section.total):
            yield Total(
                _cells(zip(columns, (statement["supplier"], currency, *total), strict=True), currency)
            )


def _line_row(line: AccountLine) -> Row:
    cents = line["worth_cents"], line["billed_cents"], line["draft_cents"], line["held_cents"]
    steps = (f"{row.text} {row.change}".strip() for _, rows in sections.workings_for(line) for row in rows)
    values: tuple[Value, ...] = (
        *(line["supplier"], line["currency"], line["claim"], line["part"], line["status"]),
        *(None if each is None else Money(each) for each in (*cents, line["pending_cents"])),
        *(sections.standing_of(line), "; ".join(steps)),
    )
    return _cells(zip((*_OWNER, *_LINE), values, strict=True), line["currency"])


def _issued_rows(statements: list[Statement]) -> Iterator[Row]:
    for statement in statements:
        supplier, currency = statement["supplier"], statement["currency"]
        for line in statement["lines"]:
            if line["draft_cents"]:
                charge = line["claim"], line["part"], amount(line["draft_cents"], currency)
                yield dict(zip(_ISSUED, (supplier, None, None, None, currency, *charge), strict=True))


def _cells(values: Iterable[tuple[str, Value]], currency: str) -> dict[str, Cell]:
    return {name: amount(each.cents, currency) if isinstance(each, Money) else each for name, each in values}
