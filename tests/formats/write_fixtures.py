"""Writes the fixtures of today's stored format: `python -m tests.formats.write_fixtures`.

Run it once for each new format number. Released fixtures stand for users' data and never change.
"""

import json
import sys
from itertools import count
from pathlib import Path
from unittest.mock import patch

from recoup.core.accounts.events import Proposed
from recoup.core.domain.reading import Tokens
from recoup.core.packets.codec import pack_event
from recoup.core.packets.events import Origin, Redecide, Reviewed, Upheld
from recoup.core.rules.register import RegisterRow
from recoup.core.rules.reviews import ReviewRequest
from recoup.core.step import transaction
from recoup.core.store.records import FORMAT
from recoup.kafka.identity import new_identity
from recoup.worker.changelog import stamped
from tests.simulation.partitions import Partitions
from tests.support.accounts import agreement, claim, issued
from tests.support.packets import (
    CASES,
    PART,
    POLICY,
    SUPPLIER,
    event,
    line,
    numbered,
    packet,
    reading,
    withdrawal,
)

OTHER = "Škoda Těsnění"
ROWS = [
    RegisterRow(SUPPLIER, "active"),
    RegisterRow(OTHER, "active"),
    RegisterRow(OTHER, "suspended", part="04420-A"),
    RegisterRow(OTHER, "disputed", packet_id="SRP-4"),
]
READ = reading((0, "rolled_up_line", "cracked"))._replace(tokens=Tokens(40, 30, 20, 10), cost_micro_usd=7)
REVIEWED = [
    packet(line(), line("CLM-2"), credits=[{"reference": "CN-1", "cents": -500}]),
    packet(line("CLM-20"), line("CLM-21"), packet_id="SRP-2"),
    packet(line("CLM-20"), packet_id="SRP-2"),
    numbered(3),
    packet(line("CLM-3"), packet_id="SRP-4"),
]

_PAID = {"supplier": SUPPLIER, "reference": "X-1", "cents": 1000, "date": "2026-06-06"}
FACTS = [
    agreement(technical_factor={"ntf_weight_pct": 50, "min_sample": 1}),
    {"kind": "teardown", "claim": "CLM-404", "finding": "NTF"},
    claim(),
    claim("CLM-2", currency="EUR"),
    claim("CLM-3", finding="it cracked", notified_date=None),
    {"kind": "rate", "from": "EUR", "to": "USD", "date": "2026-01-01", "rate": "1.1"},
    {"kind": "notice", "claim": "CLM-1", "supplier": SUPPLIER, "date": "2026-06-01"},
    {"kind": "reversal", "reference": "R-1", "claim": "CLM-1", "cents": 4000},
    issued(),
    {"kind": "response", "supplier": SUPPLIER, "number": "DM-1", "claim": "CLM-1", "accepted_cents": 20000},
    {"kind": "credit", "currency": "USD", "claim": "CLM-1"} | _PAID,
    {"kind": "write_off", "number": "DM-1"} | _PAID,
]


def events():
    sources = [
        numbered(1, supplier=OTHER, revision=2, credits=[{"reference": "CN-1", "cents": 500}]),
        withdrawal("SRP-2", supplier=OTHER),
        withdrawal("SRP-3", supplier=OTHER, revision=3),
        numbered(4, supplier=OTHER),
        packet(line("CLM-5"), line("CLM-6"), packet_id="SRP-5", supplier=OTHER),
        numbered(5, supplier=OTHER),
        numbered(7, supplier=OTHER, agreement=None),
        (CASES / "sample.txt").read_bytes(),
        # More packets with one claim than a page of a roll takes.
        *(packet(line("CLM-100"), packet_id=f"SRP-{number}") for number in range(100, 166)),
    ]
    made = [event(source, at, READ if at == 0 else None) for at, source in enumerate(sources)]
    return [*made, Redecide("request-1", POLICY.sha256)]


