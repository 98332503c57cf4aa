"""Writes a packet as text or JSON, with its key, as one record of a set."""

import json

from evals.generator.truth import PERIOD, Line, Packet, key_of


def record(packet: Packet) -> dict[str, object]:
    key = key_of(packet)
    as_text = packet.form == "text"
    citation = None
    if key.cited:
        citation = _row(key.cited) if as_text else json.dumps(_line_object(key.cited))
    elif key.exclusion == "labour_not_recoverable":
        citation = _labour_term(packet) if as_text else '"labour_recoverable": false'
    return {
        "id": packet.packet_id,
        "register": packet.register,
        "recoverable_cents": key.recoverable_cents,
        "exclusion": key.exclusion,
        "outcome": key.outcome,
        "memo": key.memo,
        "rule": key.rule,
        "citation": citation,
        "marked_roll_up": any(line.marked for line in packet.lines),
        "packet": _text(packet) if as_text else _json(packet),
    }


def _money(cents: int) -> str:
    return f"$ {'-' if cents < 0 else ''}{abs(cents) // 100:,}.{abs(cents) % 100:02}"


def _row(line: Line) -> str:
    amounts = f"{_money(line.parts_cents):<11}  {_money(line.labour_cents):<9}"
    return f"{line.claim}  {line.repaired}  {line.part}  {amounts}  {line.notified}  {line.finding}"


def _labour_term(packet: Packet) -> str:
    term = "YES - at the same share as parts" if packet.labour_recoverable else "NO - parts only"
    return f"Labour recoverable       {term}"


def _text(packet: Packet) -> str:
    credit_rows = [
        f"CRN-{number}  2026-07-20  {_money(cents)}  credit note"
        for number, cents in enumerate(packet.credits_cents, 41)
    ]
    panels = {
        "PACKET FACTS": [
            f"Supplier                 {packet.supplier}",
            f"Part number in scope     {packet.part}",
            f"Claim period             {PERIOD[0]} to {PERIOD[1]}",
            f"Packet reference         {packet.packet_id}",
        ],
        "SUPPLY AGREEMENT": [
            "Agreement reference      RA-310",
            f"Effective                {packet.effective[0]} to {packet.effective[1]}",
            f"Supplier recovery share  {packet.share_pct} pct",
            _labour_term(packet),
            f"Notice window            {packet.window_days} days from repair date",
            f"Covered parts            {', '.join(packet.covered)}",
        ],
        "WARRANTY CLAIM LINES": [
            "claim      repair      part     parts        labour     notified    teardown finding",
            *map(_row, packet.lines),
        ],
        "PRIOR RECOVERY CREDITS": credit_rows or ["none recorded"],
        "CASE NOTES": packet.notes,
    }
    blocks = ["\n  ".join([heading, *rows]) for heading, rows in panels.items()]
    return "\n\n".join([f"SUPPLIER WARRANTY RECOVERY PACKET  {packet.packet_id}", *blocks]) + "\n"


def _line_object(line: Line) -> dict[str, object]:
    return {
        "claim": line.claim,
        "repair_date": str(line.repaired),
        "part": line.part,
        "parts_cents": line.parts_cents,
        "labour_cents": line.labour_cents,
        "notified_date": str(line.notified),
        "finding": line.finding,
    }


def _json(packet: Packet) -> str:
    return json.dumps(
        {
            "packet_id": packet.packet_id,
            "supplier": packet.supplier,
            "part": packet.part,
            "currency": "USD",
            "period": {"from": str(PERIOD[0]), "to": str(PERIOD[1])},
            "agreement": {
                "reference": "RA-310",
                "effective_from": str(packet.effective[0]),
                "effective_to": str(packet.effective[1]),
                "share_pct": json.loads(packet.share_pct),
                "labour_recoverable": packet.labour_recoverable,
                "notice_window_days": packet.window_days,
                "covered_parts": packet.covered,
            },
            "lines": [_line_object(line) for line in packet.lines],
            "credits": [
                {"reference": f"CRN-{number}", "cents": cents}
                for number, cents in enumerate(packet.credits_cents, 41)
            ],
            "notes": packet.notes,
        }
    )
