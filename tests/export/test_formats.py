import csv
import io
import json
import re
import tracemalloc
import zipfile
from datetime import datetime
from decimal import Decimal

import openpyxl
import pytest

from recoup.core.step.offline import decide_all
from recoup.export import workbook
from recoup.export.csv_file import write_csv
from recoup.export.reconciliation import Reconciliation
from recoup.export.tables import FACT_COLUMNS, TABLES
from recoup.export.workbook import write_xlsx
from tests.support.packets import ACTIVE, POLICY, ROOT, decide, event, line, numbered, packet, withdrawal

FORMULAS = ["=1+1", "+1+1", "-1+1", "@SUM(A1)", "\t=1+1", " =1+1", "＝1+1"]


def written(write, decisions):
    stream = io.BytesIO()
    write(iter(decisions), stream)
    stream.seek(0)
    return stream


def book_of(*decisions):
    return openpyxl.load_workbook(written(write_xlsx, decisions))


def cells(sheet):
    headings, *rows = sheet.rows
    return [{heading.value: cell for heading, cell in zip(headings, row, strict=True)} for row in rows]


def csv_rows(*decisions, kind=None):
    text = written(write_csv, decisions).read().decode("utf-8-sig")
    headings, *rows = csv.reader(io.StringIO(text, newline=""))
    named = [dict(zip(headings, row, strict=True)) for row in rows]
    return [row for row in named if kind in (None, row["row_kind"])]


def decided(*sources):
    events = [event(source, at) for at, source in enumerate(sources)]
    return [json.loads(record) for record in decide_all(events, POLICY, ACTIVE)]


def with_line(**fields):
    decision = decide(packet())
    decision["lines"][0].update(fields)
    return decision


@pytest.fixture(scope="module")
def mixed():
    return decided(
        numbered(1),
        numbered(2, credits=[{"reference": "007", "cents": -500}]),
        numbered(3, currency="JPY"),
        numbered(4, currency="KWD"),
        numbered(5, agreement=None),
        packet(line("CLM-6", notified_date=None), packet_id="SRP-6"),
        withdrawal("SRP-7"),
    )


def test_totals_keep_currencies_and_memos_apart(mixed):
    assert list(book_of(*mixed)["Reconciliation"].values)[1:] == [
        ("JPY", "DRAFT", 1, 40000, 16000, 0, 0, 0, 24000),
        ("KWD", "DRAFT", 1, 40, 16, 0, 0, 0, 24),
        ("USD", "DRAFT", 1, 400, 160, 0, 0, 0, 240),
        ("USD", "HOLD", 2, 800, 320, 0, 240, 5, 235),
        ("USD", "NO-MEMO", 1, 400, 0, 400, 0, 0, 0),
    ]


def test_the_csv_adds_up_across_and_down(mixed):
    rows = csv_rows(*mixed)
    assert {row["row_kind"] for row in rows} == {table.kind for table in TABLES} - {"term", "step"}
    for total in (row for row in rows if row["row_kind"] == "total"):
        paid, *rest = (Decimal(total[name]) for name in Reconciliation._fields)
        assert paid == sum(rest)
        group = [row for row in rows if (row["currency"], row["memo"]) == (total["currency"], total["memo"])]
        for kinds in (("decision",), ("line", "credit")):
            below = [row for row in group if row["row_kind"] in kinds]
            assert [sum(Decimal(row[name]) for row in below) for name in Reconciliation._fields] == [
                paid,
                *rest,
            ]


def test_only_a_packets_highest_version_is_written():
    first, second = decided(packet(), packet(line(parts_cents=0), packet_id="srp-1", revision=2))
    for given in ([first, second], [second, first, second, first]):
        assert [row["recoverable"] for row in csv_rows(*given)] == ["60.00"] * 3


def test_a_line_shows_its_evidence():
    decision = decide(packet(line(finding="leaks"), line("CLM-2", finding="NFF")))
    decision["lines"][0]["source"] = {"start": 5, "end": 9, "line": 12}
    decision["lines"][1]["source"] = {"file": "q2.xlsx", "sheet": "May", "row": 7}
    asked, excluded = cells(book_of(decision)["Schedule"])
    names = ("status", "finding", "exclusions", "basis", "source")
    assert [asked[name].value for name in names] == ["pending", "leaks", None, "open", "line 12"]
    assert decision["open_questions"][0]["message"] in asked["open_questions"].value
    assert asked["repair_date"].value == datetime(2026, 5, 14)
    expected = ["excluded", "NFF", "no_fault_found", "coded", "q2.xlsx, sheet May, row 7"]
    assert [excluded[name].value for name in names] == expected


