"""Values that every input format holds: names, shares, notice windows and yes-or-no terms."""

import re
from decimal import Decimal
from typing import get_args

from recoup.core.domain.names import fold
from recoup.core.domain.packet import MAX_NAME_CHARS, MAX_PACKET_LINES, MAX_REVISION
from recoup.core.errors import Refusal
from recoup.core.text_cache import remembered

MAX_NOTICE_DAYS = 36_500
MAX_SHARE_DECIMALS = 30
MAX_MONTHS = 1_200
MAX_COUNT = 10**9
MAX_GROUPS = 1_000
DASHES = "-‐‑‒–—−﹣－"
YES = frozenset({"yes", "y", "true", "x", "1", "-1", "ja", "j", "wahr", "oui", "vrai", "si", "sí", "✓", "✔"})
NO = frozenset({"no", "n", "false", "0", "nein", "falsch", "non", "faux"})

_MAX_TERM_CHARS = 500
_MAX_RATE = 10**6
_CHOICES = {
    "mi": r"mi|miles?|mls",
    "km": r"kms?|kilomet(?:re|er)s?",
    "repair": r"(?:the )?(?:date of )?repair(?:ed)?(?: date)?",
    "paid": r"(?:the |as )?(?:date (?:of )?)?(?:paid|payment)(?: date)?",
    "net": r"(?:dealer )?net(?: cost| price)?",
}
_EXPONENT = re.compile(r"[0-9](?:[.,][0-9]+)?[Ee]\+[0-9]+")
_SHARE = re.compile(r"([0-9]{1,9}(?:[.,][0-9]+)?) ?(?:(%|pct\b\.?|per ?cent\b)(.*))?")
_WINDOW = re.compile(
    r"(?:within )?([0-9]{1,9})(?: ?(?:calendar )?days?)?"
    r"(?: (?:from|of|after) (?:the )?(?:repair(?: date)?|date of repair))?\.?"
)
_ANSWER = re.compile(
    rf"(yes|y|true|no|n|false)(?: ?[{DASHES}:;,.(](.*)| (at the same share.*|parts only\.?))?"
)
_CONDITION = re.compile(
    r"\?|\b(?:if|unless|except\w*|but|until|pending|tbc|tbd|unconfirmed|subject|proposed|disputed|maybe"
    r"|cap|capped|up to|max\w*|limit\w*|half|less)\b"
)
_AGAINST_YES = re.compile(
    r"[%$€£]|\b(?:no|not|never|only|exclud\w*|pct|per ?cent|reduced|lower|different|rate|hours?)\b"
)
_AGAINST_NO = re.compile(r"\b(?:yes|same share)\b")


def shown(value: str, limit: int = 80) -> str:
    """A user's value, quoted so that it is short, on one line and safe to print."""
    short = " ".join(value[: limit * 4].split())
    return repr(short[:limit] + ("..." if len(short) > limit or len(value) > limit * 4 else ""))


def at_line(refusal: Refusal, line: int | None) -> Refusal:
    return Refusal(refusal.reason, refusal.cause, refusal.line or line)


def read_name(value: str, what: str) -> str:
    """A supplier, packet id, claim, part or reference. It stays text, whatever it looks like."""
    name = value.strip()
    if len(name) > MAX_NAME_CHARS:
        raise Refusal(
            "invalid_field", f"{what} {shown(name)} is too long; use {MAX_NAME_CHARS} characters at most"
        )
    if not (name if name.isascii() else fold(name)):
        raise Refusal("missing_field", f"{what} is blank; fill it in")
    if "+" in name and _EXPONENT.fullmatch(name):
        cause = f"{what} {shown(name)} was turned into a number by a spreadsheet; export it again as text"
        raise Refusal("invalid_field", cause)
    return name


def check_row_count(count: int, what: str) -> None:
    if count > MAX_PACKET_LINES:
        raise Refusal("too_large", f"the packet has more than {MAX_PACKET_LINES:,} {what}; split it")


