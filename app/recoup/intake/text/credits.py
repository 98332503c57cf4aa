"""Finds the one amount in each row of a text packet's credit panel."""

import re
from typing import NamedTuple

from recoup.core.errors import Refusal
from recoup.intake.text.layout import CREDITS, SAYS_NONE, Panel, Row
from recoup.intake.text.wording import has_amount
from recoup.intake.values.amounts import Amount, MoneyStyle, is_amount_mark, parse_amount
from recoup.intake.values.dates import DATE_PATTERN
from recoup.intake.values.fields import DASHES, check_row_count, shown


class CreditCells(NamedTuple):
    reference: str | None
    amount: Amount
    row: Row


class _Found(NamedTuple):
    amount: Amount
    start: int
    end: int


_MAX_ROW_CHARS = 1_000
_DATE = re.compile(rf"(?<!\S){DATE_PATTERN}(?!\S)", re.IGNORECASE)
_WORD = re.compile(r"[^\s\w]{0,3}[0-9]{1,3}(?: [0-9]{3}(?![0-9]))+\S*|\S+")
_DIGIT = re.compile("[0-9]")
_CENTS = re.compile(r"[0-9][.,][0-9]{2}(?![0-9])")
_SIGN = re.compile("[$€£¥₹₩]")
_WIDE_GAP = re.compile(r"\s\s|\t")
_TOTAL = re.compile(r"(?:(?:grand |sub-?)?totals?|sum|balance)(?![\w-])", re.IGNORECASE)
# What may follow a number and change it: a multiplier, or more of the number after a slip.
_RUNS_ON = re.compile(r" (?:(?:k|m|mn|bn|thousand|million|billion|x|each)\b|[0-9.,]+(?!\S))", re.IGNORECASE)


def read_credit_panel(panel: Panel) -> list[CreditCells]:
    rows = panel.rows
    check_row_count(len(rows), "credits")
    if not rows:
        cause = (
            f"the {CREDITS} panel is empty, so the packet may be cut off; add its credits, or write 'none'"
        )
        raise Refusal("missing_field", cause, panel.line)
    if SAYS_NONE.match(rows[0].text):
        if has_amount(rows[0].text[:_MAX_ROW_CHARS]):
            raise _unreadable(rows[0], "says none and gives an amount; put each credit on its own row")
        if row := next((row for row in rows[1:] if _DIGIT.search(row.text)), None):
            raise _unreadable(row, "follows 'none'; remove one of the two")
        return []
    return [_read_row(row) for row in rows]


def check_not_cut_off(last: CreditCells, style: MoneyStyle) -> None:
    """For a text that stops inside this row: `$ 1,29` and `$ 1,290` may both have been `$ 1,290.50`."""
    amount = last.amount.text
    complete = not amount[-1].isdigit() or (_CENTS.search(amount) and style.decimal_mark != "both")
    if last.row.text.rstrip(".,").endswith(amount) and not complete:
        raise _unreadable(last.row, "may be cut off inside its amount; end the row with a line break")


def _read_row(row: Row) -> CreditCells:
    if len(row.text) > _MAX_ROW_CHARS:
        raise _unreadable(row, f"is over {_MAX_ROW_CHARS:,} characters; shorten it")
    if _TOTAL.match(row.text):
        raise _unreadable(row, "is a total, which would count its credits twice; remove it")
    text = _DATE.sub(lambda found: "\t" * len(found[0]), row.text)
    words = list(_WORD.finditer(text))
    found = [amount for index in range(len(words)) if (amount := _amount_around(text, words, index))]
    if len(found) != 1 or _SIGN.search(text[: found[0].start] + text[found[0].end :]):
        raise _unreadable(row, "must have exactly one amount, written like $ 1,234.50")
    if not _stands_clear(text, found[0]):
        raise _unreadable(row, "has an amount that runs into its neighbour; put two spaces around it")
    reference = _WIDE_GAP.split(text[: found[0].start].strip(), maxsplit=1)[0].rstrip(DASHES + ":, ")
    return CreditCells(reference or None, found[0].amount, row)


def _amount_around(text: str, words: list[re.Match[str]], index: int) -> _Found | None:
    """The longest amount built on this word. A bare whole number is a reference, not money."""
    if not _DIGIT.search(words[index][0]):
        return None
    firsts, lasts = _reach(text, words, index, -1), _reach(text, words, index, 1)
    for first, last in sorted(((a, b) for a in firsts for b in lasts), key=lambda span: span[0] - span[1]):
        start = words[first].start()
        cell = text[start : words[last].end()].rstrip(",;:.")
        if (amount := parse_amount(cell)) and (amount.unit or _CENTS.search(cell)):
            return _Found(amount, start, start + len(cell))
    return None


def _reach(text: str, words: list[re.Match[str]], index: int, step: int) -> list[int]:
    """The words on one side at which the amount could end."""
    reach = [index]
    for at in range(index + step, index + 4 * step, step):
        if not 0 <= at < len(words) or not is_amount_mark(words[at][0].rstrip(",;:.") or "?"):
            break
        if words[at][0] in DASHES and not _wide_gap_beside(text, *words[at].span(), side=step):
            break  # punctuation, as in "CRN-1 - $ 90.00 - paid"
        reach.append(at)
    return reach


def _wide_gap_beside(text: str, start: int, end: int, side: int) -> bool:
    beside = text[end : end + 2] if side > 0 else text[max(0, start - 2) : start][::-1]
    return not beside or bool(_WIDE_GAP.match(beside))


def _stands_clear(text: str, found: _Found) -> bool:
    cell = found.amount.text
    if not _CENTS.search(cell) and _RUNS_ON.match(text, found.end):
        return False
    if not re.search("[0-9] [0-9]", cell):
        return not re.match(r" (?:k|m|mn|thousand|million)\b", text[found.end :], re.IGNORECASE)
    clear_before = not cell[0].isdigit() or _wide_gap_beside(text, found.start, found.end, side=-1)
    return clear_before and (
        bool(_CENTS.search(cell)) or _wide_gap_beside(text, found.start, found.end, side=1)
    )


def _unreadable(row: Row, fault: str) -> Refusal:
    return Refusal("unreadable_row", f"the credit row {shown(row.text, 120)} {fault}", row.line)
