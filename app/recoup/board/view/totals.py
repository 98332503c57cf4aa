"""The overview's sums. Currencies are never added together."""

from collections import Counter, defaultdict
from sqlite3 import Connection, Row
from typing import NamedTuple, get_args

from recoup.core.domain.vocabulary import Exclusion

MAX_SUPPLIERS = 15
SPEND_DAYS = 14


class Standing(NamedTuple):
    packets: Counter[str]  # by memo
    cents: dict[str, Counter[str]]  # by currency, then position
    part_drafted: int  # drafts that keep lines out
    kept_out_cents: dict[str, int]  # their pending money, by currency


class SupplierMoney(NamedTuple):
    name: str | None  # None for all those past the largest
    cents: Counter[str]  # by position


class Spend(NamedTuple):
    label: str
    calls: int
    unpriced: int
    input_tokens: int
    output_tokens: int
    micro_usd: int


def standing(db: Connection) -> Standing:
    packets: Counter[str] = Counter()
    cents: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for row in _totals(db, "exclusion"):
        packets[row["memo"]] += row["packets"]
        if row["currency"]:
            cents[row["currency"]].update(_positions(row))
    drafts = _totals(db, "part_drafted")
    kept_out = {row["currency"]: int(row["pending"]) for row in drafts}
    return Standing(packets, dict(sorted(cents.items())), sum(row["packets"] for row in drafts), kept_out)


def memo_mix(db: Connection) -> dict[str, Counter[str]]:
    mix: dict[str, Counter[str]] = {name: Counter() for name in get_args(Exclusion)}
    for row in _totals(db, "exclusion"):
        mix.setdefault(row["key"], Counter())[row["memo"]] += row["packets"]
    return {name: counts for name, counts in mix.items() if counts}


def money_by_supplier(db: Connection) -> dict[str, list[SupplierMoney]]:
    """By currency, largest first."""
    found: defaultdict[str, dict[str, SupplierMoney]] = defaultdict(dict)
    for row in _totals(db, "supplier"):
        if row["currency"]:
            money = found[row["currency"]].setdefault(row["key"], SupplierMoney(row["label"], Counter()))
            money.cents.update(_positions(row))
    return {currency: _largest(list(found[currency].values())) for currency in sorted(found)}


def spend_by(db: Connection, column: str) -> list[Spend]:
    sums: dict[str, list[int]] = {}
    for row in db.execute("SELECT * FROM spend"):
        before = sums.get(row[column], [0] * len(Spend._fields[1:]))
        sums[row[column]] = [
            had + int(row[name]) for had, name in zip(before, Spend._fields[1:], strict=True)
        ]
    return [Spend(label, *amounts) for label, amounts in sorted(sums.items())]


def unreadable(db: Connection) -> list[Row]:
    return db.execute("SELECT topic, records FROM unreadable ORDER BY topic").fetchall()


def _totals(db: Connection, kind: str) -> list[Row]:
    return db.execute("SELECT * FROM totals WHERE kind = ? AND packets > 0", [kind]).fetchall()


def _positions(row: Row) -> dict[str, int]:
    return {
        row["memo"]: int(row["figure"]),
        "pending": int(row["pending"]),
        "below zero": int(row["below_zero"]),
    }


def _largest(suppliers: list[SupplierMoney]) -> list[SupplierMoney]:
    suppliers.sort(key=lambda each: (-sum(map(abs, each.cents.values())), each.name))
    others: Counter[str] = Counter()
    for each in suppliers[MAX_SUPPLIERS:]:
        others.update(each.cents)
    return suppliers[:MAX_SUPPLIERS] + ([SupplierMoney(None, others)] if others else [])
