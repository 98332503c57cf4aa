"""What the rows of every kind share: their order, their deletion, their currency and a made reference."""

import hashlib
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, NamedTuple

import orjson

from recoup.core.domain.facts import FACTS, FactKind
from recoup.core.domain.kinds import published
from recoup.core.domain.money import decimals
from recoup.core.domain.names import fold
from recoup.core.domain.place import Place
from recoup.core.errors import Refusal
from recoup.intake.fact_sheets.background import Background
from recoup.intake.tables.table import Record, Table
from recoup.intake.tables.values import Values, name_of, optional_name_of, settle_currency, text_of
from recoup.intake.values.currencies import CODES, fits
from recoup.intake.values.fields import NO, YES, read_revision, shown

_TIME = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}[T ][0-9]{2}:.*")


class Draft(NamedTuple):
    """A fact as JSON will hold it, less its order."""

    kind: FactKind
    members: dict[str, Any]
    record: Record


class Order(NamedTuple):
    revision: int | None
    recorded: str | None


@dataclass
class Rows:
    """One file's rows of one kind."""

    kind: FactKind
    table: Table
    values: Values
    currency: str | None  # as the user gave it
    background: Background
    notify: Callable[[str], None]
    _occurrences: Counter[str] = field(default_factory=Counter)

    def order_of(self, record: Record) -> Order:
        return self.table.faults.attempt(record.place, self._order, record) or Order(None, None)

    def take_deletions(self) -> Iterator[Draft]:
        """Such a row needs only its key, so it may have been taken for a note."""
        table = self.table
        if not any("deleted" in header.columns for header in table.headers):
            return
        records = [*table.records, *(note.record for note in table.notes)]
        deleted = [each for each in records if table.faults.attempt(each.place, _is_deleted, each)]
        places = {each.place for each in deleted}
        table.notes = [each for each in table.notes if each.record.place not in places]
        for asides in (table.totals, table.openings, table.notes):
            asides[:] = [
                each._replace(after=sum(kept.place not in places for kept in table.records[: each.after]))
                for each in asides
            ]
        table.records = [each for each in table.records if each.place not in places]
        for record in deleted:
            if key := table.faults.attempt(record.place, self._key, record):
                yield Draft(self.kind, key | {"deleted": True}, record)

    def currency_among(self, units: Iterable[str], likely: Callable[[], set[str]]) -> str | None:
        """By its code; else the one given, or the only likely one, that its signs fit; else by its sign."""
        units = tuple(units)
        if code := next((unit for unit in units if unit in CODES), None):
            return str(code)
        known = {self.currency} if self.currency else likely()
        fitting = [name for name in known if all(fits(unit, name) for unit in units)]
        return fitting[0] if len(fitting) == 1 else settle_currency(units)

    def made_reference(self, *values: object) -> str:
        """The same for the same row in any file and at any place. Changing this doubles users' facts."""
        said = [fold(str(published(each) or "")) for each in values]
        digest = hashlib.sha256(orjson.dumps(said)).hexdigest()[:12]
        self._occurrences[digest] += 1
        return f"row-{digest}-{self._occurrences[digest]}"

    def refuse(self, place: Place, cause: str) -> None:
        self.table.faults.add(place, "invalid_fact", cause)

    def _order(self, record: Record) -> Order:
        revision, recorded = text_of(record, "revision"), text_of(record, "recorded")
        if recorded and not _TIME.fullmatch(recorded):
            recorded = self.values.date_of(record, "recorded").isoformat()
        try:
            return Order(read_revision(revision) if revision else None, str(recorded) or None)
        except Refusal as refusal:
            cause = f"{refusal.cause}; if the column is about something else, give --ignore-column"
            raise Refusal(refusal.reason, cause) from None

    def _key(self, record: Record) -> dict[str, Any]:
        readers: dict[str, Callable[[Record, str], Any]] = {
            "date": self.values.date_of,
            "part": optional_name_of,
        }
        return {name: (readers.get(name) or name_of)(record, name) for name in FACTS[self.kind].key}


def in_units(cents: int, currency: str) -> Decimal:
    """The amount as it was typed, whichever currency it turns out to be in."""
    return Decimal(cents).scaleb(-decimals(currency))


def check_not_struck(record: Record) -> None:
    """For the kinds that cannot carry a question."""
    if record.struck:
        raise Refusal("invalid_fact", "it is struck through, so it may not count; remove the row or the line")


def no_currency(remedy: str) -> Refusal:
    cause = f"nothing gives the currency; add a currency column, give --currency, or {remedy}"
    return Refusal("missing_field", cause)


def _is_deleted(record: Record) -> bool:
    cell = text_of(record, "deleted")
    if cell and fold(cell) not in YES | NO:
        raise Refusal("invalid_field", f"deleted {shown(cell)} is not a clear yes or no; write one of those")
    return fold(cell) in YES
