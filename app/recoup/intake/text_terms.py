"""The labelled rows of a text packet's facts and agreement panels."""

import re
from collections.abc import Callable
from difflib import get_close_matches
from typing import NamedTuple, TypeVar

from recoup.core.errors import Refusal
from recoup.core.packet import Oddity
from recoup.core.remembering import remembered
from recoup.intake.dates import DATE_PATTERN
from recoup.intake.fields import DASHES, at_line, read_name, shown
from recoup.intake.text_layout import AGREEMENT, FACTS, Panel, Row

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
_MAX_ROWS = 1_000
_LABEL_END = re.compile(r":|\t|  |\.\.\.")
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


class Terms:
    """One panel's values by label. A label given twice is refused."""

    def __init__(self, name: str, panel: Panel) -> None:
        self._name, self._line, self._labels = name, panel.line, _LABELS[name]
        self.found: dict[str, Term] = {}
        self.oddities: list[Oddity] = []
        if len(panel.rows) > _MAX_ROWS:
            raise Refusal("too_large", f"the {name} panel has more than {_MAX_ROWS:,} rows", panel.line)
        previous: str | None = None
        for row in panel.rows:
            previous = self._add(row, previous)

    def required(self, label: str, read: Callable[[str], T]) -> T:
        term = self.found.get(label)
        if term is None or not term.value:
            cause = f"the {self._name} panel gives no '{label}'; add it"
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

    def _add(self, row: Row, previous: str | None) -> str | None:
        written, value = self._split(row.text)
        if label := self._labels.get(written):
            if label in self.found:
                cause = f"'{label}' is given twice, first on line {self.found[label].row.line}; keep one"
                raise Refusal("invalid_field", cause, row.line)
            self.found[label] = Term(value, row)
            return label
        if previous and _continues(self.found[previous], row):
            term = self.found[previous]
            joint = "" if term.value.endswith("-") else ", " if previous == "Covered parts" else " "
            self.found[previous] = Term(f"{term.value}{joint}{row.text}".strip(), term.row)
            return previous
        self._note_unknown(row, written, value)
        return None

    def _split(self, text: str) -> tuple[str, str]:
        written, _, value = text.partition("  ")
        if (written := written.lower()) in self._labels:
            return written, value.lstrip(":. \t")
        if gap := _LABEL_END.search(text):
            return text[: gap.start()].rstrip().lower(), text[gap.start() :].lstrip(":. \t")
        words = text.split(" ", 4)  # the columns were squeezed to single spaces
        for count in range(4, 0, -1):
            if (written := " ".join(words[:count]).lower()) in self._labels:
                return written, " ".join(words[count:])
        return "", ""

    def _note_unknown(self, row: Row, written: str, value: str) -> None:
        if not value or not written.replace(" ", "").isalpha():
            cause = (
                f"{shown(row.text)} in the {self._name} panel is not a label and a value; mend or remove it"
            )
            raise Refusal("unreadable_row", cause, row.line)
        if close := get_close_matches(written[:80], self._labels, n=1, cutoff=0.85):
            cause = f"the label {shown(written)} is not known; write '{self._labels[close[0]]}'"
            raise Refusal("invalid_field", cause, row.line)
        if self._name == AGREEMENT or written.startswith("rev"):
            self.oddities.append(Oddity("unread_term", f"The row {shown(row.text)} was not applied."))


def _continues(term: Term, row: Row) -> bool:
    return row.indent > term.row.indent + 1 or term.value.endswith((",", ";"))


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
