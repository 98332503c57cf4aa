import json

import pytest

from recoup.core.errors import Refusal
from recoup.core.register import RegisterRow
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
