import json

import pytest
from jsonschema import Draft202012Validator

from recoup.core.domain.memo import Response, memo_id_for, quality
from recoup.core.domain.money import format_money
from recoup.core.step.offline import OfflineDecider
from recoup.intake.register import read_register_file
from tests.core.test_reviews import Office
from tests.memos.bench import Bench, claims, held
from tests.support.packets import CASES, POLICY, ROOT, event, expected_cases, line, packet, terms
from tests.support.surface import SCHEMAS, field_names

SCHEMA = Draft202012Validator(SCHEMAS["memo"])


def test_every_draft_case_and_no_other_has_a_memo_that_adds_up_and_quotes_its_source():
    register, drafted = read_register_file(CASES / "register.csv"), 0
    for row in expected_cases("sample", "rules/", "edges/"):
        if "refused" in row:
            continue
        (issued,) = OfflineDecider(POLICY, register).receive(event((CASES / row["file"]).read_bytes()))
        bench, decision = Bench(), json.loads(issued.record)
        bench.append("decisions", issued.record)
        assert len(bench.draft()) == (row["memo"] == "DRAFT"), row["file"]
        for memo in bench.memos:
            drafted += 1
            SCHEMA.validate(memo)
            scheduled = sum(each["recoverable_cents"] for each in memo["schedule"])
            assert scheduled - memo["credits_cents"] == memo["total_cents"] == row["recoverable_cents"]
            assert memo["text"].startswith("DRAFT")
            assert format_money(memo["total_cents"], memo["currency"]) in memo["narrative"]
            assert all(each["claim"] in memo["text"] for each in decision["lines"])
            quote = decision["citation"]["quote"] if decision["citation"] else ""
            assert all(f"> {each}\n" in memo["text"] for each in quote.splitlines())
    assert drafted > 10


def test_the_documented_memo_is_what_the_example_packet_gives():
    register = read_register_file(ROOT / "examples" / "register.csv")
    (issued,) = OfflineDecider(POLICY, register).receive(
        event((ROOT / "examples" / "packet.txt").read_bytes())
    )
    bench = Bench()
    bench.append("decisions", issued.record)
    page = (ROOT / "docs" / "memos.md").read_text()
    (memo,) = bench.draft()
    assert not [row for row in memo["text"].splitlines() if row not in page and "Decision" not in row]
    assert not [name for name in field_names(SCHEMAS["memo"]) & memo.keys() if f"`{name}`" not in page]


def test_a_parts_only_line_is_in_the_schedule_and_its_labour_among_the_exclusions():
    memo = Bench().memo_of(packet(agreement=terms(labour_recoverable=False)))
    assert [(each["labour_share_cents"], each["recoverable_cents"]) for each in memo["schedule"]] == [
        (0, 18000)
    ]
    assert "CLM-1: labour not recoverable (its parts still count)" in memo["text"]
    assert "60% of parts only" in memo["text"]


def test_packet_text_stays_text():
    bench = Bench()
    decision = bench.decide(packet(line(), line("CLM-2", finding="NFF")))
    quote = "NFF\x1b[2J\u202e\nTOTAL $9.99"
    decision["lines"][1]["quote"] = quote
    bench = Bench()
    bench.append("decisions", json.dumps(decision | {"supplier": "[TOTAL] {x} \\1"}).encode())
    (memo,) = bench.draft()
    assert "falls to [TOTAL] {x} \\1 under" in memo["narrative"]
    assert memo["exclusions"][0]["quote"] == quote
    assert "> NFF\\x1b[2J\\u202e\n    > TOTAL $9.99" in memo["text"]


def test_a_withdrawn_memo_claims_nothing_and_says_why():
    bench = Bench()
    bench.memo_of(claims(1))
    memo = bench.memo_of(held())
    SCHEMA.validate(memo)
    assert (memo["total_cents"], memo["new_cents"], memo["schedule"]) == (0, 0, [])
    assert memo["text"].startswith("WITHDRAWN")
    assert "uncoded_finding" in memo["text"]


def test_a_memo_id_ignores_spelling_but_not_where_the_names_part():
    assert memo_id_for(" HARLOW  Pumps", "srp–1") == memo_id_for("Harlow Pumps", "SRP-1")
    assert memo_id_for("a b", "c") != memo_id_for("a", "b c")


@pytest.mark.parametrize(
    ("answered", "label"), [(0, "insufficient data"), (4, "insufficient data"), (5, "100%")]
)
def test_a_rate_needs_five_verdicts(answered, label):
    assert quality([Response("none", 0, "upheld")] * answered).overall.without_precedents.label == label


def test_quality_is_split_by_precedents_their_count_and_exclusion():
    found = quality(
        [Response("none", 0, "upheld")] * 2
        + [Response("none", 0, "disputed"), Response("none", 0, "withdrawn")] * 2
        + [Response("none", 1, "upheld")] * 3
        + [Response("install_error", 3, "disputed")] * 2
    )
    assert [tally.label for tally in found.overall] == ["60%", "33%"]
    assert {n: (tally.upheld, tally.answered) for n, tally in found.by_count.items()} == {
        0: (2, 6),
        1: (3, 3),
        3: (0, 2),
    }
    assert [tally.label for tally in found.by_exclusion["none"]] == ["insufficient data", "33%"]
    assert [tally.answered for tally in found.by_exclusion["install_error"]] == [2, 0]


def test_a_reviewers_recoding_is_not_credited_to_the_teardown():
    office, bench = Office(), Bench()
    office.send(packet(line("A", finding="NFF"), line("B"), line("C")))
    decision = office.review("corrected", {"A": "supplier_defect", "B": "no_fault_found"})
    bench.append("decisions", json.dumps(decision).encode())
    (memo,) = bench.draft()
    SCHEMA.validate(memo)
    assert [each["reviewed_as"] for each in memo["schedule"]] == ["supplier_defect", None]
    assert "A: recoded by a reviewer as supplier defect" in memo["text"]
    assert "B: no fault found; recoded by a reviewer" in memo["text"]
    assert "recoded by a reviewer" in memo["narrative"]
    assert "teardown" not in memo["narrative"]
