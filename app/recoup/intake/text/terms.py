"""The labelled rows of a text packet's facts and agreement panels."""

import re
from collections.abc import Callable
from difflib import get_close_matches
from typing import NamedTuple, TypeVar

from recoup.core.domain.agreement import Agreement
from recoup.core.domain.kinds import Kind
from recoup.core.domain.packet import Packet
from recoup.core.errors import Refusal
from recoup.core.text_cache import remembered
from recoup.intake.text.layout import AGREEMENT, FACTS, Panel, Row
from recoup.intake.text.wording import describes, names_a_term, states_a_term
from recoup.intake.values.dates import DATE_PATTERN
from recoup.intake.values.fields import DASHES, at_line, read_name, shown
from recoup.intake.values.options import Option, option_called, options
from recoup.intake.values.typed import Written

T = TypeVar("T")

# Each label, then the other spellings that are read as it.
_SPELLINGS = {
    FACTS: (
        ("Supplier", "supplier name"),
        ("Commodity family", "commodity"),
        ("Part number in scope", "part number", "part in scope", "part"),
        ("Claim period", "period"),
        ("Packet reference", "packet id"),
        ("Currency",),
        ("Revision",),
    ),
    AGREEMENT: (
        ("Agreement reference", "reference"),
        ("Effective", "effective dates"),
        ("Supplier recovery share", "recovery share", "supplier share", "share"),
        ("Labour recoverable", "labor recoverable"),
        ("Notice window",),
        ("Covered parts", "covered part"),
        ("Currency",),
    ),
}
_LABELS = {
    panel: {spelling.lower(): spellings[0] for spellings in labels for spelling in spellings}
    for panel, labels in _SPELLINGS.items()
}
SAMPLE = tuple(each for each in options(Packet) if each.name == "sample")
_OPTIONS = {FACTS: SAMPLE, AGREEMENT: options(Agreement) + SAMPLE}
_NAMES = ("Supplier", "Commodity family", "Part number in scope", "Packet reference")
_FREE_TEXT = ("Claim period", "Agreement reference")
_MAX_ROWS = 1_000
_LABEL_END = re.compile(r":|\t|  |\.\.\.")
_LABEL = re.compile(r"[^\W\d_][^\d]{0,79}")
_PLAIN_VALUE = re.compile(r"[^A-Za-z].*|\S+(?: date)?|\S+ replaces .*|.*,.*")  # and not the rest of a label
_RANGE = re.compile(
    rf"(?:from )?({DATE_PATTERN})(?: (?:to|through|until) | ?(?:[{DASHES}]|\.\.) ?)"
    rf"({DATE_PATTERN})(?: inclusive)?",
    re.IGNORECASE,
)
_PART_SEPARATOR = re.compile(r"[,;|\t]|  | (?:and|&|/) ", re.IGNORECASE)
_NOT_A_LIST = re.compile(
    r"[()*?]|\b(?:all|any|except\w*|excl\w*|not|to|through|see|tbc|tbd)(?!\S)", re.IGNORECASE
)


class Term(NamedTuple):
    value: str
    row: Row


class Other(NamedTuple):
    """A row that no known label claims."""

    label: str  # in lower case; empty for prose
    text: str


