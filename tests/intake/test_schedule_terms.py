"""Columns and notes that could change the money hold the packet; descriptive ones do not."""

from datetime import date

import pytest

from tests.support.packets import asked
from tests.support.schedules import (
    WORTH,
    agreements,
    claims,
    credited,
    decided,
    figure,
    packets,
    read,
    unread,
    workbook,
)

ONE = claims()
OTHER_PART = {"part": "04420-A"}


def columns(text):
    """`A=1; B=2` as a row."""
    return dict(pair.strip().split("=") for pair in text.split(";"))


def each_column(text):
    return pytest.mark.parametrize(("heading", "cell"), columns(text).items())


WIDE_CLAIMS = {
    "dealer system": """VIN=1FTFW1E50PFA00001; Dealer Code=40211; Dealer Name=Northside Motors;
        Model=T200; Model Year=2024; Mileage=18250; Odometer (km)=29370.55; Labour Hours=1.25;
        Labor Rate=80.00; Qty=2; Unit Price=650.00; Paid Date=2026-05-30; In Service Date=2024-02-01;
        RO Number=558121; Line=1; Comments=customer rejected a 10% discount; Total=1400.00;
        Amount Paid=$1400; Tax=0.00; Sublet=; Deductible=-; Part Description=Filler cap; Op Code=12.40;
        Engine=2.00; Goodwill=N; Recall=No; Paid=Y; Parts Returned=Yes; Supplier Response=Rejected;
        Warranty Months=36; Customer Complaint=leak""",
    "SAP": """BUKRS=1000; Company Code=1000; Plant=1010; Fiscal Year=2026; Posting Period=5;
        BELNR=5100000012; Document Type=ZW; Posting Key=31; G/L Account=476000; Cost Center=4711;
        Tax Code=V0; SHKZG=S; WRBTR=1400.00; WAERS=USD; Exchange rate=1.00000; Clearing date=00.00.0000;
        Reversed with=; User name=BATCH; Amount in doc. curr.=1400.00; Laufleistung=18250;
        Arbeitszeit=1.50; Net due date=2026-06-30""",
    "Oracle": """ORG_ID=204; INVOICE_ID=88123; LINE_NUMBER=1; INVOICE_TYPE_LOOKUP_CODE=STANDARD;
        TAX_AMOUNT=0; INVOICE_AMOUNT=1400; CREATED_BY=1318; LAST_UPDATE_DATE=02-JUN-26; ATTRIBUTE1=;
        CANCELLED_DATE=; INVOICE_CURRENCY_CODE=USD; APPROVED_FLAG=Y; PAYMENT_STATUS_FLAG=Y;
        SET_OF_BOOKS_ID=1; ROW_COUNT=1""",
    "Dynamics": """Entry No.=1042; Document Type=Invoice; Open=No; Reversed=No; Remaining Amount=0.00;
        Amount (LCY)=1400.00; Line Discount %=0; VAT %=0; Dimension 1 Code=SERVICE; dataAreaId=usmf;
        RecId=5637144576; Voucher=API-0001; On Hold=; Closed at Date=01.01.1753; Running Balance=9400.00""",
}
WIDE_AGREEMENT = """Buyer contact=purchasing desk; Phone=5550100; Vendor No=100234; Signed=2024-12-01;
    Version=3; Status=Active; Payment Terms=2% 10 net 30; Auto Renew=Yes; Country=DE; Commodity=Pumps;
    Plant=1010; Legal Name=Harlow Pumps Limited; Part Description=Filler cap;
    Notes=renewed every 2 years; Deductible=0.00; Cap=none; VAT No=123456789; Last Reviewed=2026-01-05;
    Supplier Tier=1; Purchasing Org=1000"""
WIDE_CREDIT = """Posting Date=2026-07-10; Document Type=Credit Memo; Description=Q2 warranty recovery;
    Status=Posted; Balance=1234.50; Entered By=AP; VAT=0.00; Total=90.00; Our Debit Note=DN-7;
    Approved=Yes"""


