"""JSON that keeps what a parser drops: where each value stands, exact decimals and repeated keys."""

import json
import re
from collections.abc import Callable, Sequence
from decimal import Decimal
from itertools import islice
from typing import Any, NamedTuple, NoReturn

from recoup.core.errors import Refusal
from recoup.intake.decoding import LineCounter
from recoup.intake.values.fields import at_line, check_row_count, shown

Path = tuple[str | int, ...]
Span = tuple[int, int]

_OPENING = re.compile(r'[\s\ufeff]*+(?:\{|\[\s*+(?:[\[\]{"]|$))')
_BLANK = re.compile(r"[\s\ufeff\x1a]*+")
_COLON = re.compile(r"\s*+:\s*+")
_AFTER_VALUE = re.compile(r"\s*+([,\]}]?)\s*+")
_BEFORE_OBJECT = re.compile(r"[\r\n]\ufeff?(?=\{)")
_MAX_VALUES = 500_000
_LENIENT = json.JSONDecoder(parse_float=str, parse_int=str, strict=False)


class Document(NamedTuple):
    value: Any
    # Of each element, and each member from its key on, inside the containers that were walked.
    spans: dict[Path, Span]


def looks_like_json(text: str) -> bool:
    return bool(_OPENING.match(text))


def skip_blank(text: str, offset: int = 0) -> int:
    return _BLANK.match(text, offset).end()  # type: ignore[union-attr]  # it matches nothing too


def line_counter(text: str) -> LineCounter:
    """Only CR and LF end a line here: JSON strings may hold the other line separators."""
    return LineCounter(text.replace("\r\n", " \n").replace("\r", "\n") if "\r" in text else text)


def squeeze(key: str) -> str:
    """A key or column name less its letter case, spaces and punctuation."""
    return "".join(filter(str.isalnum, key[:100].lower()))


class Parser:
    """Reads `keys` in any letter case or punctuation, and refuses an object that gives a key twice."""

    def __init__(self, keys: dict[str, str]) -> None:
        self._spellings = {squeeze(spelling): key for spelling, key in keys.items()}
        self._keys = frozenset(keys.values())
        self._decode = json.JSONDecoder(
            object_pairs_hook=self._object, parse_float=Decimal, parse_constant=_no_constant
        ).raw_decode

    def parse(self, text: str, walk: Callable[[Path], bool] = lambda _: False) -> Document:
        """Exactly one value. Spans are kept inside each container for whose path `walk` is true."""
        spans: dict[Path, Span] = {}
        try:
            value, end = self._value(text, skip_blank(text), (), walk, spans)
        except json.JSONDecodeError as error:
            cause = f"the JSON is broken ({error.msg.removesuffix(' at').lower()}) at "
            near = text[error.pos : error.pos + 30]
            cause += (
                f"{shown(near)}; mend it" if near.strip() else "its end, so it may be cut off; send all of it"
            )
            raise Refusal("invalid_json", cause, line_counter(text).at(error.pos)) from None
        except RecursionError:
            raise Refusal("invalid_json", "the JSON is nested too deeply; flatten it") from None
        except (ValueError, ArithmeticError):
            raise Refusal("invalid_json", "the JSON holds a number too large to read; correct it") from None
        if (rest := skip_blank(text, end)) < len(text):
            cause = (
                f"{shown(text[rest : rest + 30])} follows the end of the JSON; send one object in each record"
            )
            raise Refusal("invalid_json", cause, line_counter(text).at(rest))
        return Document(value, spans)

    def line_of(self, text: str, path: Path) -> int:
        """The line of the value at `path`, or of the nearest container that is there."""
        spans = self.parse(text, lambda inner: inner == path[: len(inner)] and inner != path).spans
        nearest = next((spans[path[:n]] for n in range(len(path), 0, -1) if path[:n] in spans), None)
        return line_counter(text).at(nearest[0] if nearest else skip_blank(text))

    def _value(
        self, text: str, start: int, path: Path, walk: Callable[[Path], bool], spans: dict[Path, Span]
    ) -> tuple[Any, int]:
        opening = text[start : start + 1]
        if opening in ("{", "[") and walk(path):
            return self._container(text, start, path, walk, spans)
        try:
            return self._decode(text, start)
        except Refusal as refusal:
            if opening in ("{", "[") and len(path) < 4:  # walk in, to name the very line
                self._container(text, start, path, walk, spans)
            raise at_line(refusal, line_counter(text).at(start)) from None

    def _container(
        self, text: str, start: int, path: Path, walk: Callable[[Path], bool], spans: dict[Path, Span]
    ) -> tuple[Any, int]:
        closing = "}" if text[start] == "{" else "]"
        items: dict[str | int, Any] = {}
        at = skip_blank(text, start + 1)
        after = _AFTER_VALUE.match(text, at) if text.startswith(closing, at) else None
        while after is None or after[1] == ",":
            key, value_start = self._key(text, at) if closing == "}" else (len(items), at)
            if key in items:
                raise at_line(_repeated(str(key)), line_counter(text).at(at))
            inner = (*path, key)
            items[key], end = self._value(text, value_start, inner, walk, spans)
            spans[inner] = (at, end)
            check_row_count(len(items), "lines or fields")
            after = _AFTER_VALUE.match(text, end)
            at = after.end() if after else end
        if after[1] != closing:
            raise json.JSONDecodeError(f"Expecting ',' or '{closing}'", text, after.start(1))
        return items if closing == "}" else list(items.values()), after.end(1)

    def _key(self, text: str, start: int) -> tuple[str, int]:
        if not text.startswith('"', start):
            raise json.JSONDecodeError("Expecting a key in double quotes", text, start)
        key, end = self._decode(text, start)
        colon = _COLON.match(text, end)
        if colon is None:
            raise json.JSONDecodeError("Expecting ':'", text, end)
        return key if key in self._keys else self._respelt(key), colon.end()

    def _respelt(self, key: str) -> str:
        """Half a surrogate pair is escaped, or pydantic would refuse a key that it is to ignore."""
        return self._spellings.get(squeeze(key)) or key.encode(errors="backslashreplace").decode()

    def _object(self, pairs: Sequence[tuple[str, Any]]) -> dict[str, Any]:
        members = dict(pairs)
        if len(members) == len(pairs) and self._keys.issuperset(members):
            return members
        members = {}
        for written, value in pairs:
            key = self._respelt(written)
            if key in members:
                raise _repeated(key)
            members[key] = value
        return members


