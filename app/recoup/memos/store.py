"""What the drafter has read, in a temporary SQLite file. It starts empty, so it cannot disagree with Kafka.

Taking a record twice changes nothing, and the three topics may be taken in any order.
"""

import sqlite3
import zlib
from collections.abc import Collection, Iterator
from typing import NamedTuple

import orjson

from recoup.core.domain.memo import memo_id_for
from recoup.core.domain.money import format_money
from recoup.core.domain.names import fold
from recoup.intake.reviews import VerdictInput
from recoup.memos.history import Draft, LastMemo, Narrative, Said, answered
from recoup.memos.records import Decided, Published
from recoup.memos.wording import Precedent

_SCHEMA = """
PRAGMA journal_mode = OFF;
PRAGMA synchronous = OFF;
PRAGMA cache_size = -16384;
-- Each packet's current decision. It is due until its memo is known to match.
CREATE TABLE packets (
    memo_id TEXT PRIMARY KEY, lane INT, position INT, version INT, is_draft INT, due INT, can_wait INT
);
CREATE INDEX due_packets ON packets (can_wait, is_draft, position) WHERE due;
CREATE TABLE bodies (memo_id TEXT PRIMARY KEY, decision BLOB);
CREATE TABLE drafts (
    memo_id TEXT, version INT, at_ms INT, published INT, total_cents INT, credits_cents INT, currency TEXT,
    kind TEXT, precedent BLOB, PRIMARY KEY (memo_id, version, published)
);
CREATE TABLE memos (
    memo_id TEXT PRIMARY KEY, revision INT, is_draft INT, version INT, upheld_version INT, currency TEXT,
    total_cents INT, credits_cents INT, new_cents INT, narrative TEXT, method TEXT, precedent_count INT
);
CREATE TABLE verdicts (
    memo_id TEXT, position INT, verdict TEXT, version INT, at_ms INT, PRIMARY KEY (memo_id, position)
);
CREATE TABLE precedents (memo_id TEXT PRIMARY KEY, kind TEXT, at_ms INT, precedent BLOB);
CREATE INDEX newest_precedents ON precedents (kind, at_ms);
"""


class Current(NamedTuple):
    partition: int
    version: int
    is_draft: bool