@pytest.mark.parametrize(
    ("currency", "digits", "shown"),
    [
        ("USD", "-99999999999.07", "#,##0.00"),
        ("JPY", "-9999999999907", "#,##0"),
        ("KWD", "-9999999999.907", "#,##0.000"),
    ],
)
def test_money_is_an_exact_number_with_the_currencys_decimals(currency, digits, shown):
    decision = decide(packet(line(parts_cents=-9999999999907), currency=currency))
    cell = cells(book_of(decision)["Schedule"])[0]["parts_paid"]
    assert (cell.data_type, cell.number_format) == ("n", shown)
    sheet = zipfile.ZipFile(written(write_xlsx, [decision])).read("xl/worksheets/sheet3.xml")
    assert f"<v>{digits}</v>" in sheet.decode()
    assert csv_rows(decision, kind="line")[0]["parts_paid"] == digits


def test_what_excel_would_get_wrong_is_written_as_text():
    row = cells(book_of(with_line(parts_cents=10**16 + 1, repair_date="1899-12-30"))["Schedule"])[0]
    assert (row["parts_paid"].value, row["repair_date"].value) == ("100000000000000.01", "1899-12-30")


@pytest.mark.parametrize("text", [*FORMULAS, "000123", "1E5", "{=1+1}", "#N/A", "<r>a & b</r>", "mailto:x"])
def test_text_stays_a_text_cell(text):
    decision = with_line(claim=text) | {"packet_id": text}
    row = cells(book_of(decision)["Schedule"])[0]
    for cell in (row["claim"], row["packet_id"]):
        assert (cell.value, cell.data_type, cell.hyperlink) == (text, "s", None)


@pytest.mark.parametrize("text", FORMULAS)
def test_the_csv_neutralises_formulas(text):
    row = csv_rows(with_line(claim=text, finding='cracked;=1+1, "so"\nsaid'), kind="line")[0]
    assert (row["claim"], row["finding"]) == (f"'{text}", 'cracked;\'=1+1, "so"\nsaid')


def test_the_csv_has_one_byte_order_mark():
    data = written(write_csv, [with_line(finding="Müller 部品")]).read()
    assert data.startswith(b"\xef\xbb\xbfrow_kind,")
    assert data.count(b"\xef\xbb\xbf") == 1
    assert "Müller 部品".encode() in data


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("a\x00b\x1b\uffff\r\nc", "a\\x00b\\x1b\\uffff\nc"),
        ("x" * 32767, "x" * 32767),
        ("x" * 32768, "x" * 32761 + " [cut]"),
        ("🔧" * 20000, "🔧" * 16380 + " [cut]"),
        ("a" + "\n" * 40000, "a" + "\n" * 32760 + " [cut]"),
    ],
    ids=["controls", "longest", "too long", "wide", "blank lines"],
)
def test_any_text_fits_a_cell(text, shown):
    decision = with_line(finding=text)
    assert cells(book_of(decision)["Schedule"])[0]["finding"].value == shown
    assert csv_rows(decision, kind="line")[0]["finding"] == shown


def test_rows_that_a_sheet_cannot_hold_go_on_to_the_next(monkeypatch):
    monkeypatch.setattr(workbook, "MAX_SHEET_ROWS", 3)
    book = book_of(decide(packet(*(line(f"C{number}") for number in range(6)))))
    pages = {
        sheet.title: [row["claim"].value for row in cells(sheet)] for sheet in book if "Sch" in sheet.title
    }
    assert pages == {"Schedule": ["C0", "C1"], "Schedule 2": ["C2", "C3"], "Schedule 3": ["C4", "C5"]}


def test_no_decisions_still_give_frozen_headings():
    sheets = [(sheet.title, list(sheet.values), sheet.freeze_panes) for sheet in book_of()]
    assert sheets == [(table.sheet, [table.columns], "B2") for table in TABLES]


@pytest.mark.parametrize("write", [write_csv, write_xlsx])
@pytest.mark.slow
def test_memory_does_not_grow_with_the_lines(write, tmp_path):
    decision = decide(packet(*(line(f"C{number}") for number in range(50))))

    def peak(packets):
        with (tmp_path / "out").open("wb") as stream:
            tracemalloc.start()
            try:
                write((decision | {"packet_id": f"P{number}"} for number in range(packets)), stream)
                return tracemalloc.get_traced_memory()[1]
            finally:
                tracemalloc.stop()

    written(write, [decision])  # imports are not the export's memory
    assert peak(20) < peak(4) + 300_000


def test_every_column_is_documented():
    documented = set(re.findall(r"`(\w+)`", (ROOT / "docs" / "export.md").read_text()))
    documented |= set(FACT_COLUMNS)  # by the rule that names them
    assert {name for table in TABLES for name in (table.kind, *table.columns)} <= documented
