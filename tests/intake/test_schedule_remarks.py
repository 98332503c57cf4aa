"""What other sheets, remarks and later rows say about a claim. The wordings are model-labelled."""

import openpyxl
import pytest

from tests.support.schedules import (
    CREDIT,
    WORTH,
    agreements,
    amounts,
    claims,
    credited,
    figure,
    fill,
    refused,
    saved,
    unread,
    workbook,
)

JULY = {"repair_date": "2026-07-20", "notified_date": "2026-07-25", "parts": "-100.00", "labour": "0"}


def beside(name, *rows):
    book = openpyxl.Workbook()
    fill(book.active).title = "Claims"
    sheet = book.create_sheet(name)
    for row in rows:
        sheet.append(row)
    return saved(book)


def column(written):
    heading, first, second = written.split("|")
    return claims({heading: first}, {heading: second, "parts": "200.00"})


@pytest.mark.parametrize(
    "schedule",
    [
        beside("Notes", ["All amounts are in CAD"]),
        beside("Cover", ["Currency", "CAD"]),
        claims({"Paid In": "Canadian dollars"}),
        claims({"Comments": "amounts in CAD"}),
        "Amounts in Canadian $\n" + claims(),
        "Cdn$ amounts\n" + claims(),
    ],
    ids=range(6),
)
def test_a_currency_stated_in_words_must_be_the_agreements(schedule):
    assert "is in CAD" in refused(schedule)
    assert figure(schedule, agreements({"currency": "CAD"})) == WORTH


@pytest.mark.parametrize("title", ["Importi in migliaia", "In duizenden", "En miles", "Unit: 1.000"])
def test_a_scale_in_a_title_is_refused(title):
    assert "whole units" in refused(f"{title}\n{claims()}")


@pytest.mark.parametrize(
    "sheet",
    [
        ("Info", ["Figures in thousands"]),
        ("Parameters", ["Scale", "Thousands"]),
        ("Terms", ["Deductible per claim", 50]),
        ("Adjustments", ["Claim", "Amount"], ["CLM-1", -250]),
        ("Reversals", ["Claim", "Amount"], ["CLM-001", 250]),
        ("Audit", ["CLM-1", "cancelled"]),
        ("Credits", ["CRN-1", 90]),
        ("Sheet2", list(CREDIT), list(CREDIT.values())),
    ],
    ids=lambda sheet: sheet[0],
)
def test_another_sheet_that_could_change_the_money_is_asked_about(sheet):
    [term] = unread(beside(*sheet))
    assert repr(sheet[0]) in term
    assert figure(beside(*sheet), sheets=("Claims",)) == WORTH


@pytest.mark.parametrize(
    "sheet",
    [
        (
            "Pivot",
            ["Supplier", "Part", "Claims", "Parts", "Last"],
            ["Harlow", "04417-B", 1, 1300, "2026-05-14"],
        ),
        ("Sheet2", ["Supplier", "Part", "Amount"], ["Harlow Pumps", "04417-B", 1400]),
        ("Changes", ["Version", "Date", "Author", "Change", "Rows"], [1, "2026-07-01", "JS", "First", 2]),
        ("Summary", ["Defect rate", "45%"], ["Cost per claim", 1400], ["Largest", "CLM-1", 1400]),
        ("Overview", ["Not recoverable", 0], ["Chart in thousands"]),
        ("Rates", ["Currency", "Rate"], ["EUR", 1.08]),
        ("Lists", ["Paid", "USD"], ["Rejected", "EUR"]),
        ("Credits", list(CREDIT)),
    ],
    ids=lambda sheet: sheet[0],
)
def test_a_sheet_that_only_describes_passes(sheet):
    assert figure(beside(*sheet)) == WORTH


@pytest.mark.parametrize("is_struck", [True, False])
def test_a_row_that_is_struck_through_is_asked_about(is_struck):
    book = openpyxl.Workbook()
    for cell in fill(book.active, {}, {"claim": "CLM-2"})[3]:
        cell.font = openpyxl.styles.Font(strike=is_struck)
    assert unread(saved(book)) == ["a row of the claims that is struck through (CLM-2: counted)"] * is_struck


def test_a_short_sheet_of_further_claims_is_refused():
    assert "'June' looks like claims" in refused(beside("June", ["Claim", "Amount"], ["CLM-2", 250]))


@pytest.mark.parametrize(
    "written",
    [
        *["Comments||CANCELLED", "Comments||claim rejected; dealer not paid", "Notes||Goodwill repair"],
        *["Remarks||already recovered in Q1", "Notes||duplicate of CLM-1", "Decision|Accepted|Refused"],
        *["Vehicles|1|14", "Claim Qty|1|12", "Posting Key|40|50", "Af/Bij|Af|Bij", "Claim Type|W|G"],
        "Supplier Share|60%|30%",
    ],
)
def test_a_cell_that_puts_a_claim_in_doubt_is_asked_about(written):
    [term] = unread(column(written))
    assert f"CLM-2: {written.split('|')[2]}" in term


