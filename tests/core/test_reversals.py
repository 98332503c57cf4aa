from itertools import permutations

import pytest

from tests.support.office import Office
from tests.support.packets import asked, decide, line, packet, reading

NFF, LATE = "NO FAULT FOUND", "2026-11-30"
OTHER = line("CLM-9", parts_cents=1000, labour_cents=0)  # worth 600


def reversal(claim="CLM-1", **changes):
    return line(claim, parts_cents=-30000, labour_cents=-10000) | changes


@pytest.mark.parametrize(
    ("lines", "cents", "questions"),
    [
        ([line(), reversal()], 0, []),
        ([line(), reversal(finding=NFF)], 0, []),
        ([line(), reversal(finding="keyed twice", notified_date=None)], 0, []),
        ([line(), reversal(repair_date="2027-02-01", notified_date=LATE)], 0, []),
        ([line(), reversal(part="CORE", parts_cents=-4000, labour_cents=0)], 21600, []),
        ([line(finding=NFF), reversal()], 0, []),
        ([line(notified_date=LATE), reversal()], 0, []),
        ([line(claim_type="Goodwill"), reversal()], 0, []),
        ([line(), line(), reversal()], 24000, []),
        ([line(), line(), line(), reversal()], 24000, ["duplicate_claim"]),
        ([line(), line(), reversal(parts_cents=-100, labour_cents=0)], None, ["duplicate_claim"]),
        ([line(), reversal(), line(parts_cents=5000, labour_cents=0)], 3000, []),
        ([line(finding=NFF), reversal(finding=NFF), line()], 24000, []),
        ([line(status="Rejected"), line(status="Paid")], 24000, []),
        ([line(finding="free text"), reversal()], 0, ["uncoded_finding"]),
        ([line(), reversal("CLM-1-R", notified_date=LATE)], 0, []),
        ([line(), reversal("CLM-1-R", finding=NFF)], 24000, ["unmatched_reversal"]),
        ([line(), reversal("CLM-1-R", part="X-1")], 24000, ["unmatched_reversal"]),
        ([line(finding=NFF), reversal("CLM-1-R")], -24000, ["unmatched_reversal"]),
        ([line(), reversal(status="Rejected")], 24000, ["unmatched_reversal"]),
        ([line(finding=NFF), reversal(parts_cents=-90000)], 0, ["unmatched_reversal"]),
        ([line(), line(part="04420-A", parts_cents=-100, finding=NFF)], 24000, ["unmatched_reversal"]),
    ],
)
def test_a_reversal_follows_its_charge_in_any_order(lines, cents, questions):
    for order in permutations([*lines, OTHER]):
        decision = decide(packet(*order))
        assert asked(decision) == questions
        assert cents is None or decision["recoverable_cents"] == cents + 600


def test_a_reversal_that_fits_two_unlike_charges_is_asked_about():
    lines = [line(), line(finding=NFF), reversal(finding="")]
    for order in permutations(lines):
        assert "unmatched_reversal" in asked(decide(packet(*order)))


def test_a_reversal_shows_its_charge_and_takes_its_exclusions():
    lines = decide(packet(reversal(), line(notified_date=LATE)))["lines"]
    assert (lines[0]["reverses"], lines[0]["exclusions"]) == (1, ["notice_time_barred"])


def test_a_models_reading_of_a_reversal_cannot_part_it_from_its_charge():
    source = packet(line(), reversal(finding="no fault after all"), OTHER)
    decision = decide(source, read=reading((1, "no_fault_found", "no fault")))
    assert (decision["rule"], decision["recoverable_cents"], decision["warnings"]) == ("SR-14", 600, [])


def test_recoding_a_charge_moves_its_reversal_and_the_reverse_is_refused():
    office = Office()
    office.send(packet(line(), reversal(parts_cents=-4000, labour_cents=0), OTHER))
    assert office.review("corrected", {"#1": "no_fault_found"})["version"] == 1
    assert "recode line #0" in office.refusals[0][1]
    assert office.review("corrected", {"#0": "no_fault_found"})["recoverable_cents"] == 600


def test_a_reviewer_can_say_that_a_stray_reversal_is_right():
    office = Office()
    assert asked(office.send(packet(line(), reversal("CLM-7", finding=NFF)))) == ["unmatched_reversal"]
    assert office.review("corrected", answers=[("unmatched_reversal", "CLM-7")])["memo"] == "DRAFT"
