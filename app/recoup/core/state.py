"""One partition's state, as keys and values, with the structures that a plain table lacks.

["case", supplier, packet]            a Case
["register", supplier, part, packet]  a register row's state
["claim", supplier, claim, part]      a roll of the packets that count the claim, and its holder
["spelt", supplier or "", form]       rolls of the parts, or the suppliers, that share a form: see register.py
["packets", supplier], ["suppliers"]  rolls, since a table cannot be scanned by prefix
["agenda", n]                         work that a change has caused and that is not done yet
["progress"], ["outbox"]              see turn.py
"""

from collections.abc import Callable
from typing import Any, NotRequired, TypedDict

import orjson

from recoup.core.stored import pack, unpack

Key = tuple[str | int, ...]
Lookup = Callable[[bytes], bytes | None]

_PAGE_ITEMS = 64


class State:
    """Reads through to a table and keeps its writes apart, to be committed whole or not at all."""

    def __init__(self, lookup: Lookup) -> None:
        self._lookup = lookup
        self.writes: dict[bytes, bytes | None] = {}
        self.written_bytes = 0

    def read(self, key: Key) -> bytes | None:
        raw = orjson.dumps(key)
        return self.writes[raw] if raw in self.writes else self._lookup(raw)

    def write(self, key: Key, record: bytes) -> None:
        raw = orjson.dumps(key)
        self.written_bytes += len(raw) + len(record)
        # Copied, because each result of orjson keeps a buffer of 4 KB however short it is.
        self.writes[bytes(memoryview(raw))] = bytes(memoryview(record))

    def get(self, key: Key) -> Any:
        record = self.read(key)
        return None if record is None else unpack(record)

    def put(self, key: Key, payload: object) -> None:
        self.write(key, pack(payload))

    def delete(self, key: Key) -> None:
        raw = orjson.dumps(key)
        if self._lookup(raw) is None:
            self.writes.pop(raw, None)
        else:
            self.writes[raw] = None


class Roll(TypedDict):
    """A list that only grows. Full pages stand under the roll's key plus their number."""

    pages: int
    items: list[str]  # the page being filled
    holder: NotRequired[str]  # on a claim's roll: the packet that holds it, as its id was written


def load_roll(state: State, key: Key) -> Roll:
    roll: Roll | None = state.get(key)
    return roll or {"pages": 0, "items": []}


def enrol(state: State, key: Key, roll: Roll, item: str) -> None:
    """Add to `roll`, which the caller then stores."""
    if len(roll["items"]) == _PAGE_ITEMS:
        state.put((*key, roll["pages"]), roll["items"])
        roll["pages"] += 1
        roll["items"] = []
    roll["items"].append(item)


def roll_page(state: State, key: Key, page: int) -> tuple[list[str], bool]:
    """A page's items, and whether more pages follow."""
    roll = load_roll(state, key)
    return (state.get((*key, page)), True) if page < roll["pages"] else (roll["items"], False)


def whole_roll(state: State, key: Key) -> list[str]:
    """For rolls that are short."""
    roll = load_roll(state, key)
    return [item for page in range(roll["pages"]) for item in state.get((*key, page))] + roll["items"]


def append_to(state: State, key: Key, item: str) -> None:
    roll = load_roll(state, key)
    enrol(state, key, roll, item)
    state.put(key, roll)


def enrol_once(state: State, key: Key, item: str) -> None:
    if item not in whole_roll(state, key):
        append_to(state, key, item)
