"""A file of decisions: JSON Lines, or the same objects indented or in an array, as jq would save them."""

import json
import re
import sys
from collections.abc import Iterator
from itertools import filterfalse
from pathlib import Path
from typing import Any, NoReturn, cast

import orjson
from pydantic import TypeAdapter, ValidationError
from pydantic_core import ErrorDetails

from recoup.core.domain.messages import Decision
from recoup.core.errors import Refusal
from recoup.intake.decoding import decode
from recoup.intake.json.text import line_counter, skip_blank

MAX_DECISIONS_BYTES = 512 * 1024 * 1024
_MAX_REFUSALS = 100
_NEXT_RECORD = re.compile(r"[\r\n](?=\{)")
_SHAPE = TypeAdapter(Decision)


def read_decisions(path: Path) -> tuple[list[Decision], list[Refusal]]:
    """Each decision as it was written, unknown fields too, and why the rest are not decisions."""
    decisions: list[Decision] = []
    refusals: list[Refusal] = []
    try:
        for record in _records(decode(_read(path))):
            if isinstance(record, Refusal):
                refusals.append(record)
            else:
                decisions.append(record)
            if len(refusals) == _MAX_REFUSALS:
                raise Refusal("invalid_json", f"stopped after {_MAX_REFUSALS} records that are not decisions")
    except Refusal as refusal:
        refusals.append(refusal)
    if not decisions and not refusals:
        refusals.append(Refusal("empty", "holds no decisions, so nothing was verified"))
    return decisions, refusals


def _read(path: Path) -> bytes:
    if str(path) == "-":
        data = sys.stdin.buffer.read(MAX_DECISIONS_BYTES + 1)
    else:
        with path.open("rb") as file:
            data = file.read(MAX_DECISIONS_BYTES + 1)
    if len(data) > MAX_DECISIONS_BYTES:
        raise Refusal("too_large", f"over the limit of {MAX_DECISIONS_BYTES >> 20} MiB; split it by supplier")
    return data


def _records(text: str) -> Iterator[Decision | Refusal]:
    decoder = json.JSONDecoder(object_pairs_hook=_without_repeats, parse_constant=_no_constant)
    lines, at = line_counter(text), 0
    while (at := skip_blank(text, at)) < len(text):
        line = lines.at(at)
        try:
            value, at = decoder.raw_decode(text, at)
        except (ValueError, RecursionError) as error:
            cause = error.msg if isinstance(error, json.JSONDecodeError) else error
            yield Refusal("invalid_json", f"not valid JSON: {cause}", line)
            following = _NEXT_RECORD.search(text, at)
            at = following.end() if following else len(text)
        else:
            yield from (_decision(item, line) for item in (value if isinstance(value, list) else [value]))


def _decision(value: object, line: int) -> Decision | Refusal:
    try:
        # What cannot be written back, such as a number past 64 bits, cannot have an id.
        orjson.dumps(value)
        _SHAPE.validate_python(value, strict=True)
    except orjson.JSONEncodeError as error:
        return Refusal("invalid_field", f"not a decision: {error}", line)
    except ValidationError as error:
        first = next(filterfalse(_is_later_word, error.errors()), None)
        if first is None:
            return cast(Decision, value)
        field = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in first["loc"])
        name = value.get("packet_id") if isinstance(value, dict) else None
        about = f"{name[:200]}: " if isinstance(name, str) else ""
        found = "" if first["type"] == "missing" else f", found {orjson.dumps(first['input']).decode()[:80]}"
        cause = f"{about}not a decision: {field[1:] or 'the record'}: {first['msg']}{found}"
        return Refusal("invalid_field", cause, line)
    return cast(Decision, value)


def _is_later_word(error: ErrorDetails) -> bool:
    """Later releases add exclusions and reasons."""
    field = next((step for step in reversed(error["loc"]) if isinstance(step, str)), None)
    is_word = error["type"] == "literal_error" and isinstance(error["input"], str)
    return is_word and field in ("exclusion", "exclusions", "reason", "question")


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Readers disagree on which of two values wins, so the one verified might not be the one shown."""
    members = dict(pairs)
    if len(members) < len(pairs):
        raise ValueError("an object gives a key twice")
    return members


def _no_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a number")
