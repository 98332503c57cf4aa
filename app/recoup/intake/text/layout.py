"""Where a text's packets, panels and rows begin and end. Works on `plain` text."""

import re
from collections.abc import Iterator
from itertools import islice
from string import ascii_letters, digits
from typing import NamedTuple

from recoup.core.domain.packet import MAX_PACKET_LINES
from recoup.core.errors import Refusal
from recoup.intake.decoding import LineCounter
from recoup.intake.values.fields import DASHES, check_row_count

TITLE = "SUPPLIER WARRANTY RECOVERY PACKET"
FACTS, AGREEMENT = "PACKET FACTS", "SUPPLY AGREEMENT"
CLAIMS, CREDITS = "WARRANTY CLAIM LINES", "PRIOR RECOVERY CREDITS"
NOTES = "CASE NOTES"
REQUIRED_PANELS = (FACTS, AGREEMENT, CLAIMS, CREDITS)

_MAX_HEADINGS = 1_000_000
_PANEL_NAMES = "|".join((*REQUIRED_PANELS, NOTES)).replace(" ", "[ \t]++")
_TITLE_WORDS = TITLE.replace(" ", "[ \t]++")
_CONTINUED = r"(?: \(?cont(?:inued|'d|\.)?\)?)?"
# Starts at a line feed, which the regex engine finds far faster than it tries `^`.
_HEADING = re.compile(
    rf"\n[\f\ufeff]*+([ \t]*+)(?:({_PANEL_NAMES}){_CONTINUED}[ \t]*+(?::|$)|{_TITLE_WORDS}\b)(.*)",
    re.IGNORECASE | re.MULTILINE | re.ASCII,
)
_FURNITURE = re.compile(
    rf"[{DASHES}=_*\s\x1a\u200b\ufeff]*+(?:page [0-9]{{1,4}}(?: ?(?:of|/) ?[0-9]{{1,4}})?[{DASHES}\s]*+)?",
    re.IGNORECASE,
)
_OPENS_CONTENT = frozenset(ascii_letters + digits) - set("Pp")  # spares most rows the regex above
# A column's name may have a remark in brackets, such as its currency.
_REMARK = r"(?: ?[(\[][^()\[\]]{1,40}+[)\]])?+"
# Only the usual order is a header: under any other, the cells would be misread.
_CLAIMS_HEADER = re.compile(
    (
        r"claim(?: (?:id|no\.?|number|ref))? repair(?:ed| date)? part(?: (?:no\.?|number))? parts"
        r"(?: cost)?{0} labou?r(?: cost)?{0} noti(?:fied|ce)(?: date)?(?: teardown)?(?: findings?)?{0}"
    )
    .replace(" ", r"\s++")
    .format(_REMARK),
    re.IGNORECASE,
)
_CREDITS_HEADER = re.compile(
    r"(?=.{0,100}\bamount\b)"
    rf"(?:(?:credit|notes?|reference|ref|no|number|date|amount|description|detail)\b{_REMARK}\s*+){{1,12}}",
    re.IGNORECASE,
)
SAYS_NONE = re.compile(r"\(?none(?![\w-])", re.IGNORECASE)


class Heading(NamedTuple):
    name: str
    indent: int
    start: int  # of its line
    rest_start: int  # of whatever follows its words
    end: int


class Row(NamedTuple):
    text: str  # less the white space at its ends
    start: int
    line: int
    indent: int


class Panel(NamedTuple):
    line: int
    rows: list[Row]


class Layout(NamedTuple):
    title: Row | None  # what follows the title's words
    mail: list[str]  # the lines above the title
    title_block: list[str]  # the rest of the title, and the lines down to the first panel
    panels: dict[str, Panel]
    headers: list[str]  # the rows that name columns, which the panels' rows leave out
    ends_mid_line: bool  # the text stops inside a panel's last row
    quotes_a_packet: bool


def packet_starts(text: str) -> list[int]:
    """The offset of each packet. Anything above the first title stays with the first packet."""
    headings = _headings(text)
    return [0, *(headings[index].start for index in _later_packets(headings))]


def heading_names(text: str) -> Iterator[str]:
    for heading in _HEADING.finditer("\n" + text):
        yield " ".join((heading[2] or TITLE).upper().split())


