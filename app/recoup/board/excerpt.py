"""A packet's source, cut around its cited words."""

from contextlib import suppress
from typing import NamedTuple

import orjson

from recoup.core.domain.messages import Citation
from recoup.core.errors import Refusal
from recoup.intake.decoding import decode

_CONTEXT_CHARS = 30_000


class Excerpt(NamedTuple):
    before: str
    cited: str
    after: str
    is_whole: bool


def excerpt(data: bytes | None, citation: Citation | None) -> Excerpt | None:
    try:
        text = decode(data) if data else ""
    except Refusal:
        return None
    if not text:
        return None
    start = end = 0
    if citation and "start" in citation and "end" in citation:
        if text[citation["start"] : citation["end"]] == citation["quote"]:
            start, end = citation["start"], citation["end"]
    else:
        text = _laid_out(text)
        # A schedule's row is carried inside the packet that was made from it.
        if citation and (at := text.find(quoted := orjson.dumps(citation["quote"]).decode())) >= 0:
            start, end = at, at + len(quoted)
    first, last = max(0, start - _CONTEXT_CHARS), end + _CONTEXT_CHARS
    return Excerpt(text[first:start], text[start:end], text[end:last], first == 0 and last >= len(text))


def _laid_out(text: str) -> str:
    """JSON on one line is indented, unless reading it would alter a number."""
    with suppress(ValueError, TypeError):
        if orjson.dumps(value := orjson.loads(text)).decode() == text.strip():
            return orjson.dumps(value, option=orjson.OPT_INDENT_2).decode()
    return text
