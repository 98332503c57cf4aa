"""XLSX as spreadsheets write it."""

import io
import re
import struct
import time
import tracemalloc
import zipfile
from datetime import date, datetime

import openpyxl
import pytest
import xlsxwriter
from openpyxl.utils.datetime import MAC_EPOCH

from tests.support.schedules import (
    AGREEMENT,
    CLAIM,
    WORTH,
    claims,
    decided,
    figure,
    fill,
    packets,
    read,
    refused,
    repacked,
    saved,
    warned,
    workbook,
)

SHEET = "xl/worksheets/sheet1.xml"


def zipped(name, content):
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        archive.writestr(name, content)
    return data.getvalue()


@pytest.mark.parametrize(
    ("field", "cell", "key", "expected"),
    [
        ("part", (812, "00000"), "part", "00812"),
        ("part", (4417, '00000"-B"'), "part", "04417-B"),
        ("part", (1234567, "00-000"), "part", "1234-567"),
        ("part", (4417.1, "0.00"), "part", "4417.10"),
        ("part", 812.0, "part", "812"),
        ("claim", 8412345678901, "claim", "8412345678901"),
        ("claim", (100234, "#,##0.00"), "claim", "100234"),
        ("parts", 0.1 + 0.2, "parts_cents", 30),
        ("parts", 1.005 * 1000 / 1000, "parts_cents", 101),
        ("parts", 1.234, "parts_cents", 123),
        ("parts", (-40, '"$"#,##0.00_);[Red]("$"#,##0.00)'), "parts_cents", -4000),
        ("parts", "1.300,50", "parts_cents", 130_050),
        ("repair_date", datetime(2026, 5, 14, 23, 59), "repair_date", "2026-05-14"),
        ("repair_date", (date(2026, 5, 4), "mm/dd/yy"), "repair_date", "2026-05-04"),
        ("repair_date", 46156, "repair_date", "2026-05-14"),
        ("finding", "NFF_x000D_\nok", "finding", "NFF\r\nok"),
    ],
)
def test_a_cell_is_read_as_its_user_sees_it(field, cell, key, expected):
    assert packets(workbook({field: cell}))[0]["lines"][0][key] == expected


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ({"claim": 8412345678901234567}, "E+18' was turned into a number"),
        ({"part": (12000, "0.00E+00")}, "'1.2E+4' was turned into a number"),
        ({"part": date(2026, 4, 4)}, "turned into a date"),
        ({"parts": date(2026, 4, 4)}, "is not an amount"),
        ({"parts": (0.6, "0%")}, "'60%' is not an amount"),
        ({"parts": True}, "'TRUE' is not an amount"),
        ({"parts": "=1000+300"}, "'=1000+300' is a formula with no saved result"),
        ({"notified_date": "=D2+5"}, "no saved result"),
        ({"finding": "#REF!"}, "'#REF!' is a spreadsheet error"),
        ({"parts": (1300, "#,##0.00 [$€-407]")}, "is in EUR"),
        ({"parts": (1300, '"£"#,##0')}, "is in GBP"),
        ({"parts": (1300, "[$CHF] #,##0.00")}, "is in CHF"),
    ],
)
def test_a_cell_that_could_be_misread_is_refused(row, expected):
    message = refused(workbook(row))
    assert "sheet 'Sheet' row 2" in message
    assert expected in message


@pytest.mark.parametrize("share", [(0.6, "0%"), 60, (60, '0"%"'), "60 %"])
def test_a_share_is_a_percentage_however_it_is_stored(share):
    row = {"share_pct": share, "labour_recoverable": True, "notice_window_days": 60, "effective_to": date.max}
    assert figure(claims(), workbook(row, usual=AGREEMENT)) == WORTH


def test_a_bare_fraction_is_not_taken_for_a_share():
    assert "could be a fraction" in refused(claims(), workbook({"share_pct": 0.6}, usual=AGREEMENT))


@pytest.mark.parametrize("cell", [date(2026, 5, 14), 46156 - 1462])
def test_a_1904_workbook_keeps_its_dates(cell):
    book = openpyxl.Workbook()
    book.epoch = MAC_EPOCH
    fill(book.active, {"repair_date": cell})
    assert packets(saved(book))[0]["lines"][0]["repair_date"] == "2026-05-14"


