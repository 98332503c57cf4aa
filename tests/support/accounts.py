"""Facts to order, and the audit of what a stream published of them."""

from recoup.core.domain.names import fold
from tests.support.packets import PART, SUPPLIER, line, terms

_ENVELOPE = {"schema_version", "version", "line_id", "statement_id"}


def agreement(**changes):
    return {"kind": "agreement", "supplier": SUPPLIER, "currency": "USD"} | terms(**changes)


def claim(name="CLM-1", **changes):
    """Worth 24,000 cents as it stands."""
    return {"kind": "claim", "supplier": SUPPLIER, "currency": "USD"} | line(name, **changes)


def issued(cents=24000, **changes):
    lines = [{"claim": "CLM-1", "part": PART, "cents": cents}]
    memo = {"supplier": SUPPLIER, "number": "DM-1", "date": "2026-06-05", "currency": "USD", "lines": lines}
    return {"kind": "issued"} | memo | changes


def assert_published_as(statements, lines, totals):
    """`statements` are due; `lines` and `totals` are the current messages. All are by their topic's key."""
    due = {
        (key[0], fold(each["claim"]), fold(each["part"])): each
        for key, statement in statements.items()
        for each in statement["lines"]
    }
    assert due.keys() <= lines.keys(), "a line was never published"
    for key, each in lines.items():
        if key in due:
            assert not (wrong := _differences(each, due[key])), (key, wrong)
        else:
            assert (each["status"], each["draft_cents"], each["billed_cents"]) == ("excluded", 0, 0), key
        if each["status"] != "pending":
            assert each["billed_cents"] + each["draft_cents"] + each["held_cents"] == each["worth_cents"], key
    assert_totals_are(statements, totals)


def assert_totals_are(statements, totals):
    assert statements.keys() <= totals.keys(), "a statement was never published"
    for key, each in totals.items():
        if key in statements:
            assert not (wrong := _differences(each, statements[key])), (key, wrong)
        else:
            assert not any(each[f"{name}_cents"] for name in ("draft", "held", "pending", "open")), key


def _differences(message, due):
    return {
        name: (message[name], due[name]) for name in message.keys() - _ENVELOPE if message[name] != due[name]
    }
