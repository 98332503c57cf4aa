"""The first record of the `state` topic, which nothing overwrites.

Its key tells this changelog from any other of the same name. Its value is the partition count that
every supplier's state was placed by.
"""

import re
import uuid
from contextlib import aclosing, suppress

import orjson

from recoup.core.errors import SetupError
from recoup.core.store.records import pack, unpack
from recoup.kafka.reading import read_to_end
from recoup.kafka.topics import topic_name
from recoup.runtime.settings import Settings

_KEY = re.compile(rb'\["identity","([0-9a-f]{32})"\]')


class UnusableState(SetupError):
    pass


def new_identity(partitions: int) -> dict[bytes, bytes]:
    return {orjson.dumps(("identity", uuid.uuid4().hex)): pack({"partitions": partitions})}


async def read_identity(settings: Settings, partitions: int) -> str | None:
    """None while the topic is empty. Raises UnusableState."""
    async with aclosing(read_to_end(settings, "state", [0])) as records:
        first = await anext(records, None)
    return first and identity_in(topic_name(settings, "state"), first.key, first.value, partitions)


def identity_in(topic: str, key: bytes | None, value: bytes | None, partitions: int) -> str:
    original = None
    if match := _KEY.fullmatch(key or b""):
        with suppress(LookupError, TypeError, ValueError):
            original = int(unpack(value or b"")["partitions"])
    if match is None or original is None:
        raise UnusableState(
            f"topic {topic} does not start with recoup's own record: it was truncated, or is not ours"
        )
    if original != partitions:
        raise UnusableState(
            f"topic {topic} has {partitions} partitions but its state was written with {original}. "
            "Suppliers would be parted from their claims and register rows; "
            "restore the topic, or start under a new prefix"
        )
    return match[1].decode()