def write(folder):
    table, decisions, taken = {}, {}, events()

    def commit(opened):
        writes, outputs, made, _ = opened.close()
        table.update(writes)
        decisions.update({each.key: each.decision for each in made})
        return outputs

    opened = transaction.Transaction(table.get, POLICY)
    for offset, row in enumerate(ROWS):
        opened.take_row(offset, row)
    for offset, each in enumerate(taken):
        opened.take_event(offset, each)
        opened.work_queue()
    commit(opened)
    # The holder of the shared claim lets go, and the worker dies three steps into what follows.
    taken.append(event(withdrawal("SRP-100"), len(taken)))
    with patch.object(transaction, "_MAX_STEPS", 4):
        opened = transaction.Transaction(table.get, POLICY)
        opened.take_event(len(taken) - 1, taken[-1])
        opened.work_queue()
        unsent = commit(opened)

    records = stamped("state", 0, 0, table)
    fields = ["supplier", "packet_id", "version", "decision_id", "memo"]
    files = {
        "events": [pack_event(each).decode() for each in [*taken[:8], taken[-2]]],
        "changelog": [[each.key, each.value, each.headers] for each in records],
        "unsent": unsent,
        "published": [{name: each[name] for name in fields} for each in decisions.values()],
    }
    save(folder, files)


def save(folder, files):
    folder.mkdir(exist_ok=True)
    for name, rows in files.items():
        texts = [row if isinstance(row, str) else json.dumps(row, default=_text) for row in rows]
        (folder / f"{name}.jsonl").write_text("\n".join(texts) + "\n", encoding="utf-8")


def write_reviews(folder):
    """A second table, with what people say, and its changelog's first record."""
    table, decisions, said = new_identity(8), {}, []
    offsets = count()

    def take(each):
        opened = transaction.Transaction(table.get, POLICY)
        opened.take_row(0, ROWS[0])
        opened.take_event(next(offsets), each)
        commit = opened.close()
        table.update(commit.writes)
        decisions.update({made.key[1]: made.decision for made in commit.issued})

    def say(shape, packet_id, what):
        said.append(
            shape(SUPPLIER, packet_id, what, Origin("reviews", 0, len(said), 1_790_000_000_000, "{ÿ}"))
        )
        take(said[-1])

    def review(packet_id, verdict, findings=(), answers=()):
        seen = decisions[packet_id.lower()]["decision_id"]
        say(Reviewed, packet_id, ReviewRequest(seen, "Reviewer A", verdict, "why", findings, answers))

    for at, source in enumerate(REVIEWED):
        take(event(source, at, READ if source["packet_id"] == "SRP-2" else None))
    review("SRP-1", "corrected", [("CLM-2", "customer_induced")], [("negative_credit", None)])
    review("SRP-2", "corrected", [(0, "supplier_defect")], [("claims_dropped", None)])
    review("SRP-3", "confirmed")
    say(Upheld, "SRP-3", 1)
    review("SRP-3", "flagged")
    say(Upheld, "SRP-404", None)  # refused, and so left in the outbox
    rows = {
        "reviews-changelog": [[each.key, each.value, each.headers] for each in stamped("state", 0, 0, table)],
        "reviews-events": [pack_event(each).decode() for each in said],
        "reviews-published": list(decisions.values()),
    }
    save(folder, rows)


def write_accounts(folder):
    """A third table, with every kind of record that accounts store, and work left half done."""
    world = Partitions(size=1)
    world.register.append(ROWS[0])
    world.send(*FACTS)
    world.review(
        supplier=SUPPLIER, claim="CLM-2", part=PART, reviewer="Reviewer A", reason="why", verdict="flagged"
    )
    world.route(Proposed(SUPPLIER, "CLM-3", "it cracked", reading((0, "supplier_defect", "cracked"))))
    world.settle()
    world.read(world.append(FACTS[0] | {"share_pct": 70}))
    world.round(0)
    rows = {
        "accounts-changelog": [
            [each.key, each.value, each.headers] for each in stamped("state", 0, 0, world.tables[0])
        ],
        "accounts-events": [each.decode() for each in world.cases[0]],
        "accounts-published": list(world.current("lines").values()),
    }
    save(folder, rows)


def _text(value):
    return value.decode() if isinstance(value, bytes) else list(value)


if __name__ == "__main__":
    target = Path(__file__).parent / f"v{FORMAT}"
    if any(target.glob("*")):
        sys.exit(f"{target} is already written. A changed format needs a new number.")
    write(target)
    write_reviews(target)
    write_accounts(target)
