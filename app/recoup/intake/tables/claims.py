"""A schedule's records as claims, each with its agreement and currency."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import date
from functools import lru_cache, partial
from typing import NamedTuple

from recoup.core.domain.money import format_money
from recoup.core.domain.names import fold
from recoup.core.domain.place import Place
from recoup.core.errors import Refusal
from recoup.intake.tables.agreements import Agreements, Cover, Supplier, describe, in_force, nearest
from recoup.intake.tables.extras import Extras, Marks
from recoup.intake.tables.grid import Day
from recoup.intake.tables.table import Record, Table
from recoup.intake.tables.unread import Unread
from recoup.intake.tables.values import (
    Money,
    Values,
    check_currency,
    name_of,
    optional_name_of,
    settle_currency,
    text_of,
)
from recoup.intake.values.amounts import Cents
from recoup.intake.values.currencies import fits
from recoup.intake.values.dates import check_event_date, is_no_date, settle_order
from recoup.intake.values.fields import shown

_QUALIFIES = re.compile(
    r"\b(?:not|no|but|unconfirmed|suspected|possible|pending|tb[cd]|ruled out|rolled|above|nff|ntf"
    r"|[0-9]+ (?:claims|units|vehicles))\b",
    re.IGNORECASE,
)


class Note(NamedTuple):
    """Becomes a warning on the decision."""

    reason: str
    message: str


@dataclass(slots=True, eq=False)
class Claim:
    place: Place
    claim: str
    supplier: Supplier
    part: str
    repair_date: date
    notified_date: date | None
    finding: str
    packet_id: str | None
    commodity: str | None
    covers: list[Cover]  # of its part, at any date
    cover: Cover | None  # on the day of the repair
    currency: str
    parts: Cents
    labour: Cents
    marks: Marks
    is_negated: bool  # by another column
    original_claim: str | None
    charge: "Claim | None" = None  # that it reverses
    notes: tuple[Note, ...] = ()
    unread: tuple[Unread, ...] = ()

    @property
    def home_part(self) -> str:
        """The covered part's own spelling, so that one with lost zeros joins its packet."""
        return self.covers[0].part if self.covers else self.part

    @property
    def home(self) -> tuple[str, str, tuple[int, int] | None]:
        """Equal for the rows of one packet, until an agreement or a reversal moves them."""
        quarter = None if self.packet_id else (self.repair_date.year, (self.repair_date.month - 1) // 3)
        return fold(self.supplier.name), fold(self.packet_id or self.home_part), quarter

    @property
    def reverses(self) -> bool:
        return min(self.parts.cents, self.labour.cents) < 0

    @property
    def charges(self) -> bool:
        return not self.reverses and max(self.parts.cents, self.labour.cents) > 0

    def ask(self, unread: Unread) -> None:
        self.unread += (Unread(unread.subject, f"{self.claim}: {unread.value}"),)

    def note(self, reason: str, message: str) -> None:
        self.notes += (Note(reason, f"{self.claim}: {message}"),)


def read_claims(table: Table, values: Values, agreements: Agreements) -> list[Claim]:
    """One for each record, unless the table has gained faults."""
    reader = _Reader(table, values, agreements)
    claims = [claim for record in table.records if (claim := reader.read(record))]
    if len(claims) == len(table.records) > 0:
        for after, aside in table.notes:
            if 0 < after < len(claims):  # between claims, it may be the rest of a finding
                text = f"row {aside.place.row} below it, {shown(aside.place.quote)}, was not read."
                claims[after - 1].note("unread_row", text)
            if after and _may_continue(aside, is_last=after == len(claims)):
                words = " ".join(filter(None, aside.row))
                claims[after - 1].ask(Unread("text below a claim that may be the rest of its finding", words))
        _note_half_converted_dates(table, claims)
    return claims


class _Reader:
    def __init__(self, table: Table, values: Values, agreements: Agreements) -> None:
        self._faults, self._values, self._agreements = table.faults, values, agreements
        self._table, self._extras = table, Extras(table)
        self._supplier = lru_cache(maxsize=None)(agreements.supplier)
        self._spelt_like = lru_cache(maxsize=None)(agreements.spelt_like)
        self._covers = lru_cache(maxsize=None)(Supplier.covers)
        has_ids = any(record.cells.get("packet_id") for record in table.records)
        self._packet_id = name_of if has_ids else optional_name_of
        self._file_currencies: set[str] | None = None

    def read(self, record: Record) -> Claim | None:
        place, attempt, before = record.place, self._faults.attempt, len(self._faults)
        claim, name, part = (
            attempt(place, name_of, record, field) for field in ("claim", "supplier", "part")
        )
        repaired = attempt(place, self._event_date, record, "repair_date")
        parts, labour = (
            attempt(place, self._values.money_of, record, field) for field in ("parts", "labour")
        )
        notified = attempt(place, self._notice_date, record)
        finding = attempt(place, text_of, record, "finding")
        packet_id = attempt(place, self._packet_id, record, "packet_id")
        commodity = attempt(place, optional_name_of, record, "commodity")
        original = attempt(place, optional_name_of, record, "original_claim")
        marks = attempt(place, self._extras.of_posting, record)
        if not (claim and name and part and repaired and parts and labour and marks):
            return None
        is_negated = (marks.is_reversal or marks.side == "CR") and not (
            parts.amount.negative or labour.amount.negative
        )
        if is_negated:
            parts, labour = parts.signed(negative=True), labour.signed(negative=True)
        supplier = self._supplier(name)
        covers = self._covers(supplier, part)
        cover = attempt(place, in_force, covers, repaired)
        currency = attempt(
            place, self._currency, record, (parts, labour), supplier, cover or nearest(covers, repaired)
        )
        if currency is None:
            return None
        parts_cents, labour_cents = (
            attempt(place, self._values.to_cents, each, currency) for each in (parts, labour)
        )
        if not (parts_cents and labour_cents) or len(self._faults) > before:
            return None
        identity = (place, claim, supplier, part, repaired, notified, str(finding), packet_id, commodity)
        read = Claim(
            *identity, covers, cover, currency, parts_cents, labour_cents, marks, is_negated, original
        )
        _note_oddities(read, record, parts, labour)
        read.unread += tuple(self._extras.notes[record.header.sheet])
        for unread in self._unread(read, record, parts):
            read.ask(unread)
        return read

    def _unread(self, claim: Claim, record: Record, parts: Money) -> Iterator[Unread]:
        yield from claim.marks.unread
        for other in self._spelt_like(claim.supplier.name):
            if self._covers(other, claim.part):
                yield Unread(
                    f"the agreement of {shown(other.name)}, whose name is spelt otherwise here", claim.part
                )
        amounts = claim.parts.cents, claim.labour.cents
        cents_in = partial(self._values.cents_in, currency=claim.currency)
        has_currency = bool(parts.units or self._values.currency_of(record))
        yield from self._extras.sums(record, amounts, cents_in, has_currency=has_currency)

    def _event_date(self, record: Record, field: str) -> date:
        if (cell := text_of(record, field)) and is_no_date(cell):
            raise Refusal("invalid_date", f"{field} {shown(cell)} is not a date; fill in the real one")
        return check_event_date(self._values.date_of(record, field), field)

    def _notice_date(self, record: Record) -> date | None:
        unsent = is_no_date(text_of(record, "notified_date"))
        return None if unsent else self._event_date(record, "notified_date")

    def _currency(
        self, record: Record, amounts: tuple[Money, Money], supplier: Supplier, cover: Cover | None
    ) -> str:
        row_units = self._values.currency_of(record)
        if cover and cover.terms.currency:
            currency, whose = (
                cover.terms.currency,
                describe(cover) if row_units or any(m.units for m in amounts) else "",
            )
        else:
            units = (*row_units, *amounts[0].units, *amounts[1].units)
            currency, whose = self._unagreed_currency(units, supplier, cover), "the rest of the row"
        for money in amounts:
            check_currency((*money.units, *row_units), currency, whose, money.amount.text)
        return currency

    def _unagreed_currency(self, units: tuple[str, ...], supplier: Supplier, cover: Cover | None) -> str:
        """With no agreement at all nothing is recovered, so a likely currency is enough."""
        likely = [name for each in (supplier, self._agreements) for name, _ in each.currencies.most_common()]
        if units:
            fitting = (name for name in likely if all(fits(unit, name) for unit in units))
            if currency := next(fitting, None) or settle_currency(units):
                return currency
        if self._file_currencies is None:
            self._file_currencies = set(self._named_currencies())
        for known in (supplier.currencies, self._file_currencies):
            if len(known) == 1:
                return next(iter(known))
        if likely and cover is None:
            return likely[0]
        raise Refusal(
            "missing_field", "nothing gives the currency; add a currency column here or to the agreements"
        )

    def _named_currencies(self) -> Iterable[str]:
        for record in self._table.records:
            try:
                units = (*self._values.currency_of(record), *self._values.money_of(record, "parts").units)
            except Refusal:
                continue  # reported when its row is read
            if currency := settle_currency(units):
                yield currency


def _may_continue(note: Record, *, is_last: bool) -> bool:
    """A footer or the heading of a section does not."""
    text = " ".join(filter(None, note.row))
    return bool(note.cells["finding"]) or (
        not is_last and (text[0].islower() or bool(_QUALIFIES.search(text)))
    )


def _note_oddities(claim: Claim, record: Record, parts: Money, labour: Money) -> None:
    for money, cents in ((parts, claim.parts), (labour, claim.labour)):
        if cents.rounded:
            read_as = format_money(cents.cents, claim.currency)
            claim.note("rounded_amount", f"{shown(money.amount.text)} was read as {read_as}.")
    if record.hidden:
        claim.note(
            "hidden_row", f"row {claim.place.row} is hidden in the sheet, and was read like any other."
        )


def _note_half_converted_dates(table: Table, claims: list[Claim]) -> None:
    """A spreadsheet that opens 03/04 and 25/04 in the wrong locale swaps the first and leaves the second."""
    cells = [
        (claim, record.cells.get(field, ""))
        for claim, record in zip(claims, table.records, strict=True)
        for field in table.layout.dates
    ]
    days = [(claim, cell) for claim, cell in cells if type(cell) is Day]
    if (
        days
        and all(cell[8:] <= "12" for _, cell in days)
        and settle_order(c for _, c in cells if type(c) is str)
    ):
        for claim, cell in days:
            if cell[5:7] != cell[8:]:
                text = f"{cell} is a date cell among text dates, so its day and month may have been swapped."
                claim.note("mixed_date_cells", text)
                claim.ask(
                    Unread("date cells among text dates, whose day and month may have been swapped", cell)
                )