def read_layout(text: str) -> Layout:
    headings = _headings(text)
    lines = LineCounter(text)
    if (second := next(_later_packets(headings), None)) is not None:
        cause = "a second packet starts here; send each packet as its own record, or indent it to quote it"
        raise Refusal("not_a_packet", cause, lines.at(headings[second].start))
    first = next((i for i, heading in enumerate(headings) if heading.name in REQUIRED_PANELS), len(headings))
    last = next((i for i in range(first, len(headings)) if headings[i].name == NOTES), len(headings))
    title = next((_title_row(text, h, lines) for h in reversed(headings[:first]) if h.name == TITLE), None)
    if title is None and first == last:
        cause = f"this is not a packet; expected JSON, or text with the title {TITLE} and a {FACTS} panel"
        raise Refusal("not_a_packet", cause)
    end = headings[last].start if last < len(headings) else len(text)
    panels = _panels(text, headings[first:last], end, title, lines)
    if missing := [name for name in REQUIRED_PANELS if name not in panels]:
        cause = f"no {' or '.join(missing)} panel, so the packet may be cut off; send all of it"
        raise Refusal("missing_panel", f"{cause}, with 'none' under a panel that is empty", lines.at(end))
    quoted = {heading.name for heading in headings[last:]}
    above = _lines(text[: title.start]) if title else []
    title_block = _lines(text[title.start if title else 0 : headings[first].start])
    headers = [
        *_take_headers(panels[CLAIMS], _CLAIMS_HEADER),
        *_take_headers(panels[CREDITS], _CREDITS_HEADER),
    ]
    ends_mid_line = end == len(text) and text[-1] != "\n"
    return Layout(title, above, title_block, panels, headers, ends_mid_line, quoted >= {FACTS, CLAIMS})


def _lines(text: str) -> list[str]:
    lines = [line for line in map(str.strip, text.split("\n")) if line]
    check_row_count(len(lines), f"lines above {FACTS}")
    return lines


def _take_headers(panel: Panel, header: re.Pattern[str]) -> list[str]:
    headers = dict.fromkeys(row.text for row in panel.rows if header.fullmatch(row.text))
    panel.rows[:] = [row for row in panel.rows if row.text not in headers]
    return list(headers)


def _headings(text: str) -> list[Heading]:
    headings = [
        Heading(
            " ".join(match[2].upper().split()) if match[2] else TITLE,
            len(match[1]),
            match.start(),
            match.start(3) - 1,
            match.end() - 1,
        )
        for match in islice(_HEADING.finditer("\n" + text), _MAX_HEADINGS)
    ]
    if len(headings) == _MAX_HEADINGS:
        raise Refusal("too_large", "the file has too many panels; split it")
    return headings


def _later_packets(headings: list[Heading]) -> Iterator[int]:
    """The index of the heading that opens each packet after the first."""
    seen: set[str] = set()
    margin = 0
    for index, heading in enumerate(headings):
        if heading.name == FACTS and seen and (start := _opening(headings, index, seen, margin)):
            yield start
            seen = set()
        if heading.name in REQUIRED_PANELS or (heading.name == NOTES and seen):
            margin = margin if seen else heading.indent
            seen.add(heading.name)


def _opening(headings: list[Heading], facts: int, seen: set[str], margin: int) -> int | None:
    """Notes may quote anything indented. At the margin, facts under a title or over claims are a packet."""
    if NOTES in seen and headings[facts].indent > margin:
        return None
    if headings[facts - 1].name == TITLE:
        return facts - 1
    following = {heading.name for heading in headings[facts + 1 : facts + 3]}
    return facts if FACTS in seen and following == {AGREEMENT, CLAIMS} else None


def _title_row(text: str, title: Heading, lines: LineCounter) -> Row:
    rest = text[title.rest_start : title.end].strip().lstrip(DASHES + ":#| ")
    return Row(rest, title.start, lines.at(title.start), title.indent)


def _panels(
    text: str, headings: list[Heading], end: int, title: Row | None, lines: LineCounter
) -> dict[str, Panel]:
    panels: dict[str, Panel] = {}
    name = ""
    for index, heading in enumerate(headings, 1):
        start, line = heading.rest_start, lines.at(heading.start)
        if heading.name == TITLE:  # a page's running header
            if title is None or _title_row(text, heading, lines).text != title.text:
                raise Refusal("not_a_packet", "another packet's title is inside this packet; remove it", line)
            start = heading.end
        elif heading.name != name:
            name = heading.name
            if name in panels:
                raise Refusal("invalid_field", f"the {name} panel appears twice; merge the two", line)
            panels[name] = Panel(line, [])
        _add_rows(
            panels[name].rows, text, start, headings[index].start if index < len(headings) else end, lines
        )
    return panels


def _add_rows(rows: list[Row], text: str, start: int, end: int, lines: LineCounter) -> None:
    for line, written in enumerate(text[start:end].split("\n"), lines.at(start)):
        content = written.strip()
        if content and (content[0] in _OPENS_CONTENT or not _FURNITURE.fullmatch(content)):
            indent = written.find(content[0])
            rows.append(Row(content, start + indent, line, indent))
            if len(rows) > 2 * MAX_PACKET_LINES:  # leaves room for repeated headers
                check_row_count(len(rows), "lines")
        start += len(written) + 1