def test_a_formula_gives_its_saved_result_but_never_a_placeholder_zero():
    def with_result(*result):
        with xlsxwriter.Workbook(data := io.BytesIO()) as book:  # this writer also shares its strings
            sheet = book.add_worksheet()
            sheet.write_row(0, 0, CLAIM)
            sheet.write_row(1, 0, CLAIM.values())
            sheet.write_formula("E2", "=1000+300", None, *result)
        return data.getvalue()

    assert figure(with_result(1300)) == WORTH
    assert "no saved result" in refused(with_result())


def test_a_total_with_no_saved_result_is_reported_as_unchecked():
    book = openpyxl.Workbook()
    fill(book.active).append(["Total", None, None, None, "=SUM(E2:E2)", "=SUM(F2:F2)"])
    assert figure(saved(book)) == WORTH
    assert "not checked" in read(saved(book)).preview["notices"][0]


def test_titles_hidden_rows_and_a_wrong_stated_size_lose_nothing():
    book = openpyxl.Workbook()
    book.active.append(["Warranty claims"])
    book.active.merge_cells("A1:H1")
    fill(book.active, {}, {"claim": "CLM-2", "finding": "NFF"}).row_dimensions[3].hidden = True
    data = repacked(
        saved(book), SHEET, lambda xml: re.sub(rb'dimension ref="[^"]*"', b'dimension ref="A1"', xml)
    )
    [decision] = decided(data)
    assert (decision["recoverable_cents"], warned(decision)) == (WORTH, ["hidden_row"])
    assert (decision["citation"]["sheet"], decision["citation"]["row"]) == ("Sheet", 4)
    assert decision["citation"]["quote"].startswith("CLM-2 | Harlow Pumps | 04417-B | 2026-05-14 | 1300 | ")


def test_every_visible_sheet_of_claims_is_read_unless_one_is_chosen():
    book = openpyxl.Workbook()
    book.active.append(["Supplier", "Part", "Parts", "Labour"])
    for name in ("May", "June", "Old"):
        fill(book.create_sheet(name), {"claim": name + "-1"})
    book["Old"].sheet_state = "hidden"
    fill(book.create_sheet("Terms"), usual=AGREEMENT)
    data = saved(book)
    assert figure(data, data) == 2 * WORTH
    assert "from sheet 'May', 'June', but not 'Sheet', 'Old', 'Terms'" in read(data).preview["notices"][0]
    assert figure(data, sheets=("old",)) == WORTH
    assert "there is no sheet" in refused(data, sheets=("July",))
    book["June"]["F1"] = "Wages"
    assert "sheet 'June' row 1: no column is known to hold labour" in refused(saved(book))


def test_dates_that_a_spreadsheet_half_converted_are_pointed_out():
    rows = {"repair_date": date(2026, 4, 5), "notified_date": "25/05/2026"}
    assert warned(decided(workbook(rows))[0]) == ["mixed_date_cells"]


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (zipped("word/document.xml", ""), "a Word document"),
        (zipped("content.xml", ""), ".ods"),
        (zipped("claims.csv", claims()), "a zip archive"),
        (workbook()[:-40], "damaged"),
        (repacked(workbook(), SHEET, lambda xml: xml[: xml.index(b"</sheetData>")]), "damaged"),
        (repacked(workbook(), SHEET, lambda xml: b'<!DOCTYPE x [<!ENTITY a "b">]>' + xml), "damaged"),
    ],
    ids=range(6),
)
def test_another_kind_of_file_is_named(data, expected):
    assert expected in refused(data)


@pytest.mark.parametrize("name", [SHEET, "xl/styles.xml"])
def test_a_workbook_that_inflates_is_refused_at_once_even_if_it_hides_its_size(name):
    honest = repacked(workbook(), name, lambda xml: xml + b" " * 2**26)
    lying = honest.replace(
        struct.pack("<I", zipfile.ZipFile(io.BytesIO(honest)).getinfo(name).file_size), b"\x64\0\0\0"
    )
    read(workbook())  # imports are not what is measured
    tracemalloc.start()
    started = time.process_time()
    messages = refused(honest), refused(lying)
    took_s, peak_bytes = time.process_time() - started, tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert "inflates" in messages[0]
    assert "damaged" in messages[1]
    assert took_s < 1
    assert peak_bytes < 2**24
