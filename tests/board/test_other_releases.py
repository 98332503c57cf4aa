"""Records of a later release, and the view that an earlier one left."""

import csv
import gzip
import json
from pathlib import Path

import pytest

from recoup.board.view.lookups import last_applied
from tests.board.office import address, listed, served, words
from tests.support.later_release import later_decision
from tests.support.packets import SUPPLIER

V1 = Path(__file__).parent / "v1"


@pytest.mark.parametrize("memo", ["DRAFT", "HOLD", "NO-MEMO"])
def test_a_decision_with_unknown_words_and_fields_is_on_every_page(office, memo):
    office.append("decisions", decision := later_decision(memo))
    assert "CAPPED TR-7 · below threshold" in words(office.get("/"))
    assert "below threshold" in words(office.get("/overview"))
    assert listed(office.get("/", exclusion="below_threshold")) == ["SRP-1"]
    assert office.get("/", exclusion="below_treshold").status_code == 422
    assert office.get("/api/decisions").json()["items"] == [decision]
    page = words(office.get(address(decision)))
    for shown in ("Outcome CAPPED", "Cap applied yes", "cap: $200.00", "sampled: wear", "km: 9"):
        assert shown in page
    rows = list(csv.DictReader(office.get("/export.csv").text.lstrip("\ufeff").splitlines()))
    assert [row["status"] for row in rows if row["row_kind"] == "line"] == ["counted", "excluded"]
    assert office.get("/export.xlsx").status_code == 200


def test_an_unknown_question_is_shown_and_found_but_not_offered_for_an_answer(office):
    office.append("decisions", decision := later_decision("HOLD"))
    page = office.get(address(decision))
    assert "Rate missing. Add a rate." in words(page)
    assert 'name="answer.' not in page.text
    assert listed(office.get("/", question="rate_missing")) == ["SRP-1"]


def test_the_memo_of_such_a_decision_prints_and_adds_up(office):
    warning = {"reason": "stale_rate", "message": "The rate is <b>old</b>.", "line": None, "claim": None}
    office.append("decisions", decision := later_decision() | {"warnings": [warning]})
    office.write_memo(decision)
    page = words(office.get(address(decision, "memos")))
    assert "Claims $240.00 Other terms -$40.00 Prior credits none Total $200.00" in page
    assert "CLM-2: below threshold" in page
    assert "Warnings The rate is <b>old</b>." in page


def test_the_first_releases_view_opens_whole_and_takes_what_it_passed_over(tmp_path):
    (tmp_path / "view.sqlite").write_bytes(gzip.decompress((V1 / "view.sqlite.gz").read_bytes()))
    decisions = [json.loads(each) for each in (V1 / "decisions.jsonl").read_text().splitlines()]
    with served(tmp_path) as office:
        assert listed(office.get("/")) == ["SRP-1", "SRP-2"]
        assert "Money is left unclaimed" in words(office.get("/", packet_id="SRP-2"))
        memo = words(office.get(address({"supplier": SUPPLIER, "packet_id": "SRP-1"}, "memos")))
        assert "Less already upheld -$240.00" in memo
        assert set(office.view.read_here(last_applied)) == {("memos", 0), ("verdicts", 0)}
        for decision in decisions:
            office.append("decisions", decision)
        assert listed(office.get("/")) == ["SRP-3", "SRP-1", "SRP-2"]
        assert "Drafted 2 packets $300.00" in words(office.get("/"))
        assert "could not be read" not in words(office.get("/overview"))
    with served(tmp_path) as office:
        assert ("decisions", 0) in office.view.read_here(last_applied)
