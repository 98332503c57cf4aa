import json
from datetime import date

import openpyxl
import pytest

from recoup.core.errors import Refusal
from recoup.core.rules.register import RegisterRow
from recoup.intake.register import read_register_file, read_register_record, register_record

ROWS = [
    RegisterRow("Süderholz, Antriebe", "active"),
    RegisterRow("B", "none", part="04417"),
    RegisterRow("B", "disputed", packet_id="P-1"),
]
RECORDS = [register_record(row).decode() for row in ROWS]
CSV = 'supplier,part,packet_id,register\n"Süderholz, Antriebe",,,active\nB,04417,,none\nB,,P-1,disputed\n'


def record(**fields):
    return read_register_record(json.dumps({"supplier": "A", **fields}).encode())


def load(tmp_path, text, encoding="utf-8"):
    (tmp_path / "register").write_bytes(text.encode(encoding))
    return read_register_file(tmp_path / "register")


@pytest.mark.parametrize("row", [*ROWS, RegisterRow("A", None, part="1")])
def test_a_record_reads_back_as_its_row(row):
    assert read_register_record(register_record(row)) == row


def test_a_row_with_a_part_and_a_packet_is_for_the_packet():
    assert record(register="Active", part="1", packet_id="P") == RegisterRow("A", "active", None, "P")


@pytest.mark.parametrize(
    "fields", [{}, {"register": ""}, {"register": "actve"}, {"register": "none", "part": 1}]
)
def test_a_record_without_a_clear_state_and_scope_is_refused(fields):
    with pytest.raises(Refusal) as caught:
        record(**fields)
    assert caught.value.reason == "invalid_register_row"


@pytest.mark.parametrize(
    "key", ["prat", "parts", "part_id", "sku", "covered_part", "pakcet_id", "packet_ref"]
)
def test_a_misspelt_key_never_widens_a_row(tmp_path, key):
    with pytest.raises(Refusal, match=key):
        record(register="active", **{key: "1"})
    with pytest.raises(Refusal, match=key):
        load(tmp_path, f"supplier,{key},register\nA,1,active\n")


def test_other_keys_are_ignored_and_known_spellings_read():
    assert record(register="none", note="x", department="x", partner="x", start="x") == RegisterRow(
        "A", "none"
    )
    assert record(register="none", PartNumber="1", part_name="pump").part == "1"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        CSV,
        CSV.replace("\n", "\r") + CSV,
        "Register, Q2\n\n" + CSV.replace("packet_id", "Packet ID") + ",,,\n",
        'sep=;\r\nRegister;Supplier;Part;Packet_id\r\nACTIVE;Süderholz, Antriebe\r\nnone;B;="04417"\r\n'
        "disputed ; B;;P-1",
        "\n".join(RECORDS),
        f"[{','.join(RECORDS)}]",
    ],
    ids=range(6),
)
def test_every_form_of_a_register_file_gives_the_same_rows(tmp_path, text, encoding):
    assert load(tmp_path, text, encoding) == ROWS


def test_a_file_is_refused_whole_with_every_bad_row_listed(tmp_path):
    with pytest.raises(Refusal) as caught:
        load(tmp_path, CSV + "C,,,\nD,,,actve\n b ,04417,,active\n,,,active\nE,8.4E+12,,none\nF,,,none,x\n")
    assert [fault.split(":")[0] for fault in str(caught.value).split(" | ")] == [
        f"line {n}" for n in range(5, 11)
    ]


@pytest.mark.parametrize(
    "text",
    ["", "A,,,active\n", CSV + '"C,,,none\nD,,,none\n', "supplier,part,Part,register\n", RECORDS[0] + "\n{"],
)
def test_a_broken_file_is_refused(tmp_path, text):
    with pytest.raises(Refusal):
        load(tmp_path, text)


def test_a_file_that_mixes_encodings_is_refused(tmp_path):
    (tmp_path / "register").write_bytes((CSV + "B,04417–B,,disputed\n").encode() + b"M\xfcller,,,active\n")
    with pytest.raises(Refusal, match="mixes encodings: line 2"):
        read_register_file(tmp_path / "register")


