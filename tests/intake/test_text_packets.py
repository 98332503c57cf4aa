import json
import re
from datetime import date
from decimal import Decimal

import pytest

from recoup.intake.decoding import decode
from tests.support.packet_text import CASES, JSON, ROW, TEXT, changed, meaning, places, read, refusal

EXPECTED = [json.loads(line) for line in (CASES / "expected.jsonl").read_text().splitlines()]
LABOUR = "YES - at the same share as parts"


@pytest.mark.parametrize(
    "case", [case for case in EXPECTED if "schedule" not in case["file"]], ids=lambda case: case["file"]
)
def test_each_case_is_read_with_true_places_or_refused_for_its_cause(case):
    data = (CASES / case["file"]).read_bytes()
    if "refused" in case:
        assert case["refused"].lower() in refusal(data).cause.lower()
    else:
        assert all(decode(data)[place.start : place.end] == place.quote for place in places(read(data)))


def test_the_sample_is_read_as_written():
    packet = read(TEXT)
    assert packet[:4] == ("Harlow Pumps", "SRP-9001", "04417-B", "USD")
    assert packet.agreement[1:7] == (
        date(2025, 1, 1),
        date(2026, 12, 31),
        60,
        True,
        60,
        ("04417-B", "04420-A"),
    )
    assert packet.lines[1][:6] == ("CLM-2", date(2026, 6, 20), "04417-B", 20000, 5000, date(2026, 7, 15))
    assert (packet.lines[1].place.quote, packet.lines[1].place.line) == (ROW, 22)
    assert meaning(packet) == meaning(read(JSON))


RESAVED = {
    "crlf": TEXT.replace("\n", "\r\n"),
    "cr": TEXT.replace("\n", "\r"),
    "double spaced": TEXT.replace("\n", "\n\n"),
    "tabs": re.sub(" {2,}", "\t", TEXT),
    "squeezed": re.sub(" +", " ", TEXT),
    "no-break spaces": TEXT.replace(" ", "\xa0"),
    "indented": TEXT.replace("\n", "  \n    "),
    "no notes": TEXT[: TEXT.index("\n\nCASE NOTES")],
    "heading case": changed("PACKET FACTS", "Packet facts:"),
    "colons": changed("Supplier                     ", "SUPPLIER: "),
    "wrapped parts": changed("04417-B, 04420-A", "04417-B,\n   04420-A"),
    "unknown fact": changed("  Commodity", "  Supplier code    V-77\n  Commodity"),
    "decimal commas": TEXT.replace(".00", ",00"),
    "codes": re.sub(r"\$ +([0-9.]+)", r"\1 USD", TEXT),
    "day first": re.sub(r"(\d{4})-(\d\d)-(\d\d)", r"\3/\2/\1", TEXT),
    "month first": re.sub(r"(\d{4})-(\d\d)-(\d\d)", r"\2/\3/\1", TEXT),
    "page break": changed(
        "  CLM-2", f"Page 1 of 2\n\f{TEXT.splitlines()[0]}\nWARRANTY CLAIM LINES (continued)\n-----\n  CLM-2"
    ),
    "repeated header": changed("  CLM-2", f"{TEXT.splitlines()[19]}\n  CLM-2"),
    "mail": f"[EXTERNAL] hello\nSupplier warranty recovery packet attached.\n\n{TEXT}",
    "title in notes": f"{TEXT}SUPPLIER WARRANTY RECOVERY PACKET\nPRIOR RECOVERY CREDITS\n  X  $ 5.00\n",
}


@pytest.mark.parametrize("text", RESAVED.values(), ids=RESAVED)
def test_a_resaved_packet_means_the_same(text):
    packet = read(text)
    assert meaning(packet) == meaning(read(TEXT))
    assert all(
        text[place.start : place.end] == place.quote == place.quote.strip() for place in places(packet)
    )


