import json

import pytest

from recoup.memos.records import read_decision
from tests.memos.bench import Bench
from tests.support.later_release import later_decision
from tests.support.packets import line, packet


def test_a_decision_with_unknown_words_is_drafted_and_its_memo_read_back():
    bench = Bench()
    bench.append("decisions", json.dumps(later_decision()).encode())
    (memo,) = bench.draft()
    text = " ".join(memo["text"].split())
    assert "Some lines are left out" in text
    assert "CLM-2: below threshold" in text
    assert "Schedule $240.00 Other terms -$40.00 Less prior credits $0.00 Total $200.00" in text
    bench.append("decisions", json.dumps(later_decision("HOLD") | {"version": 2}).encode())
    assert [each["status"] for each in bench.draft()] == ["withdrawn"]


@pytest.mark.parametrize("change", [{"memo": "SENT"}, {"exclusion": 7}, {"recoverable_cents": "200"}])
def test_an_unknown_memo_or_a_wrong_type_is_not_a_decision(change):
    with pytest.raises(ValueError, match=next(iter(change))):
        read_decision(json.dumps(later_decision() | change).encode())


def test_a_memo_shows_its_decisions_warnings():
    bench = Bench()
    decision = bench.decide(packet(line(repair_date="2026-04-20")))
    (memo,), (warning,) = bench.draft(), decision["warnings"]
    assert memo["warnings"] == [warning]
    assert f"\nWARNINGS\n  {warning['message']}\n" in memo["text"]
    assert "WARNINGS" not in bench.memo_of(packet())["text"]
