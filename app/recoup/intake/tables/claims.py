"""A schedule's records as claims, each with its agreement and currency."""

import re
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass
from datetime import date
from functools import lru_cache, partial
from typing import NamedTuple

from recoup.core.domain.money import format_money
from recoup.core.domain.names import fold
from recoup.core.domain.packet import ClaimLine, in_packet_currency
from recoup.core.errors import Refusal
from recoup.intake.tables.agreements import Agreements, Cover, Supplier, describe, in_force, nearest
from recoup.intake.tables.elsewhere import changes_elsewhere
from recoup.intake.tables.extras import Extras, Marks
from recoup.intake.tables.facts import FactReader, is_bare_rate
from recoup.intake.tables.grid import Day
from recoup.intake.tables.ids import bare_id, ids_in, shape_of
from recoup.intake.tables.statements import disowns_a_claim, states_a_term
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
    written_in,
)
from recoup.intake.values.amounts import Cents
from recoup.intake.values.currencies import fits
from recoup.intake.values.dates import check_event_date, is_no_date, settle_order
from recoup.intake.values.fields import shown
from recoup.intake.values.typed import is_blank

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
    line: ClaimLine
    supplier: Supplier
    packet_id: str | None
    commodity: str | None
    covers: list[Cover]  # of its part, at any date
    cover: Cover | None  # on the day of the repair
    currency: str  # of its packet
    amounts: tuple[Cents, Cents]  # parts and labour, as control totals count them
    marks: Marks
    is_negated: bool  # by another column
    original_claim: str | None
    has_rates: bool = False  # its sheet does, so it may differ in currency from its packet
    charge: "Claim | None" = None  # that it reverses
    notes: tuple[Note, ...] = ()
    unread: tuple[Unread, ...] = ()

    @property
    def home_part(self) -> str:
        """The covered part's own spelling, so that one with lost zeros joins its packet."""
        return self.covers[0].part if self.covers else self.line.part

    @property
    def home(self) -> tuple[str, str, tuple[int, int] | None]:
        """Equal for the rows of one packet, until an agreement or a reversal moves them."""
        day = self.line.repair_date
        quarter = None if self.packet_id else (day.year, (day.month - 1) // 3)
        return fold(self.supplier.name), fold(self.packet_id or self.home_part), quarter

    @property
    def own_currency(self) -> str:
        return self.line.currency or self.currency

    @property
    def reverses(self) -> bool:
        line = self.line
        costs = line.parts_cents, line.labour_cents
        return min(costs) < 0 if any(costs) else line.other_cents < 0

    @property
    def charges(self) -> bool:
        return (
            not self.reverses
            and max(self.line.parts_cents, self.line.labour_cents, self.line.other_cents) > 0
        )

    def ask(self, unread: Unread) -> None:
        self.unread += (Unread(unread.subject, f"{self.line.claim}: {unread.value}"),)

    def note(self, reason: str, message: str) -> None:
        self.notes += (Note(reason, f"{self.line.claim}: {message}"),)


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
        _ask_about_mentions(table, claims)
        _ask_about_unlabelled_totals(claims)
        _note_half_converted_dates(table, claims)
        _ask_about_bare_rates(table, claims)
    return claims


class _Reader:
    def __init__(self, table: Table, values: Values, agreements: Agreements) -> None:
        self._faults, self._values, self._agreements = table.faults, values, agreements
        self._table, self._extras = table, Extras(table)
        self._facts = FactReader(table, values)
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
        agreed = cover or nearest(covers, repaired)
        currencies = attempt(place, self._currencies, record, (parts, labour), supplier, agreed)
        if currencies is None:
            return None
        currency, own = currencies
        parts_cents, labour_cents = (
            attempt(place, self._values.to_cents, each, own) for each in (parts, labour)
        )
        if not (parts_cents and labour_cents) or len(self._faults) > before:
            return None
        line = ClaimLine(
            *(claim, repaired, part, parts_cents.cents, labour_cents.cents, notified, str(finding), place),
            status=marks.status,
            claim_type=marks.claim_type,
            currency=None if own == currency else own,
        )
        terms = agreed.terms if agreed else None
        if (facts := attempt(place, self._facts.read, record, line, terms, own)) is None:
            return None
        if facts.values:
            line = line._replace(**facts.values)
            line = line._replace(other_cents=-abs(line.other_cents)) if is_negated else line
            line = attempt(place, in_packet_currency, line, currency, terms) or line
        amounts = parts_cents, labour_cents
        read = Claim(
            line,
            supplier,
            packet_id,
            commodity,
            covers,
            cover,
            currency,
            amounts,
            marks,
            is_negated,
            original,
        )
        read.has_rates = self._facts.has_rates(record)
        _note_oddities(read, record, parts, labour)
        read.unread += tuple(self._extras.notes[record.header.sheet])
        restating = self._extras.restating(record, terms.share_pct) if terms else ()
        for unread in self._unread(read, record, parts, {*facts.positions, *restating}):
            read.ask(unread)
        return read

    def _unread(
        self, claim: Claim, record: Record, parts: Money, understood: Container[int]
    ) -> Iterator[Unread]:
        yield from claim.marks.unread
        if disowns_a_claim(claim.line.finding) and claim.charges and not claim.marks.claim_type:
            yield Unread("a finding that says that the claim may not count", claim.line.finding)
        for other in self._spelt_like(claim.supplier.name):
            if self._covers(other, claim.line.part):
                yield Unread(
                    f"the agreement of {shown(other.name)}, whose name is spelt otherwise here",
                    claim.line.part,
                )
        amounts = claim.line.parts_cents, claim.line.labour_cents
        cents_in = partial(self._values.cents_in, currency=claim.own_currency)
        has_currency = bool(parts.units or self._values.currency_of(record))
        yield from self._extras.sums(
            record, amounts, cents_in, has_currency=has_currency, understood=understood
        )

    def _event_date(self, record: Record, field: str) -> date:
        if (cell := text_of(record, field)) and is_no_date(cell):
            raise Refusal("invalid_date", f"{field} {shown(cell)} is not a date; fill in the real one")
        return check_event_date(self._values.date_of(record, field), field)

    def _notice_date(self, record: Record) -> date | None:
        unsent = is_no_date(text_of(record, "notified_date"))
        return None if unsent else self._event_date(record, "notified_date")

    def _currencies(
        self, record: Record, amounts: tuple[Money, Money], supplier: Supplier, cover: Cover | None
    ) -> tuple[str, str]:
        """The packet's and the row's own, which may differ only where there is a column of rates."""
        row_units = self._values.currency_of(record)
        units = (*row_units, *amounts[0].units, *amounts[1].units)
        whose = "the rest of the row"
        if cover and cover.currency:
            own = currency = cover.currency
            if self._facts.has_rates(record) and not all(fits(unit, currency) for unit in units):
                own = settle_currency(units) or currency
            elif units:
                whose = describe(cover)
        else:
            own = currency = self._unagreed_currency(units, supplier, cover)
        for money in amounts:
            check_currency((*money.units, *row_units), own, whose, money.amount.text)
        return currency, own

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
    for money, cents in zip((parts, labour), claim.amounts, strict=True):
        if cents.rounded:
            read_as = format_money(cents.cents, claim.own_currency)
            claim.note("rounded_amount", f"{shown(money.amount.text)} was read as {read_as}.")
    if record.hidden:
        claim.note(
            "hidden_row", f"row {claim.line.place.row} is hidden in the sheet, and was read like any other."
        )


def _ask_about_mentions(table: Table, claims: list[Claim]) -> None:
    """A note that names a claim, and a row of another sheet that may take one back."""
    notes = (" ".join(filter(None, note.record.row)) for note in table.notes)
    notes = (text for text in notes if not states_a_term(text))  # those hold every packet
    said = [(name, Unread("a note that names a claim", text)) for text in notes for name in ids_in(text)]
    by_id: dict[str | None, list[Unread]] = {}
    for name, unread in (*said, *changes_elsewhere(table)):
        by_id.setdefault(name, []).append(unread)
    for claim in claims if by_id else ():
        claim.unread += (*by_id.get(bare_id(claim.line.claim), ()), *by_id.get(None, ()))


def _ask_about_unlabelled_totals(claims: list[Claim]) -> None:
    """Whatever it is called, a row that sums those above it under another kind of id may be their total."""
    parts = labour = count = 0
    for above, claim in zip([claims[0], *claims], claims, strict=False):
        line = claim.line
        is_sum = count > 1 and claim.charges and (line.parts_cents, line.labour_cents) == (parts, labour)
        if is_sum and shape_of(line.claim) != shape_of(above.line.claim):
            claim.ask(
                Unread(
                    "a row that may be the total of those above it",
                    format_money(parts + labour, claim.own_currency),
                )
            )
            parts = labour = count = 0
        else:
            parts, labour, count = parts + line.parts_cents, labour + line.labour_cents, count + 1


def _ask_about_bare_rates(table: Table, claims: list[Claim]) -> None:
    """A column called only `Rate` holds something else if the rows that need no converting have one too."""
    if not any(claim.line.rate for claim in claims):
        return
    rates = [
        (claim, written)
        for claim, record in zip(claims, table.records, strict=True)
        for _, written in written_in(record)
        if is_bare_rate(written.heading) and not is_blank(written)
    ]
    if any(not claim.line.currency and not re.fullmatch("1(?:[.,]0*)?", rate.text) for claim, rate in rates):
        for claim, rate in rates:
            if claim.line.currency:
                claim.ask(Unread("a column 'Rate' that may not hold exchange rates", rate.text))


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
