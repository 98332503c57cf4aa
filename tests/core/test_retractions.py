"""A defect code that its own text takes back. The wordings are model-labelled."""

import re
import time

import pytest

from recoup.runtime.policy_file import parse_policy
from tests.support.packets import POLICY, POLICY_TEXT, asked, decide, line, packet

TAKEN_BACK = [
    *[" - retested, no fault found", " - later found NFF", " - later found to be customer induced"],
    *[" - final: no fault found", " - 2nd teardown: no fault found", " - no longer valid"],
    *[" - overturned by the lab", ": OVERTURNED", " (withdrawn)", " - rescinded", ", later reversed"],
    *[" - superseded by NFF", " - supplier disputes", " - disputed by supplier", " - reversed on appeal"],
    *[" - seal split; overturned by the lab", " - seal split (finding withdrawn 2026-07-01)", " – retracted"],
    *[" - shaft undersize, but the lab overturned this", " - cracked. Recoded as CUSTOMER INDUCED"],
    *[" - changed to no fault found after retest", " - coded in error", " - leak, now NTF", " - cancelled"],
    *[" - rejected by the supplier", " - leak; supplier denies liability", " - not a supplier defect"],
    *[" - no fault found by the lab", " - overturned after second teardown", " - withdrawn 14/07/2026"],
    *[" - weld cracked, verdict has since been reversed", " - not upheld", " -  overturned  on  review"],
    *[
        " - noisy but overruled by engineering",
        " - claim withdrawn",
        " - lab disagrees",
        " - overturned, NFF",
    ],
]
STANDS = [
    *["retested, leak confirmed", "retested, no fault found in harness", "final drive cracked"],
    *["reversed polarity diode", "seal overturned in its groove", "overturned lip on the seal", "void"],
    *[
        "pin withdrawn from housing",
        "terminal bent, withdrawn from its cavity",
        "diode fitted wrong, reversed",
    ],
    *["retracted terminal", "belt jammed, retracted at an angle", "superseded by 04417-C", "void in casting"],
    *["rejected at incoming inspection", "supplier does not dispute it", "not overturned", "undisputed"],
    *[
        "cracked; dispute withdrawn",
        "supplier reversed the diode",
        "cracked, possible porosity",
        "pins reversed",
    ],
    *["no fault found in harness, pump seized", "cracked, misuse ruled out", "cruise cancelled by itself"],
    *[
        "vehicle overturned after the tie rod broke",
        "key code rejected",
        "weld cracked, confirmed by the lab",
    ],
]


def fault(finding, policy=POLICY):
    return policy.codebook.read("CLM-1", finding).fault


@pytest.mark.parametrize("words", TAKEN_BACK)
def test_a_defect_that_is_taken_back_is_no_code(words):
    assert fault(f"SUPPLIER DEFECT{words}") is None


@pytest.mark.parametrize("words", STANDS)
def test_the_same_words_about_a_part_leave_the_defect_standing(words):
    assert fault(f"SUPPLIER DEFECT - {words}") == "supplier_defect"


def test_the_line_is_asked_about_and_not_counted():
    decision = decide(packet(line(finding="SUPPLIER DEFECT - overturned by the lab")))
    assert (decision["memo"], asked(decision)) == ("HOLD", ["uncoded_finding"])
    assert (decision["recoverable_cents"], decision["pending_cents"]) == (0, 24_000)


def test_a_policy_with_its_own_codes_and_no_retractions_has_these_too():
    text = re.sub(r"(?s)\nretractions = \[.*?\]", "", POLICY_TEXT).replace('"NDF"', '"OK ON RIG"')
    policy = parse_policy(text.replace('"SUPPLIER FAULT"', '"SD"').encode())
    findings = ["SD - leak", "SD - overturned", "SD - leak, changed to OK ON RIG"]
    assert [fault(each, policy) for each in findings] == ["supplier_defect", None, None]


@pytest.mark.parametrize("unit", ["-", ", was", ". the lab", " but", "; changed to ", "a"])
@pytest.mark.slow
def test_a_huge_finding_is_read_in_linear_time(unit):
    started = time.process_time()
    assert fault("SUPPLIER DEFECT - x" + unit * (2**18 // len(unit))) == "supplier_defect"
    assert time.process_time() - started < 5