@pytest.mark.parametrize(
    "written",
    [
        *["Comments|Recall check done|rejected at leak test", "Severity|C|D", "Defect|Porosity|Void"],
        "Notes|Recall: none|Void 3mm in casting",
        *["SRT|1.50|0.75", "Supplier Share|60%|60", "Gear|Drive|Reverse", "Dealer Credit Note|CN-1|CN-2"],
    ],
)
def test_a_cell_that_only_describes_passes(written):
    assert figure(column(written)) == 102_000


@pytest.mark.parametrize(
    "written", ["Transaction|Payment|Chargeback", "Tipo|Cargo|Abono", "Entry|Charge|Refund"]
)
def test_a_column_of_postings_gives_the_side(written):
    assert figure(column(written).replace("CLM-2", "CLM-1")) == 66_000


def test_a_minus_that_only_the_format_has_is_refused():
    assert "a sign that the value lacks" in refused(workbook({"parts": (1300, "0.00\\-")}))
    assert figure(workbook({"parts": (1300, "0.\\-")})) == WORTH


@pytest.mark.parametrize(
    ("rows", "said"),
    [
        ([{}, "Note: CLM-1 paid in error"], "a note that names a claim"),
        ([{}, "Less credit received 90"], "a note of the claims"),
        ([{}, "Credit notes", {}], "a note of the claims"),
        ([{}, "Less: reversals", {}], "a note of the claims"),
        ([{"finding": "SUPPLIER DEFECT - reversal of CLM-7"}], "may not count"),
        ([{"status": "Paid"}, {"claim": "CLM-1", "status": "Cancelled"}], "may cancel a claim"),
        ([{}, {"claim": "CLM-1", "finding": "NFF"}], "another finding"),
        ([{"claim": "00222"}, {"claim": "222"}], "listed twice"),
        ([{}, {}, {"claim": "Q2", "parts": "2600.00", "labour": "200.00"}], "the total of those above"),
        ([{}, JULY | {"claim": "ADJ-7"}], "may reverse one of its claims"),
    ],
)
def test_a_row_that_may_change_another_is_asked_about(rows, said):
    [term] = unread(claims(*rows))
    assert said in term


@pytest.mark.parametrize(
    "rows",
    [
        [{"status": "Rejected"}, {"claim": "CLM-1", "status": "Paid"}],
        [{"claim": "1-23"}, {"claim": "12-3"}],
        [{}, {}, {"parts": "2600.00", "labour": "200.00"}],
        [{}, JULY | {"claim": "ADJ-7"}, JULY | {"parts": "500.00"}],
        [{}, "One row per claim"],
    ],
    ids=range(5),
)
def test_rows_that_only_resemble_those_pass(rows):
    assert unread(claims(*rows)) == []


@pytest.mark.parametrize(
    "reversal",
    [
        {"claim": "CLM 001"},
        {"Reference": "CLM-1"},
        {"finding": "SUPPLIER DEFECT - partial reversal of CLM-1"},
    ],
    ids=str,
)
def test_a_partial_reversal_joins_the_charge_that_it_names(reversal):
    text = claims({"Reference": ""}, JULY | {"claim": "ADJ-7"} | reversal)
    assert (amounts(text), figure(text)) == ([[130_000, -10_000]], 78_000)


@pytest.mark.parametrize("label", ["YTD", "Cumulative", "合計"])
def test_a_dated_running_total_is_a_control_total(label):
    assert figure(claims({}, {"claim": label})) == WORTH
    assert figure(claims(), None, credited({}, {"reference": label})) == WORTH - 9000


def test_a_credit_that_sums_those_above_it_is_asked_about():
    rows = credited({}, {"reference": "CRN-2"}, {"reference": "Net", "amount": "180.00"})
    assert "the total of those above" in unread(claims(), None, rows)[0]


@pytest.mark.parametrize("status", ["Expected", "Draft", "Requested"])
def test_a_credit_that_has_not_come_is_asked_about(status):
    assert status in unread(claims(), None, credited({"Status": status}))[0]


def test_a_credit_may_be_called_a_chargeback():
    assert figure(claims(), None, credited({"Type": "Chargeback"})) == WORTH - 9000


@pytest.mark.parametrize("remark", ["first 100 claims free", "Under renegotiation - do not bill"])
def test_a_remark_on_an_agreement_is_asked_about(remark):
    assert remark in unread(claims(), agreements({"Notes": remark}))[0]
