import json
import tomllib
from pathlib import Path

import pytest

from recoup.core.rules.register import RegisterRow
from recoup.core.step.offline import decide_all
from recoup.runtime.policy_file import load_policy
from tests.support.packets import (
    ACTIVE,
    POLICY_TEXT,
    ROOT,
    SUPPLIER,
    asked,
    decide,
    event,
    line,
    packet,
    reading,
    terms,
    withdrawal,
)

BY_LINE = load_policy(Path("sra-2026-by-line"))
GOOD = line("CLM-9")
REVERSAL = {"parts_cents": -1000, "labour_cents": 0}


def test_it_is_found_by_name_and_differs_from_sra_2026_only_in_its_holds():
    assert load_policy(Path("By-Line")).sha256 == BY_LINE.sha256 != load_policy(Path("SRA-2026")).sha256
    shipped = tomllib.loads((ROOT / "policy" / "sra-2026-by-line.toml").read_text())
    assert shipped == tomllib.loads(POLICY_TEXT) | {"id": "SRA-2026-BY-LINE", "holds": "line"}


@pytest.mark.parametrize(
    ("doubtful", "pending_cents", "alone"),
    [
        ([line(finding="noisy")], 24000, "EV-1"),
        ([line(notified_date=None)], 24000, "EV-1"),
        ([line(finding="SUPPLIER DEFECT - 19 vehicles")], 24000, "EV-1"),
        ([line(finding="SUPPLIER DEFECT - 19 vehicles"), line(**REVERSAL)], 23400, "EV-1"),
        ([line(), line(status="void", **REVERSAL)], 24000, "EV-1"),
        ([line(finding="ROLLED UP")], 0, "SR-2"),
        ([line(part="X-1")], 0, "SR-6"),
    ],
)
def test_a_doubtful_line_keeps_only_itself_out(doubtful, pending_cents, alone):
    decision = decide(packet(*doubtful, GOOD), policy=BY_LINE)
    assert (decision["memo"], decision["recoverable_cents"]) == ("DRAFT", 24000)
    assert [each["claim"] for each in decision["lines"] if each["counted"]] == ["CLM-9"]
    assert (decision["pending_cents"], "kept out" in decision["why"]) == (pending_cents, True)
    assert decide(packet(*doubtful), policy=BY_LINE)["rule"] == alone


@pytest.mark.parametrize(
    "source",
    [
        packet(GOOD, unread_terms=["a deductible"]),
        packet(GOOD, credits=[{"cents": -1}]),
        packet(GOOD, line(finding="", **REVERSAL)),
        packet(GOOD, line(finding="SUPPLIER DEFECT - 19 vehicles", **REVERSAL)),
    ],
)
def test_a_question_that_could_lower_the_whole_figure_holds_it(source):
    assert decide(source, policy=BY_LINE)["rule"] == "EV-1"


def test_the_register_and_a_models_conflict_act_as_they_should():
    assert decide(packet(), [RegisterRow(SUPPLIER, "suspended")], policy=BY_LINE)["rule"] == "SR-3"
    decision = decide(packet(line(), GOOD), read=reading((0, "rolled_up_line", "cracked")), policy=BY_LINE)
    assert (decision["recoverable_cents"], asked(decision)) == (24000, ["model_conflict"])


def test_a_line_that_is_kept_out_uses_none_of_its_cap():
    lines = line(finding="SUPPLIER DEFECT - 19 vehicles"), line(part="04420-A")
    decision = decide(packet(*lines, agreement=terms(cap_per_claim_cents=30000)), policy=BY_LINE)
    assert decision["recoverable_cents"] == 24000


def test_a_claim_held_elsewhere_joins_the_draft_when_it_is_let_go():
    sources = [packet(), packet(line(), GOOD, packet_id="SRP-2"), withdrawal()]
    for count, cents in [(2, 24000), (3, 48000)]:
        events = [event(source, at) for at, source in enumerate(sources[:count])]
        second = json.loads(decide_all(events, BY_LINE, ACTIVE)[1])
        assert (second["memo"], second["recoverable_cents"]) == ("DRAFT", cents)
