"""Which published packets a schedule fails to replace, and whose claims it moves to other packets."""

import shlex
from collections.abc import Iterator
from typing import Literal, NamedTuple

from recoup.cli.published import Line, Published, Standing
from recoup.core.domain.names import fold

Likeness = Literal["same", "similar", "other"]

_SCHEMA = """
CREATE TABLE sent (key BLOB PRIMARY KEY, revision INT);
CREATE TABLE sent_lines (
    claim TEXT, supplier TEXT, part TEXT, repair_date TEXT, parts_cents INT, labour_cents INT
);
CREATE INDEX sent_claims ON sent_lines (claim);
"""
# Which facts of a line agree with each sent line of its claim id. A reversal is not its charge.
_AGREEMENTS = """
SELECT DISTINCT supplier = :supplier, part = :part, repair_date = :repair_date,
    (parts_cents, labour_cents) = (:parts_cents, :labour_cents)
FROM sent_lines WHERE claim = :claim AND (parts_cents + labour_cents < 0) = (:parts_cents + :labour_cents < 0)
"""
_MAX_NAMED_CLAIMS = 5


class Holder(NamedTuple):
    """A packet that the schedule does not replace, with the ids of its lines that the schedule has too."""

    packet: Standing
    same: list[str]
    similar: list[str]

    @property
    def is_emptied(self) -> bool:
        return len(self.same) == len(self.packet.lines)

    @property
    def advice(self) -> str:
        packet = self.packet
        withdraw = f"`{shlex.join(['recoup', 'withdraw', packet.packet_id, '--supplier', packet.supplier])}`"
        if self.is_emptied:
            return (
                f"{packet.name} still holds {_listed(self.same)}, which this file puts in another packet. "
                f"It has no other claim: publish again with --replace, or run {withdraw}."
            )
        resend = f"publish the claims that it should keep with --revision {packet.revision + 1}"
        if self.same:
            return (
                f"{packet.name} still holds {_listed(self.same)}, which this file puts in another packet. "
                f"It has other claims too, so it stays: {resend}, or run {withdraw} if there are none."
            )
        return (
            f"{packet.name} holds {_listed(self.similar)} with other details, so it stays. "
            f"If this file corrects that, {resend}, or run {withdraw} if there are none."
        )


class Moves:
    """Note what was sent, then go through `ignored` to its end before asking for `holders`."""

    def __init__(self, published: Published) -> None:
        self._published, self._db = published, published.db
        self._db.executescript(_SCHEMA)

    def note_sent(self, key: bytes, revision: int) -> None:
        self._db.execute(
            "INSERT INTO sent VALUES (?, ?) "
            "ON CONFLICT (key) DO UPDATE SET revision = max(revision, excluded.revision)",
            [key, revision],
        )

    def ignored(self) -> Iterator[Standing]:
        """The packets that stay as they were although they were sent. Their claims have moved nowhere."""
        for packet in self._published.standings():
            if (revision := self._sent_revision(packet)) is None:
                continue
            if packet.is_withdrawn or packet.revision > revision:
                yield packet
            else:
                rows = (_facts(packet, line) for line in packet.lines)
                self._db.executemany(
                    "INSERT INTO sent_lines VALUES "
                    "(:claim, :supplier, :part, :repair_date, :parts_cents, :labour_cents)",
                    rows,
                )

    def holders(self) -> Iterator[Holder]:
        for packet in self._published.standings():
            if self._sent_revision(packet) is None:
                claims: dict[Likeness, list[str]] = {"same": [], "similar": [], "other": []}
                for line in packet.lines:
                    claims[self._likeness(packet, line)].append(line.claim)
                if claims["same"] or claims["similar"]:
                    yield Holder(packet, claims["same"], claims["similar"])

    def _sent_revision(self, packet: Standing) -> int | None:
        row = self._db.execute("SELECT revision FROM sent WHERE key = ?", [packet.key]).fetchone()
        return row[0] if row else None

    def _likeness(self, packet: Standing, line: Line) -> Likeness:
        """One claim may rightly have lines for several parts or suppliers, so its id alone proves nothing."""
        likeness: Likeness = "other"
        for supplier, part, day, amounts in self._db.execute(_AGREEMENTS, _facts(packet, line)):
            if (supplier and part and day) or (amounts and (day or part)):
                return "same"
            if supplier + part + day + amounts >= 2:
                likeness = "similar"
        return likeness


def _facts(packet: Standing, line: Line) -> dict[str, object]:
    folded = {"supplier": fold(packet.supplier), "claim": fold(line.claim), "part": fold(line.part)}
    return line._asdict() | folded


def _listed(claims: list[str]) -> str:
    names = list(dict.fromkeys(claims))
    more = len(names) - _MAX_NAMED_CLAIMS
    return ", ".join(names[:_MAX_NAMED_CLAIMS]) + (f" and {more:,} more" if more > 0 else "")