def test_a_row_between_two_stray_quotes_is_not_lost(tmp_path):
    with pytest.raises(Refusal, match="a quote opens"):
        load(tmp_path, 'supplier,register,note\nA,active,"12 inch\nB,disputed,\nC,active,"x"\n')


def register_book(*rows):
    book = openpyxl.Workbook()
    for row in (["Register, Q2"], ["Supplier", "Part", "Packet ID", "Register"], *rows):
        book.active.append(row)
    return book


def load_book(tmp_path, book):
    book.save(tmp_path / "register.xlsx")
    return read_register_file(tmp_path / "register.xlsx")


def test_a_workbook_is_read_as_it_is_shown(tmp_path):
    book = register_book(
        [ROWS[0].supplier, None, None, "active"], ["B", 4417, None, "none"], [None, None, "P-1", "disputed"]
    )
    book.active["B4"].number_format = "00000"
    book.active.merge_cells("A4:A5")
    book.active.row_dimensions[5].hidden = True
    assert load_book(tmp_path, book) == ROWS


@pytest.mark.parametrize("part", [date(2026, 4, 4), "=A1", "#REF!", 8412345678901234567])
def test_a_part_that_a_spreadsheet_changed_is_refused(tmp_path, part):
    with pytest.raises(Refusal, match="type it as text"):
        load_book(tmp_path, register_book(["B", part, None, "disputed"]))


@pytest.mark.parametrize("state", ["visible", "hidden"])
def test_no_sheet_of_register_rows_is_skipped(tmp_path, state):
    book = register_book(["B", None, None, "active"])
    book.create_sheet("Disputes").append(["B", "04417", None, "disputed"])
    book["Disputes"].sheet_state = state
    with pytest.raises(Refusal, match="sheet 'Disputes'"):
        load_book(tmp_path, book)


@pytest.mark.parametrize("blank", ["-", "n/a", "NULL", "ALL", "*", "All parts", "(blank)"])
def test_a_placeholder_does_not_narrow_a_row(tmp_path, blank):
    text = f"supplier,part,packet_id,register\nA,{blank},{blank},disputed\nB,1,{blank},none\n"
    assert load(tmp_path, text) == [RegisterRow("A", "disputed"), RegisterRow("B", "none", "1")]
    assert record(register="disputed", part=blank) == RegisterRow("A", "disputed")


@pytest.mark.parametrize("part", ["04417-B;04420-A", "04417-B, 04420-A", "04417 and 04420", "044*"])
def test_a_row_that_stops_several_parts_is_refused(tmp_path, part):
    with pytest.raises(Refusal, match="its own row"):
        load(tmp_path, f'supplier,part,register\nA,"{part}",disputed\n')


@pytest.mark.parametrize("part", ["PUMP, WATER", "M8x1,25", "04417/B", "NA-100"])
def test_one_part_may_hold_punctuation(part):
    assert record(register="disputed", part=part).part == part


@pytest.mark.parametrize(
    ("heading", "stops", "passes"),
    [
        ("Blocked", "Y", "N"),
        ("Is Active", "FALSE", "TRUE"),
        ("valid_to", "2024-01-01", "9999-12-31"),
        ("Valid until", "31.01.2024", "31.01.2090"),
        ("status", "On hold", "Preferred"),
        ("Notes", "suspended since May", "dispute settled in May"),
    ],
)
def test_another_column_may_not_contradict_active(tmp_path, heading, stops, passes):
    assert load(tmp_path, f"supplier,register,{heading}\nA,active,{passes}\nB,expired,{stops}\n") == [
        RegisterRow("A", "active"),
        RegisterRow("B", "expired"),
    ]
    with pytest.raises(Refusal, match=f"active, but '{heading}'"):
        load(tmp_path, f"supplier,register,{heading}\nA,active,{stops}\n")


@pytest.mark.parametrize("name", ["Ibañez", "Åkers", "Núñez", "Muñoz"])
def test_a_western_name_is_not_taken_for_an_east_asian_one(tmp_path, name):
    assert (
        load(tmp_path, f"supplier,register\n{name} Pumps,disputed\n", "cp1252")[0].supplier == f"{name} Pumps"
    )
