"""When two spellings name the same supplier, part, claim or packet."""

import re
import unicodedata

# Invisible marks that mail and spreadsheets leave inside words.
_INVISIBLE = dict.fromkeys(map(ord, "\u00ad\u200b\u200c\u200d\u200e\u200f\u2060\ufeff"))
_WORD = re.compile(r"[^\W_]+")


def fold(name: str) -> str:
    """Drop letter case, surrounding and repeated spaces, and Unicode form.

    Stored keys and partitions derive from this, so changing it needs a migration.
    """
    if name.isascii():
        return " ".join(name.lower().split())
    plain = unicodedata.normalize("NFKC", name.translate(_INVISIBLE))
    return " ".join(unicodedata.normalize("NFKC", plain.casefold()).split())


def loose_forms(part: str) -> set[str]:
    """Two part numbers that share a form differ only by leading zeros, spaces or punctuation."""
    words = _WORD.findall(fold(part))
    return {"".join(words).lstrip("0"), "".join(word.lstrip("0") for word in words)} - {""}