@pytest.mark.parametrize("claim", ["ROLLED UP", "PERIOD TOTAL", "VARIOUS", "CLM-1 to CLM-9"])
@pytest.mark.parametrize("part", ["04417 B", "A 123 456", "ALL"])
@pytest.mark.parametrize("notice", ["-", "Not yet"])
def test_cells_may_hold_single_spaces(claim, part, notice):
    line = read(changed(ROW, f"{claim}  2026-06-20  {part}  $ 1 200.00  ($  5.00)  {notice}")).lines[1]
    assert line[:7] == (claim, date(2026, 6, 20), part, 120000, -500, None, "")


@pytest.mark.parametrize(
    "row",
    [
        "CLM-2  2026-06-20  04417-B  $ 200.00             2026-07-15  NFF",
        "CLM-2  2026-06-20  04417-B  $ 200.00  $          2026-07-15  NFF",
        "CLM-2  2026-06-20  04417-B  $ 200.00  $    -     2026-07-15  NFF",
        "CLM-2  2026-06-20  04417-B  $ 1 200.00           2026-07-15  NFF",
        "CLM-2  2026-06-20  04417 12           $ 50.00    2026-07-15  NFF",
        "CLM-2  2026-06-20           $ 200.00  $ 50.00    2026-07-15  NFF",
        "CLM-2  2026-06-20  04417-B  $ 200.00  $ 50.00  $ 250.00  2026-07-15  NFF",
        "CLM-2  2026-06-20  04417-B  $ 200.00  $ 50.00  -  2026-07-15  NFF",
        "CLM-2  2026-06-20  04417-B  $ 200.00  $ 50.00    2026-O7-15  NFF",
        "CLM-2 2026-06-20 04417-B $ 200.00 - $ 50.00 2026-07-15 NFF",
        "CLM-2 2026-06-20 04417-B 1 200.00 50.00 2026-07-15 NFF",
        "CLM-2  03/04/2026  04417-B  $ 200.00  $ 50.00    2026-07-15  NFF",
        "CLM-2  2026-06-20  8.41235E+12  $ 200.00  $ 50.00  2026-07-15  NFF",
        "CLM-2  2026-06-20  04417-B  € 200.00  $ 50.00    2026-07-15  NFF",
        "       2026-06-20  04417-B  $ 200.00  $ 50.00    2026-07-15  NFF",
        "TOTAL  $ 500.00  $ 150.00",
        "wrapped from the line above",
        "claim  repair  part  labour  parts  notified  teardown finding",
        "none",
        f"{ROW}  {ROW}",
    ],
)
def test_a_claim_row_that_is_unclear_refuses_the_packet_at_its_line(row):
    assert refusal(changed(ROW, row)).line == 22


@pytest.mark.parametrize(
    ("row", "cents"),
    [
        ("CRN-1   2026-08-01  $   1,090.00  credit note against this period", 109000),
        ("1001  01.08.2026  90.00", 9000),
        ("CRN-1 - $ 90.00 - 60% of claim 4417", 9000),
        ("CRN-1  USD 90", 9000),
        ("CRN-1  $ 1 090.00, paid", 109000),
        ("NONE-1  $90.00  all claims", 9000),
        ("CRN-1  ($   90.00)", -9000),
        ("CRN-1  −$   90.00", -9000),
        ("CRN-1  $ 90.00-", -9000),
        ("CRN-1  -$ 90.00", -9000),
        ("CRN-1  $ 90,00", 9000),
    ],
)
def test_a_credit_is_its_one_amount(row, cents):
    assert [credit.cents for credit in read(changed("none recorded", row)).credits] == [cents]


@pytest.mark.parametrize(
    "row",
    [
        *["", "CRN-1  pending", "CRN-1  90", "CRN-1  $ 9O.00", "CRN-1  $ 9O.00  was 80.00", "CRN-1  € 90.00"],
        *["CRN-1  $ 90.00  of $ 120.00", "CRN 1 090.00", "CRN-1  $ 2 million", "Total  $ 90.00"],
        *["none recorded\n  CRN-1  $ 90.00", "CRN-1  $ 90.00\n  none"],
    ],
)
def test_an_unclear_credit_refuses_the_packet(row):
    assert refusal(changed("none recorded", row)).line in (24, 25, 26)


