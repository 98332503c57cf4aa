"""The audit of accounts finds each harm that it names."""

import json
import random

import pytest

from tests.chaos.account_audit import harms, offline_statements
from tests.chaos.fact_workload import ACCOUNTS, FactWorkload


@pytest.fixture(scope="module")
def offline():
    return offline_statements(FactWorkload(random.Random(1), 4).rest(), dict.fromkeys(ACCOUNTS, "active"))


def found(offline, spoil_lines=list, spoil_statements=list):
    """The harms in a faultless run's records, once they are spoilt. Each is published twice."""
    drafted_first = sorted(
        (line for each in offline for line in each["lines"]), key=lambda line: -line["draft_cents"]
    )
    lines = [line | {"line_id": f"L{n}", "version": 1} for n, line in enumerate(drafted_first)]
    statements = [
        {name: each[name] for name in each if name not in ("lines", "adjustments", "waiting", "warnings")}
        | {"statement_id": f"S{n}", "version": 1}
        for n, each in enumerate(offline)
    ]
    records = (2 * list(map(json.dumps, each)) for each in (spoil_lines(lines), spoil_statements(statements)))
    return {name for name, keys in harms(*records, offline).items() if keys}


def test_identical_duplicates_are_no_harm(offline):
    assert found(offline) == set()


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"version": 3, "line_id": "new"}, {"lost versions"}),
        ({"line_id": "new"}, {"versions used twice"}),
        ({"version": 2}, {"differing duplicates"}),
        ({"version": 2, "line_id": "new", "cause": "stale"}, {"wrong lines"}),
        ({"version": 2, "line_id": "new", "held_cents": 1}, {"wrong lines", "unbalanced lines"}),
        ({"line_id": "new", "supplier": "The One It Moved From"}, {"wrong lines"}),
    ],
)
def test_a_spoilt_line_is_found(offline, change, expected):
    assert found(offline, lambda lines: [*lines, lines[0] | change]) == expected


def test_a_lost_line_and_a_lost_or_stale_statement_are_found(offline):
    assert found(offline, lambda lines: lines[1:]) == {"wrong lines"}
    assert found(offline, list, lambda all_: all_[1:]) == {"wrong statements"}
    assert found(offline, list, lambda all_: [all_[0] | {"open_cents": -1}, *all_[1:]]) == {
        "wrong statements"
    }
