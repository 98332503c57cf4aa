"""A packet being made up, and its two written forms."""

from dataclasses import asdict, dataclass, field
from datetime import date

import orjson

from recoup.core.domain.vocabulary import RegisterState
from recoup.core.rules.register import RegisterRow

PERIOD = (date(2026, 4, 1), date(2026, 6, 30))
EFFECTIVE = (date(2025, 1, 1), date(2027, 12, 31))


@dataclass
class Line:
    claim: str
    repair_date: date
    part: str
    parts_cents: int
    labour_cents: int
    notified_date: date | None
    finding: str
    facts: dict[str, object] = field(default_factory=dict)


@dataclass
class Sketch:
    packet_id: str
    supplier: str
    commodity: str
    part: str
    share_pct: int
    notice_window_days: int
    lines: list[Line]
    note: str
    labour_recoverable: bool = True
    credit_cents: int = 0
    part_state: RegisterState | None = None
    terms: dict[str, object] = field(default_factory=dict)  # beyond a flat share; written only in JSON

    @property
    def register_row(self) -> RegisterRow | None:
        return RegisterRow(self.supplier, self.part_state, self.part) if self.part_state else None

    def as_json(self) -> bytes:
        packet = {
            "packet_id": self.packet_id,
            "supplier": self.supplier,
            "part": self.part,
            "currency": "USD",
            "period": {"from": PERIOD[0], "to": PERIOD[1]},
            "agreement": {
                "reference": f"RA-{self.part}",
                "effective_from": EFFECTIVE[0],
                "effective_to": EFFECTIVE[1],
                "share_pct": self.share_pct,
                "labour_recoverable": self.labour_recoverable,
                "notice_window_days": self.notice_window_days,
                "covered_parts": [self.part],
                **self.terms,
            },
            "lines": [_with_facts(line) for line in self.lines],
            "credits": [{"reference": "CRN-1", "cents": self.credit_cents}] if self.credit_cents else [],
            "notes": [self.note],
        }
        return orjson.dumps(packet)

    def as_text(self) -> bytes:
        credit = f"CRN-1   2026-07-20  {_dollars(self.credit_cents)}  credit note"
        panels = {
            "PACKET FACTS": [
                _fact("Supplier", self.supplier),
                _fact("Commodity family", self.commodity),
                _fact("Part number in scope", self.part),
                _fact("Claim period", f"{PERIOD[0]} to {PERIOD[1]}"),
                _fact("Packet reference", self.packet_id),
            ],
            "SUPPLY AGREEMENT": [
                _fact("Agreement reference", f"RA-{self.part}"),
                _fact("Effective", f"{EFFECTIVE[0]} to {EFFECTIVE[1]}"),
                _fact("Supplier recovery share", f"{self.share_pct} pct"),
                _fact("Labour recoverable", "YES" if self.labour_recoverable else "NO - parts only"),
                _fact("Notice window", f"{self.notice_window_days} days from repair date"),
                _fact("Covered parts", self.part),
            ],
            "WARRANTY CLAIM LINES": [
                "claim       repair      part            parts        labour  notified    teardown finding",
                *map(_claim_row, self.lines),
            ],
            "PRIOR RECOVERY CREDITS": [credit if self.credit_cents else "none recorded"],
            "CASE NOTES": [self.note],
        }
        body = ["\n  ".join([title, *rows]) for title, rows in panels.items()]
        return "\n\n".join([f"SUPPLIER WARRANTY RECOVERY PACKET    {self.packet_id}", *body, ""]).encode()


def _with_facts(line: Line) -> dict[str, object]:
    fields = asdict(line)
    facts = fields.pop("facts")
    return {**fields, **facts}


def _fact(label: str, value: str) -> str:
    return f"{label:<29}{value}"


def _dollars(cents: int) -> str:
    return f"$ {cents // 100:>7,}.{cents % 100:02d}"


def _claim_row(line: Line) -> str:
    amounts = f"{_dollars(line.parts_cents)}  {_dollars(line.labour_cents)}"
    notified = f"{line.notified_date or 'not yet'!s:<10}"
    return f"{line.claim}  {line.repair_date}  {line.part}  {amounts}  {notified}  {line.finding}"
