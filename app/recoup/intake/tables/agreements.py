"""The agreements file, and which agreement a supplier, part and repair date fall under."""

import re
from collections import Counter
from collections.abc import Callable
from datetime import date
from decimal import Decimal
from difflib import SequenceMatcher
from typing import Any, NamedTuple

from recoup.core.domain.names import fold, loose_forms
from recoup.core.domain.place import Place
from recoup.core.errors import Refusal
from recoup.intake.tables.extras import NO, YES, Extras
from recoup.intake.tables.faults import where
from recoup.intake.tables.table import Record, Table
from recoup.intake.tables.unread import Unread
from recoup.intake.tables.values import (
    Values,
    identifier_of,
    name_of,
    optional_name_of,
    settle_currency,
    text_of,
)
from recoup.intake.text.terms import read_covered_parts
from recoup.intake.values.currencies import code_of, fits
from recoup.intake.values.dates import is_no_date
from recoup.intake.values.fields import read_labour_term, read_notice_window, read_share, shown

_OPEN_ENDED = ("open", "open-ended", "open ended", "evergreen", "indefinite", "none")
_LAST_SERIAL = "2958465"  # 9999-12-31 as a day number
_LAST_DAY = re.compile(rf"[29]999|4712|{_LAST_SERIAL}")
_ALIKE = 0.8  # of two names' letters
_FLAGS = dict.fromkeys(YES, "yes") | dict.fromkeys(NO, "no")


class Terms(NamedTuple):
    """Rows with equal terms are one agreement, however its parts are spread over them."""

    reference: str | None
    effective_from: date
    effective_to: date
    share_pct: Decimal
    labour_recoverable: bool
    notice_window_days: int
    currency: str | None

    def holds(self, day: date) -> bool:
        return self.effective_from <= day <= self.effective_to

    @property
    def effect(self) -> tuple[Decimal, bool, int, str | None]:
        return self.share_pct, self.labour_recoverable, self.notice_window_days, self.currency


class Cover(NamedTuple):
    """One part under one agreement."""

    terms: Terms
    part: str
    place: Place
    unread: tuple[Unread, ...]


class Supplier:
    def __init__(self, name: str) -> None:
        self.name = name
        self.currencies: Counter[str] = Counter()
        self._covers: dict[str, list[Cover]] = {}
        self._loose: dict[str, str] = {}

    def add(self, cover: Cover) -> None:
        self._covers.setdefault(fold(cover.part), []).append(cover)
        for form in loose_forms(cover.part):
            self._loose.setdefault(form, fold(cover.part))

    @property
    def is_known(self) -> bool:
        return bool(self._covers)

    def covers(self, part: str) -> list[Cover]:
        """Of this part, or else of the one that differs only by leading zeros, spaces or punctuation."""
        if exact := self._covers.get(fold(part)):
            return exact
        near = (self._covers[self._loose[form]] for form in sorted(loose_forms(part)) if form in self._loose)
        return next(near, [])


class Agreements:
    """Raises a `Refusal` that lists the bad rows."""

    def __init__(self, table: Table, values: Values) -> None:
        self._values = values
        self._suppliers: dict[str, Supplier] = {}
        self.currencies: Counter[str] = Counter()
        self._extras = Extras(table)
        for record in table.records:
            readers = self._readers(record)
            before = len(table.faults)
            name, parts, *terms = (table.faults.attempt(record.place, read) for read in readers)
            if len(table.faults) == before:
                table.faults.attempt(
                    record.place, self._add, str(name), parts or (), Terms._make(terms), record
                )
        table.faults.raise_any()

    def supplier(self, name: str) -> Supplier:
        """One with no agreement covers nothing."""
        return self._suppliers.get(fold(name)) or Supplier(name)

    def spelt_like(self, name: str) -> list[Supplier]:
        """Those that a name with no agreement may stand for."""
        folded = fold(name)
        if folded in self._suppliers:
            return []
        return [each for known, each in self._suppliers.items() if are_alike(folded, known, is_known=False)]

    def _readers(self, record: Record) -> list[Callable[[], Any]]:
        return [
            lambda: name_of(record, "supplier"),
            lambda: read_covered_parts(",".join(identifier_of(record, "covered_parts").splitlines())),
            lambda: optional_name_of(record, "reference"),
            lambda: self._values.date_of(record, "effective_from"),
            lambda: self._end_date(record),
            lambda: read_share(text_of(record, "share_pct")),
            lambda: _labour_term(text_of(record, "labour_recoverable")),
            lambda: read_notice_window(text_of(record, "notice_window_days").removesuffix(".0")),
            lambda: self._currency(record),
        ]

    def _end_date(self, record: Record) -> date:
        written = record.cells["effective_to"]
        if written.lower() in _OPEN_ENDED:
            return date.max
        if is_no_date(written) and not _LAST_DAY.search(written):
            blank = f"{shown(written)} is no date" if written else "is blank"
            raise Refusal(
                "invalid_date", f"effective_to {blank}; give the last day, or 'open' if it has none"
            )
        return date.max if written == _LAST_SERIAL else self._values.date_of(record, "effective_to")

    def _currency(self, record: Record) -> str | None:
        units = self._values.currency_of(record)
        currency = settle_currency(units)
        if not all(currency and fits(unit, currency) for unit in units):
            named = " and ".join(dict.fromkeys(map(code_of, units)))
            cause = f"the currency is given as {named}; give one ISO 4217 code in a currency column"
            raise Refusal("mixed_currency", cause)
        return currency

    def _add(self, name: str, parts: tuple[str, ...], terms: Terms, record: Record) -> None:
        if terms.effective_to < terms.effective_from:
            cause = f"it ends on {terms.effective_to}, before it starts on {terms.effective_from}; correct it"
            raise Refusal("invalid_date", cause)
        supplier = self._suppliers.setdefault(fold(name), Supplier(name))
        unread = tuple(self._extras.of_agreement(record))
        for part in parts:
            supplier.add(Cover(terms, part, record.place, unread))
        if terms.currency:
            supplier.currencies[terms.currency] += 1
            self.currencies[terms.currency] += 1


def are_alike(one: str, other: str, is_known: bool) -> bool:
    """Of folded names. A supplier that is known by its name is another, unless one name holds the other."""
    words, other_words = (re.findall(r"[^\W_]+", name) for name in (one, other))
    letters, other_letters = "".join(words), "".join(other_words)
    if letters == other_letters or set(words) <= set(other_words) or set(other_words) <= set(words):
        return True
    return not is_known and (
        words[0] == other_words[0] or SequenceMatcher(None, letters, other_letters).ratio() >= _ALIKE
    )


def in_force(covers: list[Cover], day: date) -> Cover | None:
    """Raises `Refusal` if agreements overlap on that day and would give different figures."""
    found = [cover for cover in covers if cover.terms.holds(day)]
    if other := next((cover for cover in found if cover.terms.effect != found[0].terms.effect), None):
        both = f"{describe(found[0])} and {describe(other)}"
        cause = (
            f"{both} both cover {shown(other.part)} on {day}, on different terms; end one before the other"
        )
        raise Refusal("invalid_field", cause)
    return found[0] if found else None


def nearest(covers: list[Cover], day: date) -> Cover | None:
    return min(
        covers, key=lambda c: max(c.terms.effective_from - day, day - c.terms.effective_to), default=None
    )


def describe(cover: Cover) -> str:
    return f"{cover.terms.reference or 'the agreement'} ({where(cover.place)})"


def _labour_term(cell: str) -> bool:
    return read_labour_term(_FLAGS.get(cell.lower(), cell))
