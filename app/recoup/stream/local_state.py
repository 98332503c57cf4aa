"""The folder that holds this worker's copy of the table."""

import fcntl
import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import aclosing, contextmanager, suppress
from pathlib import Path

import orjson
from aiokafka import ConsumerRecord

from recoup.core.errors import SetupError
from recoup.core.stored import pack, unpack
from recoup.kafka.publisher import Publisher
from recoup.kafka.reading import read_to_end
from recoup.kafka.topics import topic_name
from recoup.settings import Settings
from recoup.stream.changelog import stamped

_IDENTITY = re.compile(rb'\["identity","([0-9a-f]{32})"\]')


async def changelog_identity(settings: Settings, publisher: Publisher, partitions: int) -> str:
    """Tells this changelog from any other of the same name, so a copy of another is never used.

    It is the key of the first record of the first partition, which nothing overwrites. Its value
    is the partition count that every supplier's state was placed by.
    """
    topic = topic_name(settings, "state")
    first = await _first_record(settings)
    if first is None:
        proposed = {orjson.dumps(("identity", uuid.uuid4().hex)): pack({"partitions": partitions})}
        await publisher.append_whole(stamped(topic, 0, 0, proposed))
        first = await _first_record(settings)  # another worker may have got there first
    if first is None or not (match := _IDENTITY.fullmatch(first.key or b"")):
        raise SetupError(f"{topic} does not start with recoup's own record: it was truncated, or is not ours")
    if (original := unpack(first.value)["partitions"]) != partitions:
        raise SetupError(
            f"{topic} has {partitions} partitions but its state was written with {original}. Suppliers would "
            "be parted from their claims and register rows; restore the topic, or start under a new prefix"
        )
    return match[1].decode()


@contextmanager
def state_folder(settings: Settings, identity: str) -> Iterator[Path]:
    """Held for as long as the worker runs. Unused copies of other changelogs are removed."""
    parent = settings.state_dir / "state" / settings.topic_prefix
    folder = parent / identity
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with _locked(folder):
            _remove_others(parent, folder)
            yield folder
    except BlockingIOError:
        raise SetupError(
            f"RECOUP_DATA_DIR: another worker is using {settings.state_dir}; give each its own"
        ) from None
    except OSError as error:
        raise SetupError(f"RECOUP_DATA_DIR: {error.filename or folder}: {error.strerror}") from None


async def _first_record(settings: Settings) -> ConsumerRecord | None:
    async with aclosing(read_to_end(settings, "state", [0])) as records:
        async for record in records:
            return record
    return None


def _remove_others(parent: Path, folder: Path) -> None:
    for other in parent.glob("[0-9a-f]" * 32):
        if other != folder:
            with suppress(OSError), _locked(other):
                shutil.rmtree(other)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    with (folder / "lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
