"""Packets under more than a flat share, for the tests of what shows them."""

import json
from functools import cache
from pathlib import Path

from recoup.core.step.offline import decide_all
from recoup.intake.register import read_register_file
from recoup.runtime.policy_file import load_policy
from tests.support.packets import CASES, event, line, packet, terms

TERMS = CASES / "terms"
BY_LINE = load_policy(Path("sra-2026-by-line"))
HALF = dict.fromkeys(["no_fault_found", "customer_induced", "install_error", "not_analysed"], 50)
PHRASE = "2.6 h at €120.00, allowed 2.0 h at €95.00"


def under(options, *lines, **changes):
    return packet(*lines, agreement=terms(**options), **changes)


# Paid €872.00, which is $802.24, and worth $418.60.
WORKED = under(
    {
        "share_pct": 70,
        "parts_basis": "net",
        "handling_pct": 15,
        "standard_time": True,
        "labour_rate_cap_cents": 9500,
    },
    line(
        parts_cents=56000,
        parts_net_cents=40000,
        labour_cents=31200,
        labour_hours="2.6",
        standard_hours=2,
        currency="EUR",
        rate="0.92",
    ),
)
# $240.00 capped at $200.00, and then a quarter of it reversed.
CAPPED = under({"cap_per_claim_cents": 20000}, line(), line(parts_cents=-10000, labour_cents=0))


def case_packets():
    return (TERMS / "packets.jsonl").read_bytes().splitlines()


def case_lines():
    return [json.loads(row) for row in (TERMS / "expected.jsonl").read_text().splitlines()]


@cache
def case_decisions():
    events = [event(row, at) for at, row in enumerate(case_packets())]
    return [*map(json.loads, decide_all(events, BY_LINE, read_register_file(TERMS / "register.jsonl")))]
