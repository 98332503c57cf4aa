import pytest

from recoup.core.packets.events import Upheld
from recoup.core.rules.reviews import MAX_REVIEWS
from tests.support.office import Office
from tests.support.packets import SUPPLIER, asked, line, packet, reading, withdrawal

FREE = packet(line(), line("CLM-2", finding="shaft under drawing"))


@pytest.fixture
def office():
    return Office()


def statuses(decision):
    return [review["status"] for review in decision["reviews"]]


def test_a_recoding_releases_the_hold_and_code_computes_the_figure(office):
    held = office.send(FREE)
    decided = office.review("corrected", {"clm-2": "supplier_defect"})
    assert (decided["memo"], decided["recoverable_cents"], decided["grade"]) == ("DRAFT", 48000, "reviewed")
    assert (decided["lines"][1]["basis"], decided["lines"][1]["code"]) == ("reviewed", None)
    assert decided["reviews"][0]["decision_id"] == decided["supersedes"] == held["decision_id"]
    assert {change["why"] for change in decided["changes"]} == {"a person reviewed it"}


def test_a_correction_outlives_the_register_but_lapses_with_the_packet(office):
    office.send(FREE)
    office.review("corrected", {"CLM-2": "supplier_defect"})
    assert office.set_register("disputed")["memo"] == "HOLD"
    assert office.set_register("active")["memo"] == "DRAFT"
    changed = office.send(packet(line(), line("CLM-2", finding="dropped by the dealer")))
    assert (changed["memo"], changed["grade"], statuses(changed)) == ("HOLD", "machine-generated", ["lapsed"])
    assert [warning["reason"] for warning in changed["warnings"]] == ["review_lapsed"]


def test_a_confirmation_lapses_when_the_answer_moves(office):
    office.send(packet())
    assert office.review("confirmed")["grade"] == "reviewed"
    assert statuses(office.set_register("disputed")) == ["lapsed"]


def test_only_another_review_clears_a_flag_and_a_replay_does_not_raise_it_again(office):
    first = office.send(packet())
    office.send(packet(revision=1))
    assert asked(office.review("flagged", of=first)) == ["flagged"]
    flag = office.last_review
    office.send(withdrawal())
    assert asked(office.send(packet(revision=2))) == ["flagged"]
    cleared = office.review("confirmed")
    assert (cleared["memo"], statuses(cleared)) == ("DRAFT", ["cleared", "standing"])
    assert office.take(flag) == cleared


def test_a_review_of_a_superseded_version_is_refused_once(office):
    first = office.send(FREE)
    second = office.send(FREE | {"revision": 1})
    assert office.review("corrected", {"CLM-2": "supplier_defect"}, of=first) == second
    office.take(office.last_review)
    [(reason, cause)] = office.refusals
    assert (reason, "version 2" in cause) == ("superseded_review", True)


@pytest.mark.parametrize(
    ("source", "answer", "figure"),
    [
        (packet(line(finding="SUPPLIER DEFECT - seal lip rolled up")), ("possible_roll_up", "CLM-1"), 24000),
        (packet(line(), line()), ("duplicate_claim", 1), 48000),
        (packet(credits=[{"reference": "C", "cents": -100}]), ("negative_credit", None), 23900),
    ],
)
def test_a_matter_of_judgement_can_be_answered(office, source, answer, figure):
    assert office.send(source)["memo"] == "HOLD"
    decided = office.review("corrected", answers=[answer])
    assert (decided["memo"], decided["recoverable_cents"]) == ("DRAFT", figure)


def test_recoding_answers_the_model_but_not_a_roll_up_sign(office):
    source = packet(line(finding="SUPPLIER DEFECT - on 19 vehicles"))
    office.send(source, reading((0, "rolled_up_line", "19 vehicles")))
    assert asked(office.review("corrected", {"CLM-1": "supplier_defect"})) == ["possible_roll_up"]


@pytest.mark.parametrize(
    ("changes", "rule"),
    [({"notified_date": None}, "EV-1"), ({"notified_date": "2026-12-01"}, "SR-8"), ({"part": "X-1"}, "SR-6")],
)
def test_no_review_overrides_the_dates_or_the_agreement(office, changes, rule):
    office.send(packet(line(finding="free text", **changes)))
    assert office.review("corrected", {"CLM-1": "supplier_defect"})["rule"] == rule


