"""Credits since an upheld draft pay that draft first."""

import json
from pathlib import Path

import pytest

from recoup.intake.reviews import read_verdict
from tests.memos.bench import Bench
from tests.support.packets import line, packet, withdrawal


def owing(added, *credited):
    """A claim worth $240 and some worth $60 each, less these credits."""
    more = (line(f"CLM-{n}", parts_cents=10000, labour_cents=0) for n in range(1, added + 1))
    return packet(line("CLM-0"), *more, credits=[{"cents": cents} for cents in credited])


def upheld(source):
    bench = Bench()
    bench.memo_of(source)
    bench.verdict("upheld")
    return bench


def amounts(memo):
    return memo["total_cents"], memo["upheld_cents"], memo["upheld_paid_cents"], memo["new_cents"]


@pytest.mark.parametrize(
    ("first", "then", "expected", "words"),
    [
        (owing(0), owing(1, 24000), (6000, 24000, 24000, 6000), "in full. The whole total, $60.00, is new."),
        (owing(0), owing(1, 10000), (20000, 24000, 10000, 6000), "$140.00 of it unpaid. Only the difference"),
        (owing(0), owing(0, 10000), (14000, 24000, 10000, 0), "Nothing is new: the total is what is unpaid."),
        (owing(1), owing(0, 10000), (14000, 30000, 10000, -6000), "is $60.00 below what is unpaid."),
        (owing(0), owing(1, 27000), (3000, 24000, 24000, 3000), "in full and takes $30.00 off the rest."),
        (owing(0, 9000), owing(1, 9000), (21000, 15000, 0, 6000), "$150.00. Only the difference, $60.00,"),
        (owing(0, 9000), owing(1, 9000, 15000), (6000, 15000, 15000, 6000), "risen by $150.00"),
        (owing(0, 9000), owing(0), (24000, 15000, 0, 9000), "fallen by $90.00 since then. Only the diff"),
    ],
    ids=["paid", "part", "only paid", "lower", "overpaid", "old credit", "old and new", "old one removed"],
)
def test_what_is_new_after_a_credit(first, then, expected, words):
    bench = upheld(first)
    bench.restart()
    memo = bench.memo_of(then)
    assert amounts(memo) == expected
    assert words in memo["upheld_notice"]
    bench.restart()
    assert bench.draft() == []


def test_a_paid_memo_is_withdrawn_then_returns_for_an_added_claim_and_its_credit_may_go_again():
    bench = upheld(owing(0))
    paid = bench.memo_of(owing(0, 24000))
    assert (paid["status"], *amounts(paid)) == ("withdrawn", 0, 24000, 24000, 0)
    assert paid["upheld_notice"].endswith(
        "in full. The memo is now withdrawn, and the packet's figure is zero."
    )
    text = " ".join(bench.memo_of(owing(1, 24000))["text"].split())
    assert "Total $60.00 Less upheld and still unpaid $0.00 New in this revision $60.00" in text
    assert amounts(bench.memo_of(owing(1))) == (30000, 24000, 0, 6000)


def test_a_withdrawn_packet_is_not_said_to_have_lost_its_credits():
    notice = upheld(owing(0, 9000)).memo_of(withdrawal())["upheld_notice"]
    assert notice.endswith("$150.00. The memo is now withdrawn, so a person must look at what was upheld.")


@pytest.mark.parametrize(
    ("second", "third", "expected"),
    [
        (owing(1, 24000), owing(2, 24000), (12000, 6000, 0, 6000)),
        (owing(1, 24000), owing(2, 24000, 6000), (6000, 6000, 6000, 6000)),
        (owing(1), owing(2, 24000), (12000, 30000, 24000, 6000)),
    ],
)
def test_two_drafts_upheld_in_turn(second, third, expected):
    bench = upheld(owing(0))
    bench.memo_of(second)
    bench.verdict("upheld")
    assert amounts(bench.memo_of(third)) == expected


def test_a_stored_memo_that_took_a_credit_off_twice_is_revised_once():
    bench = Bench()
    stored = Path(__file__).parent / "v1" / "paid_and_added.jsonl"
    records = [json.loads(each) for each in stored.read_text().splitlines()]
    for record in records:
        value = json.dumps(record["value"]).encode()
        bench.append(record["topic"], read_verdict(value) if record["topic"] == "verdicts" else value)
    assert records[-1]["value"]["new_cents"] == -18000
    assert [(memo["revision"], memo["new_cents"]) for memo in bench.draft()] == [(3, 6000)]
    bench.restart()
    assert bench.draft() == []
