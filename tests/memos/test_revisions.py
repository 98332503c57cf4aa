import json
import random

import pytest

from recoup.core.domain.memo import memo_id_for
from recoup.core.errors import Refusal
from recoup.intake.reviews import read_verdict
from tests.memos.bench import Bench, claims, held
from tests.support.packets import withdrawal


@pytest.fixture
def bench():
    return Bench()


def amounts(memo):
    return memo["total_cents"], memo["upheld_cents"], memo["new_cents"]


def test_one_memo_follows_its_packet_through_revision_hold_return_and_withdrawal(bench):
    steps = [held(), claims(1), claims(2), held(), held(), claims(3), withdrawal()]
    seen = [(bench.decide(step), bench.draft()) for step in steps]
    assert [[(memo["status"], memo["revision"]) for memo in memos] for _, memos in seen] == [
        [],
        [("draft", 1)],
        [("draft", 2)],
        [("withdrawn", 3)],
        [],
        [("draft", 4)],
        [("withdrawn", 5)],
    ]
    assert all(memo["decision_id"] == decision["decision_id"] for decision, memos in seen for memo in memos)
    assert len({memo["memo_id"] for memo in bench.memos}) == 1


def test_a_backlog_drafts_only_what_is_current(bench):
    bench.decide(claims(1))
    bench.decide(held())
    assert bench.draft() == []
    bench.decide(claims(2))
    assert amounts(bench.memo_of(claims(3))) == (72000, None, 72000)


def test_a_withdrawal_goes_before_the_draft_that_takes_its_claim(bench):
    bench.memo_of(claims(1))
    bench.decide(claims(1, packet_id="SRP-2"))
    bench.decide(withdrawal())
    assert [(memo["packet_id"], memo["status"]) for memo in bench.draft()] == [
        ("SRP-1", "withdrawn"),
        ("SRP-2", "draft"),
    ]


@pytest.mark.parametrize(
    ("count", "new_cents", "words"),
    [
        (3, 24000, "Only the difference, $240.00, is new"),
        (2, 0, "Nothing is new: the total is unchanged"),
        (1, -24000, "Nothing is new: the total is $240.00 lower"),
    ],
)
def test_an_upheld_memo_that_returns_says_so_first_and_only_the_difference_is_new(
    bench, count, new_cents, words
):
    bench.memo_of(claims(2))
    bench.verdict("upheld")
    assert bench.draft() == []
    bench.memo_of(held())
    memo = bench.memo_of(claims(count))
    assert amounts(memo) == (count * 24000, 48000, new_cents)
    assert memo["text"].startswith(
        "Already upheld: the supplier upheld an earlier draft of this memo, for $480.00."
    )
    assert words in memo["upheld_notice"]


def test_a_late_verdict_revises_the_memo_and_the_latest_counts(bench):
    bench.memo_of(claims(1))
    bench.memo_of(claims(2))
    bench.verdict("upheld", version=1)
    assert [amounts(memo) for memo in bench.draft()] == [(48000, 24000, 24000)]
    bench.verdict("upheld", version=1)
    assert bench.draft() == []
    bench.verdict("disputed", version=1)
    assert [(memo["revision"], *amounts(memo)) for memo in bench.draft()] == [(4, 48000, None, 48000)]


def test_a_second_upheld_draft_moves_the_baseline_and_is_not_itself_rewritten(bench):
    for count in (1, 2):
        bench.memo_of(claims(count))
        bench.verdict("upheld")
        assert bench.draft() == []
    bench.verdict("upheld", version=1)
    assert amounts(bench.memo_of(claims(3))) == (72000, 48000, 24000)


def test_a_verdict_with_no_version_is_about_the_memo_that_the_supplier_could_have_seen(bench):
    bench.memo_of(claims(1))
    bench.decide(claims(2))
    bench.verdict("upheld")
    assert [amounts(memo) for memo in bench.draft()] == [(48000, 24000, 24000)]


