"""A text packet: its panels' cells, read in one currency, one decimal mark and one date order."""

import re
from datetime import date
from typing import NamedTuple

from recoup.core.domain.agreement import Agreement, check_terms
from recoup.core.domain.kinds import Kind
from recoup.core.domain.money import format_money
from recoup.core.domain.names import fold
from recoup.core.domain.packet import (
    ClaimLine,
    Credit,
    Oddity,
    Packet,
    Period,
    Sample,
    check_samples,
    in_packet_currency,
)
from recoup.core.domain.place import Place
from recoup.core.errors import Refusal
from recoup.intake.decoding import plain
from recoup.intake.text.claims import ClaimCells, read_claim_panel
from recoup.intake.text.credits import CreditCells, check_not_cut_off, read_credit_panel
from recoup.intake.text.layout import AGREEMENT, CLAIMS, CREDITS, FACTS, SAYS_NONE, Panel, Row, read_layout
from recoup.intake.text.terms import SAMPLE, Terms, read_covered_parts, split_range
from recoup.intake.text.unread import unread_terms
from recoup.intake.values import fields
from recoup.intake.values.amounts import Amount, MoneyStyle, require_amount, settle_style, to_cents
from recoup.intake.values.currencies import fits, mixed_currencies, read_currency, units_in
from recoup.intake.values.dates import DateOrder, check_event_date, read_date, settle_order
from recoup.intake.values.fields import at_line, read_name, shown
from recoup.intake.values.typed import Written, is_blank, read_options, read_terms, read_value

_LOOKS_LIKE_AN_ID = re.compile(r"[^\s0-9]*+[0-9]\S*+")
_TWO_PARTS = re.compile(r"(?<![^\s/])([^\s/]{5,}+)[ /]([^\s/]{5,}+)")
_QUOTED_PACKET = Oddity("packet_in_notes", "The notes quote another packet, which was not decided.")


def read_text_packet(text: str) -> Packet:
    layout = read_layout(plain(text))
    panels = layout.panels
    facts, terms = Terms(FACTS, panels[FACTS]), _agreement_terms(panels[AGREEMENT])
    claims = read_claim_panel(panels[CLAIMS])
    credit_rows = read_credit_panel(panels[CREDITS])
    period = facts.optional("Claim period", split_range)
    effective = terms.required("Effective", _require_range) if terms else None
    dates = [day for claim in claims for day in (claim.repair_date, claim.notified_date) if day]
    dates += [
        each.text for claim in claims for each in claim.facts if each.option.field.kind is Kind.EVENT_DAY
    ]
    order = settle_order([*dates, *(period or ()), *(effective or ())])
    reader = _CellReader(text, order, _money_style(facts, terms, claims, credit_rows))
    if layout.ends_mid_line and credit_rows:
        check_not_cut_off(credit_rows[-1], reader.style)
    lines = tuple([reader.claim_line(cells, index) for index, cells in enumerate(claims)])
    packet = Packet(
        supplier=facts.name("Supplier"),
        packet_id=_packet_id(facts, layout.title),
        part=facts.name("Part number in scope"),
        currency=reader.style.currency,
        period=facts.optional("Claim period", lambda value: reader.period(value, period)),
        agreement=(agreement := reader.agreement(terms, effective, lines) if terms and effective else None),
        lines=tuple([_in_currency(line, reader.style.currency, agreement) for line in lines]),
        sample=reader.sample([*facts.optional_terms, *(terms.optional_terms if terms else ())]),
        credits=tuple([reader.credit(cells) for cells in credit_rows]),
        revision=facts.optional("Revision", fields.read_revision) or 0,
        commodity=facts.optional_name("Commodity family"),
        oddities=(
            *reader.oddities,
            *([_QUOTED_PACKET] if layout.quotes_a_packet else ()),
        ),
    )
    return packet._replace(unread_terms=unread_terms(packet, layout, facts, terms) + reader.doubts)


def _in_currency(line: ClaimLine, currency: str, agreement: Agreement | None) -> ClaimLine:
    try:
        return in_packet_currency(line, currency, agreement)
    except Refusal as refusal:
        raise at_line(refusal, line.place.line) from None


