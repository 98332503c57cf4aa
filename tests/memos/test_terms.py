"""Memos under more than a flat share, and under holds by line."""

import json
from collections import defaultdict

import pytest

from recoup.memos.compose import draft_memo
from recoup.memos.guard import fault_in
from recoup.memos.history import Narrative
from tests.memos.bench import WORDING, Bench
from tests.support.agreements import (
    BY_LINE,
    CAPPED,
    HALF,
    PHRASE,
    TERMS,
    WORKED,
    case_lines,
    case_packets,
    under,
)
from tests.support.office import Office
from tests.support.packets import decide, line, packet, reading
from tests.support.workers import Stream, current


def words(memo):
    return " ".join(memo["text"].split())


def test_a_supplier_can_follow_each_step_from_the_lines_own_currency():
    memo = Bench().memo_of(WORKED)
    assert (
        "CLM-1 04417-B 2026-05-14 $802.24 $418.60 WORKINGS CLM-1 "
        "$802.24 paid: parts €560.00, labour €312.00; €872.00 at 0.92 is $802.24 "
        "-$147.20 $655.04 parts paid €560.00, net €400.00 "
        "+$55.20 $710.24 15% handling on parts of €400.00 "
        f"-$112.24 $598.00 {PHRASE} "
        "-$179.40 $418.60 70% for a supplier defect TOTAL"
    ) in words(memo)
    assert "Terms parts basis: net handling: 15% labour rate cap: $95.00 standard time: yes" in words(memo)
    (claimed,) = memo["schedule"]
    assert [step["term"] for step in claimed["steps"]][3:5] == ["standard_time", "labour_rate_cap_cents"]
    assert claimed["currency"] == "EUR"


def test_nested_terms_are_listed_in_words():
    successors = [{"part": "B", "replaces": "04417-B", "from": "2026-01-01"}]
    text = Bench().memo_of(under({"technical_factor": {"ntf_weight_pct": 50}, "successors": successors}))[
        "text"
    ]
    assert "technical factor: NTF weight 50%\n" in text
    assert "successors: part B replaces 04417-B from 2026-01-01\n" in text


def test_a_capped_and_partly_reversed_claim_sums_to_the_total():
    text = words(Bench().memo_of(CAPPED))
    assert "-$40.00 $200.00 $240.00 is over the cap of $200.00 a claim" in text
    assert "+$50.00 -$50.00 reverses $100.00 of the $400.00 paid, which leaves $150.00 of $200.00" in text
    assert "Schedule $150.00 Less prior credits $0.00 Total $150.00" in text


@pytest.mark.parametrize(
    ("options", "facts", "basis"),
    [
        ({"shares": HALF}, {"finding": "NFF"}, "50% for no fault found"),
        ({"shares": HALF}, {"finding": ""}, "50% for a part that was not analysed"),
        ({"shares": HALF, "share_pct": 50}, {"finding": "leaks"}, "50% whatever the cause"),
        (
            {"dealer_codes": True, "share_pct": 62.5},
            {"finding": "", "cause": "SUPPLIER DEFECT"},
            "62.5% on the dealer's code",
        ),
        ({"technical_factor": {}}, {}, "60% x the technical factor, (1 confirmed) / 1 analysed"),
    ],
)
def test_a_line_shared_on_another_basis_is_never_called_a_defect(options, facts, basis):
    memo = Bench().memo_of(under(options, line(**facts)))
    assert basis in memo["text"]
    assert "defect" not in json.dumps(memo).lower()


def test_a_dealers_code_is_not_credited_to_a_teardown():
    memo = Bench().memo_of(under({"dealer_codes": True}, line(), line("CLM-2", finding="", cause="NFF")))
    assert "Lines classed as no fault found" in memo["narrative"]


def test_the_guard_takes_the_templates_own_words_but_no_talk_of_defects():
    template = WORDING.template
    assert fault_in(f"{template.opening_by_terms} {template.ending}", of_defects=False) is None
    for narrative in (template.opening, "These parts failed.", "The claims are for poor workmanship."):
        assert (fault_in(narrative), fault_in(narrative, of_defects=False)) == (None, "defect")


def test_a_limit_that_was_passed_is_given_with_the_exclusion():
    source = under({"max_distance": 1000}, line(distance=5), line("CLM-2", distance=1001))
    assert "CLM-2: beyond warranty 1,001 is past the limit of 1,000" in words(Bench().memo_of(source))


