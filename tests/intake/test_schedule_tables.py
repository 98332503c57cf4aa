"""A schedule's header, rows, values and totals."""

import pytest

from recoup.intake.tables.options import BadOption
from tests.support.schedules import (
    CLAIM,
    WORTH,
    agreements,
    claims,
    decided,
    figure,
    packets,
    read,
    refused,
    warned,
)

ONE, TWO = claims(), claims({}, {})
HEADER, ROW = ONE.splitlines()


def headed(**headings):
    return ",".join(headings.get(field, field) for field in CLAIM) + f"\n{ROW}\n"


@pytest.mark.parametrize(
    "text",
    [
        TWO.replace(",", "\t").encode("utf-16"),
        TWO.replace("\n", "\r").encode("utf-8-sig"),
        "sep=;\r\n" + TWO.replace(",", ";").replace(".", ","),
        "sep=^\n" + TWO.replace(",", "^"),
        TWO.replace(",", " | "),
        TWO.replace(",", "\xa0, ").upper(),
        TWO.replace("\n", ",\n"),
        TWO.replace("04417-B", '="04417-B"').replace("1300.00", "1.30000E+03"),
        "Warranty claim lines\nSupplier,Part,Q2\n\n" + TWO + ",,,\nExported by the warranty system\n\x1a",
        f"Claims\n{ONE}Page 1 of 2\n\fClaims\n{claims({'claim': 'CLM-2'})}",
        ROW.replace("CLM-1", "CLM-2") + "\n" + ONE,
        claims({"note": '"two\nlines, quoted"'}, {}),
    ],
    ids=range(12),
)
def test_a_resaved_schedule_gives_the_same_figure(text):
    [decision] = decided(text)
    assert (decision["recoverable_cents"], decision["memo"], warned(decision)) == (2 * WORTH, "DRAFT", [])


@pytest.mark.parametrize(
    "headings",
    [
        {"claim": "Claim #", "supplier": "VENDOR NAME", "part": "P/N", "notified_date": "Notice Date"},
        {"parts": "Parts Cost (USD)", "labour": "Labor $"},
        {"parts": "partsAmount", "labour": "labour_cost_usd"},
    ],
)
def test_usual_headings_are_recognised(headings):
    assert figure(headed(**headings)) == WORTH


@pytest.mark.parametrize("rival", ["Parts Paid", "Parts cost (approved)", "PartsClaimed", "Material EUR"])
def test_two_cost_columns_are_never_guessed_between(rival):
    text = claims({rival: "1000.00"})
    assert f"'parts' and '{rival}' could each be parts; choose with --map parts=" in refused(text)
    assert figure(text, columns={"parts": "PARTS"}) == WORTH


def test_other_columns_are_ignored():
    others = {
        "Labour Hours": "2.5",
        "Labour Rate $": "40",
        "Parts Qty": "1",
        "Total Cost": "1400",
        "Result": "x",
    }
    assert figure(claims(others)) == WORTH


def test_a_missing_labour_column_is_not_zero_unless_the_user_says_so():
    text = headed(labour="Wages")
    assert "--map labour=none" in refused(text)
    assert figure(text, columns={"labour": "none"}) == 78_000
    assert figure(text, columns={"Labor": "wages"}) == WORTH


def test_a_wrong_map_is_named():
    assert "there is no column 'Cost'" in refused(ONE, columns={"parts": "Cost"})
    assert "one column to two fields" in refused(ONE, columns={"parts": "labour", "labour": "labour"})
    with pytest.raises(BadOption, match="no field 'price'"):
        read(ONE, columns={"price": "parts"})


def test_a_column_of_cents_is_not_read_as_dollars():
    text = headed(parts="parts_cents", labour="labour_cents")
    assert figure(text.replace(".00", "00")) == WORTH
    assert "column of cents" in refused(text.replace("1300.00", "1300.50"))
    assert "column of cents" in refused(text)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"{HEADER},parts\n{ROW},5\n", "'parts' appears 2 times"),
        (headed(parts="Parts (EUR)"), "is in EUR"),
        ("All amounts in EUR\n" + ONE, "is in EUR"),
        (claims({"currency": "EUR"}), "is in EUR"),
        (claims({"labour": ""}), "row 2: labour is blank, and a blank is not zero"),
        (claims({"parts": "1.30E+03"}), "is not an amount"),
        (claims({"claim": ""}), "row 2: claim is blank"),
        (claims({"supplier": "#N/A"}), "spreadsheet error"),
        (claims({"claim": "1.23457E14"}), "export it again as text"),
        (claims({"parts": "1,300.00"}), "row 2: '1' and '300.00' may be one amount"),
        (claims({"finding": "SUPPLIER DEFECT, 12 claims"}), "'12 claims' is under no column"),
        (claims({"finding": '"open'}, {}), "row 2: a quote opens"),
        (claims({"finding": '"open'}, {"finding": '3" hose'}), "row 2: a quote opens"),
        (claims({}, f'"{ROW}"'), "row 3:"),
        (claims({}, "CLM-2"), "row 3: supplier is blank"),
        (
            claims({}, {"supplier": "Total Oil", "repair_date": "", "finding": ""}),
            "row 3: repair_date is blank",
        ),
        (
            claims({"repair_date": "14/05/2026"}, {"repair_date": "05/20/2026"}),
            "row 3: repair_date '05/20/2026' is month-first",
        ),
        (claims({"packet_id": "P-1"}, {"packet_id": ""}), "row 3: packet_id is blank"),
        (HEADER, "no claims"),
        ("", "empty"),
        ("<html><table>", "web page"),
        (b"%PDF-1.7", "a PDF"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1", ".xls"),
    ],
    ids=lambda value: value[:24] if isinstance(value, str) else None,
)
def test_what_could_be_misread_is_refused(text, expected):
    assert expected in refused(text)


