"""When two spellings name the same supplier, part, claim or packet."""

import hashlib
import re
import unicodedata
from functools import lru_cache
from string import ascii_lowercase

from anyascii import anyascii

# Invisible marks that mail and spreadsheets leave inside words.
_INVISIBLE = dict.fromkeys(map(ord, "\u00ad\u200b\u200c\u200d\u200e\u200f\u2060\ufeff"))
PLAIN_DASHES = dict.fromkeys("‐‑‒–—―−", "-")
_DASHES = str.maketrans(PLAIN_DASHES)
_MAX_FOLDED_CHARS = 400
_WORD = re.compile(r"[^\W_]+")
_LEADING_ZEROS = re.compile(r"(?<![0-9])0+(?=[0-9])")
_NOT_ASCII = re.compile(r"[^\x00-\x7f]+")
_SPELT_OUT = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue", "ø": "oe", "å": "aa"})


def plain(text: str) -> str:
    """Without what mail and word processors do to text: other forms, invisible marks and dashes."""
    if text.isascii():
        return text
    return unicodedata.normalize("NFKC", text.translate(_INVISIBLE)).translate(_DASHES)


def fold(name: str) -> str:
    """Drop letter case, surrounding and repeated spaces, Unicode form and the kind of dash.

    Stored keys and partitions derive from this, so changing it needs a migration.
    """
    if name.isascii():
        return " ".join(name.lower().split())
    folded = " ".join(plain(plain(name).casefold()).split())
    # One ligature can unfold to eighteen letters, and keys must stay small.
    return folded if len(folded) <= _MAX_FOLDED_CHARS else hashlib.sha256(folded.encode()).hexdigest()


def loose_forms(part: str) -> set[str]:
    """Two part numbers that share a form differ only by leading zeros, spaces or punctuation."""
    return _loose_forms(fold(part))


def _loose_forms(folded: str) -> set[str]:
    words = _WORD.findall(folded)
    return {"".join(words).lstrip("0"), "".join([word.lstrip("0") for word in words])} - {""}


def loose_id(name: str) -> str:
    """One spelling for an id that a person or a spreadsheet has retyped: C-2, c2 and C002 are c2."""
    return _LEADING_ZEROS.sub("", "".join(_WORD.findall(fold(name)))) or fold(name)


@lru_cache(maxsize=4096)
def near_forms(name: str) -> tuple[str, ...]:
    """Names that share one differ only as `loose_forms` allows, or in letters outside ASCII.

    Such letters get typed without their accent, spelt out, lost or garbled. Stored keys derive from this.
    """
    written = unicodedata.normalize("NFC", name).lower()
    spellings = {name, name.replace("&", " and "), anyascii(written), anyascii(written.translate(_SPELT_OUT))}
    runs = _NOT_ASCII.findall(written)
    if 0 < 2 * len("".join(runs)) <= len(written):  # or all names in another script would be alike
        spellings.add(_NOT_ASCII.sub("", written))
        if len(runs) == 1 and not (len(runs[0]) == 1 and "LATIN" in unicodedata.name(runs[0], "")):
            spellings.update(_NOT_ASCII.sub(letter, written) for letter in ascii_lowercase)
    folded = set(map(fold, spellings))
    return tuple(sorted({form[:_MAX_FOLDED_CHARS] for each in folded for form in _loose_forms(each)}))
