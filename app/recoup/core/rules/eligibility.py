"""Whether a claim is one that a supplier can be asked to share: it was paid, and under warranty."""

import re
from collections.abc import Iterable

from recoup.core.domain.names import fold
from recoup.core.domain.packet import ClaimLine

_WORD = re.compile(r"[^\W\d_]+")
_DENIALS = (" no", " non", " not")


class Eligibility:
    def __init__(self, paid: Iterable[str], unpaid: Iterable[str], left_out_types: Iterable[str]) -> None:
        self._paid = frozenset(map(_words, paid))
        self._unpaid = tuple(map(_words, unpaid))
        self._left_out_types = tuple(map(_words, left_out_types))

    def excludes(self, line: ClaimLine) -> bool:
        return self._is_unpaid(line.status) or self._is_left_out(line.claim_type)

    def knows(self, status: str) -> bool:
        return _words(status) in self._paid or self._is_unpaid(status)

    def _is_unpaid(self, status: str | None) -> bool:
        """By its opening words: "rejected - duplicate" is, but "partly rejected" has to be asked about."""
        return status is not None and _words(status).startswith(self._unpaid)

    def _is_left_out(self, claim_type: str | None) -> bool:
        if claim_type is None:
            return False
        splits = (_words(claim_type).partition(name) for name in self._left_out_types)
        return any(found and not before.endswith(_DENIALS) for before, found, _ in splits)


def _words(text: str) -> str:
    """With a space on each side. A number is part of the name only if there is no word."""
    return f" {' '.join(_WORD.findall(fold(text))) or fold(text)} "
