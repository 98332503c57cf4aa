"""The members of a JSON packet that no field takes, and that could change the money."""

from collections.abc import Collection, Iterator, Mapping
from decimal import Decimal
from typing import Any, NamedTuple

from recoup.core.domain.names import fold
from recoup.intake.tables.extras import IN_FORCE, NOT_RECOVERED, SIDES, TAKES_BACK
from recoup.intake.tables.headings import is_of_the_books, kind_of, names_a_currency, words_of
from recoup.intake.tables.statements import is_scaled, qualifies_an_agreement, states_a_term
from recoup.intake.tables.unread import Unread
from recoup.intake.values.amounts import Side, parse_amount
from recoup.intake.values.fields import NO, YES, shown

_MAX_DEPTH = 3
_MAX_CHARS = 2_000
_MEASURED = ("cents", "pct", "percent")
_SCALES = ("scale", "multiplier", "unit", "units", "amount scale", "amount unit", "amounts in")


class Own(NamedTuple):
    """What was read of an object, which its other members may only repeat."""

    currency: str
    amounts: Collection[int]
    side: Side


def unread_members(where: str, members: Mapping[str, Any], own: Own) -> Iterator[Unread]:
    """`where` is packet, agreement, line or credit."""
    for key, value, text in _leaves(members, "", 0):
        if _is_term(key, value, text) if where == "agreement" else _moves_money(key, value, text, own):
            yield Unread(f"the {where}'s {shown(key)}", text)


def _leaves(members: Mapping[str, Any], prefix: str, depth: int) -> Iterator[tuple[str, Any, str]]:
    for key, value in members.items():
        if isinstance(value, dict) and depth < _MAX_DEPTH:
            yield from _leaves(value, f"{prefix}{key[:100]}.", depth + 1)
        elif value not in (None, "", [], {}):
            text = str(value).lower() if isinstance(value, bool) else str(value)[:_MAX_CHARS]
            yield prefix + key[:100], value, text.encode(errors="replace").decode()


def _is_term(key: str, value: Any, text: str) -> bool:
    """In an agreement, whatever is not plainly descriptive is asked about."""
    kind, word = kind_of(key, in_agreements=True), fold(text)
    if kind == "approval":
        return word not in IN_FORCE and not any(map(str.isdigit, word))
    if word in NO:
        return word != "0" and (kind == "unknown" or "part" in words_of(key))
    if kind == "adjustment" or words_of(key).endswith(_MEASURED):
        return True
    if kind == "unknown" and (not isinstance(value, str) or word in YES or parse_amount(text)):
        return True
    return states_a_term(text) if kind == "label" else qualifies_an_agreement(text)


def _moves_money(key: str, value: Any, text: str, own: Own) -> bool:
    words, word = words_of(key), fold(text)
    kind = kind_of(key.rpartition(".")[2], in_agreements=False)
    is_number = isinstance(value, int | Decimal) and not isinstance(value, bool)
    if names_a_currency(key) and kind != "exchange_rate":
        return not is_of_the_books(key) and word != fold(own.currency)
    if kind in ("approval", "paid") and not is_number:
        return word in NO
    if word in NO or value == 0:
        return False
    if words in _SCALES:
        return is_scaled(text) or (is_number and value != 1 and "unit" not in words)
    if kind in ("count", "exchange_rate"):
        return is_number and value != 1
    if kind == "side":
        return SIDES.get(word) != own.side
    if kind in ("adjustment", "reversal", "claim_type", "status", "objection"):
        return not isinstance(value, str) or kind != "adjustment" or parse_amount(text) is not None
    if words.endswith(_MEASURED):
        return is_number and value not in own.amounts and "net" not in words.split()
    return kind != "remark" and bool(NOT_RECOVERED.fullmatch(word) or TAKES_BACK.fullmatch(word))
