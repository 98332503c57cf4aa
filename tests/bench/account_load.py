"""Facts without end, cut from the half-year in tests/cases/accounts."""

import json
from collections import defaultdict

from tests.bench.load import SUPPLIERS
from tests.support.packets import CASES

LARGE, SMALL = "Large Supplier", "Small Supplier"
EVERYONE = [LARGE, SMALL, *SUPPLIERS]
SMALL_CLAIMS = 200
_CLAIMS_PER_MEMO, _MEMO_LINES = 5000, 100

_CASE = [json.loads(row) for row in (CASES / "accounts/facts.jsonl").read_bytes().splitlines()]
_STORIES = defaultdict(list)  # each claim, with its corrections, teardown, notice and reversals
for _fact in _CASE:
    if _fact["kind"] in ("claim", "teardown", "notice", "reversal"):
        _STORIES[_fact["claim"]].append(_fact)
_TEMPLATES = [story for story in _STORIES.values() if any("parts_cents" in fact for fact in story)]


def terms():
    """Every supplier has all six kinds of agreement, so the large one has a technical factor too."""
    yield from (fact for fact in _CASE if fact["kind"] == "rate")
    for supplier in EVERYONE:
        yield from (fact | {"supplier": supplier} for fact in _CASE if fact["kind"] == "agreement")


def claims(numbers, as_history=False):
    """History is loaded as a department would: one row a claim, with its finding and notice."""
    for number in numbers:
        own = {"claim": f"C{number}", "supplier": _supplier(number)}
        for fact in [_as_one_fact(_template(number))] if as_history else _template(number):
            copy = fact | {name: value for name, value in own.items() if name in fact}
            if "reference" in fact:
                copy["reference"] = f"{fact['reference']}-{number}"
            if "parts_cents" in fact:
                copy["parts_cents"] += number % 97
            yield copy
        if number % _CLAIMS_PER_MEMO == 2 * _MEMO_LINES:
            yield from _memo(number)


def probes(serial):
    """Single facts, each of which changes the large supplier's statement. B100 has the technical factor."""
    claim = {
        "kind": "claim",
        "claim": f"PROBE-{serial}",
        "supplier": LARGE,
        "part": "B100",
        "currency": "EUR",
        "repair_date": "2026-03-02",
        "paid_date": "2026-03-20",
        "notified_date": "2026-04-01",
        "in_service_date": "2025-06-01",
        "parts_cents": 50_000,
        "parts_net_cents": 40_000,
        "labour_cents": 10_000,
    }
    return {
        "claim": claim,
        "teardown that moves a factor": {"kind": "teardown", "claim": claim["claim"], "finding": "CID"},
        "credit": _credit(LARGE, f"PROBE-{serial}", 100, "USD"),
    }


def marker(supplier, serial):
    """Its statement in francs then has `serial` as `unapplied_cents`."""
    return _credit(supplier, "MARKER", serial, "CHF")


def _supplier(number):
    if number % 2:
        return LARGE
    return SMALL if number < 2 * SMALL_CLAIMS else SUPPLIERS[number // 2 % len(SUPPLIERS)]


def _template(number):
    return _TEMPLATES[number // 2 % len(_TEMPLATES)]


def _as_one_fact(story):
    said = {fact["kind"]: fact for fact in story if not fact.get("deleted")}
    finding = {"finding": said["teardown"]["finding"]} if "teardown" in said else {}
    return said["claim"] | finding | ({"notified_date": said["notice"]["date"]} if "notice" in said else {})


def _memo(number):
    parts = {
        each: next(fact["part"] for fact in _template(each) if "parts_cents" in fact)
        for each in range(number - 2 * _MEMO_LINES + 1, number, 2)
    }
    memo = {"supplier": LARGE, "number": f"DM-{number}"}
    lines = [
        {"claim": f"C{each}", "part": part, "cents": 20_000}
        for each, part in parts.items()
        if part[0] not in "BF"  # those are not in dollars
    ]
    yield {"kind": "issued", **memo, "date": "2026-07-10", "currency": "USD", "lines": lines}
    yield {"kind": "response", **memo, "claim": lines[0]["claim"], "accepted_cents": 10_000}
    yield _credit(LARGE, f"CN-{number}", 500_000, "USD") | memo


def _credit(supplier, reference, cents, currency):
    named = {"kind": "credit", "supplier": supplier, "reference": reference}
    return named | {"cents": cents, "currency": currency, "date": "2026-08-01"}