class Store:
    def __init__(self) -> None:
        # With no name, the file is deleted even if the process is killed.
        self._db = sqlite3.connect("", isolation_level=None)
        self._db.executescript(_SCHEMA)

    def close(self) -> None:
        self._db.close()

    def take_decision(self, decision: Decided, partition: int, offset: int, at_ms: int) -> None:
        memo_id, version = memo_id_for(decision["supplier"], decision["packet_id"]), decision["version"]
        if is_draft := decision["memo"] == "DRAFT":
            money = decision["recoverable_cents"], decision["credits_cents"], decision["currency"]
            self._put("IGNORE", "drafts", memo_id, version, at_ms, False, *money, None, None)
        current = self.current(memo_id)
        if current is None or version > current.version:
            self._put("REPLACE", "packets", memo_id, partition, offset, version, is_draft, True, False)
            self._mark_due(memo_id)
            self._put("REPLACE", "bodies", memo_id, zlib.compress(orjson.dumps(decision), 1))

    def take_memo(self, memo: Published, at_ms: int) -> None:
        memo_id, version = memo["memo_id"], memo["decision_version"]
        if is_draft := memo["status"] == "draft":
            money = memo["total_cents"], memo["credits_cents"], memo["currency"]
            total = format_money(memo["total_cents"], memo["currency"])
            precedent = orjson.dumps([memo["supplier"], memo["part"] or "", total, memo["narrative"]])
            self._put("IGNORE", "drafts", memo_id, version, at_ms, True, *money, _kind(memo), precedent)
        last = self.last_memo(memo_id)
        if last is None or memo["revision"] > last.revision:
            state = memo["revision"], is_draft, version, memo["upheld_version"], memo["currency"]
            narrative = memo["narrative"], memo["method"], memo["precedent_count"]
            amounts = memo["total_cents"], memo["credits_cents"], memo["new_cents"]
            self._put("REPLACE", "memos", memo_id, *state, *amounts, *narrative)
        self._reconsider(memo_id)

    def take_verdict(self, said: VerdictInput, offset: int, at_ms: int) -> None:
        memo_id = memo_id_for(said.supplier, said.packet_id)
        self._put("IGNORE", "verdicts", memo_id, offset, said.verdict, said.version, at_ms)
        self._reconsider(memo_id)

    def due(self, partitions: Collection[int], limit: int) -> list[str]:
        """Withdrawals, then changes to standing drafts: each may free a claim that a new draft takes."""
        rows = self._db.execute(
            "SELECT memo_id FROM packets WHERE due AND lane IN (SELECT value FROM json_each(?)) "
            "ORDER BY can_wait, is_draft, position LIMIT ?",
            (orjson.dumps(list(partitions)).decode(), limit),
        )
        return [memo_id for (memo_id,) in rows]

    def mark_done(self, memo_id: str) -> None:
        self._db.execute("UPDATE packets SET due = 0 WHERE memo_id = ?", (memo_id,))

    def current(self, memo_id: str) -> Current | None:
        row = self._rows("lane, version, is_draft", "packets", memo_id).fetchone()
        return Current(*row) if row else None

    def decision(self, memo_id: str) -> Decided:
        (body,) = self._rows("decision", "bodies", memo_id).fetchone()
        decision: Decided = orjson.loads(zlib.decompress(body))
        return decision

    def last_memo(self, memo_id: str) -> LastMemo | None:
        row = self._rows("*", "memos", memo_id).fetchone()
        return LastMemo._make((*row[1:-3], Narrative(*row[-3:]))) if row else None

    def drafts(self, memo_id: str) -> list[Draft]:
        return [Draft(*row) for row in self._rows(", ".join(Draft._fields), "drafts", memo_id)]

    def verdicts(self, memo_id: str) -> list[Said]:
        """Oldest first."""
        query = "SELECT verdict, version, at_ms FROM verdicts WHERE memo_id = ? ORDER BY position"
        return [Said(*row) for row in self._db.execute(query, (memo_id,))]

    def precedents(self, decision: Decided) -> Iterator[Precedent]:
        """Other packets' upheld narratives of this exclusion and commodity, the latest upheld first."""
        query = "SELECT precedent FROM precedents WHERE kind = ? AND memo_id != ? ORDER BY at_ms DESC"
        own = memo_id_for(decision["supplier"], decision["packet_id"])
        for (precedent,) in self._db.execute(query, (_kind(decision), own)):
            yield Precedent(*orjson.loads(precedent))

    def _mark_due(self, memo_id: str) -> None:
        self._db.execute(
            "UPDATE packets SET due = 1, can_wait = is_draft AND NOT EXISTS "
            "(SELECT 1 FROM memos WHERE memos.memo_id = packets.memo_id AND memos.is_draft) "
            "WHERE memo_id = ?",
            (memo_id,),
        )

    def _reconsider(self, memo_id: str) -> None:
        self._mark_due(memo_id)
        self._db.execute("DELETE FROM precedents WHERE memo_id = ?", (memo_id,))
        verdicts = self.verdicts(memo_id)
        if not verdicts or verdicts[-1].verdict != "upheld":
            return
        if draft := answered(self.drafts(memo_id), verdicts[-1]):
            self._db.execute(
                "INSERT INTO precedents SELECT memo_id, kind, ?, precedent FROM drafts "
                "WHERE memo_id = ? AND version = ? AND published",
                (verdicts[-1].at_ms, memo_id, draft.version),
            )

    def _put(self, on_conflict: str, table: str, *row: object) -> None:
        self._db.execute(f"INSERT OR {on_conflict} INTO {table} VALUES ({','.join('?' * len(row))})", row)

    def _rows(self, columns: str, table: str, memo_id: str) -> sqlite3.Cursor:
        return self._db.execute(f"SELECT {columns} FROM {table} WHERE memo_id = ?", (memo_id,))


def _kind(record: Decided | Published) -> str:
    return f"{record['exclusion']} {fold(record['commodity'] or '')}"
