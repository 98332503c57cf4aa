"""What a model may see of a precedent, and what it may say. It is shown no value, so it may write none."""

import re
from typing import Literal

from recoup.core.domain.names import plain
from recoup.core.findings.masking import mask
from recoup.memos.wording import PLACEHOLDER, Precedent

MAX_NARRATIVE_CHARS = 2000

Fault = Literal["length", "figure", "name", "offer", "exclusion", "admission", "defect", "not_prose"]

_QUOTES = str.maketrans("‘’“”", "''\"\"")
_STANDS_ALONE = re.compile(rf"(?<![^\s(]){PLACEHOLDER.pattern}(?![\w\[-]|[.,]\S)")
_NOT_PROSE = re.compile(r"""[^A-Za-z .,;:'"()-]|[.:][A-Za-z]""")
_FIGURE = re.compile(
    r"""[\d$€£¥%] | \b(?:
        zero|nil|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve
      | (?:thir|four|fif|six|seven|eigh|nine)teen
      | (?:twen|thir|for|fif|six|seven|eigh|nine)t(?:y\w*|ie(?:th)?)
      | hundred|thousand|[mb]illion|trillion|lakh|crore|dozen|grand|couple|pair|single|both
      | first|second|third|fifth|eighth|ninth|twelfth|half|halves|quarter|twice|thrice|double|triple
      | percent|cent|dollar|buck|euro|pound|pence|penny|yen|yuan|rupee|peso|franc|usd|eur|gbp|jpy
      | january|february|march|april|june|july|august|september|october|november|december
      | jan|feb|mar|apr|jun|jul|aug|sept?|oct|nov|dec | (?:in|of|by|since|until|last|next)\ may
      | (?:mon|tues|wednes|thurs|fri|satur|sun|to|yester)?day|tomorrow|week|fortnight|month|year
    )(?:s|ths?|fold)?\b""",
    re.VERBOSE | re.IGNORECASE,
)
_OFFER = re.compile(
    r"""\b(?:
        (?:settl|rais|approv|authori[sz]|resolv|resolution|debit|deduct|invoic|offset|waiv|forgiv|forgo
          |discount|rebate|refund|reimburs|remit|withh[eo]ld|compromis|concession|goodwill|negotiat
          |offer|propos|accept|pay|paid|bill|charg|sign(?:ed|s|ature|atory|-?off|\ off))\w*
      | clos(?:e[ds]?|ing|ure) | net(?:s|ted|ting)? | post(?:s|ed|ing)? | final\w* | willing | prepared\ to
      | (?:writ(?:e|es|ing|ten)|wrote|set|sets|setting)(?:\ \w+){0,2}[\ -]off | split\w* | drop\w*
      | agree[ds]? | in\ (?:return|exchange)
    )\b""",
    re.VERBOSE | re.IGNORECASE,
)
# What counts, what does not, and who found so are for code to say.
_EXCLUSION = re.compile(
    r"""\b(?:
        (?:exclu|includ|omit|omiss|except|exempt|disallow|reject|remov|barred|ineligib|unrecover
          |tear-?down|inspect|recod|reviewer|labou?r|install|customer)\w*
      | (?:left|leav\w+|kept|keep\w*|struck|taken?|rul(?:e[ds]?|ing))(?:\ \w+){0,3}\ (?:out|off|aside)
      | no|not|none|nothing|never|without|cannot|\w+n't | all|every\w*|each|full|fully|entire\w*
      | found|finds?|findings? | outside | late | rolled
    )\b""",
    re.VERBOSE | re.IGNORECASE,
)
_ADMISSION = re.compile(
    r"""\b(?:
        (?:admit|admiss|acknowledg|conced|confess|confirm|recogni[sz]|liab|fault|blam|negligen|responsib
          |culpab|guilt|breach|apolog|uph[eo]ld|(?:un)?disput|(?:un)?contest|den[iy])\w*
      | own(?:s|ed)?\ up
    )\b""",
    re.VERBOSE | re.IGNORECASE,
)
_DEFECT = re.compile(
    r"""\b(?:
        (?:defect|deficien|flaw|fail|malfunction|(?:non-?)?conform|sub-?standard|imperfect|damag|crack|leak
          |workmanship|manufactur|caus|attribut|verif|analy[sz]|diagnos)\w*
      | bad(?:ly)? | poor(?:ly)? | broken? | quality | prove[dn] | errors? | unfit | specifications?
    )\b""",
    re.VERBOSE | re.IGNORECASE,
)
# A capital that does not open a sentence marks a name or a reference.
_NAME = re.compile(r"(?<![\w\[])(?!DRAFT\b|OEM\b|I\b)(?:(?<!^)(?<![.?!]\s)[A-Z]\w*|\w+[A-Z]\w*)")
_TITLE = re.compile(r"\b(?:Mr|Mrs|Ms|Dr|Prof)\b")
_WITH_DIGITS = re.compile(r"(?<!\S)(?=\S*\d)\S*[^\s.,;:]")


def tidy(text: str) -> str:
    return " ".join(plain(text).translate(_QUOTES).split())


def speaks_of_defects(narrative: str) -> bool:
    return _DEFECT.search(narrative) is not None


def fault_in(narrative: str, of_defects: bool = True) -> Fault | None:
    """Of a tidy narrative, before its placeholders are filled. `of_defects`: its memo counts only those."""
    if not 0 < len(narrative) <= MAX_NARRATIVE_CHARS:
        return "length"
    own_words = _STANDS_ALONE.sub("it", narrative)
    if _FIGURE.search(own_words):
        return "figure"
    if _OFFER.search(own_words):
        return "offer"
    if _EXCLUSION.search(own_words):
        return "exclusion"
    if _ADMISSION.search(own_words):
        return "admission"
    if not of_defects and speaks_of_defects(own_words):
        return "defect"
    if _NOT_PROSE.search(own_words):
        return "not_prose"
    return "name" if _NAME.search(own_words) or _TITLE.search(own_words) else None


def masked(precedent: Precedent) -> str:
    """Puts the placeholders back, then hides whatever else could be a name, a number or personal data."""
    known = {precedent.total: "[TOTAL]", precedent.part: "[PART]", precedent.supplier: "[SUPPLIER]"}
    values = "|".join(map(re.escape, sorted(filter(None, known), key=len, reverse=True)))
    text = re.sub(
        rf"(?<!\w)(?:(?P<claims>\d[\d,]* claim lines?)|{values})(?!\w)",
        lambda match: "[CLAIMS]" if match["claims"] else known[match[0]],
        precedent.narrative[: 4 * MAX_NARRATIVE_CHARS],
    )
    text = _WITH_DIGITS.sub("[NUMBER]", mask(tidy(text)))
    return _NAME.sub("[NAME]", text)[:MAX_NARRATIVE_CHARS]