def test_a_later_releases_term_and_step_are_shown():
    decision = decide(CAPPED)
    decision["agreement"] |= {"deductible": {"floor_cents": 500}}
    decision["lines"][0]["steps"][-1] |= {"term": "deductible", "text": "less the deductible"}
    text = words(draft_memo(decision, 1, Narrative(""), None))
    assert "deductible: floor $5.00" in text
    assert "-$40.00 $200.00 less the deductible" in text


def test_lines_kept_out_are_listed_and_not_claimed_until_they_are_answered():
    bench, options = Bench(policy=BY_LINE), {"max_distance": 1000, "labour_recoverable": False}
    others = line("CLM-3", finding="ROLLED-UP", distance=1), line("CLM-4", part="X", distance=1)
    memo = bench.memo_of(under(options, line(distance=1), line("CLM-2"), *others))
    assert ([each["claim"] for each in memo["schedule"]], memo["total_cents"]) == (["CLM-1"], 18000)
    assert [each["claim"] for each in memo["exclusions"]] == ["CLM-1", "CLM-3", "CLM-4"]
    assert "KEPT OUT, AND NOT CLAIMED HERE CLM-2: it lacks a fact" in words(memo)
    assert WORDING.template.kept_out in memo["narrative"]
    revised = bench.memo_of(under(options, line(distance=1), line("CLM-2", distance=1), *others))
    assert (revised["revision"], revised["total_cents"], "kept_out" in revised) == (2, 36000, False)


def test_a_models_reading_of_a_waiting_line_is_not_given_as_a_finding():
    source, read = (
        packet(line(), line("CLM-2", finding="ran fine")),
        reading((1, "no_fault_found", "ran fine")),
    )
    decision = decide(source, read=read, policy=BY_LINE)
    assert (decision["memo"], decision["exclusion"]) == ("DRAFT", "no_fault_found")
    memo = draft_memo(decision, 1, Narrative(WORDING.template.whole(decision)), None)
    assert "no fault" not in memo["text"]
    assert memo["kept_out"][0]["questions"] == ["uncoded_finding"]


def test_a_lapsed_review_is_noted_without_its_reviewer():
    office = Office()
    office.send(packet())
    office.review("confirmed")
    office.send(packet(line(parts_cents=500), revision=1))
    decision = office.current["SRP-1"]
    name = decision["reviews"][0]["reviewer"]
    assert name in decision["warnings"][0]["message"]
    memo = draft_memo(decision, 1, Narrative(""), None)
    assert "An earlier review no longer stands" in memo["text"]
    assert name not in json.dumps(memo)


@pytest.mark.kafka
def test_every_case_goes_through_a_worker_and_the_drafter_to_the_right_memo(broker, prefix, tmp_path):
    expected = defaultdict(lambda: defaultdict(dict))
    for row in case_lines():
        expected[row["packet_id"]][row["status"]][row["claim"]] = row["recoverable_cents"]
    owed = {packet_id for packet_id, lines in expected.items() if sum(lines["counted"].values()) > 0}
    with Stream(broker.address, prefix, tmp_path) as stream:
        stream.worker({"RECOUP_POLICY": "sra-2026-by-line"})
        stream.send("register", *(TERMS / "register.jsonl").read_bytes().splitlines())
        stream.settle()
        stream.send("packets", *case_packets())
        decisions = current(
            stream.values("decisions", until=lambda found: len(current(found)) == len(expected))
        )
        assert {name for name, each in decisions.items() if each["memo"] == "DRAFT"} == owed
        stream.drafter()
        memos = stream.values("memos", len(owed))
    assert sorted(memo["packet_id"] for memo in memos) == sorted(owed)
    for memo in memos:
        lines = expected[memo["packet_id"]]
        assert {each["claim"]: each["recoverable_cents"] for each in memo["schedule"]} == lines["counted"]
        assert memo["total_cents"] == sum(lines["counted"].values())
        assert {each["claim"] for each in memo.get("kept_out", ())} == set(lines["pending"])
        assert {each["claim"] for each in memo["exclusions"] if not each["counted"]} == set(lines["excluded"])
        for each in memo["schedule"]:
            assert (
                each["paid_cents"] + sum(step["cents"] for step in each["steps"]) == each["recoverable_cents"]
            )
            assert f"\n  {each['claim']}\n" in memo["text"]