def test_no_cut_changes_a_credit_silently():
    text = changed("none recorded", "CRN-1  $ 1,290.50")
    for end in range(text.index("1,290.50") + len("1,290.50")):
        refusal(text[:end])


@pytest.mark.parametrize(
    ("old", "new"),
    [
        *[(LABOUR, term) for term in ("TBC", "YES?", "yes/no", "YES - at 30 pct", "No decision yet", "")],
        *[(LABOUR, term) for term in ("YES - parts only", "NO - unless agreed", "YES - capped at 2 hours")],
        *[("60 pct", share) for share in ("0.6", "-5 pct", "60 pct or 70 pct", "60-70%", "sixty")],
        *[
            ("60 days from repair date", window)
            for window in ("60 working days", "2 months", "60 days from sale")
        ],
        *[("04417-B, 04420-A", parts) for parts in ("all except 1, 04417-B", "04417-B 04420-A")],
        ("2025-01-01 to 2026-12-31", "2026-12-31 to 2025-01-01"),
        ("  Notice window", "  Labor recoverable   NO\n  Notice window"),
        ("  Commodity", "  Revison   2\n  Commodity"),
        ("  Commodity", "  Revision   two\n  Commodity"),
        ("  Commodity", "  Currency   EUR\n  Commodity"),
        ("reference             SRP-9001", "reference             SRP-9002"),
        ("SUPPLY AGREEMENT\n", "SUPPLY AGREEMENT\n  none\n"),
        ("CASE NOTES", "SUPPLY AGREEMENT"),
        ("Harlow Pumps", "H" * 201),
        ("$", ""),
        ("Harlow Pumps", "Warranty Recovery Packet"),
        ("2026-06-20", "2999-06-20"),
        ("60 pct", "60 pct unless late"),
    ],
)
def test_an_unclear_or_conflicting_term_is_refused_at_a_line(old, new):
    assert refusal(changed(old, new)).line


def test_optional_facts_and_exact_shares_are_read():
    text = changed("  Commodity", "  Revision   3\n  Currency   CAD\n  Commodity")
    packet = read(changed(LABOUR, "No (parts only)", changed("60 pct", "33.3 %", text)))
    assert (packet.revision, packet.currency) == (3, "CAD")
    assert (packet.agreement.share_pct, packet.agreement.labour_recoverable) == (Decimal("33.3"), False)


def test_an_empty_panel_must_say_none():
    assert read(re.sub(r"(?s)(AGREEMENT\n).*?\n\n", r"\1  none on file\n\n", TEXT)).agreement is None
    assert read(re.sub(r"(?s)  CLM-1.*?\n\n", "  none\n\n", TEXT)).lines == ()
    assert refusal(re.sub(r"(?s)  CLM-1.*?\n\n", "\n", TEXT)).reason == "missing_field"


def test_what_was_noticed_but_not_applied_is_reported():
    quoted = "".join(f"  {line}" for line in TEXT.splitlines(keepends=True))
    text = changed(
        "period                 2026-05-01 to 2026-07-31", "period  Q2", changed("200.00", "199.9999")
    )
    reasons = [oddity.reason for oddity in read(text + quoted).oddities]
    assert reasons == ["rounded_amount", "unread_term", "packet_in_notes"]


@pytest.mark.parametrize("second", [TEXT, TEXT[TEXT.index("PACKET FACTS") :], TEXT[:300]])
def test_a_record_holds_one_packet(second):
    assert "second packet" in refusal(TEXT + second).cause


def test_limits_are_enforced():
    assert len(read(changed(ROW, "\n".join([ROW] * 9_999))).lines) == 10_000
    assert refusal(changed(ROW, "\n".join([ROW] * 10_000))).reason == "too_large"
    assert refusal(TEXT + " " * 4 * 2**20).reason == "too_large"
    assert refusal(" \n").reason == "empty"
