from datetime import date

import pytest

from recoup.core.domain.money import decimals
from recoup.core.errors import Refusal
from recoup.intake.decoding import decode
from recoup.intake.values.amounts import parse_amount, require_amount, settle_style, to_cents
from recoup.intake.values.currencies import CODES
from recoup.intake.values.dates import is_no_date, read_date, read_serial, settle_order


def cents(*cells, currency="USD"):
    amounts = [require_amount(cell, "the amount") for cell in cells]
    return to_cents(amounts[0], settle_style(amounts, currency))


@pytest.mark.parametrize(
    "cell",
    [
        *[
            "1300",
            "1300.0",
            "1,300.00",
            "1.300,00",
            "1 300,00",
            "1\u202f300.00",
            "1'300.00",
            "1,300",
            "1300$",
        ],
        *["+1300", "USD 1,300.00", "1300.00 usd", "US$1300", "$ 1,300.00 USD", "1300.0000"],
        *["1300.00 DR", "1300Dr.", "'1300", "1.300,-", "1'300.–"],
    ],
)
def test_every_spelling_of_an_amount_is_the_same_sum(cell):
    assert cents(cell) == (130000, False)


@pytest.mark.parametrize(
    "cell",
    [
        "-40",
        "-$40",
        "$-40",
        "- $ 40",
        "−$   40",
        "–40",
        "(40)",
        "($  40.00)",
        "$ (40)",
        "40-",
        "40 CR",
        "40cr",
        "'-40",
    ],
)
def test_every_spelling_of_a_negative_is_negative(cell):
    assert cents(cell).cents == -4000


@pytest.mark.parametrize(
    "cell",
    [
        "",
        "-",
        "$ -",
        ".",
        "2OO",
        "1,30.00",
        "1.2.3",
        "(40",
        "(-40)",
        "--40",
        "-40-",
        "1e3",
        "$40€",
        "4  0",
        "5%",
        "CR 40",
    ],
)
def test_what_is_not_one_amount_is_never_read_as_one(cell):
    assert parse_amount(cell) is None


def test_other_amounts_settle_a_lone_separator():
    assert cents("1.300", "50,00", currency="EUR").cents == 130000
    assert cents("1,300", "50.00", currency="EUR").cents == 130000
    for cells in (["1.300"], ["1,300"], ["1,300", "1.00", "1,00"]):
        with pytest.raises(Refusal, match="thousands or decimals"):
            cents(*cells, currency="EUR")


def test_a_currency_has_its_own_decimals():
    assert cents("30,000", currency="JPY").cents == cents("30.000", currency="JPY").cents == 30000
    assert cents("1.250", currency="KWD").cents == 1250


def test_decimals_are_those_of_iso_4217_that_stored_amounts_have():
    unusual = {places: " ".join(sorted(c for c in CODES if decimals(c) == places)) for places in (0, 3)}
    assert unusual == {
        0: "BIF CLP DJF GNF ISK JPY KMF KRW PYG RWF UGX VND VUV XAF XOF XPF",
        3: "BHD IQD JOD KWD LYD OMR TND",
    }
    assert {"ANG", "BGN", "SVC", "VED", "XCG", "ZWG"} < CODES


@pytest.mark.parametrize(
    "written",
    "€:EUR £:GBP ₹:INR ₩:KRW ₺:TRY zł:PLN Kč:CZK ￥:JPY C$:CAD CA$:CAD A$:AUD AU$:AUD NZ$:NZD HK$:HKD S$:SGD "  # noqa: SIM905
    "R$:BRL MX$:MXN $:USD".split(),
)
def test_a_sign_names_its_currency(written):
    sign, currency = written.split(":")
    assert settle_style([parse_amount(f"{sign}40")]).currency == currency


def test_a_shared_sign_fits_only_its_currencies():
    for currency in ("CAD", "AUD", "NZD", "MXN", "SGD", "HKD", "TWD", "ARS", "CLP", "COP"):
        assert cents("$40", currency=currency).cents == 40 * 10 ** decimals(currency)
    assert settle_style([parse_amount("40 kr")]) is None
    with pytest.raises(Refusal, match="mixed"):
        cents("40 kr", currency="EUR")


def test_sub_cent_amounts_round_half_up_and_say_so():
    assert cents("199.9999") == (20000, True)
    assert cents("-0.005") == (-1, True)
    assert cents("0.30000000000000004") == (30, True)


@pytest.mark.parametrize(
    "cell",
    [
        *["2026-05-14", "2026/5/14", "20260514", "2026-05-14T23:30:00-07:00", "2026-05-14 00:00:00"],
        *["14 May 2026", "14-MAY-26", "May 14th, 2026", "14.05.2026", "5/14/2026 1:00 PM", "5/14/26"],
    ],
)
def test_every_spelling_of_a_date_is_the_same_day(cell):
    assert read_date(cell, "the date") == date(2026, 5, 14)


@pytest.mark.parametrize(
    "cell", ["", "2026-02-30", "0001-01-01", "03/04/2026", "14/05/26", "46156", "1 Mayo 2026"]
)
def test_an_impossible_or_ambiguous_date_is_refused(cell):
    with pytest.raises(Refusal):
        read_date(cell, "the date")


def test_date_order_is_settled_from_all_dates():
    assert settle_order(["03/04/2026", "2026-01-01", "14/05/2026"]) == "dmy"
    assert settle_order(["03/04/2026", "05/14/2026"]) == "mdy"
    assert settle_order(["14/05/2026", "05/14/2026"]) is None
    assert read_serial("46156") == date(2026, 5, 14)


@pytest.mark.parametrize(
    ("encoding", "name"),
    [
        *[
            (encoding, "Süderholz 🔧")
            for encoding in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
        ],
        ("cp1252", "Süderholz Antriebe"),
        ("cp1252", "Société Générale d’Équipement – € 300"),
        ("cp1252", "£1,300 Société"),
        ("cp1251", "Завод Подшипник"),
        ("cp932", "株式会社デンソー"),
    ],
)
def test_text_is_decoded_without_its_mark_and_with_its_line_ends(encoding, name):
    text = f"PACKET FACTS\r\n  Supplier      {name}\r\n"
    assert decode(text.encode(encoding)) == text


@pytest.mark.parametrize("data", [b"%PDF-1.7", b"PK\x03\x04", b"\x89PNG\r\n\x1a\n\0\0", b"\xff\xfea"])
def test_what_is_not_text_is_refused(data):
    with pytest.raises(Refusal) as caught:
        decode(data)
    assert caught.value.reason == "not_text"


@pytest.mark.parametrize(
    "cell",
    [
        "",
        "-",
        "n/a",
        "Not yet",
        "NOT NOTIFIED",
        "TBC",
        "NULL",
        "#",
        "0",
        "00000000",
        "00.00.0000",
        "0000-00-00 00:00:00",
        "01.01.1753",
        "1/0/1900",
        "1/1/1753 12:00:00 AM",
        "1900-01-01T00:00:00Z",
        "0001-01-01",
        "30.12.1899",
        "31-DEC-4712",
        "12/31/9999",
        "99991231",
    ],
)
def test_an_empty_date_as_systems_write_it(cell):
    assert is_no_date(cell)


@pytest.mark.parametrize("cell", ["2026-01-01", "01.01.01", "46000", "yes", "2026-02-30", "1900-05-14"])
def test_a_date_or_a_mistake_is_not_an_empty_date(cell):
    assert not is_no_date(cell)
