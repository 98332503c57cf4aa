"""Statements from facts, with no command and no broker."""

import json
from datetime import UTC, date, datetime

from recoup.core.accounts.statement import days_for, report_of, table_of
from recoup.core.rules.register import RegisterRow
from recoup.intake.facts import read_fact
from tests.support.packets import CASES, PART, POLICY, SUPPLIER

OTHER, OTHER_PART = "Kestrel Valves", "04420-A"
ACTIVE = (RegisterRow(SUPPLIER, "active"), RegisterRow(OTHER, "active"))
SHARED = CASES / "accounts"
EXPECTED = [json.loads(each) for each in (SHARED / "expected.jsonl").read_text().splitlines()]
_NOW = datetime(2026, 12, 1, tzinfo=UTC)


def report(*facts, as_of="2026-07-01", register=ACTIVE):
    read = [read_fact(json.dumps(each).encode()) for each in facts]
    days = days_for(date.fromisoformat(as_of), _NOW.date(), in_files=True)
    return report_of(table_of(read, register, int(_NOW.timestamp() * 1000)), POLICY, days)


def statement(*facts, **options):
    (only,) = report(*facts, **options).statements
    return only


def only_line(*facts, **options):
    (only,) = statement(*facts, **options)["lines"]
    return only


def brief(line):
    """Its status, its worth, what is to draft, and each reason."""
    reasons = [line["gone"], *line["exclusions"], *(each["reason"] for each in line["open_questions"])]
    return line["status"], line["worth_cents"], line["draft_cents"], *dict.fromkeys(filter(None, reasons))


def briefs(*facts, **options):
    """Of every supplier's lines, in order."""
    return [brief(line) for each in report(*facts, **options).statements for line in each["lines"]]


def fact(kind, **fields):
    return {"kind": kind} | fields


def teardown(finding, claim="CLM-1", **more):
    return fact("teardown", claim=claim, finding=finding) | more


def notice(day, **more):
    return fact("notice", claim="CLM-1", supplier=SUPPLIER, date=day) | more


def reversal(**more):
    return fact("reversal", reference="R-1", claim="CLM-1") | more


def memo(number, day, *lines, **more):
    """Each line is cents for CLM-1, or a claim and cents, or a claim, part and cents."""
    rows = [each if isinstance(each, tuple) else ("CLM-1", each) for each in lines]
    listed = [{"claim": each[0], "part": each[1] if each[2:] else PART, "cents": each[-1]} for each in rows]
    return fact("issued", supplier=SUPPLIER, number=number, date=day, currency="USD", lines=listed) | more


def response(cents, number="DM-1", **more):
    return fact("response", supplier=SUPPLIER, number=number, claim="CLM-1", accepted_cents=cents) | more


def credit(cents, **more):
    paid = {"cents": cents, "currency": "USD", "date": "2026-06-20"}
    return fact("credit", supplier=SUPPLIER, reference="CN-1") | paid | more


def write_off(cents, number="DM-1"):
    return fact(
        "write_off", supplier=SUPPLIER, reference="WO-1", number=number, cents=cents, date="2026-06-25"
    )


def saved(path, *facts):
    path.write_text("".join(json.dumps(each) + "\n" for each in facts))
    return path


def assert_as_expected(output, as_of):
    """`output` is that of `--json` on the shared facts."""
    found = {(each["supplier"], each["currency"]): each for each in map(json.loads, output.splitlines())}
    due = {(each["supplier"], each["currency"]): each for each in EXPECTED if each["as_of"] == as_of}
    assert due
    assert found.keys() == due.keys()
    for key, expected in due.items():
        for name, value in expected.items():
            got = found[key][name]
            if name in ("lines", "memos"):
                got = sorted(str([each[field] for field in value[0]]) for each in got)
                value = sorted(str([each[field] for field in value[0]]) for each in value)
            assert got == value, (key, name)
