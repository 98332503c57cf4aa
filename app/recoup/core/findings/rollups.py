"""Signs that an unmarked line stands for several claims.

A sign only asks a question, so a miss (a wrong debit) costs more than a false alarm (a hold). The
signs are things that one claim cannot have several of: claims, vehicles, repair orders. Counts of
bolts, pins or cycles belong to one unit, and are left alone. The phrases are in rollup_signs.py.
"""

import re

from recoup.core.findings.phrases import Match, Phrases, tokens_of, words_at
from recoup.core.findings.rollup_signs import CELL_SIGNS, INNOCENT, KINDS
from recoup.core.findings.rollup_words import WORD_CLASSES
from recoup.core.text_cache import remembered

_ONE_ID = re.compile(r"[A-Za-z]{0,3}-?\d+")
# Slashes, hyphens and an x also occur inside one id, so these go by spacing and by a repeated prefix.
_SEVERAL_IDS = re.compile(
    r"""  ^([a-z]{1,5}) \W?\d[\d-]* \s?[/\s–—-]\s? \1 \W?\d   # CLM-1/CLM-2
        | \d \s[/–—-]\s \w | \d–\d                            # 4410 - 4419
        | \s\(?[x×]\s?(?!1\b)\d                               # CLM-1 x12
    """,
    re.VERBOSE | re.IGNORECASE,
)
_SIGNS = Phrases((sign for kind in KINDS for sign in kind.signs), WORD_CLASSES)
_CELL_SIGNS = Phrases(CELL_SIGNS, WORD_CLASSES)
_EXCUSES = {kind: Phrases(INNOCENT + kind.unless, WORD_CLASSES) for kind in KINDS}
_KIND_OF_SIGN = [kind for kind in KINDS for _ in kind.signs]
_CONTEXT_TOKENS = 12
_MOST_EXCUSED = 50  # excusing is slow, and a finding that needs it this often is worth a question


def roll_up_sign(claim: str, finding: str) -> str | None:
    """The words that suggest several claims; None if there are none."""
    if not _ONE_ID.fullmatch(claim) and _names_several(claim):
        return claim
    return _sign_in_finding(finding)


@remembered
def _sign_in_finding(finding: str) -> str | None:
    if not _SIGNS.occur_in(finding):
        return None
    tokens = tokens_of(finding)
    for excused, match in enumerate(_SIGNS.find(tokens)):
        if excused == _MOST_EXCUSED or not _is_innocent(match, tokens):
            return words_at(finding, match)
    return None


def _names_several(claim: str) -> bool:
    return bool(_SEVERAL_IDS.search(claim)) or _CELL_SIGNS.occur_in(claim)


def _is_innocent(sign: Match, tokens: list[str]) -> bool:
    first = max(0, sign.start - _CONTEXT_TOKENS)
    excuses = _EXCUSES[_KIND_OF_SIGN[sign.phrase]].find(tokens[first : sign.end + _CONTEXT_TOKENS])
    return any(first + excuse.start < sign.end and sign.start < first + excuse.end for excuse in excuses)
