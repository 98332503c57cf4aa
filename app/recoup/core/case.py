"""What is remembered about one packet, and how submissions and withdrawals fold into it.

Model calls end in any order and crashes replay old records, so the same submission ends up current
whatever order the events come in, and however often.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

from recoup.core.codes import Codebook
from recoup.core.figure import ClaimKey, compute_figure
from recoup.core.messages import Review
from recoup.core.names import fold
from recoup.core.packet import MAX_PACKET_LINES, Packet, Withdrawal
from recoup.core.reading import Reading
from recoup.core.versions import Summary

_MAX_EARLIER_PROPOSALS = 2000


class Position(NamedTuple):
    """Where a record stood in the packets topic. Between equal revisions the greater wins."""

    append_time_ms: int
    partition: int
    offset: int


class Submitted(NamedTuple):
    packet: Packet
    sha256: str
    position: Position
    reading: Reading | None = None


class Withdrawn(NamedTuple):
    withdrawal: Withdrawal
    sha256: str
    position: Position


class EarlierClaim(NamedTuple):
    """A claim that a replaced submission of the current revision had."""

    position: Position
    claim: str
    worth_cents: int
    counted: bool


@dataclass(slots=True)
class Case:
    current: Submitted | None = None
    first_position: Position | None = None  # of the current revision's earliest submission
    earlier_claims: dict[ClaimKey, EarlierClaim] = field(default_factory=dict)
    earlier_readings: dict[str, Reading] = field(default_factory=dict)  # by the replaced bytes' hash
    named_withdrawal: Withdrawn | None = None  # the one that names the highest revision
    plain_withdrawal: Withdrawn | None = None  # the latest that names none
    counted: list[ClaimKey] = field(default_factory=list)  # as last decided
    holding: list[ClaimKey] = field(default_factory=list)
    let_go: dict[ClaimKey, int] = field(default_factory=dict)  # once held, and the last version that did
    taken_later: dict[ClaimKey, int] = field(default_factory=dict)  # not by the first DRAFT: by which
    upheld: list[ClaimKey] = field(default_factory=list)  # held for good
    reviews: list[Review] = field(default_factory=list)
    next_review_offset: int = 0  # a replayed flag must not undo the review that cleared it
    rivals: dict[ClaimKey, str] = field(default_factory=dict)  # as last decided
    last: Summary | None = None

    def submit(self, new: Submitted, codebook: Codebook) -> None:
        old = self.current
        if old is None or self.first_position is None or new.packet.revision > old.packet.revision:
            self.current, self.first_position = new, new.position
            self.earlier_claims, self.earlier_readings = {}, {}
        elif new.packet.revision == old.packet.revision:
            self.first_position = min(self.first_position, new.position)
            # A replayed call may answer differently, so the first full reading of any bytes stands.
            known = old.reading if new.sha256 == old.sha256 else self.earlier_readings.pop(new.sha256, None)
            new = new._replace(reading=max(known, new.reading, key=_completeness) if known else new.reading)
            if new.sha256 == old.sha256:
                reading = new.reading if _completeness(new.reading) else old.reading
                self.current = old._replace(position=max(old.position, new.position), reading=reading)
            else:
                replaced, self.current = sorted((old, new), key=lambda each: each.position)
                self._remember_claims(replaced, codebook)
                self._remember_reading(replaced)

    def withdraw(self, new: Withdrawn) -> None:
        if new.withdrawal.revision is None:
            if self.plain_withdrawal is None or new.position > self.plain_withdrawal.position:
                self.plain_withdrawal = new
        elif self.named_withdrawal is None or new.withdrawal.revision > _named(self.named_withdrawal):
            self.named_withdrawal = new

    def standing_withdrawal(self) -> Withdrawn | None:
        """The withdrawal that covers the current revision, if any does."""
        revision = self.current.packet.revision if self.current else 0
        if self.named_withdrawal and _named(self.named_withdrawal) >= revision:
            return self.named_withdrawal
        plain = self.plain_withdrawal
        if plain and (revision == 0 or (self.first_position and self.first_position < plain.position)):
            return plain
        return None

    def dropped_claims(self) -> list[EarlierClaim]:
        """An uncounted line may come back under another part number: that is a correction."""
        if not self.earlier_claims or not self.current:
            return []
        keys = {(fold(line.claim), fold(line.part)) for line in self.current.packet.lines}
        claim_ids = {claim_id for claim_id, _ in keys}
        return [
            earlier
            for key, earlier in sorted(self.earlier_claims.items())
            if key not in keys and (earlier.counted or key[0] not in claim_ids)
        ]

    def _remember_reading(self, replaced: Submitted) -> None:
        """In case those bytes come back. The oldest are forgotten first."""
        kept = self.earlier_readings
        if replaced.reading:
            kept[replaced.sha256] = replaced.reading
        while sum(1 + len(reading.proposals) for reading in kept.values()) > _MAX_EARLIER_PROPOSALS:
            del kept[next(iter(kept))]

    def _remember_claims(self, replaced: Submitted, codebook: Codebook) -> None:
        claims: dict[ClaimKey, EarlierClaim] = {}
        for working in compute_figure(replaced.packet, codebook).workings:
            seen = claims.get(working.key, EarlierClaim(replaced.position, working.line.claim, 0, False))
            worth_cents = 0 if working.exclusions else working.worth_cents
            claims[working.key] = seen._replace(
                worth_cents=seen.worth_cents + worth_cents, counted=seen.counted or working.counted
            )
        for key, claim in claims.items():
            if key in self.earlier_claims:
                # By position alone, or a replay under a newer policy could change the claim's worth.
                self.earlier_claims[key] = max(
                    self.earlier_claims[key], claim, key=lambda each: each.position
                )
            elif len(self.earlier_claims) < 2 * MAX_PACKET_LINES:  # past this, some are surely missing
                self.earlier_claims[key] = claim


def _named(withdrawn: Withdrawn) -> int:
    return withdrawn.withdrawal.revision or 0


def _completeness(reading: Reading | None) -> int:
    return {"ok": 2, "partial": 1}.get(reading.status, 0) if reading else 0
