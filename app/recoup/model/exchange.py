"""What is asked in one call, and what is made of the reply. No I/O."""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, get_args

import orjson

from recoup.core.domain.reading import MAX_QUOTE_CHARS
from recoup.core.domain.vocabulary import ProposedClass

MAX_ANSWERS_PER_FINDING = 2  # enough for the guard to see a contradiction
MAX_STRAY_ANSWERS = 4

_CLASSES = get_args(ProposedClass)
_SURROGATE = re.compile("[\ud800-\udfff]")


def closed_object(**properties: object) -> dict[str, object]:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


# The same for every call, so a provider compiles it once. Not all of them take ranges: parse() checks those.
REPLY_SCHEMA = closed_object(
    readings={
        "type": "array",
        "items": closed_object(
            id={"type": "integer"},
            finding={"type": "string", "enum": list(_CLASSES)},
            quote={"type": "string"},
            confidence={"type": "number"},
        ),
    }
)


class Answer(NamedTuple):
    text: str | None  # the finding as it was sent; None for an id that was not
    finding: ProposedClass
    quote: str
    confidence: float


class Nonsense(Exception):
    """A reply that holds no answer. The message is in our own words."""


@dataclass(frozen=True, eq=False)
class Exchange:
    """One kind of call. `parse` raises Nonsense."""

    name: str
    schema: dict[str, object]
    question: Callable[[Sequence[str]], str]
    output_limit_tokens: Callable[[Sequence[str]], int]
    parse: Callable[[str, Sequence[str]], list[Answer]]


def compact_json(value: object) -> str:
    return orjson.dumps(value).decode()


def encodable(text: str) -> str:
    return _SURROGATE.sub("\ufffd", text)


def question(texts: Sequence[str]) -> str:
    return compact_json({"findings": [{"id": number, "text": text} for number, text in enumerate(texts, 1)]})


def output_limit_tokens(texts: Sequence[str]) -> int:
    """Room for an indented reply that quotes each finding whole, though the prompt asks for far less."""
    return 32 + sum(56 + len(text[:MAX_QUOTE_CHARS].encode()) // 2 for text in texts)


def parse(reply: str, texts: Sequence[str]) -> list[Answer]:
    """The reply's well-formed readings. Whether their quotes are true is for the guard."""
    kept: dict[str | None, list[Answer]] = {}
    for item in _readings(reply):
        if answer := _answer(item, texts):
            others = kept.setdefault(answer.text, [])
            if answer.text is None:
                room = len(others) < MAX_STRAY_ANSWERS
            else:
                is_new = all(other.finding != answer.finding for other in others)
                room = is_new and len(others) < MAX_ANSWERS_PER_FINDING
            if room:
                others.append(answer)
    if not kept:
        raise Nonsense("no usable readings")
    return [answer for answers in kept.values() for answer in answers]


READINGS = Exchange("readings", REPLY_SCHEMA, question, output_limit_tokens, parse)


def reply_document(reply: str) -> Any:
    # An endpoint that ignores the schema tends to wrap the JSON in a code fence.
    bare = reply.strip().removeprefix("```json").strip("`")
    try:
        # Not orjson: one NaN or lone surrogate should cost one reading, not the whole reply.
        return json.loads(bare)
    except (ValueError, RecursionError):
        raise Nonsense("not JSON") from None


def _readings(reply: str) -> list[Any]:
    match reply_document(reply):
        case {"readings": list(readings)}:
            return readings
    raise Nonsense("no usable readings")


def _answer(item: Any, texts: Sequence[str]) -> Answer | None:
    match item:
        case {"id": bool()} | {"confidence": bool()}:
            return None
        case {"id": int(number), "finding": finding, "quote": str(quote), "confidence": int() | float()}:
            if finding in _CLASSES and 0 <= item["confidence"] <= 1:
                text = texts[number - 1] if 1 <= number <= len(texts) else None
                return Answer(text, finding, encodable(quote[:MAX_QUOTE_CHARS]), float(item["confidence"]))
    return None