@pytest.mark.parametrize(
    ("source", "said", "cause"),
    [
        (
            packet(line(finding="ROLLED-UP")),
            {"findings": {"CLM-1": "supplier_defect"}},
            "marked as rolled up",
        ),
        (packet(line(), line()), {"findings": {"CLM-1": "install_error"}}, "by its index: #0, #1"),
        (packet(line("1"), line("1"), line("2")), {"findings": {"1": "install_error"}}, "index: #0, #1"),
        (packet(line("1"), line("1"), line("2")), {"findings": {"0": "install_error"}}, "index as #0"),
        (packet(line(), line(), line("#1")), {"findings": {"CLM-1": "install_error"}}, "index: #0, #01"),
        (packet(), {"findings": {"CLM-9": "install_error"}}, "no line CLM-9"),
        (packet(), {"answers": [("possible_roll_up", 0)]}, "no open possible_roll_up"),
        (packet(), {}, "has findings or answers"),
    ],
)
def test_a_correction_that_cannot_stand_is_refused_with_the_cause(office, source, said, cause):
    before = office.send(source)
    assert office.review("corrected", **said) == before
    assert cause in office.refusals[0][1]


def test_no_review_frees_a_claim_that_another_packet_holds(office):
    office.send(packet(packet_id="SRP-0"))
    office.send(packet(line(), line()))
    assert office.review("corrected", answers=[("duplicate_claim", 0)])["version"] == 1
    assert asked(office.review("corrected", answers=[("duplicate_claim", 1)])) == ["duplicate_claim"] * 2


def test_the_record_of_reviews_is_bounded_and_keeps_standing_corrections(office):
    office.send(FREE)
    office.review("corrected", {"1": "supplier_defect"})
    for _ in range(MAX_REVIEWS + 5):
        decided = office.review("confirmed")
    assert (len(decided["reviews"]), decided["recoverable_cents"]) == (MAX_REVIEWS, 48000)


@pytest.mark.parametrize("verdict_is_late", [False, True])
def test_an_upheld_memo_holds_its_claims_for_good(office, verdict_is_late):
    office.send(packet())
    office.send(packet(packet_id="SRP-2"))
    if verdict_is_late:
        office.send(withdrawal())
        assert office.current["SRP-2"]["memo"] == "DRAFT"
    office.take(Upheld(SUPPLIER, "SRP-1", None, office.origin()))
    office.send(withdrawal())
    assert asked(office.current["SRP-2"]) == ["duplicate_claim"]
    office.send(withdrawal("SRP-2"))
    office.send(packet(packet_id="SRP-3"))
    assert asked(office.current["SRP-3"]) == ["duplicate_claim"]


def test_a_verdict_needs_a_memo(office):
    office.send(FREE)
    for packet_id in ("SRP-1", "SRP-9"):
        office.take(Upheld(SUPPLIER, packet_id, None, office.origin()))
    assert [reason for reason, _ in office.refusals] == ["invalid_verdict", "unknown_packet"]


def test_upholding_an_earlier_draft_keeps_only_its_own_claims(office):
    office.send(packet())
    office.send(packet(line(), line("CLM-2"), revision=1))
    office.take(Upheld(SUPPLIER, "SRP-1", 1, office.origin()))
    office.send(withdrawal())
    office.send(packet(line("CLM-2"), packet_id="SRP-2"))
    office.send(packet(packet_id="SRP-3"))
    assert [office.current[name]["memo"] for name in ("SRP-2", "SRP-3")] == ["DRAFT", "HOLD"]


def test_a_lapsed_answer_does_not_return_with_the_same_bytes(office):
    office.send(packet(line(), line("CLM-2")))
    office.send(packet())
    assert office.review("corrected", answers=[("claims_dropped", None)])["memo"] == "DRAFT"
    office.send(packet(line(), line("CLM-3")))
    assert asked(office.send(packet())) == ["claims_dropped"]


@pytest.mark.parametrize(("claims", "name", "index"), [("112", "#1", 1), ("112", "2", 2), ("AAB", "1", 1)])
def test_an_index_and_a_numeric_claim_id_each_name_their_own_line(office, claims, name, index):
    office.send(packet(*map(line, claims)))
    lines = office.review("corrected", {name: "install_error"})["lines"]
    assert [each["index"] for each in lines if each["reviewed_as"]] == [index]
