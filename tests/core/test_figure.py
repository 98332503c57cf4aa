import pytest

from recoup.core.domain.money import format_money
from recoup.core.findings.codes import Codebook
from recoup.core.rules.register import RegisterRow
from tests.support.packets import PART, SUPPLIER, asked, decide, line, packet, terms

NFF = "NO FAULT FOUND - within limits"


@pytest.mark.parametrize(
    ("code", "written"), [("toplamı", "TOPLAMI"), ("ÖSSZESÍTVE", "összesítve"), ("Q-SUM", "q sum")]
)
def test_a_policys_own_roll_up_code_marks_a_line_in_any_letter_case(code, written):
    codebook = Codebook({"supplier_defect": ["SUPPLIER DEFECT"], "rolled_up_line": [code]}, [])
    assert codebook.read("CLM-1", f"{written} - May").rolled_up
    assert not codebook.read("CLM-1", "SUPPLIER DEFECT - May").rolled_up


def test_parts_and_labour_are_floored_apart_on_each_line():
    lines = [line(f"CLM-{n}", parts_cents=1, labour_cents=1) for n in range(5)]
    assert decide(packet(*lines))["recoverable_cents"] == 0


@pytest.mark.parametrize(("share", "cents", "worth"), [(33.3, 1000, 333), (57, 100, 57), (8.2, 1500, 123)])
def test_a_share_is_exact_where_floats_are_not(share, cents, worth):
    source = packet(line(parts_cents=cents, labour_cents=0), agreement=terms(share_pct=share))
    assert decide(source)["recoverable_cents"] == worth


def test_a_reversal_cancels_its_claim_exactly_and_frees_it():
    charge = line(parts_cents=10001, labour_cents=3)
    reversal = line(parts_cents=-10001, labour_cents=-3)
    assert decide(packet(charge, reversal))["rule"] == "SR-8"
    again = decide(packet(charge, reversal, charge))
    assert (again["recoverable_cents"], again["memo"]) == (6001, "DRAFT")


@pytest.mark.parametrize(
    ("repaired", "notified", "exclusions"),
    [
        ("2025-01-01", "2025-01-01", []),
        ("2024-12-31", "2025-01-01", ["outside_agreement"]),
        ("2026-12-31", "2027-03-01", []),
        ("2026-12-31", "2027-03-02", ["notice_time_barred"]),
        ("2027-01-01", "2027-06-01", ["outside_agreement", "notice_time_barred"]),
    ],
)
def test_both_ends_of_a_date_limit_count(repaired, notified, exclusions):
    decision = decide(packet(line(repair_date=repaired, notified_date=notified)))
    assert decision["lines"][0]["exclusions"] == exclusions


def test_the_packets_exclusion_goes_by_rank_and_cites_the_first_line_with_it():
    decision = decide(
        packet(line("A", finding="INSTALL ERROR"), line("B", finding=NFF), line("C", finding=NFF), line("D"))
    )
    assert decision["exclusion"] == "no_fault_found"
    assert '"claim": "B"' in decision["citation"]["quote"]


def test_with_no_agreement_every_line_is_outside_it():
    decision = decide(packet(line(), line("B", finding="free text"), agreement=None))
    assert [each["exclusions"] for each in decision["lines"]] == [["outside_agreement"]] * 2
    assert (decision["rule"], decision["pending_cents"]) == ("SR-6", 0)


def test_parts_only_without_labour_excludes_nothing():
    parts_only = terms(labour_recoverable=False)
    assert decide(packet(line(labour_cents=0), agreement=parts_only))["rule"] == "SR-14"
    with_labour = decide(packet(agreement=parts_only))
    assert (with_labour["rule"], with_labour["recoverable_cents"]) == ("SR-13", 18000)


@pytest.mark.parametrize(
    ("finding", "code"),
    [
        ("supplier_defect", "supplier_defect"),
        ("Supplier-Fault: seal", "supplier_defect"),
        ("SUPPLIER  DEFECT — no sign of abuse", "supplier_defect"),
        ("SUPPLIER DEFECT (porosity), cause possible in casting", "supplier_defect"),
        ("NO SUPPLIER DEFECT", "no_fault_found"),
        ("retest ok.", "no_fault_found"),
        ("CUSTOMER INDUCED DAMAGE; kerbed", "customer_induced"),
        ("CUSTOMER INDUCED - damage to the housing", "customer_induced"),
        ("customer induced-damage to the housing", "customer_induced"),
        ("SUPPLIER DEFECT?", None),
        ("SUPPLIER DEFECT (suspected)", None),
        ("SUPPLIER DEFECT - tbc", None),
        ("SUPPLIER DEFECT, ruled-out", None),
        ("CUSTOMER-INDUCED-DAMAGE?", None),
        ("SUPPLIER DEFECT-FREE", None),
        ('SUPPLIER DEFECT - "not confirmed"', None),
        ("SUPPLIER DEFECT - *T.B.C.*", None),
        ("SUPPLIER DEFECT (？)", None),
        ("SUPPLIER DEFECT - \u200bsuspected", None),
        ("SUPPLIER DEFECT: NO", None),
        ("SUPPLIER DEFECT (suspect) - seal", None),
        ("SUPPLIER DEFECT, NO FAULT FOUND", None),
        ("SUPPLIER DEFECT - no fault found by the dealer, cracked inside", "supplier_defect"),
        ("SUPPLIER DEFECT - no-start, relay welded", "supplier_defect"),
        ("SUPPLIER DEFECT-2 bolts sheared", "supplier_defect"),
        ("SUPPLIER FAULT-FINDING in progress", None),
        ("CID-4471 awaiting teardown", None),
        ("SUPPLIER DEFECTIVE", None),
        ("SUPPLIER DEFECT was not found", None),
        ("CIDER in the connector", None),
        ("not a SUPPLIER DEFECT", None),
    ],
)
def test_a_code_is_whole_words_at_the_start_with_no_doubt(finding, code):
    assert decide(packet(line(finding=finding)))["lines"][0]["code"] == code