@pytest.mark.parametrize("system", WIDE_CLAIMS)
def test_a_wide_export_gives_a_draft(system):
    files = (
        claims(columns(WIDE_CLAIMS[system])),
        agreements(columns(WIDE_AGREEMENT)),
        credited(columns(WIDE_CREDIT)),
    )
    assert (unread(*files), figure(*files)) == ([], WORTH - 9000)


@each_column(
    """Rental=75; Tax=12.00; VAT %=19; Tax Rate=0.19; Already recovered=1400.00; Deductible=50;
    Parts Markup=20%; Customer Pay=100; Sublet=-9.99; Total=1500.00; Amount Paid=0.00;
    Approved Amount=1300.00; Credit=40; Selbstbehalt=50; Zuschlag=12.50; Recoverable=No; Disputed=Y;
    Reversed=Yes; Credit Note No=CRN-7; Recall No=26V-101; Number of claims=12; Exchange Rate=1.08;
    Decision=Denied; Coverage=Goodwill; Supplier Share=50; Core Credit=(40.00); Goodwill Amount=200;
    Recovery Status=Recovered; Cancelled Date=2026-06-01; Deductible per repair order=50;
    Labour rate cap=95; Prior recovery amount=10"""
)
def test_a_claims_column_that_could_change_the_money_holds_only_the_packets_that_fill_it_in(heading, cell):
    text = claims({heading: cell}, OTHER_PART)
    held, other = packets(text)
    assert held["unread_terms"] == [f"the claims column '{heading}' (CLM-1: {cell})"]
    assert "unread_terms" not in other
    assert unread(text, ignored_columns=(heading.upper(),)) == []


@each_column(
    """Deductible=50.00; Cap=5000; Annual cap=$500; Recall share=50%; Min months=3; Handling ($)=25;
    Foo=12; Freight included=yes; Towing covered=no; Status=Terminated;
    Termination Date=2026-03-31; Exclusions=corrosion; Remarks=capped at 500 per claim;
    Notes=parts only after March; Comment=first 36 months; Description=60% less a fee; Active=N;
    Limit per order=100; Warranty=3 years; Rental recoverable=Y; Price type=Net;
    Contract type=Technical factor; Labour hours=flat rate; Coverage=3/36"""
)
def test_an_agreements_column_that_may_be_a_term_holds_the_packets_under_that_row(heading, cell):
    terms = agreements({heading: cell, "covered_parts": "04417-B"}, {"covered_parts": "04420-A"})
    held, other = packets(claims({}, OTHER_PART), terms)
    assert held["unread_terms"] == [f"the agreements column '{heading}' ({cell})"]
    assert "unread_terms" not in other
    assert unread(ONE, terms, ignored_columns=(heading,)) == []


@each_column("VAT=17.10; Status=Cancelled; Reversed=Yes; Received=No; Net=40.00; Fee=5")
def test_a_credits_column_that_could_change_the_money_holds_its_packet(heading, cell):
    assert unread(ONE, None, credited({heading: cell})) == [f"the credits column '{heading}' (CRN-1: {cell})"]


def test_a_cell_may_name_a_term_that_has_its_own_column():
    assert unread(ONE, agreements({"Contract type": "Technical factor", "NTF weight": "50%"})) == []


def test_an_unread_term_is_a_question():
    [decision] = decided(ONE, agreements({"Deductible": "50.00"}))
    assert (decision["memo"], asked(decision)) == ("HOLD", ["unread_term"])


def test_ignoring_a_column_also_clears_the_total_that_includes_it():
    assert unread(claims({"Tax": "12.00", "Total": "1412.00"}), ignored_columns=("Tax",)) == []


def test_a_column_with_no_heading_goes_by_its_number():
    assert unread(claims({"": "12.50"})) == ["the claims column '#9' (CLM-1: 12.50)"]
    assert unread(claims({"": "12.50"}), ignored_columns=("#9",)) == []


