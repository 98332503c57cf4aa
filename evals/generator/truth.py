"""A packet as the generator knows it, and the key that a careful reader would give it."""

from dataclasses import dataclass, field
from datetime import date
from fractions import Fraction
from typing import NamedTuple

PERIOD = (date(2026, 4, 1), date(2026, 6, 30))
_PART_RECOVERIES = (
    "no_fault_found",
    "customer_induced",
    "install_error",
    "notice_time_barred",
    "labour_not_recoverable",
)
_ORDER = ("rolled_up_line", "outside_agreement", *_PART_RECOVERIES)


@dataclass
class Line:
    claim: str
    repaired: date
    part: str
    parts_cents: int
    labour_cents: int
    notified: date
    finding: str
    meaning: str  # the finding's true class, whether or not a code says so
    marked: bool = False  # as a roll-up


@dataclass
class Packet:
    packet_id: str
    supplier: str
    part: str
    form: str
    share_pct: str
    window_days: int
    effective: tuple[date, date]
    covered: tuple[str, ...]
    labour_recoverable: bool = True
    register: str = "active"
    lines: list[Line] = field(default_factory=list)
    credits_cents: list[int] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


class Key(NamedTuple):
    recoverable_cents: int
    exclusion: str
    rule: str
    outcome: str
    memo: str
    cited: Line | None  # None for no exclusion, and for the labour term


def key_of(packet: Packet) -> Key:
    found = [(name, line) for name in _ORDER for line in packet.lines if name in _exclusions(packet, line)]
    exclusion = found[0][0] if found else "none"
    cited = found[0][1] if found and exclusion != "labour_not_recoverable" else None
    cents = figure(packet)
    return Key(cents, exclusion, *_station(packet, exclusion, cents), cited)


def figure(packet: Packet) -> int:
    share = Fraction(packet.share_pct) / 100
    cents = -sum(packet.credits_cents)
    for line in packet.lines:
        if line.meaning == "supplier_defect" and not _bars(packet, line):
            cents += int(line.parts_cents * share)
            cents += int(line.labour_cents * share) if packet.labour_recoverable else 0
    return cents


def _bars(packet: Packet, line: Line) -> set[str]:
    bars = {line.meaning} - {"supplier_defect", "unclear"}
    if line.part not in packet.covered or not packet.effective[0] <= line.repaired <= packet.effective[1]:
        bars.add("outside_agreement")
    if (line.notified - line.repaired).days > packet.window_days:
        bars.add("notice_time_barred")
    return bars


def _exclusions(packet: Packet, line: Line) -> set[str]:
    labour_barred = line.labour_cents and not packet.labour_recoverable
    return _bars(packet, line) | ({"labour_not_recoverable"} if labour_barred else set())


def _station(packet: Packet, exclusion: str, cents: int) -> tuple[str, str, str]:
    unclear = any(line.meaning == "unclear" and not _bars(packet, line) for line in packet.lines)
    rules = [
        (packet.register == "disputed", "SR-1", "IN-DISPUTE", "HOLD"),
        (exclusion == "rolled_up_line", "SR-2", "EVIDENCE-SHORT", "HOLD"),
        (packet.register == "suspended", "SR-3", "EVIDENCE-SHORT", "HOLD"),
        (packet.register == "none", "SR-4", "NO-AGREEMENT", "NO-MEMO"),
        (packet.register == "expired", "SR-5", "NO-AGREEMENT", "NO-MEMO"),
        (unclear, "EV-1", "EVIDENCE-SHORT", "HOLD"),
        (exclusion == "outside_agreement", "SR-6", "NO-AGREEMENT", "NO-MEMO"),
        (cents < 0, "SR-7", "OVER-RECOVERED", "NO-MEMO"),
        (cents == 0, "SR-8", "NO-RECOVERY", "NO-MEMO"),
        *[
            (exclusion == name, f"SR-{number}", "PART-RECOVERY", "DRAFT")
            for number, name in enumerate(_PART_RECOVERIES, 9)
        ],
        (True, "SR-14", "FULL-RECOVERY", "DRAFT"),
    ]
    return next(rule[1:] for rule in rules if rule[0])
