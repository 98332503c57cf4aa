"""What an earlier release's decision lacks, and what a later one's has that this release does not know."""

from collections.abc import Iterator
from itertools import repeat
from typing import Any, get_args

from typing_extensions import is_typeddict

from recoup.core.domain import messages
from recoup.core.domain.agreement import Agreement
from recoup.core.domain.first_fields import first_fields
from recoup.core.domain.kinds import keys_within
from recoup.core.domain.messages import Decision
from recoup.core.domain.packet import ClaimLine
from recoup.core.domain.vocabulary import Exclusion, QuestionReason

_KNOWN_FIELDS = frozenset(
    [name for shape in vars(messages).values() if is_typeddict(shape) for name in shape.__annotations__]
    + [*keys_within(ClaimLine), *keys_within(Agreement)]
)
_WORKINGS = frozenset(["paid_cents", "other_share_cents", "share", "share_basis", "steps", "limits_passed"])
_TERMS = frozenset(keys_within(Agreement)) - messages.Terms.__annotations__.keys()
_PRICING = _WORKINGS | _TERMS | frozenset(keys_within(ClaimLine))
_KNOWN_WORDS = frozenset(get_args(Exclusion) + get_args(QuestionReason))


def known_part(decision: Decision) -> tuple[Decision, set[str]]:
    """Without the fields that this release lacks, and their names."""
    unknown: set[str] = set()

    def known(value: Any) -> Any:
        if isinstance(value, dict):
            unknown.update(value.keys() - _KNOWN_FIELDS)
            return {name: known(inner) for name, inner in value.items() if name in _KNOWN_FIELDS}
        return [known(each) for each in value] if isinstance(value, list) else value

    return known(decision), unknown


def unknown_words(decision: Decision) -> set[str]:
    """The exclusions and reasons that this release lacks."""
    return set(_words(decision)) - _KNOWN_WORDS


def as_old_as(expected: Decision, found: Decision) -> Decision:
    """Without the added fields that `found` does not have. One that shows any workings must show them all."""
    kept = _PRICING if shows_terms(found) else frozenset()
    trimmed: Decision = _trim(expected, found, first_fields(expected), kept)
    return trimmed


def shows_terms(decision: Decision) -> bool:
    has_workings = any(not _WORKINGS.isdisjoint(line) for line in decision["lines"])
    return has_workings or not _TERMS.isdisjoint(decision["agreement"] or ())


def _words(decision: Decision) -> Iterator[str]:
    yield decision["exclusion"]
    yield from (name for line in decision["lines"] for name in line["exclusions"])
    yield from (question["reason"] for question in decision["open_questions"])


def _trim(expected: Any, found: Any, first: Any, kept: frozenset[str]) -> Any:
    if isinstance(expected, dict) and isinstance(found, dict):
        return {
            name: _trim(value, found.get(name), first[name], kept) if name in first else value
            for name, value in expected.items()
            if name in first or name in found or name in kept
        }
    if isinstance(expected, list) and isinstance(found, list) and len(expected) == len(found):
        return list(map(_trim, expected, found, first, repeat(kept)))
    return expected
