"""XLSX as spreadsheets write it: its cells, merges, headers and sheets."""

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
    CREDIT,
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
    data, chosen = saved(book), ("May", "June")
    assert "sheet 'Old' looks like claims but is hidden; unhide it, or name the sheets" in refused(data)
    assert figure(data, data, sheets=chosen) == 2 * WORTH
    [notice] = read(data, sheets=chosen).preview["notices"]
    assert "from sheet 'May', 'June', but not 'Sheet', 'Old', 'Terms'" in notice
    assert figure(data, sheets=("old",)) == WORTH
    del book["Old"]
    assert figure(saved(book), saved(book)) == 2 * WORTH
    assert "there is no sheet" in refused(data, sheets=("July",))
    book["June"]["F1"] = "Other"
    assert "sheet 'June' row 1: no column is known to hold labour" in refused(saved(book))


def test_dates_that_a_spreadsheet_half_converted_are_pointed_out():
    rows = {"repair_date": date(2026, 4, 5), "notified_date": "25/05/2026"}
    assert warned(decided(workbook(rows))[0]) == ["mixed_date_cells"]


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (zipped("word/document.xml", ""), "a Word document"),
        (zipped("content.xml", ""), "damaged"),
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


def sheet_of(*rows, merges=()):
    """Covered cells keep what they hold, as some writers leave them."""
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(list(row))
    listed = "".join(f'<mergeCell ref="{each}"/>' for each in merges)
    ending = f"</sheetData><mergeCells>{listed}</mergeCells>".encode()
    return repacked(saved(book), SHEET, lambda xml: xml.replace(b"</sheetData>", ending))


def second(**changes):
    return (CLAIM | {"claim": "CLM-2"} | changes).values()


def test_a_cell_merged_down_belongs_to_each_of_its_rows():
    blank = dict.fromkeys(["supplier", "part", "notified_date", "finding"])
    subtotal = ["Subtotal", None, None, None, 2600, 200]
    data = sheet_of(
        CLAIM, CLAIM.values(), second(**blank), subtotal, merges=["B2:B4", "C2:C4", "G2:G3", "H2:H3"]
    )
    assert figure(data) == 2 * WORTH
    assert packets(data)[0]["lines"][1]["notified_date"] == CLAIM["notified_date"]


@pytest.mark.parametrize("stored", [None, "1300.00"])
@pytest.mark.parametrize(
    ("merge", "expected"), [("E2:E3", "row 3: parts is merged"), ("E3:F3", "labour is blank")]
)
def test_a_merged_amount_is_never_counted_twice(stored, merge, expected):
    row = second(**{"parts" if merge == "E2:E3" else "labour": stored})
    assert expected in refused(sheet_of(CLAIM, CLAIM.values(), row, merges=[merge]))


def test_a_claim_that_is_two_rows_tall_counts_once():
    merges = [f"{column}2:{column}3" for column in "ABCDEFGH"]
    assert figure(sheet_of(CLAIM, CLAIM.values(), CLAIM.values(), merges=merges)) == WORTH


@pytest.mark.parametrize(
    ("upper", "lower"),
    [
        ("Claim,Supplier,Part,Repair,Cost,,Notified,Finding", ",,,,Parts,Labour,,"),
        ("Claim,Supplier,Part,Repair,Parts,Labor,Notified,Teardown", "No,Name,No,Date,Cost,Cost,Date,Result"),
        ("Claim,Supplier,Part,Repair date,Parts,Labour,Notified,Finding", ",,,,USD,USD,,"),
        ("Details,,,Date of,Cost,,Date of,Finding", "Claim,Supplier,Part,repair,Parts,Labour,notice,"),
    ],
)
def test_a_header_may_take_two_rows_and_be_repeated(upper, lower):
    rows = [upper.split(","), lower.split(","), CLAIM.values()]
    rows += [*rows[:2], second()]
    assert figure(sheet_of(["Warranty claims"], *rows)) == 2 * WORTH
    assert figure("\n".join(map(",".join, rows))) == 2 * WORTH


