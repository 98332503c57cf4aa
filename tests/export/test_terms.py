"""The export under more than a flat share."""

from collections import Counter
from datetime import datetime
from decimal import Decimal

import pytest

from recoup.core.domain.packet import ClaimLine
from recoup.export.reconciliation import reconcile
from tests.export.test_formats import book_of, cells, csv_rows
from tests.support.agreements import CAPPED, PHRASE, WORKED, case_decisions, under
from tests.support.packets import decide, line, numbered, packet

EUROS = {"currency": "EUR", "rate": "0.5"}
REVERSAL = line(parts_cents=-30000, labour_cents=-10000, **EUROS)


def taken(*decisions):
    return {row["term"]: row["taken_off"] for row in csv_rows(*decisions, kind="term")}


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (WORKED, (80224, 38364, 0, 0, 0, 41860)),
        (CAPPED, (30000, 15000, 0, 0, 0, 15000)),
        (under({"other_recoverable": True}, line(other_cents=5000)), (45000, 18000, 0, 0, 0, 27000)),
        (under({"labour_recoverable": False}, line(**EUROS)), (20000, 6000, 5000, 0, 0, 9000)),
        (under({"labour_recoverable": False}, line(**EUROS), REVERSAL), (0, 0, 0, 0, 0, 0)),
        (packet(line(finding="NFF", **EUROS)), (20000, 0, 20000, 0, 0, 0)),
        (packet(line(currency="JPY")), (0, 0, 0, 0, 0, 0)),
        (under({"parts_basis": "net"}), (40000, 40000, 0, 0, 0, 0)),
    ],
)
def test_each_cent_lands_in_the_packets_currency(source, expected):
    assert reconcile(decide(source)) == expected


def test_each_limit_shows_what_it_took_off():
    assert taken(decide(WORKED)) == {
        "rate": "0.00",
        "parts_basis": "147.20",
        "handling_pct": "-55.20",
        "standard_time": "66.24",
        "labour_rate_cap_cents": "46.00",
        "share": "179.40",
    }
    limited = decide(
        under({"max_distance": 9, "parts_basis": "net"}, line(distance=10), line("B", distance=1))
    )
    assert taken(limited, decide(numbered(2, agreement=None))) == {
        "max_distance": "400.00",
        "not_priced": "400.00",
    }


def test_the_cases_add_up_across_and_by_term():
    decisions = [*case_decisions(), decide(under({"labour_recoverable": False}))]
    sums = Counter()
    for row in csv_rows(*decisions):
        group = row["row_kind"], row["currency"], row["memo"]
        if row["taken_off"]:
            sums[group] += Decimal(row["taken_off"])
        elif row["paid"]:
            kept = Decimal(row["oem_share"]) + Decimal(row["excluded"])
            assert Decimal(row["paid"]) == kept + sum(
                Decimal(row[name]) for name in ("pending", "credited", "recoverable")
            )
            sums[group] += kept
    totals = {group[1:]: amount for group, amount in sums.items() if group[0] == "total"}
    assert len(totals) > 3
    for kind in ("term", "decision", "line"):
        assert {group: sums[kind, *group] for group in totals} == totals
    assert sums["step", "USD", "DRAFT"] == totals["USD", "DRAFT"] - 220  # the flat packet has no steps


def test_a_lines_own_amounts_stay_out_of_the_packets_columns():
    source = WORKED | {"lines": [WORKED["lines"][0] | {"paid_date": "2026-05-20"}]}
    book = book_of(decide(source))
    row = {name: cell.value for name, cell in cells(book["Schedule"])[0].items()}
    assert (row["currency"], row["paid"], row["parts_paid"], row["labour_paid"]) == (
        "USD",
        802.24,
        None,
        None,
    )
    assert (row["claim_currency"], row["claim_parts"], row["claim_parts_net"]) == ("EUR", 560, 400)
    assert (row["claim_labour_hours"], row["claim_paid_date"]) == (2.6, datetime(2026, 5, 20))
    assert f"{PHRASE}: -$112.24 = $598.00" in row["workings"]
    assert list(row).index("claim_status") + len(ClaimLine._field_defaults) == len(row)
    assert "labour rate cap: $95.00" in cells(book["Decisions"])[0]["terms"].value


def test_a_later_releases_term_and_step_are_shown():
    decision = decide(CAPPED)
    decision["agreement"]["deductible_cents"] = 4000
    decision["lines"][0]["steps"][-1]["term"] = "deductible_cents"
    assert taken(decision)["deductible_cents"] == "40.00"
    assert "deductible: $40.00" in csv_rows(decision, kind="decision")[0]["terms"]