class Terms:
    """One panel's values by label. A label given twice is refused."""

    def __init__(self, name: str, panel: Panel) -> None:
        self.panel_name, self._line, self._labels = name, panel.line, _LABELS[name]
        self.found: dict[str, Term] = {}
        self.optional_terms: list[Written] = []
        self.others: list[Other] = []
        self.free_text: list[str] = []  # what a known label's value took in with no check of its own
        if len(panel.rows) > _MAX_ROWS:
            raise Refusal("too_large", f"the {name} panel has more than {_MAX_ROWS:,} rows", panel.line)
        for row, *wrapped in self._with_wrapped_lines(panel.rows):
            self._add(row, [line.text for line in wrapped])

    def required(self, label: str, read: Callable[[str], T]) -> T:
        term = self.found.get(label)
        if term is None or not term.value:
            cause = f"the {self.panel_name} panel gives no '{label}'; add it"
            raise Refusal("missing_field", cause, term.row.line if term else self._line)
        try:
            return read(term.value)
        except Refusal as refusal:
            raise at_line(refusal, term.row.line) from None

    def optional(self, label: str, read: Callable[[str], T]) -> T | None:
        term = self.found.get(label)
        return self.required(label, read) if term and term.value else None

    def name(self, label: str) -> str:
        return self.required(label, lambda value: read_name(value, f"'{label}'"))

    def optional_name(self, label: str) -> str | None:
        return self.optional(label, lambda value: read_name(value, f"'{label}'"))

    def _with_wrapped_lines(self, rows: list[Row]) -> list[list[Row]]:
        groups: list[list[Row]] = []
        for row in rows:
            if (
                groups
                and _continues(groups[-1], row)
                and not self._starts_a_row(row.text, groups[-1][0].text)
            ):
                groups[-1].append(row)
            else:
                groups.append([row])
        return groups

    def _starts_a_row(self, text: str, above: str) -> bool:
        """However far it is indented."""
        label, value = self._split(text)
        is_under_a_heading = above.isupper() and not _LABEL_END.search(above.rstrip(":"))
        is_a_term = is_under_a_heading or names_a_term(label) or self._option(label)
        return label in self._labels or bool(value and is_a_term)

    def _option(self, label: str) -> Option | None:
        return option_called(label, _OPTIONS[self.panel_name])

    def _add(self, row: Row, wrapped: list[str]) -> None:
        written, value = self._split(row.text)
        label = self._labels.get(written)
        if label is None and (option := self._option(written)):
            joint = ", " if option.field.kind in (Kind.NAMES, Kind.GROUP) or option in SAMPLE else " "
            text = joint.join(each.rstrip(",;") for each in (value, *wrapped) if each)
            self.optional_terms.append(Written(option, row.text[: len(written)], text, row.line))
            return
        if label is None:
            self._add_other(row, written if value else "", wrapped)
            return
        if label in self.found:
            cause = f"'{label}' is given twice, first on line {self.found[label].row.line}; keep one"
            raise Refusal("invalid_field", cause, row.line)
        for line in wrapped:
            joint = "" if value.endswith("-") else ", " if label == "Covered parts" else " "
            value = f"{value}{joint}{line}".strip()
            if label in _NAMES:
                self.free_text.append(line)
        if label in _FREE_TEXT and " " in value and not split_range(value):
            self.free_text.append(value)
        self.found[label] = Term(value, row)

    def _split(self, text: str) -> tuple[str, str]:
        written, _, value = text.partition("  ")
        if (written := written.lower()) in self._labels:
            return written, value.lstrip(":. \t")
        if gap := _LABEL_END.search(text):
            return text[: gap.start()].rstrip().lower(), text[gap.start() :].lstrip(":. \t")
        words = text.split(" ", 4)  # the columns were squeezed to single spaces
        for count in range(4, 0, -1):
            written, value = " ".join(words[:count]).lower(), " ".join(words[count:])
            if written in self._labels or (self._option(written) and _PLAIN_VALUE.fullmatch(value)):
                return written, value
        return "", ""

    def _add_other(self, row: Row, label: str, wrapped: list[str]) -> None:
        close = get_close_matches(label[:80], self._labels, n=1, cutoff=0.85)
        if close and not describes(label):
            cause = f"the label {shown(label)} is not known; write '{self._labels[close[0]]}'"
            raise Refusal("invalid_field", cause, row.line)
        text = " ".join([row.text, *wrapped])
        if not _LABEL.fullmatch(label):
            label = (
                row.text.lower() if row.text.isupper() and describes(row.text.lower()) else ""
            )  # a heading
            if not (label or states_a_term(text) or names_a_term(text)):
                cause = f"{shown(row.text)} in the {self.panel_name} panel is not a label and a value"
                raise Refusal("unreadable_row", f"{cause}; mend or remove it", row.line)
        self.others.append(Other(label, text))


def _continues(group: list[Row], row: Row) -> bool:
    return row.indent > group[0].indent + 1 or group[-1].text.endswith((",", ";"))


@remembered
def split_range(value: str) -> tuple[str, str] | None:
    match = _RANGE.fullmatch(" ".join(value.split()))
    return (match[1], match[2]) if match else None


@remembered
def read_covered_parts(value: str) -> tuple[str, ...]:
    if value.lower() == "none":
        return ()
    parts = [part.strip() for part in _PART_SEPARATOR.split(value.removesuffix("."))]
    if _NOT_A_LIST.search(value) or not any(parts):
        cause = f"the covered parts {shown(value)} are not a plain list; name each part, with commas between"
        raise Refusal("invalid_field", cause)
    return tuple(read_name(part, "a covered part") for part in parts if part)
