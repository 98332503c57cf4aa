"""An export to a file: checked before any work, and replaced whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO, TypeVar

from recoup.core.domain.messages import Decision
from recoup.core.errors import SetupError
from recoup.export.csv_file import write_csv
from recoup.export.workbook import write_xlsx

T = TypeVar("T")

WRITERS = {".xlsx": write_xlsx, ".csv": write_csv}


def check_destination(path: Path, inputs: Iterable[Path]) -> None:
    """Raises `SetupError`. `inputs` are files, folders and `-` for standard input."""
    if problem := _problem(path, inputs):
        raise SetupError(f"--export {path}: {problem}")


def save(decisions: Iterable[Decision], path: Path) -> None:
    save_with(WRITERS, decisions, path)


def save_with(writers: Mapping[str, Callable[[T, IO[bytes]], None]], content: T, path: Path) -> None:
    real = Path(os.path.realpath(path))
    partial = real.with_name(f".recoup-{secrets.token_hex(8)}.tmp")
    try:
        with partial.open("xb") as stream:
            with suppress(OSError):  # there may be no earlier file, or no modes on this file system
                shutil.copymode(real, partial)
            writers[path.suffix.lower()](content, stream)
            stream.flush()
            os.fsync(stream.fileno())
        partial.replace(real)
    except OSError as error:
        raise SetupError(f"--export {path}: not written: {error.strerror or error}") from None
    finally:
        partial.unlink(missing_ok=True)


def _problem(path: Path, inputs: Iterable[Path]) -> str | None:
    real = Path(os.path.realpath(path))
    if path.suffix.lower() not in WRITERS:
        return "the name must end in .xlsx or .csv"
    if not real.parent.is_dir():
        return f"there is no folder {real.parent}"
    if not os.access(real.parent, os.W_OK | os.X_OK):
        return f"the folder {real.parent} cannot be written to"
    if not real.exists():
        return None
    if not real.is_file():
        return "it is not a regular file"
    if any(_reads(source, real.stat()) for source in inputs):
        return "it is one of this run's inputs; choose another name, outside the folders being checked"
    return None if os.access(real, os.W_OK) else "the file is read-only"


def _reads(source: Path, target: os.stat_result) -> bool:
    """By identity, not name, so that links and letter case hide nothing."""
    waiting, seen = [source], set()
    while waiting:
        path = waiting.pop()
        with suppress(OSError):  # what cannot be read is not an input
            found = os.fstat(0) if str(source) == "-" else path.stat()
            if os.path.samestat(found, target):
                return True
            if (found.st_dev, found.st_ino) not in seen and path.is_dir():
                seen.add((found.st_dev, found.st_ino))
                waiting += (entry for entry in path.iterdir() if not entry.name.startswith("."))
    return False