def _agreement_terms(panel: Panel) -> Terms | None:
    if not panel.rows or not SAYS_NONE.match(panel.rows[0].text):
        return Terms(AGREEMENT, panel)
    if row := next((row for row in panel.rows[1:] if re.search(r"share\W+[0-9]", row.text, re.I)), None):
        cause = f"the agreement panel says none, then gives {shown(row.text)}; remove one of the two"
        raise Refusal("invalid_field", cause, row.line)
    return None


def _require_range(value: str) -> tuple[str, str]:
    if ends := split_range(value):
        return ends
    cause = f"the effective dates {shown(value)} are not two dates; write 'YYYY-MM-DD to YYYY-MM-DD'"
    raise Refusal("invalid_date", cause)


def _packet_id(facts: Terms, title: Row | None) -> str:
    titled = title.text if title and _LOOKS_LIKE_AN_ID.fullmatch(title.text) else None
    if titled and "Packet reference" not in facts.found:
        return read_name(titled, "the packet id")
    packet_id = facts.name("Packet reference")
    if titled and titled != packet_id and _letters(titled) != _letters(packet_id):
        cause = f"the packet reference {shown(packet_id)} is not the title's {shown(titled)}; make them agree"
        raise Refusal("invalid_field", cause, facts.found["Packet reference"].row.line)
    return packet_id


def _letters(name: str) -> str:
    return "".join(filter(str.isalnum, fold(name)))


def _money_style(
    facts: Terms, terms: Terms | None, claims: list[ClaimCells], credit_rows: list[CreditCells]
) -> MoneyStyle:
    stated = facts.optional("Currency", read_currency)
    agreed = terms.optional("Currency", read_currency) if terms else None
    if stated and agreed and stated != agreed:
        raise mixed_currencies([stated, agreed], facts.found["Currency"].row.line)
    amounts = [amount for claim in claims for amount in (claim.parts, claim.labour)]
    amounts += [credit.amount for credit in credit_rows]
    converted = next((claim for claim in claims if _has_rate(claim)), None)
    if converted and not (stated or agreed):
        cause = (
            f"a claim has a rate, but nothing says into what; add the agreement's 'Currency  USD' to {FACTS}"
        )
        raise Refusal("missing_field", cause, converted.row.line)
    if style := settle_style(amounts, stated or agreed or (None if amounts else "USD")):
        return style
    cause = f"the amount {shown(amounts[0].text)} does not show its currency; add 'Currency  USD' to {FACTS}"
    raise Refusal("missing_field", cause, (claims or credit_rows)[0].row.line)


def _has_rate(cells: ClaimCells) -> bool:
    return any(each.option.field.kind is Kind.RATE and not is_blank(each) for each in cells.facts)


class _Style(NamedTuple):
    """How the optional terms and facts are written."""

    money: MoneyStyle
    order: DateOrder | None

    @property
    def decimal_mark(self) -> str | None:
        return self.money.decimal_mark

    def cents(self, written: Written) -> int:
        amount = require_amount(written.text, "the amount")
        if other := [unit for unit in units_in(written.heading) if not fits(unit, self.money.currency)]:
            raise mixed_currencies([self.money.currency, *other])
        if not written.heading.lower().rstrip(")").endswith("cents"):
            return to_cents(amount, self.money).cents
        if not re.fullmatch("-?[0-9]+", written.text):
            raise Refusal("invalid_amount", f"{shown(written.text)} is in cents; write a bare whole number")
        return to_cents(amount, MoneyStyle("JPY")).cents  # no decimals

    def day(self, written: Written) -> date:
        return read_date(written.text, "the date", self.order)


