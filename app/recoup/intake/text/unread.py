"""What a text packet states that could change the money and is not applied. Each holds the packet."""

import re
from collections.abc import Iterator

from recoup.core.domain.names import fold
from recoup.core.domain.packet import Packet
from recoup.intake.tables.unread import Unread, phrases
from recoup.intake.text import wording
from recoup.intake.text.layout import AGREEMENT, CLAIMS, CREDITS, SAYS_NONE, Layout
from recoup.intake.text.terms import Terms
from recoup.intake.values.dates import DATE_PATTERN
from recoup.intake.values.fields import remark_in

_MAX_LINES_READ = 200  # of free text in one place; any more are asked about unread
_OF_THE_AMOUNTS = re.compile(r"\b(?:amounts|figures)\b", re.IGNORECASE)
_REVISION = re.compile(r"(?:packet )?rev(?:ision)?\.?(?: no\.?| number| ?#)?")
_CONDITION_ON_A_PART = re.compile(
    rf"\s(?:{DATE_PATTERN}|from|until|after|before|since|only|if|when|built|serials?)(?!\w)", re.IGNORECASE
)


def unread_terms(packet: Packet, layout: Layout, facts: Terms, terms: Terms | None) -> tuple[str, ...]:
    """A reviewer's answer stands while a phrase is the same, so each holds its words and no line number."""
    found = [
        *_outside_the_panels(packet, layout),
        *_in_other_rows(packet, facts),
        *(_in_other_rows(packet, terms) if terms else ()),
        *(_in_the_terms(packet, terms) if terms else ()),
        *_after_none(packet, layout),
        *_in_the_credits(packet, layout),
    ]
    return tuple(phrases(map(Unread, set(found))))


def _outside_the_panels(packet: Packet, layout: Layout) -> Iterator[str]:
    for number, text in enumerate(layout.title_block):
        if number >= _MAX_LINES_READ or _could_change_money(text, packet):
            yield f"the title block's {_quoted(text)}"
    # Like the notes, mail may say anything else.
    for number, text in enumerate(filter(_OF_THE_AMOUNTS.search, layout.mail)):
        if number >= _MAX_LINES_READ or wording.changes_the_unit(text, packet.currency):
            yield f"the line {_quoted(text)} above the title"
    for number, text in enumerate(layout.headers):
        remarks = re.findall(r"[(\[]([^()\[\]]*)", text)
        if number >= _MAX_LINES_READ or any(_could_change_money(remark, packet) for remark in remarks):
            yield f"the header {_quoted(text)}"


def _in_other_rows(packet: Packet, panel: Terms) -> Iterator[str]:
    """An agreement's row is a term unless it is known to describe. A fact is taken to describe."""
    for label, text in panel.others:
        if wording.denies_a_term(text):
            continue
        if panel.panel_name == AGREEMENT or not label:
            is_term = not wording.describes(label) or wording.is_a_condition(label, text)
        else:
            is_term = wording.names_a_term(label) or bool(_REVISION.fullmatch(label))
        if is_term or (_could_change_money(text, packet) and not wording.restates_the_claims(label)):
            yield f"the row {_quoted(text)}"
    for text in panel.free_text:
        if _could_change_money(text, packet):
            yield f"the words {_quoted(text)}"


def _in_the_terms(packet: Packet, terms: Terms) -> Iterator[str]:
    if packet.agreement is None:
        return
    for label in ("Supplier recovery share", "Labour recoverable"):
        value = terms.found[label].value
        if wording.qualifies_a_term(remark_in(value), packet.agreement.labour_recoverable):
            yield f"the remark in {_quoted(f'{label}  {value}')}"
    for part in packet.agreement.covered_parts:
        is_qualified = " " in part and (wording.states_a_term(part) or _CONDITION_ON_A_PART.search(part))
        if is_qualified and all(fold(part) != fold(line.part) for line in packet.lines):
            yield f"the covered part {_quoted(part)}"


def _after_none(packet: Packet, layout: Layout) -> Iterator[str]:
    for name, content in ((AGREEMENT, packet.agreement), (CLAIMS, packet.lines), (CREDITS, packet.credits)):
        for number, row in enumerate(() if content else layout.panels[name].rows):
            if (
                number >= _MAX_LINES_READ
                or wording.qualifies_none(row.text)
                or wording.changes_the_unit(row.text, packet.currency)
            ):
                where = "in" if SAYS_NONE.match(row.text) else "after 'none' in"
                yield f"the row {_quoted(row.text)} {where} {name}"


def _in_the_credits(packet: Packet, layout: Layout) -> Iterator[str]:
    for row in layout.panels[CREDITS].rows if packet.credits else ():
        if wording.qualifies_a_credit(row.text, packet.currency):
            yield f"the remark on the credit {_quoted(row.text)}"


def _could_change_money(text: str, packet: Packet) -> bool:
    for name in (packet.supplier, packet.packet_id, packet.part):  # "Goodwill Castings" states nothing
        text = text.replace(name, " ") if len(name) > 3 else text
    return wording.states_a_term(text) or wording.changes_the_unit(text, packet.currency)


def _quoted(text: str) -> str:
    """The same whatever the columns' widths."""
    return repr(" ".join(text.split()))
