"""The ledger of a command that has no broker: one file of JSON lines a day, under the data folder."""

import logging
import os
from collections.abc import Callable, Iterator
from pathlib import Path

import orjson

from recoup.core.domain.spend import Entry, parse_entry
from recoup.core.errors import SetupError
from recoup.model.budget import UNCHECKED, Ledger
from recoup.model.provider import Withheld
from recoup.runtime.settings import Settings

log = logging.getLogger(__name__)


def read_local_ledger(settings: Settings) -> Iterator[Entry]:
    """Entries of every kind, oldest day first."""
    try:
        for path in sorted(_folder(settings).glob("*.jsonl")):
            with path.open("rb") as file:
                yield from filter(None, map(parse_entry, file))
    except OSError as error:
        raise SetupError(f"the ledger in {_folder(settings)} cannot be read: {error.strerror}") from None


class LedgerFile(Ledger):
    """Each entry is one write in append mode, so processes that share a file see one order."""

    def __init__(self, settings: Settings, today: str, on_entry: Callable[[Entry], None]) -> None:
        self._folder, self._on_entry = _folder(settings), on_entry
        self._is_followed = settings.model_budget_usd is not None
        self._read_to: dict[str, int] = {}
        self._has_failed = self._is_reading = False
        if self._is_followed:
            try:
                self._append(today, b"")
            except OSError as error:
                cause = f"a budget needs its ledger, and {self._folder} cannot be written: {error.strerror}"
                raise SetupError(f"RECOUP_DATA_DIR: {cause}") from None

    def write(self, entry: Entry) -> None:
        try:
            self._append(entry["day"], orjson.dumps(entry) + b"\n")
        except OSError as error:
            self._complain(error)
            if entry["kind"] == "reservation":
                raise Withheld(UNCHECKED) from None
        self.catch_up(entry["day"])

    def catch_up(self, day: str) -> None:
        # An observer may write. The loop that called it then reads on, in order.
        if not self._is_followed or self._is_reading:
            return
        self._is_reading = True
        try:
            with (self._folder / f"{day}.jsonl").open("rb") as file:
                file.seek(self._read_to.setdefault(day, 0))
                while (line := file.readline()).endswith(b"\n"):
                    self._read_to[day] += len(line)
                    if entry := parse_entry(line):
                        self._on_entry(entry)
        except FileNotFoundError:
            pass
        except OSError as error:
            self._complain(error)
        finally:
            self._is_reading = False

    def _append(self, day: str, line: bytes) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        with (self._folder / f"{day}.jsonl").open("a+b", buffering=0) as file:
            # A line that a crash cut short must not swallow the next.
            size = file.seek(0, os.SEEK_END)
            is_torn = size > 0 and os.pread(file.fileno(), 1, size - 1) != b"\n"
            file.write(b"\n" + line if is_torn else line)

    def _complain(self, error: OSError) -> None:
        if not self._has_failed:
            log.warning("Model calls are missing from the ledger in %s: %s.", self._folder, error.strerror)
        self._has_failed = True


def _folder(settings: Settings) -> Path:
    return settings.state_dir / "spend"
