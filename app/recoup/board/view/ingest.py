"""Applies records to the view. Any record may be junk, a repeat, or older than one already applied."""

import hashlib
import sqlite3
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import orjson
from pydantic import TypeAdapter

from recoup.board.view.lookups import decision_of
from recoup.board.view.rows import TO_DO, deadline_rows, packet_row, ref_for
from recoup.core.domain.memo import MemoMessage
from recoup.core.domain.messages import Decision
from recoup.core.domain.spend import CallEntry, parse_entry
from recoup.core.errors import Refusal
from recoup.intake.published import read_published
from recoup.intake.register import read_register_record
from recoup.intake.reviews import MAX_RECORD_BYTES, read_verdict

_DECISION, _MEMO, _CALL = TypeAdapter(Decision), TypeAdapter(MemoMessage), TypeAdapter(CallEntry)
# Pydantic's and orjson's errors are ValueErrors; SQLite raises the last for a number past 64 bits.
_JUNK = (Refusal, ValueError, LookupError, TypeError, AttributeError, OverflowError)


class Record(NamedTuple):
    topic: str  # without the prefix
    partition: int
    offset: int
    at_ms: int
    value: bytes
    headers: Mapping[str, bytes] = {}

    @property
    def fingerprint(self) -> bytes:
        return hashlib.sha256(b"%d %b" % (self.at_ms, self.value)).digest()


def apply_records(db: sqlite3.Connection, records: Sequence[Record]) -> None:
    for record in records:
        db.execute("SAVEPOINT record")
        try:
            _TAKERS[record.topic](db, record)
        except _JUNK:
            db.execute("ROLLBACK TO record")
            db.execute(
                "INSERT INTO unreadable VALUES (?, 1) "
                "ON CONFLICT (topic) DO UPDATE SET records = records + 1",
                [record.topic],
            )
        db.execute("RELEASE record")
    last = {(record.topic, record.partition): record for record in records}
    db.executemany(
        "INSERT OR REPLACE INTO offsets VALUES (?, ?, ?, ?)",
        [(each.topic, each.partition, each.offset, each.fingerprint) for each in last.values()],
    )


def upgrade_from_1(db: sqlite3.Connection) -> None:
    """Version 1 passed over records with words that it did not know, and had its own idea of stranded."""
    passed_over = "topic IN (SELECT topic FROM unreadable WHERE topic IN ('decisions', 'memos'))"
    db.execute(f"DELETE FROM offsets WHERE {passed_over}")
    db.execute(f"DELETE FROM unreadable WHERE {passed_over}")
    for (ref,) in db.execute("SELECT ref FROM packets WHERE memo = 'NO-MEMO'").fetchall():
        if decision := decision_of(db, ref):
            _put_packet(db, ref, decision)


def _decision(db: sqlite3.Connection, record: Record) -> None:
    decision = read_published(_DECISION, record.value)
    _check_lines(decision)
    ref, version = ref_for(decision["supplier"], decision["packet_id"]), decision["version"]
    summary = decision["memo"], decision["rule"], decision["currency"], decision["recoverable_cents"]
    added = db.execute(
        "INSERT OR IGNORE INTO versions VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        [
            decision["decision_id"],
            ref,
            version,
            record.at_ms,
            *summary,
            orjson.dumps(decision["changes"]),
            record.value,
        ],
    )
    old = db.execute("SELECT * FROM packets WHERE ref = ?", [ref]).fetchone()
    if not added.rowcount or (old and old["version"] > version):
        return
    if old:
        _count(db, old, -1)
        db.execute("DELETE FROM deadlines WHERE ref = ?", [ref])
    row = _put_packet(db, ref, decision)
    db.executemany("INSERT INTO deadlines VALUES (?, ?, ?, ?, ?)", deadline_rows(ref, decision))
    _count(db, row, 1)


def _put_packet(db: sqlite3.Connection, ref: str, decision: Decision) -> dict[str, Any]:
    row = packet_row(ref, decision)
    db.execute(
        f"REPLACE INTO packets ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})", [*row.values()]
    )
    return row


def _check_lines(decision: Decision) -> None:
    """Pages and reviews look lines up by these numbers."""
    places = range(len(decision["lines"]))
    named = [each["line"] for each in decision["open_questions"] if each["line"] is not None]
    named += (line["reverses"] for line in decision["lines"] if "reverses" in line)
    if [line["index"] for line in decision["lines"]] != [*places] or not all(at in places for at in named):
        raise ValueError("a line is named that is not there")


