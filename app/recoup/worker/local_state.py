"""The folder that holds this worker's copy of the table."""

import fcntl
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from recoup.core.errors import SetupError
from recoup.kafka.identity import new_identity, read_identity
from recoup.kafka.publisher import Publisher
from recoup.kafka.topics import topic_name
from recoup.runtime.settings import Settings
from recoup.worker.changelog import stamped


async def changelog_identity(settings: Settings, publisher: Publisher, partitions: int) -> str:
    """Names the folder, so that a copy of another changelog of the same name is never used."""
    topic = topic_name(settings, "state")
    if identity := await read_identity(settings, partitions):
        return identity
    await publisher.append_whole(stamped(topic, 0, 0, new_identity(partitions)))
    identity = await read_identity(settings, partitions)  # another worker may have got there first
    if identity is None:
        raise SetupError(f"{topic} is empty after a write to it")
    return identity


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