def split_values(text: str) -> list[Span]:
    """The span of each element of an array, or each object of JSON Lines. Faults stay inside their span."""
    start = skip_blank(text)
    if text.startswith("[", start):
        return _elements(text, start)
    end = _end_of_value(text, start)
    if end is not None and skip_blank(text, end) == len(text):
        return [(start, end)]
    starts = [start, *(found.end() for found in islice(_BEFORE_OBJECT.finditer(text, start), _MAX_VALUES))]
    _check_count(len(starts))
    return [
        (first + inner_start, first + inner_end)
        for first, last in zip(starts, [*starts[1:], len(text)], strict=True)
        for inner_start, inner_end in _run_of_objects(text[first:last].rstrip("\ufeff").rstrip())
    ]


def _elements(text: str, start: int) -> list[Span]:
    spans: list[Span] = []
    at = skip_blank(text, start + 1)
    while (end := _end_of_value(text, at)) is not None and (after := _AFTER_VALUE.match(text, end)):
        spans.append((at, end))
        _check_count(len(spans))
        at = after.end()
        if after[1] != ",":
            if after[1] == "]" and skip_blank(text, at) == len(text):
                return spans
            break
    Parser({}).parse(text)  # raises, naming the fault, unless the array is empty
    return []


def _run_of_objects(text: str) -> list[Span]:
    """What trails an object stays with it, spoiling it, unless it is a further object or JSON line."""
    spans: list[Span] = []
    start = 0
    while (end := _end_of_value(text, start)) is not None and (rest := skip_blank(text, end)) < len(text):
        own_line = "\n" in text[end:rest] and "\n" not in text[start:end]
        if not own_line and not text.startswith("{", rest):
            break
        spans.append((start, end))
        _check_count(len(spans))
        start = rest
    return [*spans, (start, len(text))]


def _check_count(values: int) -> None:
    if values > _MAX_VALUES:
        raise Refusal("too_large", f"the file holds more than {_MAX_VALUES:,} JSON values; split it")


def _end_of_value(text: str, start: int) -> int | None:
    try:
        return _LENIENT.raw_decode(text, start)[1]
    except (ValueError, RecursionError):
        return None


def _repeated(key: str) -> Refusal:
    return Refusal("invalid_json", f"the key {shown(key)} is a duplicate within its object; keep one")


def _no_constant(name: str) -> NoReturn:
    raise Refusal("invalid_json", f"{name} is not a JSON value; write a number or null")
