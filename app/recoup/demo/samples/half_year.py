"""Half a year of three suppliers' facts, up to a given day: claims, notices, memos and what came of them."""

from collections.abc import Iterator
from datetime import date, timedelta
from random import Random
from typing import Any, NamedTuple

import orjson

from recoup.core.rules.register import RegisterRow

Fact = dict[str, Any]


class _Supplier(NamedTuple):
    name: str
    part: str
    currency: str
    share_pct: int
    unpaid_memos: int  # the latest ones


_SUPPLIERS = (
    _Supplier("Brackwell Pumps", "BP-410", "USD", 100, 1),
    _Supplier("Kestrin Lighting", "KL-220", "USD", 50, 4),
    _Supplier("Vellmar Dichtungen", "VD-735", "EUR", 75, 2),
)
# Times are in days before today.
_REPAIRS = range(180, 10, -5)
_MEMOS = (140, 110, 80, 50, 20)
_PAID_AFTER, _NOTICE_AFTER, _NOTICE_WINDOW = 7, 15, 90
_FORGOTTEN = 85  # the repair that nobody gave notice of


class HalfYear(NamedTuple):
    register: list[RegisterRow]
    facts: list[bytes]
    memo_count: int


def make_half_year(today: date, seed: int = 2026) -> HalfYear:
    random = Random(seed)
    facts = [fact for supplier in _SUPPLIERS for fact in _Story(supplier, today, random).facts()]
    facts.sort(key=lambda fact: fact["recorded"])
    register = [RegisterRow(supplier.name, "active") for supplier in _SUPPLIERS]
    return HalfYear(register, list(map(orjson.dumps, facts)), len(_SUPPLIERS) * len(_MEMOS))


class _Story:
    def __init__(self, supplier: _Supplier, today: date, random: Random) -> None:
        self._supplier, self._today = supplier, today
        self._costs = {ago: (random.randrange(80, 900), random.randrange(40, 300)) for ago in _REPAIRS}

    def facts(self) -> Iterator[Fact]:
        supplier = self._supplier
        yield self._fact(
            "agreement",
            _REPAIRS[0],
            supplier=supplier.name,
            reference=f"RA-{supplier.part[:2]}",
            currency=supplier.currency,
            effective_from=self._day(365),
            effective_to=self._day(-365),
            share_pct=supplier.share_pct,
            labour_recoverable=True,
            notice_window_days=_NOTICE_WINDOW,
            covered_parts=[supplier.part],
        )
        for ago in _REPAIRS:
            yield from self._repair(ago)
        unbilled = [ago for ago in _REPAIRS if ago != _FORGOTTEN]
        for index, memo_ago in enumerate(_MEMOS):
            notified = [ago for ago in unbilled if ago - _NOTICE_AFTER > memo_ago]
            unbilled = unbilled[len(notified) :]
            yield from self._memo(index, notified)
        # Two billed claims change after the last memo.
        yield self._fact("reversal", 9, reference=f"R-{self._claim(120)}", claim=self._claim(120))
        yield self._fact("teardown", 4, claim=self._claim(60), finding="NO FAULT FOUND - passed the rig")

    def _repair(self, ago: int) -> Iterator[Fact]:
        supplier, (parts, labour) = self._supplier, self._costs[ago]
        named = {"claim": self._claim(ago), "supplier": supplier.name}
        yield self._fact(
            "claim",
            ago - _PAID_AFTER,
            **named,
            part=supplier.part,
            currency=supplier.currency,
            repair_date=self._day(ago),
            paid_date=self._day(ago - _PAID_AFTER),
            parts_cents=parts * 100,
            labour_cents=labour * 100,
            finding="SUPPLIER DEFECT - failed in service",
        )
        if ago > _NOTICE_AFTER and ago != _FORGOTTEN:
            yield self._fact("notice", ago - _NOTICE_AFTER, **named, date=self._day(ago - _NOTICE_AFTER))

    def _memo(self, index: int, repairs: list[int]) -> Iterator[Fact]:
        """The first memo has a line that is half refused, and is paid less that."""
        supplier, ago = self._supplier, _MEMOS[index]
        named = {"supplier": supplier.name, "number": f"DM-{supplier.part[:2]}-{index + 1}"}
        cents = {self._claim(each): sum(self._costs[each]) * supplier.share_pct for each in repairs}
        lines = [{"claim": claim, "part": supplier.part, "cents": each} for claim, each in cents.items()]
        yield self._fact("issued", ago, **named, date=self._day(ago), currency=supplier.currency, lines=lines)
        if index == 0:
            claim = self._claim(repairs[0])
            cents[claim] //= 2
            answer = {"claim": claim, "accepted_cents": cents[claim], "reason": "labour time is too high"}
            yield self._fact("response", ago - 10, **named, **answer)
        if index < len(_MEMOS) - supplier.unpaid_memos:
            paid = {"cents": sum(cents.values()), "currency": supplier.currency, "date": self._day(ago - 25)}
            yield self._fact("credit", ago - 25, **named, **paid, reference=f"CN-{index + 1}")

    def _claim(self, ago: int) -> str:
        return f"W{self._supplier.part[:2]}{1200 - ago}"

    def _day(self, ago: int) -> date:
        return self._today - timedelta(ago)

    def _fact(self, kind: str, ago: int, **fields: object) -> Fact:
        return {"kind": kind, "recorded": self._day(ago), **fields}