class _CellReader:
    """Turns cells into values once the packet's date order and money style are known."""

    def __init__(self, text: str, order: DateOrder | None, style: MoneyStyle) -> None:
        self._text, self._order, self.style = text, order, style
        self._typed = _Style(style, order)
        self.oddities: list[Oddity] = []
        self.doubts: tuple[str, ...] = ()

    def claim_line(self, cells: ClaimCells, index: int) -> ClaimLine:
        claim, repaired, part, parts, labour, notified, finding, row, facts = cells
        try:
            style = self.style._replace(currency=self._currency_of(cells)) if facts else self.style
            line = ClaimLine(
                read_name(claim, "the claim"),
                check_event_date(read_date(repaired, "the repair date", self._order), "the repair date"),
                read_name(part, "the part"),
                self._cents(parts, index, style),
                self._cents(labour, index, style),
                read_date(notified, "the notice date", self._order) if notified else None,
                finding,
                self._place(row),
            )
            if not facts:
                return line
            stated = read_options(ClaimLine, facts, _Style(style, self._order))
            return line._replace(**stated)._replace(currency=style.currency)
        except Refusal as refusal:
            raise at_line(refusal, row.line) from None

    def _currency_of(self, cells: ClaimCells) -> str:
        """The one that it names; or, beside a rate, the one that its amounts show."""
        for fact in cells.facts:
            if fact.option.field.kind is Kind.CURRENCY and not is_blank(fact):
                return str(read_value(fact, self._typed))
        unit = cells.parts.unit if _has_rate(cells) else None
        return read_currency(unit) if unit and not fits(unit, self.style.currency) else self.style.currency

    def sample(self, rows: list[Written]) -> tuple[Sample, ...]:
        rows = [each for each in rows if each.option in SAMPLE]
        samples: tuple[Sample, ...] = read_options(Packet, rows, self._typed).get("sample", ())
        try:
            check_samples(samples)
        except Refusal as refusal:
            raise at_line(refusal, rows[0].line) from None
        return samples

    def credit(self, cells: CreditCells) -> Credit:
        try:
            reference = cells.reference and read_name(cells.reference, "the credit's reference")
            return Credit(reference, self._cents(cells.amount, None, self.style))
        except Refusal as refusal:
            raise at_line(refusal, cells.row.line) from None

    def period(self, value: str, ends: tuple[str, str] | None) -> Period | None:
        if ends is None:  # it decides nothing, so "Q2 2026" is no reason to refuse
            self.oddities.append(Oddity("unread_term", f"The claim period {shown(value)} is not two dates."))
        return self._range(ends, "the claim period") if ends else None

    def agreement(self, terms: Terms, effective: tuple[str, str], lines: tuple[ClaimLine, ...]) -> Agreement:
        first, last = terms.required("Effective", lambda _: self._range(effective, "the effective period"))
        agreement = Agreement(
            reference=terms.optional_name("Agreement reference"),
            effective_from=first,
            effective_to=last,
            share_pct=terms.required("Supplier recovery share", fields.read_share),
            labour_recoverable=terms.required("Labour recoverable", fields.read_labour_term),
            notice_window_days=terms.required("Notice window", fields.read_notice_window),
            covered_parts=terms.required("Covered parts", lambda value: _covered_parts(value, lines)),
            labour_term=self._place(terms.found["Labour recoverable"].row),
        )
        rows = [each for each in terms.optional_terms if each.option not in SAMPLE]
        if not rows:
            return agreement
        try:
            stated, doubts = read_terms(rows, self._typed)
            check_terms(agreement := agreement._replace(**stated))
        except Refusal as refusal:
            raise at_line(refusal, rows[0].line) from None
        self.doubts = tuple(doubts)
        return agreement

    def _range(self, ends: tuple[str, str], what: str) -> Period:
        first = read_date(ends[0], f"the start of {what}", self._order)
        last = read_date(ends[1], f"the end of {what}", self._order)
        if last < first:
            raise Refusal("invalid_date", f"{what} ends on {last}, before it starts on {first}; correct it")
        return Period(first, last)

    def _cents(self, amount: Amount, index: int | None, style: MoneyStyle) -> int:
        cents, rounded = to_cents(amount, style)
        if rounded:
            message = f"{shown(amount.text)} was read as {format_money(cents, style.currency)}."
            self.oddities.append(Oddity("rounded_amount", message, index))
        return cents

    def _place(self, row: Row) -> Place:
        end = row.start + len(row.text)
        return Place(self._text[row.start : end], row.start, end, row.line)


def _covered_parts(value: str, lines: tuple[ClaimLine, ...]) -> tuple[str, ...]:
    """A part may hold a space, so a list that lost a comma shows only against the parts claimed."""
    covered = read_covered_parts(value)
    pairs = [pair for part in covered if (pair := _TWO_PARTS.search(part))]
    if pairs:
        uncovered = {fold(line.part) for line in lines} - {fold(part) for part in covered}
        for pair in pairs:
            if uncovered.intersection(re.split("[ /]", fold(pair.string))):
                cause = f"the covered part {shown(pair.string)} may be several; put commas between them"
                raise Refusal("invalid_field", cause)
    return covered
