"""Facts written as the spreadsheets that people would keep."""

import csv
import json
from collections import defaultdict
from decimal import Decimal

from tests.support.packets import CASES

ACCOUNTS = CASES / "accounts"


def _flat(fact):
    """Groups become columns, and a memo a row for each line."""
    row = {name: value for name, value in fact.items() if name not in ("kind", "lines", "recorded")}
    row |= {f"{name} share": value for name, value in row.pop("shares", {}).items()}
    if factor := row.pop("technical_factor", None):
        row |= {"technical factor": "yes"} | factor
    if successors := row.pop("successors", None):
        row["successors"] = "; ".join(
            "{part} replaces {replaces} from {from}".format(**s) for s in successors
        )
    return [row | line for line in fact.get("lines", [{}])]


def _typed(row, currency):
    for name, value in row.items():
        if name.endswith("cents"):
            yield (
                name.removesuffix("cents").rstrip("_") or "amount",
                Decimal(value).scaleb(0 if currency == "JPY" else -2),
            )
        else:
            yield name, ", ".join(value) if isinstance(value, list) else value


def half_year_as_sheets(folder):
    """A file for each month and kind, oldest first. No row says when it was recorded."""
    facts = [json.loads(each) for each in (ACCOUNTS / "facts.jsonl").read_bytes().splitlines()]
    currencies = {each["supplier"]: each["currency"] for each in facts if each["kind"] == "agreement"}
    currencies |= {
        each["claim"]: each["currency"] for each in facts if each["kind"] == "claim" and "part" in each
    }
    sheets = defaultdict(list)
    for fact in sorted(facts, key=lambda each: each["recorded"]):
        currency = fact.get("currency") or currencies.get(fact.get("supplier") or fact.get("claim"))
        sheets[fact["recorded"][:7], fact["kind"]] += [dict(_typed(row, currency)) for row in _flat(fact)]
    paths = []
    for number, ((month, _), rows) in enumerate(sheets.items()):
        paths.append(folder / f"{month}-{number}.csv")  # the name does not give the kind away
        with paths[-1].open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, list(dict.fromkeys(name for row in rows for name in row)))
            writer.writeheader()
            writer.writerows(rows)
    return paths


def last_expected():
    expected = [json.loads(each) for each in (ACCOUNTS / "expected.jsonl").read_bytes().splitlines()]
    day = max(each["as_of"] for each in expected)
    return day, [each for each in expected if each["as_of"] == day]


def assert_as_expected(printed, expected, but=()):
    found = {(each["supplier"], each["currency"]): each for each in map(json.loads, printed.splitlines())}
    for due in expected:
        statement = found[due["supplier"], due["currency"]]
        rows = {(each["claim"], each["part"]): each for each in statement["lines"]}
        for each in due["lines"]:
            assert each.items() <= rows.pop((each["claim"], each["part"])).items(), each
        assert not rows
        names = due.keys() - {"lines", *but}
        assert {name: statement[name] for name in names} == {name: due[name] for name in names}
