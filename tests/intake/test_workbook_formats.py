""".xls, .ods and .xlsb. The two files in workbooks/ are one 1904 workbook, as LibreOffice saves it."""

import io
import struct
import zipfile
from pathlib import Path

import pytest

from recoup.intake.tables.workbooks.book import workbook_sheets
from tests.support.schedules import CLAIM, WORTH, decided, figure, packets, refused, repacked, warned

FOLDER = Path(__file__).parent / "workbooks"
ODS = (FOLDER / "claims.ods").read_bytes()
both = pytest.mark.parametrize("data", [ODS, (FOLDER / "claims.xls").read_bytes()], ids=["ods", "xls"])


@both
def test_headers_merges_formulas_hidden_rows_and_dates_are_read(data):
    [decision], [packet] = decided(data), packets(data)
    assert (decision["memo"], decision["recoverable_cents"]) == ("DRAFT", 2 * WORTH)
    assert "hidden_row" in warned(decision)
    assert [(line["part"], line["repair_date"]) for line in packet["lines"]] == [
        ("04417-B", "2026-05-14")
    ] * 2
    assert packet["lines"][0]["finding"] == "SUPPLIER DEFECT  -\nseal"


@both
def test_formats_and_errors_are_seen(data):
    sheet = workbook_sheets(data)[1]
    cells = [row.cells[0] for row in sheet.rows]
    assert sheet.hidden
    assert [cell.pattern.replace('"', "").replace("\\", "") for cell in cells[:6]] == [
        "[$$-1009]#,##0.00",
        "#,##0.00 [$€-407]",
        "0.00 Dr;0.00 Cr",
        "#,##0,K",
        "00-000",
        "0.00E+00",
    ]
    assert cells[6:8] == ["60%", "#DIV/0!"]


@both
def test_a_file_that_is_cut_off_is_refused(data):
    assert "damaged" in refused(data[: len(data) // 2])


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (
            b"<table:table-row ",
            b'<table:table-row table:number-rows-repeated="999999999" ',
            "limit|500,000 rows",
        ),
        (
            b'office:value-type="float" office:value="100"',
            b'office:value-type="currency" office:currency="EUR" office:value="100"',
            "is in EUR",
        ),
    ],
)
@pytest.mark.slow
def test_an_ods_row_or_cell_cannot_stand_for_more_than_it_shows(old, new, expected):
    message = refused(repacked(ODS, "content.xml", lambda xml: xml.replace(old, new, 1)))
    assert any(each in message for each in expected.split("|"))


def record(kind, *pieces):
    def varint(value):
        return bytes([value] if value < 128 else [value & 127 | 128, value >> 7])

    body = b"".join(
        each if isinstance(each, bytes) else struct.pack("<I", len(each)) + each.encode("utf-16-le")
        for each in pieces
    )
    return varint(kind) + varint(len(body)) + body


def cell(kind, column, value, style=0):
    return record(kind, struct.pack("<II", column, style), value)


def xlsb(pattern="0.00", labour=None):
    """Two claims under a merged supplier, the second hidden."""

    def links(**targets):
        listed = "".join(f'<Relationship Id="{k}" Type="x/{k}" Target="{v}"/>' for k, v in targets.items())
        return f"<Relationships>{listed}</Relationships>"

    def row(number, texts, flags=0):
        cells = {at: cell(6, at, text) for at, text in enumerate(texts) if text}
        if number:
            cells[4] = cell(5, 4, struct.pack("<d", 1300), style=1)
            cells[5] = labour or cell(
                2, 5, struct.pack("<I", 10_000 << 2 | 3)
            )  # a whole number of hundredths
            cells[7] = cell(7, 7, bytes(4))
        return record(0, struct.pack("<IIHBBxI", number, 0, 300, 0, flags, 0)) + b"".join(cells.values())

    rows = row(0, CLAIM) + row(1, CLAIM.values())
    rows += row(2, (CLAIM | {"claim": "CLM-2", "supplier": ""}).values(), flags=0x10)
    styles = [record(47, struct.pack("<HH12x", 0, number)) for number in (0, 164)]
    parts = {
        "_rels/.rels": links(officeDocument="xl/workbook.bin"),
        "xl/_rels/workbook.bin.rels": links(
            worksheet="one.bin", styles="styles.bin", sharedStrings="text.bin"
        ),
        "xl/workbook.bin": record(153, bytes(12)) + record(156, bytes(8), "worksheet", "Claims"),
        "xl/styles.bin": b"".join(
            [record(44, b"\xa4\0", pattern), styles[0], record(617, bytes(4)), *styles]
        ),
        "xl/text.bin": record(19, b"\0", CLAIM["finding"]),
        "xl/one.bin": record(145) + rows + record(146) + record(176, struct.pack("<4I", 1, 2, 1, 1)),
    }
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return data.getvalue()


def test_a_binary_workbook_is_read_with_its_formats_merges_and_errors():
    assert figure(xlsb()) == 2 * WORTH
    assert "hidden_row" in warned(decided(xlsb())[0])
    assert "is in EUR" in refused(xlsb("0.00 [$€-407]"))
    assert "'#REF!' is a spreadsheet error" in refused(xlsb(labour=cell(3, 5, b"\x17")))
    assert "damaged" in refused(repacked(xlsb(), "xl/one.bin", lambda part: part[:-30]))
