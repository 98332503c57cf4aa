"""Memos, and the suppliers' verdicts on them."""

from collections.abc import Iterator
from sqlite3 import Connection, Row
from typing import NamedTuple

import orjson

from recoup.board.view.lookups import MAX_LISTED
from recoup.board.view.queue import PAGE_SIZE
from recoup.core.domain.memo import MemoMessage, Response, answered_version


class Answer(NamedTuple):
    verdict: Row
    draft: Row | None  # None if it came before any draft, and so counts for nothing


class MemoPage(NamedTuple):
    rows: list[tuple[Row, Answer | None]]
    total: int
    number: int


def memo_summary(db: Connection, ref: str) -> Row | None:
    row: Row | None = db.execute("SELECT * FROM memos WHERE ref = ?", [ref]).fetchone()
    return row


def memo_of(db: Connection, ref: str, revision: int) -> MemoMessage | None:
    query = "SELECT record FROM memo_revisions WHERE ref = ? AND revision = ?"
    row = db.execute(query, [ref, revision]).fetchone()
    return orjson.loads(row[0]) if row else None


def revisions_of(db: Connection, ref: str) -> list[Row]:
    """Newest first."""
    return db.execute(
        "SELECT revision, status, decision_version, at_ms, exclusion, precedent_count, currency, total "
        "FROM memo_revisions WHERE ref = ? ORDER BY revision DESC",
        [ref],
    ).fetchall()


def answers_of(db: Connection, ref: str) -> list[Answer]:
    """Newest first, each with the draft that it answers."""
    query = "SELECT * FROM verdicts WHERE ref = ? ORDER BY position DESC LIMIT ?"
    verdicts = db.execute(query, [ref, MAX_LISTED]).fetchall()
    drafts = [row for row in revisions_of(db, ref) if row["status"] == "draft"] if verdicts else []
    drafted = [(row["decision_version"], row["at_ms"]) for row in drafts]
    answers = []
    for verdict in verdicts:
        version = answered_version(drafted, verdict["version"], verdict["at_ms"])
        seen = (
            row for row in drafts if row["decision_version"] == version and row["at_ms"] <= verdict["at_ms"]
        )
        answers.append(Answer(verdict, next(seen, None)))
    return answers


def latest_answer(db: Connection, ref: str) -> Answer | None:
    return next((answer for answer in answers_of(db, ref) if answer.draft), None)


def has_verdict(db: Connection, position: int) -> bool:
    return db.execute("SELECT 1 FROM verdicts WHERE position = ?", [position]).fetchone() is not None


def responses(db: Connection) -> Iterator[Response]:
    for (ref,) in db.execute("SELECT DISTINCT ref FROM verdicts"):
        if (answer := latest_answer(db, ref)) and (draft := answer.draft):
            yield Response(draft["exclusion"], draft["precedent_count"], answer.verdict["verdict"])


def memo_page(db: Connection, status: str, number: int) -> MemoPage:
    matching = "FROM memos INDEXED BY memos_newest_first WHERE ? IN ('', status)"
    total = db.execute(f"SELECT count(*) {matching}", [status]).fetchone()[0]
    number = max(1, min(number, -(-total // PAGE_SIZE)))
    rows = db.execute(
        "SELECT *, (SELECT version FROM packets p WHERE p.ref = memos.ref) > decision_version AS overtaken "
        f"{matching} ORDER BY at_ms DESC, ref LIMIT ? OFFSET ?",
        [status, PAGE_SIZE, (number - 1) * PAGE_SIZE],
    ).fetchall()
    return MemoPage([(row, latest_answer(db, row["ref"])) for row in rows], total, number)