def test_a_phrase_follows_its_values_and_not_their_rows():
    rows = [{"claim": f"CLM-{n}", "Tax": f"{n}.00"} for n in range(1, 200)]
    [phrase] = unread(claims(*rows))
    assert len(phrase) < 200
    assert unread("Title\n" + claims(*reversed(rows), {"claim": "CLM-0"})) == [phrase]
    assert unread(claims(*rows[:-1], rows[-1] | {"Tax": "1.00"})) != [phrase]


@pytest.mark.parametrize(
    "note",
    [
        "A deductible of 50.00 applies",
        "Recovery is capped at $500",
        "Amounts incl. VAT",
        "Labour is not recoverable from June",
        "CLM-1 was already credited",
        "Less 10% handling",
        "Maximum 500 per vehicle",
    ],
)
def test_a_note_that_states_a_term_holds_the_packets_of_its_table(note):
    assert unread(f"{note}\n{ONE}") == [f"a title of the claims ({note})"]
    assert unread(f"{ONE}{note}\n") == [f"a note of the claims ({note})"]
    assert unread(ONE, f"{agreements()}{note}\n") == [f"a note of the agreements ({note})"]
    assert unread(ONE, None, f"{credited()}{note}\n") == [f"a note of the credits ({note})"]


@pytest.mark.parametrize(
    "note",
    [
        "Exported by the warranty system on 2026-07-01",
        "Amounts excl. VAT",
        "Filler cap 04417-B of Harlow Pumps Limited",
        "Maximum 500 rows",
        "Claims up to 30.06.2026",
        "Claims up to 30 June 2026",
        "Confidential - internal use only",
        "Supplier: Harlow Pumps",
    ],
)
def test_an_ordinary_note_holds_nothing(note):
    assert unread(f"{note}\n{claims({}, note, {})}{note}\n", f"{agreements()}{note}\n") == []


@pytest.mark.parametrize("note", ["but not confirmed", ",,,,,,,Covers 12 vehicles", "Rejected claims"])
def test_text_between_claims_that_may_bear_on_them_is_asked_about(note):
    [term] = unread(claims({}, note, {}))
    assert note.strip(",") in term


def test_dates_that_may_have_been_swapped_are_asked_about():
    [term] = unread(workbook({"repair_date": date(2026, 4, 5), "notified_date": "25/05/2026"}))
    assert term.endswith("may have been swapped (CLM-1: 2026-04-05)")


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ({}, {}),
        ({"Claim Status": "Paid", "Claim Type": "Warranty"}, {"status": "Paid", "claim_type": "Warranty"}),
        ({"Status": "-", "Type": ""}, {}),
        ({"Goodwill": "Y"}, {"claim_type": "goodwill"}),
        ({"Recall?": "TRUE", "Type": "Warranty"}, {"claim_type": "recall"}),
        ({"Paid": "No"}, {"status": "unpaid"}),
        ({"Status": "Paid", "CANCELLED_FLAG": "Y"}, {"status": "cancelled"}),
    ],
)
def test_status_and_type_are_passed_on(row, expected):
    [line] = packets(claims(row))[0]["lines"]
    assert {key: line[key] for key in ("status", "claim_type") if key in line} == expected


def test_unpaid_and_goodwill_rows_are_not_drafted():
    rows = (
        {"Status": "PAID", "Goodwill": "N", "Paid": "Y"},
        {"Status": "REJECTED"},
        {"Goodwill": "Y"},
        {"Paid": "N"},
    )
    assert figure(claims(*rows)) == WORTH


def test_a_second_status_column_is_looked_at_too():
    text = claims({"Claim Status": "Approved", "Payment Status": "Unpaid"})
    assert unread(text) == ["the claims column 'Payment Status' (CLM-1: Unpaid)"]


def test_descriptive_columns_add_no_key_to_a_packet():
    [source] = read(claims({"VIN": "X1", "Total": "1400.00"})).sources
    assert not any(key in source.data for key in (b"unread_terms", b"status", b"claim_type"))
