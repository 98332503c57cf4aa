"""The rejected topic, with each refused input once."""

import hashlib
from collections.abc import AsyncIterator
from typing import NamedTuple

from aiokafka import ConsumerRecord

from recoup.kafka.reading import read_to_end
from recoup.runtime.settings import Settings

_MAX_DIGITS = 19


class Rejection(NamedTuple):
    id: int  # the offset of its first copy in the rejected topic, which has one partition
    reason: str
    message: str
    topic: str | None  # these three say where the input stood; null if recoup did not write the record
    partition: int | None
    offset: int | None
    rejected_at_ms: int
    bytes: int
    sha256: str
    truncated: bool


async def read_rejections(
    settings: Settings, reason: str | None = None
) -> AsyncIterator[tuple[Rejection, bytes]]:
    """Oldest first, with the refused bytes."""
    seen: set[tuple[object, ...]] = set()
    async for record in read_to_end(settings, "rejected"):
        each = _rejection(record)
        origin = each.topic, each.partition, each.offset, each.sha256
        if origin not in seen:
            seen.add(origin)
            if reason in (None, each.reason):
                yield each, record.value or b""


def headers_of(record: ConsumerRecord) -> dict[str, str]:
    return {name: (value or b"").decode(errors="replace") for name, value in record.headers}


def _rejection(record: ConsumerRecord) -> Rejection:
    header, value = headers_of(record), record.value or b""
    return Rejection(
        record.offset,
        header.get("reason", "unknown"),
        header.get("message", "not a record that recoup wrote"),
        header.get("topic"),
        _number(header.get("partition", "")),
        _number(header.get("offset", "")),
        record.timestamp,
        len(value),
        hashlib.sha256(value).hexdigest(),
        header.get("truncated") == "true",
    )


def _number(text: str) -> int | None:
    return int(text) if text.isdecimal() and len(text) < _MAX_DIGITS else None