@pytest.mark.parametrize(
    ("claim", "finding", "rule", "questions"),
    [
        ("ROLLED UP", "SUPPLIER DEFECT", "SR-2", []),
        ("Q2 period total", "SUPPLIER DEFECT", "SR-2", []),
        ("C", "roll_up", "SR-2", []),
        ("C", "SUPPLIER DEFECT - rolled up", "SR-2", []),
        ("C", "SUPPLIER DEFECT PERIOD TOTAL", "SR-2", []),
        ("C", "SUPPLIER DEFECT - seals, ROLLED-UP", "SR-2", []),
        ("C", "SUPPLIER DEFECT - seal lip rolled up", "EV-1", ["possible_roll_up"]),
        ("C", "NFF - seal lip rolled up", "EV-1", ["possible_roll_up"]),
        ("C", "SUPPLIER DEFECT - NFF - ROLLED UP", "SR-2", []),
        ("C", "SUPPLIER DEFECT - seal ROLLED–UP", "SR-2", []),
        ("C", "SUPPLIER DEFECT - ROLLUP", "EV-1", ["possible_roll_up"]),
        ("ROLLUP-Q2", "SUPPLIER DEFECT", "EV-1", ["possible_roll_up"]),
        ("C", "SUPPLIER DEFECT - seal UNROLLED-UP", "SR-14", []),
        ("VARIOUS", "SUPPLIER DEFECT", "EV-1", ["possible_roll_up"]),
        ("CLM-40 to CLM-55", "SUPPLIER DEFECT", "EV-1", ["possible_roll_up"]),
        ("CLM-2026-0001", "SUPPLIER DEFECT - scroll upper cracked", "SR-14", []),
    ],
)
def test_a_roll_up_is_marked_or_asked_about(claim, finding, rule, questions):
    decision = decide(packet(line(claim, finding=finding)))
    assert (decision["rule"], asked(decision)) == (rule, questions)


def test_an_excluded_line_raises_no_question_and_no_pending_money():
    decision = decide(packet(line(), line(finding=NFF, notified_date=None, part="4417-B")))
    assert (decision["rule"], asked(decision), decision["pending_cents"]) == ("SR-9", [], 0)


def test_a_missing_notice_gives_the_last_day():
    [question] = decide(packet(line(notified_date=None)))["open_questions"]
    assert "2026-07-13" in question["message"]


@pytest.mark.parametrize("part", ["4417-B", "04417B", "04417 b", "004417.B"])
def test_a_near_match_is_asked_about_not_excluded(part):
    decision = decide(packet(line(part=part)))
    assert (asked(decision), decision["exclusion"]) == (["part_near_match"], "none")


def test_a_negative_credit_cannot_raise_the_figure():
    decision = decide(packet(credits=[{"reference": "CRN-1", "cents": -1000}]))
    assert (asked(decision), decision["recoverable_cents"]) == (["negative_credit"], 23000)


def test_a_repair_outside_the_period_only_warns():
    decision = decide(packet(line(repair_date="2026-04-30")))
    assert (decision["memo"], decision["warnings"][0]["reason"]) == ("DRAFT", "outside_claim_period")


@pytest.mark.parametrize(
    ("rows", "state"),
    [
        ([("active", None, None), ("disputed", "04420-a", None)], "disputed"),
        ([("expired", None, None), ("none", PART, None), ("active", None, "SRP-1")], "none"),
        ([("suspended", None, None), ("disputed", None, "SRP-2")], "suspended"),
        ([("active", "04420-A", None)], None),
        ([("active", None, "SRP-1")], "active"),
        ([("active", None, None), (None, None, None)], None),
    ],
)
def test_the_most_restrictive_register_row_wins(rows, state):
    register = [RegisterRow(SUPPLIER.upper(), *row) for row in rows]
    assert decide(packet(line(), line("B", part="04420-A")), register)["register"] == state


def test_suppliers_match_in_any_unicode_form():
    assert (
        decide(packet(supplier="Su\u0308derholz"), [RegisterRow(" SÜDERHOLZ ", "active")])["memo"] == "DRAFT"
    )


@pytest.mark.parametrize(
    ("cents", "currency", "shown"),
    [(-5, "USD", "-$0.05"), (123456, "JPY", "JPY 123,456"), (123456, "KWD", "KWD 123.456")],
)
def test_money_is_shown_in_its_currencys_units(cents, currency, shown):
    assert format_money(cents, currency) == shown


def test_a_word_processors_hyphen_does_not_make_another_claim():
    assert asked(decide(packet(line("CLM-77"), line("CLM\u201177")))) == ["duplicate_claim"]
