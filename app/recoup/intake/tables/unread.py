"""What could change the money and is not applied, as the phrases that a packet's questions quote."""

import hashlib
from collections.abc import Iterable
from typing import NamedTuple

_MAX_PHRASES = 20
_MAX_LISTED_CHARS = 120
_MAX_SUBJECT_CHARS = 150


class Unread(NamedTuple):
    """Neither part names a file or a row, since a reviewer's answer stands while they stay the same."""

    subject: str
    value: str = ""


def phrases(unread: Iterable[Unread]) -> list[str]:
    """One for each subject. A phrase changes when any of its values does, and not with their order."""
    values: dict[str, list[str]] = {}
    for subject, value in sorted(unread):
        values.setdefault(subject, []).extend([" ".join(value.split())] if value else [])
    found = [
        _short(subject, _MAX_SUBJECT_CHARS)
        + (f" ({_short('; '.join(each), _MAX_LISTED_CHARS)})" if each else "")
        for subject, each in values.items()
    ]
    if len(found) > _MAX_PHRASES:
        rest = found[_MAX_PHRASES - 1 :]
        found[_MAX_PHRASES - 1 :] = [f"{len(rest)} more terms: {_short('; '.join(rest), _MAX_LISTED_CHARS)}"]
    return found


def _short(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    return f"{text[:limit]}... #{hashlib.sha256(text.encode(errors='replace')).hexdigest()[:8]}"