def _count(db: sqlite3.Connection, row: Mapping[str, Any], sign: int) -> None:
    money = [str(sign * cents) for cents in (max(row["figure"], 0), min(row["figure"], 0), row["pending"])]
    groups = [
        ("exclusion", row["exclusion"], row["exclusion"]),
        ("supplier", row["supplier_key"], row["supplier"]),
    ]
    if (row["memo"], row["rank"]) == ("DRAFT", TO_DO):
        groups.append(("part_drafted", "", ""))
    db.executemany(
        """INSERT INTO totals VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)
        ON CONFLICT (kind, key, currency, memo) DO UPDATE SET packets = packets + excluded.packets,
            figure = exact_sum(figure, excluded.figure), pending = exact_sum(pending, excluded.pending),
            below_zero = exact_sum(below_zero, excluded.below_zero)""",
        [(kind, key, row["currency"], row["memo"], label, sign, *money) for kind, key, label in groups],
    )


def _source(db: sqlite3.Connection, record: Record) -> None:
    """Filed under the hash of what it is, whatever its key claims."""
    sha256 = hashlib.sha256(record.value).hexdigest()
    db.execute("INSERT OR IGNORE INTO sources VALUES (?, ?)", [sha256, record.value])


def _register(db: sqlite3.Connection, record: Record) -> None:
    row = read_register_record(record.value)
    db.execute("REPLACE INTO register VALUES (?, ?, ?, ?)", [*row.key, orjson.dumps(tuple(row))])


def _memo(db: sqlite3.Connection, record: Record) -> None:
    memo = read_published(_MEMO, record.value)
    ref = ref_for(memo["supplier"], memo["packet_id"])
    row = {**memo, "ref": ref, "at_ms": record.at_ms, "record": record.value}
    db.execute(
        """INSERT OR IGNORE INTO memo_revisions VALUES (:ref, :revision, :status, :decision_version, :at_ms,
            :exclusion, :precedent_count, :currency, :total_cents, :record)""",
        row,
    )
    db.execute(
        """REPLACE INTO memos SELECT :ref, :revision, :status, :at_ms, :supplier, :packet_id,
            :grade, :method, :precedent_count, :currency, :total_cents, :decision_version
        WHERE NOT EXISTS (SELECT 1 FROM memos WHERE ref = :ref AND revision >= :revision)""",
        row,
    )


def _verdict(db: sqlite3.Connection, record: Record) -> None:
    said = read_verdict(record.value)
    ref = ref_for(said.supplier, said.packet_id)
    db.execute(
        "INSERT OR IGNORE INTO verdicts VALUES (?, ?, ?, ?, ?, ?, ?)",
        [record.offset, ref, record.at_ms, said.verdict, said.version, said.recorded_by, said.note],
    )


def _spend(db: sqlite3.Connection, record: Record) -> None:
    entry = parse_entry(record.value)
    if entry is None:
        raise ValueError("not a ledger entry")
    if entry["kind"] != "call":
        return
    call = _CALL.validate_python(entry, strict=True)
    if not db.execute("INSERT OR IGNORE INTO calls VALUES (?)", [call["entry_id"]]).rowcount:
        return
    amounts = call["tokens"]["input"], call["tokens"]["output"], call["cost_micro_usd"] or 0
    db.execute(
        """INSERT INTO spend VALUES (?, ?, 1, ?, ?, ?, ?)
        ON CONFLICT (day, model) DO UPDATE SET calls = calls + 1, unpriced = unpriced + excluded.unpriced,
            input_tokens = exact_sum(input_tokens, excluded.input_tokens),
            output_tokens = exact_sum(output_tokens, excluded.output_tokens),
            micro_usd = exact_sum(micro_usd, excluded.micro_usd)""",
        [call["day"], call["model"], call["cost_micro_usd"] is None, *map(str, amounts)],
    )


def _rejected(db: sqlite3.Connection, record: Record) -> None:
    topic = record.headers["topic"].decode().rpartition(".")[2]
    if topic not in ("reviews", "verdicts"):
        return
    try:
        said = orjson.loads(record.value[:MAX_RECORD_BYTES])
        ref = ref_for(said["supplier"], said["packet_id"])
    except _JUNK:
        return  # it names no packet to be shown with
    sender = str(said.get("reviewer") or said.get("recorded_by") or "")[:200]
    position, message = int(record.headers["offset"]), record.headers["message"].decode()
    db.execute(
        "INSERT OR IGNORE INTO refusals VALUES (?, ?, ?, ?, ?, ?)",
        [topic, position, ref, record.at_ms, sender, message],
    )


_TAKERS: dict[str, Callable[[sqlite3.Connection, Record], None]] = {
    "decisions": _decision,
    "sources": _source,
    "register": _register,
    "memos": _memo,
    "verdicts": _verdict,
    "spend": _spend,
    "rejected": _rejected,
}
TOPICS = tuple(_TAKERS)
