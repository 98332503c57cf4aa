"""Answers already paid for, in SQLite. Any fault in it is a miss: it never fails a packet."""

import hashlib
import logging
import sqlite3
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import orjson

from recoup.model.exchange import Answer, Nonsense, parse

_BUSY_TIMEOUT_S = 0.1  # this runs on the event loop
_REST_S = 5

log = logging.getLogger(__name__)


class AnswerCache:
    """Keeps the `size` newest. `scope` is everything but the text that an answer depends on."""

    def __init__(self, path: Path, size: int) -> None:
        self._path, self._size = path, size
        self._connection: sqlite3.Connection | None = None
        self._rest_until = 0.0
        self._has_complained = False

    def get(self, scope: Sequence[str], texts: Iterable[str]) -> dict[str, Answer]:
        found: dict[str, Answer] = {}
        with self._forgiving():
            if database := self._database():
                for text in texts:
                    rows = database.execute("SELECT reply FROM answers WHERE key = ?", (_key(scope, text),))
                    for (reply,) in rows.fetchall():
                        with suppress(Nonsense):  # a stored reply is checked as a fresh one is
                            found[text] = parse(str(reply), [text])[0]
        return found

    def put(self, scope: Sequence[str], answers: Sequence[Answer]) -> None:
        rows = [(_key(scope, answer.text or ""), _reply(answer)) for answer in answers]
        with self._forgiving():
            if rows and (database := self._database()):
                with database:
                    database.executemany("INSERT OR REPLACE INTO answers (key, reply) VALUES (?, ?)", rows)
                    database.execute(
                        "DELETE FROM answers WHERE age <= (SELECT max(age) FROM answers) - ?", (self._size,)
                    )

    def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            with suppress(sqlite3.Error):
                connection.close()

    def _database(self) -> sqlite3.Connection | None:
        if self._connection is None and time.monotonic() >= self._rest_until:
            self._path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)  # quotes are packet text
            self._connection = sqlite3.connect(self._path, timeout=_BUSY_TIMEOUT_S)
            try:
                self._connection.executescript(
                    "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; CREATE TABLE IF NOT EXISTS "
                    "answers (age INTEGER PRIMARY KEY, key BLOB NOT NULL UNIQUE, reply TEXT NOT NULL)"
                )
            except sqlite3.Error:
                self.close()
                raise
        return self._connection

    @contextmanager
    def _forgiving(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            if code == sqlite3.SQLITE_BUSY:
                return
            self.close()
            if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                self._discard()
            else:
                self._rest_until = time.monotonic() + _REST_S
            if not self._has_complained:
                log.warning("The cache in %s failed (%s); going on.", self._path, type(error).__name__)
            self._has_complained = True

    def _discard(self) -> None:
        for suffix in ("", "-wal", "-shm"):
            with suppress(OSError):
                Path(f"{self._path}{suffix}").unlink()


def _key(scope: Sequence[str], text: str) -> bytes:
    return hashlib.sha256(orjson.dumps([*scope, text])).digest()


def _reply(answer: Answer) -> str:
    reading = {"id": 1, "finding": answer.finding, "quote": answer.quote, "confidence": answer.confidence}
    return orjson.dumps({"readings": [reading]}).decode()