@pytest.mark.parametrize(
    ("upper", "lower"),
    [
        ("Claim,Supplier,Part,Repair,Cost (EUR),,Notified,Finding", ",,,,Parts,Labour,,"),
        ("Claim,Supplier,Part,Repair,Paid out in EUR,,Notified,Finding", ",,,,Parts,Labour,,"),
        ("Claim,Supplier,Part,Repair,Parts,Labour,Notified,Finding", ",,,,EUR,EUR,,"),
    ],
)
def test_a_currency_in_either_row_of_a_header_counts(upper, lower):
    assert "is in EUR" in refused(sheet_of(upper.split(","), lower.split(","), CLAIM.values()))


@pytest.mark.parametrize("separator", [",", ";", "\t", "|", "~"])
def test_headings_may_wrap_under_any_separator(separator):
    headings = "Claim No,Supplier Name,Part No,Repair Date,Parts Cost,Labor Cost,Notice Date,Teardown Result"
    header = separator.join(f'"{each}"'.replace(" ", "\r\n") for each in headings.split(","))
    assert figure(f"{header}\r\n{separator.join(CLAIM.values())}") == WORTH


@pytest.mark.parametrize(
    "header", [None, list("abcdefgh"), ["Ref", "Supplier", "Part", "Day", "Parts", "Labour"]]
)
def test_a_sheet_of_claims_without_their_header_is_refused_by_name(header):
    book = openpyxl.Workbook()
    fill(book.active)
    june = book.create_sheet("June")
    for row in filter(None, [header, second()]):
        june.append(list(row))
    assert "sheet 'June' looks like claims" in refused(saved(book))
    assert "sheet 'June'" in refused(saved(book), sheets=("Sheet", "June"))
    assert figure(saved(book), sheets=("Sheet",)) == WORTH


def test_other_tables_covers_and_empty_hidden_sheets_are_passed_over():
    book = openpyxl.Workbook()
    book.active.append(["Prepared", date(2026, 7, 1), "Total", 1400])
    fill(book.create_sheet("Claims"))
    fill(book.create_sheet("Terms"), usual=AGREEMENT)
    book.create_sheet("Template").append(list(CLAIM))
    book["Template"].sheet_state = "hidden"
    fill(book.create_sheet("Credits"), usual=CREDIT)
    data = saved(book)
    assert figure(data, data, data) == WORTH - 9000
    book.create_sheet("More").append(list(CREDIT.values()))
    assert "sheet 'More' looks like credits" in refused(claims(), None, saved(book))


def test_a_hidden_sheet_is_blamed_only_if_there_is_one():
    book = openpyxl.Workbook()
    book.active.append(["Nothing here"])
    assert "hidden" not in refused(saved(book))
    book.create_sheet("Lists").sheet_state = "hidden"
    assert "a hidden sheet is not read" in refused(saved(book))


def strict(xml):
    old, new = b"http://schemas.openxmlformats.org/", b"http://purl.oclc.org/ooxml/"
    xml = xml.replace(old + b"spreadsheetml/2006/main", new + b"spreadsheetml/main")
    return xml.replace(old + b"officeDocument/2006/relationships", new + b"officeDocument/relationships")


@pytest.mark.parametrize(
    ("rename", "rewrite"),
    [(str, strict), (str.upper, bytes), (lambda name: name.replace("/", "\\"), bytes), ("/{}".format, bytes)],
    ids=["strict", "capitals", "backslashes", "rooted"],
)
def test_strict_xml_and_odd_part_names_give_the_same_packets(rename, rewrite):
    usual = workbook({"part": (812, "00000")})
    with zipfile.ZipFile(io.BytesIO(usual)) as old, zipfile.ZipFile(odd := io.BytesIO(), "w") as new:
        for name in old.namelist():
            new.writestr(rename(name), rewrite(old.read(name)))
    assert packets(odd.getvalue()) == packets(usual)


@pytest.mark.parametrize(
    "start",
    ["MIME-Version: 1.0\r\n", "From: <Saved>\r\nSubject: x\r\nMIME-Version: 1.0\r\n", "<meta charset=x>"],
)
def test_a_web_page_is_named(start):
    assert "web page" in refused(f"{start}<table><tr><td>claim</td></tr></table>")