def test_an_amount_split_into_a_blank_last_column_is_refused():
    text = "claim,supplier,part,repair_date,notified_date,finding,parts,labour,comment\n"
    assert "one amount" in refused(
        text + "C-1,Harlow Pumps,04417-B,2026-05-14,2026-06-02,NFF,1,300.00,100.00,\n"
    )


def test_every_bad_row_is_listed():
    message = refused(claims({"parts": "abc", "repair_date": "2026-02-30"}, {}, *[{"labour": "?"}] * 600))
    assert all(
        text in message for text in ("row 2: parts 'abc'", "row 2: repair_date '2026-02-30'", "row 501:")
    )
    assert "row 3:" not in message
    assert message.endswith("also bad: rows 502-603")


def test_one_date_settles_the_order_for_the_whole_file():
    unclear = {"repair_date": "03/04/2026", "notified_date": "05/05/2026"}

    def repaired(text, **options):
        return packets(text, **options)[0]["lines"][0]["repair_date"]

    assert repaired(claims(unclear, {"notified_date": "25/05/2026"})) == "2026-04-03"
    assert repaired(claims(unclear, {"notified_date": "5/25/2026"})) == "2026-03-04"
    assert repaired(claims(unclear), date_order="mdy") == "2026-03-04"
    assert "--date-order makes" in refused(claims({"repair_date": "14/05/2026"}), date_order="mdy")


def test_the_agreements_keep_their_own_date_order():
    terms = agreements({"effective_from": "05/01/2026", "effective_to": "12/31/2026"})
    [packet] = packets(claims({"repair_date": "06/05/2026"}), terms, date_order="dmy")
    assert (packet["agreement"]["effective_from"], packet["lines"][0]["repair_date"]) == (
        "2026-05-01",
        "2026-05-06",
    )


def test_float_noise_is_rounded_with_a_warning():
    [decision] = decided(claims({"parts": "1299.9999999999998", "labour": "5.68E-14"}))
    assert (decision["recoverable_cents"], warned(decision)) == (78_000, ["rounded_amount"] * 2)


def test_a_currency_without_decimals_keeps_its_units():
    assert (
        figure(claims({"parts": '"130,000"', "labour": "¥10000"}), agreements({"currency": "JPY"})) == WORTH
    )


def test_the_currency_comes_from_the_schedule_when_the_agreements_lack_it():
    terms = agreements({"currency": ""})
    assert packets(claims({}, {"parts": "£5.00"}), terms)[0]["currency"] == "GBP"
    assert "currencies are never added" in refused(claims({"parts": "€5.00"}, {"parts": "£5.00"}), terms)
    assert "add a currency column" in refused(ONE, terms)


@pytest.mark.parametrize(
    "rows",
    [
        [
            {},
            "Subtotal,,,,1300.00,100.00,,",
            {},
            "Sub-total,,,,1300,100,,",
            "Grand Total,,,,2600.00,200.00,,",
        ],
        [{}, {}, ",Harlow Pumps Total,,,2600.00,200.00,,", "TOTAL,,,,$2600.00,,,"],
        [{}, {}, ",,,,2600.00,200.00,,"],
        [{}, {}, "2,,,Total,2600.00,200.00,,"],
        [{}, {}, "PERIOD TOTAL,,,,2600.00,200.00,,"],
        [{}, {}, "Total,Harlow Pumps,04417-B,2026-06-30,2600.00,200.00,,"],
        ["Total,,,,2600.00,200.00,,", {}, {}],
    ],
    ids=range(7),
)
def test_a_total_is_checked_and_is_never_a_claim(rows):
    assert figure(claims(*rows)) == 2 * WORTH
    assert "the total of parts is" in refused(claims(*rows).replace("2600.00", "2600.01"))


def test_a_total_may_have_been_added_before_rounding():
    assert figure(claims(*[{"parts": "0.334", "labour": "1"}] * 3, "Total,,,,1.00,3,,")) == 3 * (19 + 60)


@pytest.mark.parametrize("finding", ["SUPPLIER DEFECT", ""])
def test_a_dated_period_total_is_a_rolled_up_claim(finding):
    [decision] = decided(claims({}, {"claim": "PERIOD TOTAL", "finding": finding}))
    assert (decision["rule"], decision["citation"]["row"]) == ("SR-2", 3)


def test_a_stray_row_between_claims_is_reported():
    text = claims({}, "but not confirmed", {})
    assert warned(decided(text)[0]) == ["unread_row"]
    assert read(text).preview["notices"] == ["claims.csv row 3: 'but not confirmed' was taken as a note"]


def test_the_citation_is_the_row_as_written():
    text = "Title\n\n" + claims({"finding": '"SUPPLIER DEFECT -\nworn"'}, {"finding": '"NFF - ""ok"""'})
    cited = {"quote": text.splitlines()[-1], "file": "claims.csv", "sheet": None, "row": 5}
    assert decided(text)[0]["citation"] == cited


def test_the_labour_term_is_cited_from_the_agreements():
    terms = agreements({"covered_parts": "X-1"}, {"labour_recoverable": "No"})
    cited = {"quote": terms.splitlines()[2], "file": "agreements.csv", "sheet": None, "row": 3}
    assert decided(ONE, terms)[0]["citation"] == cited
