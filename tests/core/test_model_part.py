import pytest

from tests.support.packets import POLICY, asked, decide, line, packet, reading

FREE = packet(line(), line("CLM-2", finding="ran fine on the rig – “no leak”"))
TRUSTING = POLICY._replace(trust_model_exclusions=True)


def test_a_models_exclusion_is_cited_but_leaves_the_question_open():
    decision = decide(FREE, read=reading((1, "no_fault_found", "ran fine")))
    assert (decision["exclusion"], decision["rule"], decision["pending_cents"]) == (
        "no_fault_found",
        "EV-1",
        24000,
    )
    assert "CLM-2" in decision["citation"]["quote"]
    assert [each["basis"] for each in decision["lines"]] == ["coded", "model_read"]


def test_a_trusted_exclusion_closes_the_question_and_moves_no_money():
    decision = decide(FREE, read=reading((1, "no_fault_found", "ran fine")), policy=TRUSTING)
    assert (decision["rule"], decision["recoverable_cents"], decision["pending_cents"]) == ("SR-9", 24000, 0)


@pytest.mark.parametrize("proposed", ["supplier_defect", "unclear"])
def test_no_model_can_count_a_line(proposed):
    decision = decide(FREE, read=reading((1, proposed, "ran fine")), policy=TRUSTING)
    assert (decision["rule"], decision["recoverable_cents"]) == ("EV-1", 24000)
    assert proposed in decision["open_questions"][0]["message"]


def test_a_counted_line_read_as_rolled_up_is_a_conflict():
    decision = decide(packet(), read=reading((0, "rolled_up_line", "impeller")))
    assert (asked(decision), decision["exclusion"], decision["recoverable_cents"]) == (
        ["model_conflict"],
        "none",
        24000,
    )


def test_the_teardowns_code_stands_on_fault():
    differs = decide(packet(), read=reading((0, "install_error", "impeller")))
    assert (differs["rule"], differs["warnings"][0]["reason"]) == ("SR-14", "model_disagrees")
    agrees = decide(packet(), read=reading((0, "supplier_defect", "impeller")))
    assert (agrees["lines"][0]["basis"], agrees["warnings"]) == ("cross_checked", [])


@pytest.mark.parametrize(
    ("proposals", "reasons"),
    [
        ([(1, "no_fault_found", 'the  rig - "no leak"')], []),
        ([(1, "no_fault_found", "impeller cracked")], ["quote_not_found"]),
        ([(1, "no_fault_found", "")], ["quote_not_found"]),
        ([(1, "no_fault_found", "-")], ["quote_not_found"]),
        ([(1, "no_fault_found", "ran fine", 0.59)], ["low_confidence"]),
        ([(None, "no_fault_found", "ran fine")], ["unknown_line"]),
        ([(7, "no_fault_found", "ran fine")], ["unknown_line"]),
        ([(1, "no_fault_found", "ran"), (1, "install_error", "rig")], ["contradictory"] * 2),
    ],
)
def test_the_guard_records_why_it_rejects(proposals, reasons):
    decision = decide(FREE, read=reading(*proposals))
    assert [each["reason"] for each in decision["model"]["rejected"]] == reasons
    assert decision["exclusion"] == ("none" if reasons else "no_fault_found")


def test_a_decision_says_when_the_model_was_off_or_down():
    assert "no model was used" in decide(packet())["why"]
    down = decide(packet(), read=reading(status="failed"))
    assert (down["memo"], down["warnings"][0]["reason"]) == ("DRAFT", "model_failed")
    assert "code's reading stands" in down["why"]
