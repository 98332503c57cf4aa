"""A short cut for text packets laid out just as the documented template, in dollars with ISO dates.

It refuses nothing and notices nothing: at the first surprise it gives up, and text_packet.py reads the
packet. A property test holds the two to the same result.
"""

from datetime import date
from functools import lru_cache

from recoup.core.errors import Refusal
from recoup.core.packet import MAX_PACKET_LINES, Agreement, ClaimLine, Credit, Packet, Period, Place
from recoup.core.patterns import regex
from recoup.intake import fields
from recoup.intake.dates import check_event_date, read_date
from recoup.intake.decoding import LineCounter, plain
from recoup.intake.text_claims import ANOTHER_ROW
from recoup.intake.text_credits import read_credit_panel
from recoup.intake.text_layout import Panel, Row, heading_names
from recoup.intake.text_terms import read_covered_parts

_ID = r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}+"
_DAY = r"[0-9]{4}-[0-9]{2}-[0-9]{2}"
_WORDS = r"\w\S{0,39}+(?: \S{1,40}+){0,15}+"
_DOLLARS = r"\$ {0,40}+([1-9][0-9]{0,2}(?:,[0-9]{3}){1,2}|[0-9]{1,9})\.([0-9]{2})"
_END = r" *+\n"
_BLANKS = rf"(?:{_END})*+"

_HEAD = regex(
    rf"SUPPLIER WARRANTY RECOVERY PACKET ++(?P<packet_id>{_ID}){_END}(?:Prepared .*+\n)?{_BLANKS}"
    rf"PACKET FACTS{_END}"
    rf"  Supplier  ++(?!(?i:warranty))(?P<supplier>{_WORDS}){_END}"  # or the row would be a title
    rf"(?:  Commodity family  ++(?P<commodity>{_WORDS}){_END})?"
    rf"  Part number in scope  ++(?P<part>{_ID}){_END}"
    rf"  Claim period  ++(?P<first>{_DAY}) to (?P<last>{_DAY}){_END}"
    rf"  Packet reference  ++(?P=packet_id){_END}{_BLANKS}"
    rf"SUPPLY AGREEMENT{_END}"
    rf"  Agreement reference  ++(?P<reference>{_ID}){_END}"
    rf"  Effective  ++(?P<starts>{_DAY}) to (?P<ends>{_DAY}){_END}"
    rf"  Supplier recovery share  ++(?P<share>{_WORDS}){_END}"
    rf"  (?P<labour_term>Labour recoverable  ++(?P<labour>{_WORDS})){_END}"
    rf"  Notice window  ++(?P<window>{_WORDS}){_END}"
    rf"  Covered parts  ++(?P<covered>{_ID}(?:, {_ID})*+){_END}{_BLANKS}"
    rf"WARRANTY CLAIM LINES{_END}"
    rf"  claim ++repair ++part ++parts ++labour ++notified ++teardown finding{_END}"
)
_CLAIM = regex(
    rf"  (({_ID}) ++({_DAY}) ++(?=[0-9])({_ID}) ++{_DOLLARS} ++{_DOLLARS} ++({_DAY})  ++(\S(?:.*\S)?)){_END}"
)
_CREDITS = regex(
    rf"{_BLANKS}PRIOR RECOVERY CREDITS{_END}"
    rf"(?:  none(?: recorded)?{_END}|((?:  [A-Z]++-[0-9].*+\n){{1,100}}+))"
    rf"{_BLANKS}(?:CASE NOTES{_END}|\Z)"
)


def read_template(original: str) -> Packet | None:
    try:
        return _read(original, plain(original))
    except Refusal:
        return None


def _read(original: str, text: str) -> Packet | None:
    if not (head := _HEAD.match(text)):
        return None
    counter, term = LineCounter(text), head.span("labour_term")
    labour_term = Place(original[slice(*term)], *term, counter.at(term[0]))
    lines, end = _claim_lines(original, text, head.end(), counter.at(head.end()))
    tail = _CREDITS.match(text, end)
    if not tail or not 0 < len(lines) <= MAX_PACKET_LINES or any(heading_names(text[tail.end() :])):
        return None
    credited = _credits(tail[1]) if tail[1] else ()
    period, effective = _range(head["first"], head["last"]), _range(head["starts"], head["ends"])
    if credited is None or period is None or effective is None:
        return None
    agreement = Agreement(
        head["reference"],
        *effective,
        fields.read_share(head["share"]),
        fields.read_labour_term(head["labour"]),
        fields.read_notice_window(head["window"]),
        read_covered_parts(head["covered"]),
        labour_term,
    )
    supplier = fields.read_name(head["supplier"], "")
    commodity = head["commodity"] and fields.read_name(head["commodity"], "")
    return Packet(
        supplier, head["packet_id"], head["part"], "USD", period, agreement, lines, credited, 0, commodity
    )


def _claim_lines(original: str, text: str, offset: int, first_line: int) -> tuple[tuple[ClaimLine, ...], int]:
    """The usual rows from `offset` on, and where they stop."""
    lines: list[ClaimLine] = []
    while (row := _CLAIM.match(text, offset)) and len(lines) <= MAX_PACKET_LINES:
        _, claim, repaired, part, parts, parts_cents, labour, labour_cents, notified, finding = row.groups()
        if ANOTHER_ROW.search(finding):
            break
        start, end = row.span(1)
        lines.append(
            ClaimLine(
                claim,
                _event_day(repaired),
                part,
                int(parts.replace(",", "") + parts_cents),
                int(labour.replace(",", "") + labour_cents),
                _event_day(notified),
                finding,
                Place(original[start:end], start, end, first_line + len(lines)),
            )
        )
        offset = row.end()
    return tuple(lines), offset


def _credits(rows: str) -> tuple[Credit, ...] | None:
    """None unless each is in plain dollars and cents: any other could change how the rest are read."""
    credited = []
    for reference, amount, _ in read_credit_panel(
        Panel(0, [Row(row.strip(), 0, 0, 2) for row in rows.split("\n")[:-1]])
    ):
        cents, places = amount.with_point or (0, 0)
        if amount.unit != "$" or amount.negative or amount.with_comma or places != 2 or cents >= 10**11:
            return None
        credited.append(Credit(reference and fields.read_name(reference, ""), cents))
    return tuple(credited)


@lru_cache(maxsize=4096)
def _event_day(cell: str) -> date:
    return check_event_date(read_date(cell, ""), "")


@lru_cache(maxsize=1024)
def _range(first: str, last: str) -> Period | None:
    period = Period(read_date(first, ""), read_date(last, ""))
    return period if period.first <= period.last else None