def check_share(share: Decimal) -> Decimal:
    if not 0 <= share <= 100:
        raise Refusal("invalid_field", f"the share {shown(str(share))} is not a percentage; give 0 to 100")
    if abs(int(share.as_tuple().exponent)) > MAX_SHARE_DECIMALS:
        cause = f"the share {shown(str(share))} is too fine; use {MAX_SHARE_DECIMALS} decimals at most"
        raise Refusal("invalid_field", cause)
    return share.copy_abs()


@remembered
def read_share(value: str) -> Decimal:
    match = _SHARE.fullmatch(_words(value))
    remark = match[3] if match else None
    if not match or (remark and (_CONDITION.search(remark) or re.search(r"[0-9]|labou?r", remark))):
        raise Refusal(
            "invalid_field", f"the share {shown(value)} is not one percentage; write it like '60 pct'"
        )
    share = check_share(Decimal(match[1].replace(",", ".")))
    if not match[2] and 0 < share <= 1:
        cause = f"the share {shown(value)} could be a fraction or a percentage; write it like '60 pct'"
        raise Refusal("invalid_field", cause)
    return share


@remembered
def read_notice_window(value: str) -> int:
    match = _WINDOW.fullmatch(_words(value))
    if not match or int(match[1]) > MAX_NOTICE_DAYS:
        cause = f"the notice window {shown(value)} is not calendar days from repair; write it like '60 days'"
        raise Refusal("invalid_field", cause)
    return int(match[1])


@remembered
def read_labour_term(value: str) -> bool:
    """Yes or no, with a remark only if the remark takes nothing back."""
    if match := _ANSWER.fullmatch(_words(value)):
        answer, remark = match[1][0] in "yt", match[2] or match[3] or ""
        if not _CONDITION.search(remark) and not (_AGAINST_YES if answer else _AGAINST_NO).search(remark):
            return answer
    cause = f"labour recoverable {shown(value)} is not a clear yes or no; write YES or NO, with no condition"
    raise Refusal("invalid_field", cause)


@remembered
def remark_in(value: str) -> str:
    """The words that `read_share` or `read_labour_term` passed over, after the percentage or the answer."""
    words = _words(value)
    if share := _SHARE.fullmatch(words):
        return share[3] or ""
    answer = _ANSWER.fullmatch(words)
    return (answer[2] or answer[3] or "") if answer else ""


def check_quantity(number: Decimal) -> Decimal:
    if not 0 <= number <= MAX_COUNT or abs(int(number.as_tuple().exponent)) > MAX_SHARE_DECIMALS:
        raise Refusal("invalid_field", f"{shown(str(number))} is out of range; give 0 to {MAX_COUNT:,}")
    return number.copy_abs()


def check_rate(rate: Decimal) -> Decimal:
    if not 0 < rate <= _MAX_RATE:
        raise Refusal(
            "invalid_field",
            f"the rate {shown(str(rate))} is out of range; give one above 0, up to {_MAX_RATE:,}",
        )
    return check_quantity(rate)


def read_choice(value: str, literal: object) -> str:
    """One of a literal type's words."""
    choices: tuple[str, ...] = get_args(literal)
    for choice in choices:
        if re.fullmatch(_CHOICES.get(choice, choice), _words(value.replace("_", " "))):
            return choice
    raise Refusal("invalid_field", f"{shown(value)} is not known here; write {' or '.join(choices)}")


def read_revision(value: str) -> int:
    if not re.fullmatch(r"[0-9]{1,10}", value) or int(value) > MAX_REVISION:
        raise Refusal(
            "invalid_field", f"the revision {shown(value)} is not a whole number up to {MAX_REVISION}"
        )
    return int(value)


def _words(value: str) -> str:
    return " ".join(value.lower().split()) if len(value) <= _MAX_TERM_CHARS else ""
