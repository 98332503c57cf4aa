"""`recoup facts load` on real Kafka."""

import json
from collections import Counter

import pytest

from tests.support.accounts import claim
from tests.support.fact_sheets import ACCOUNTS, assert_as_expected, half_year_as_sheets, last_expected
from tests.support.packets import ROOT
from tests.worker.conftest import stream

__all__ = ["stream"]

EXAMPLES = ROOT / "examples"


def load(stream, *arguments, status=0):
    result = stream.run("facts", "load", "--json", *arguments)
    assert result.returncode == status, result.stderr
    counts = Counter()
    for each in map(json.loads, result.stdout.splitlines()):
        counts.update({fate: count for fate, count in each.items() if fate != "kind"})
    return +counts


def saved(path, text):
    path.write_text(text)
    return path


def test_a_file_loaded_again_never_undoes_a_correction(stream, tmp_path):
    first = EXAMPLES / "accounts" / "claims-2026-01.csv"
    corrected = saved(tmp_path / "corrected.csv", first.read_text().replace("1300.00", "1200.00"))
    assert load(stream, first) == {"sent": 3}
    assert load(stream, corrected) == {"sent": 1, "unchanged": 2}
    again = stream.run("facts", "load", first)
    assert "2 unchanged, 1 held back" in again.stdout
    assert "row 2: claim w-1001 was held back" in again.stderr
    assert load(stream, first, "--revision", 1) == {"sent": 3}
    records = [each for each in stream.records("facts", 7) if b"W-1001" in each.value()]
    assert [json.loads(each.value())["lines"][0]["parts_cents"] for each in records] == [
        130000,
        120000,
        130000,
    ]
    assert len({each.partition() for each in records}) == 1


def test_a_file_with_a_bad_row_sends_nothing_and_the_others_go_on(stream, tmp_path):
    bad = saved(tmp_path / "bad.csv", "claim,supplier,date\nW-1,A,2026-03-01\nW-2,A,soon\n")
    assert load(stream, bad, EXAMPLES / "agreements.csv", status=1) == {"sent": 1}
    assert [each["kind"] for each in stream.values("facts", 1)] == ["agreement"]


def test_claims_take_the_currency_of_an_agreement_on_the_topic_and_keep_their_corrections(stream, tmp_path):
    first = EXAMPLES / "claims.csv"
    corrected = saved(tmp_path / "corrected.csv", first.read_text().replace("1300.00", "1200.00"))
    assert load(stream, first) == {"sent": 2}
    load(stream, EXAMPLES / "agreements.csv")
    assert load(stream, corrected) == {"sent": 2}
    assert load(stream, first) == {"unchanged": 1, "held_back": 1}
    lines = [each["lines"][0] for each in stream.values("facts", 5) if each["kind"] == "claim"]
    assert sorted(each["currency"] for each in lines) == ["USD", "USD", "XXX", "XXX"]


def test_a_rejected_fact_is_resent_once_and_never_over_a_newer_one(stream, tmp_path):
    stream.worker()
    stream.send("facts", claim("A", parts_cents="lots"))
    stream.records("rejected", 1)
    stream.send("facts", claim("B"))
    number = json.loads(stream.run("rejected", "list", "--json").stdout)["id"]

    def resend(*fact):
        given = ("--file", saved(tmp_path / "fact.json", json.dumps(*fact))) if fact else ()
        result = stream.run("rejected", "resend", number, *given)
        return result.stdout + result.stderr

    assert "it would be rejected again" in resend()
    assert "which it would replace, is newer" in resend(claim("B", parts_cents=1))
    assert "Resent 1 record" in resend(claim("A"))
    assert "not needed" in resend(claim("A"))
    assert len(stream.records("facts", 3)) == 3


@pytest.mark.slow
def test_the_half_year_as_monthly_sheets_some_twice_and_out_of_order(stream, tmp_path):
    (tmp_path / "sheets").mkdir()
    paths = half_year_as_sheets(tmp_path / "sheets")
    stream.worker()
    stream.send("register", *(ACCOUNTS / "register.jsonl").read_bytes().splitlines())
    for months in (["2025"], ["2026-05", "2026-03"], ["2026-1", "2026-08", "2026-01"], ["2026-0"]):
        load(stream, *(path for month in months for path in paths if path.name.startswith(month)))
    assert "sent" not in load(stream, *reversed(paths))
    stream.settle()
    # The broker's clock says when these were recorded, so the statement is today's, and older by age.
    printed = stream.run("statement", "--json").stdout
    assert_as_expected(printed, last_expected()[1], but=("as_of", "ageing_cents"))