@pytest.mark.parametrize("version", [None, 1, 99])
def test_a_draft_upheld_before_any_drafter_ran_is_not_claimed_again(bench, version):
    bench.decide(claims(1))
    bench.verdict("upheld", version)
    bench.decide(claims(2))
    assert amounts(bench.memo_of(claims(3))) == (72000, 24000, 48000)


@pytest.mark.parametrize("version", [None, 1])
def test_a_verdict_from_before_any_draft_counts_for_nothing(bench, version):
    bench.verdict("upheld", version)
    bench.memo_of(claims(1))
    assert amounts(bench.memo_of(claims(2))) == (48000, None, 48000)


def test_amounts_in_two_currencies_are_not_subtracted(bench):
    bench.memo_of(claims(1))
    bench.verdict("upheld")
    memo = bench.memo_of(claims(2, currency="EUR"))
    assert amounts(memo) == (48000, 24000, None)
    assert "for $240.00. This one is in another currency" in memo["text"]


def test_a_drafter_that_is_behind_never_takes_a_memo_back_to_an_older_decision(bench):
    bench.memo_of(claims(1))
    bench.memo_of(held())
    bench.restart(lambda log: [log[0], *(record for record in log if record[0] == "memos")])
    assert bench.draft() == []


@pytest.mark.parametrize("seed", range(20))
def test_duplicates_replays_and_restarts_change_no_memo(seed):
    chance, calm, shaken = random.Random(seed), Bench(), Bench()

    def interleaved(log):
        turn = chance.sample(["decisions", "memos", "verdicts"], 3)
        return sorted(log, key=lambda record: turn.index(record[0]))

    for _ in range(14):
        source = chance.choice([claims(1), claims(2), claims(3), held(), withdrawal(), None, None])
        said = chance.choice(["upheld", "upheld", "disputed"]), chance.choice([None, None, 1, 2, 3])
        for bench in (calm, shaken):
            bench.decide(source) if source else bench.verdict(*said)
        if chance.random() < 0.6:
            if chance.random() < 0.5:
                shaken.restart(interleaved)
            for topic, value, at in chance.choices(shaken.log, k=3):
                shaken.take(topic, value, at if topic == "verdicts" else 10**6)
            assert shaken.draft() == calm.draft()
    assert shaken.draft() == calm.draft()
    assert [memo["revision"] for memo in calm.memos] == list(range(1, len(calm.memos) + 1))
    shaken.restart(interleaved)
    assert shaken.draft() == []


@pytest.mark.parametrize("earlier", [[], ["upheld"]])
@pytest.mark.parametrize("verdict", ["disputed", "withdrawn"])
def test_a_verdict_against_a_later_draft_leaves_an_earlier_one_upheld(bench, earlier, verdict):
    bench.memo_of(claims(1))
    bench.verdict("upheld")
    bench.memo_of(claims(2))
    for said in (*earlier, verdict):
        bench.verdict(said)
    assert amounts(bench.memo_of(claims(3))) == (72000, 24000, 48000)


def test_a_withdrawn_memo_says_what_stands_upheld_whenever_the_verdict_comes(bench):
    bench.memo_of(claims(1))
    bench.verdict("upheld")
    memo = bench.memo_of(held())
    assert (memo["status"], *amounts(memo)) == ("withdrawn", 0, 24000, 0)
    assert memo["text"].startswith("Already upheld")
    assert "$240.00" in memo["upheld_notice"]
    bench.decide(withdrawal())
    assert bench.draft() == []
    for verdict, upheld_cents in [("disputed", None), ("upheld", 24000)]:
        bench.verdict(verdict)
        assert [(each["status"], each["upheld_cents"]) for each in bench.draft()] == [
            ("withdrawn", upheld_cents)
        ]


def test_a_verdict_that_names_another_packets_memo_is_refused():
    said = {
        "supplier": "ACME",
        "packet_id": "srp-1",
        "verdict": "upheld",
        "memo_id": memo_id_for("Acme", "SRP-1"),
    }
    assert read_verdict(json.dumps(said).encode()).memo_id == said["memo_id"]
    with pytest.raises(Refusal, match="memo_id"):
        read_verdict(json.dumps(said | {"packet_id": "SRP-2"}).encode())
