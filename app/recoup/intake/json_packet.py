"""A JSON packet or withdrawal, with each claim line's place in the text as it was sent."""

from contextlib import suppress
from typing import Any

from recoup.core.errors import Refusal
from recoup.core.packet import Agreement, ClaimLine, Credit, Oddity, Packet, Period, Place, Withdrawal
from recoup.intake import shapes
from recoup.intake.currencies import mixed_currencies
from recoup.intake.dates import read_date, settle_order
from recoup.intake.json_objects import keys_of, validate
from recoup.intake.json_places import usual_spans
from recoup.intake.json_text import Document, Parser, Path, Span, line_counter

_SHAPES = (
    shapes.PacketInput,
    shapes.WithdrawalInput,
    shapes.PeriodInput,
    shapes.AgreementInput,
    shapes.ClaimLineInput,
    shapes.CreditInput,
    shapes.SourceInput,
    shapes.ReaderWarningInput,
)
_KEYS = [key for shape in _SHAPES for key in keys_of(shape)]
_PARSER = Parser({spelling: key for key in _KEYS for spelling in (key, key.replace("labour", "labor"))})
# Walking these finds the places to cite, and stops at the limit on lines.
_WALKED: frozenset[Path] = frozenset({(), ("lines",), ("agreement",), ("credits",)})
_MAX_UNWALKED_CHARS = 50_000  # too few to pass that limit
_DATE_KEYS = ("from", "to", "effective_from", "effective_to", "repair_date", "notified_date")


def read_json_packet(text: str) -> Packet | Withdrawal:
    if text.lstrip().startswith("["):
        raise Refusal("not_a_packet", "this is a JSON array; send each packet as its own record", 1)
    value, spans = _parse(text)

    def line_of(path: Path) -> int:
        return _PARSER.line_of(text, path)

    if not isinstance(value, dict):
        raise Refusal("not_a_packet", "this JSON is not an object; send each packet as its own record", 1)
    if (withdrawn := value.get("withdrawn")) is not None and withdrawn is not False:
        withdrawal = validate(shapes.WithdrawalInput, value, line_of)
        return Withdrawal(withdrawal.supplier, withdrawal.packet_id, withdrawal.revision)
    try:
        packet = validate(shapes.PacketInput, value, line_of)
    except Refusal as refusal:
        if refusal.reason != "invalid_date":
            raise
        _settle_dates(value)
        packet = validate(shapes.PacketInput, value, line_of)
    _check_consistent(packet, text)
    return _to_packet(packet, text, spans)


def _parse(text: str) -> Document:
    if len(text) <= _MAX_UNWALKED_CHARS:
        with suppress(Refusal):  # walking names the fault better
            value, _ = _PARSER.parse(text)
            if (spans := usual_spans(text, value)) is not None:
                return Document(value, spans)
    return _PARSER.parse(text, _WALKED.__contains__)


def _settle_dates(value: dict[str, Any]) -> None:
    """Read in place the dates that only the packet's other dates make clear."""
    lines = value.get("lines")
    holders = [value.get("period"), value.get("agreement"), *(lines if isinstance(lines, list) else ())]
    cells = [
        (holder, key)
        for holder in holders
        if isinstance(holder, dict)
        for key in _DATE_KEYS
        if isinstance(holder.get(key), str)
    ]
    order = settle_order(holder[key] for holder, key in cells)
    for holder, key in cells:
        with suppress(Refusal):  # validation reports it, with its line
            holder[key] = read_date(holder[key], key, order)


def _check_consistent(packet: shapes.PacketInput, text: str) -> None:
    terms, period = packet.agreement, packet.period
    if terms and terms.effective_to < terms.effective_from:
        cause = (
            f"effective_to {terms.effective_to} is before effective_from {terms.effective_from}; correct it"
        )
        raise Refusal("invalid_date", cause, _PARSER.line_of(text, ("agreement", "effective_to")))
    if period and period.last < period.first:
        cause = f"the period ends on {period.last}, before it starts on {period.first}; correct it"
        raise Refusal("invalid_date", cause, _PARSER.line_of(text, ("period", "to")))
    stated: list[tuple[Path, str | None]] = [(("agreement",), terms.currency)] if terms else []
    stated += [(("lines", i), line.currency) for i, line in enumerate(packet.lines) if line.currency]
    stated += [(("credits", i), credit.currency) for i, credit in enumerate(packet.credits)]
    for path, currency in stated:
        if currency and currency != packet.currency:
            raise mixed_currencies([packet.currency, currency], _PARSER.line_of(text, (*path, "currency")))


def _to_packet(packet: shapes.PacketInput, text: str, spans: dict[Path, Span]) -> Packet:
    lines = line_counter(text)

    def place(source: shapes.SourceInput | None, *path: str | int) -> Place:
        if source:
            return Place(source.quote, file=source.file, sheet=source.sheet, row=source.row)
        start, end = spans[path]
        return Place(text[start:end], start, end, lines.at(start))

    terms = packet.agreement
    return Packet(
        supplier=packet.supplier,
        packet_id=packet.packet_id,
        part=packet.part,
        currency=packet.currency,
        period=Period(packet.period.first, packet.period.last) if packet.period else None,
        agreement=_to_agreement(terms, place(terms.source, "agreement", "labour_recoverable"))
        if terms
        else None,
        lines=tuple(
            [_to_line(line, place(line.source, "lines", index)) for index, line in enumerate(packet.lines)]
        ),
        credits=tuple([Credit(credit.reference, credit.cents) for credit in packet.credits]),
        revision=packet.revision or 0,
        commodity=packet.commodity,
        oddities=_small_share(terms) + _reader_warnings(packet),
    )


def _to_agreement(terms: shapes.AgreementInput, labour_term: Place) -> Agreement:
    return Agreement(
        reference=terms.reference,
        effective_from=terms.effective_from,
        effective_to=terms.effective_to,
        share_pct=terms.share_pct,
        labour_recoverable=terms.labour_recoverable,
        notice_window_days=terms.notice_window_days,
        covered_parts=tuple(terms.covered_parts),
        labour_term=labour_term,
    )


def _to_line(line: shapes.ClaimLineInput, place: Place) -> ClaimLine:
    return ClaimLine(
        line.claim,
        line.repair_date,
        line.part,
        line.parts_cents,
        line.labour_cents,
        line.notified_date,
        (line.finding or "").strip(),
        place,
    )


def _reader_warnings(packet: shapes.PacketInput) -> tuple[Oddity, ...]:
    lines = range(len(packet.lines))
    return tuple(
        Oddity(each.reason, each.message, each.line if each.line is not None and each.line in lines else None)
        for each in packet.reader_warnings
    )


def _small_share(terms: shapes.AgreementInput | None) -> tuple[Oddity, ...]:
    if terms and 0 < terms.share_pct < 1:
        return (
            Oddity("small_share", f"share_pct {terms.share_pct} was read as a percentage, not a fraction."),
        )
    return ()
