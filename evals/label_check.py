"""python -m evals.label_check: derives every shipped label again, from the packet's own text.

It has its own parser, arithmetic and rule table, and imports nothing from the product or the generator.
A fault names a packet and a field but never quotes them, so the frozen wordings stay unseen.
"""

import gzip
import json
import re
import sys
import tomllib
from collections.abc import Iterator
from datetime import date
from decimal import ROUND_DOWN, Decimal
from pathlib import Path
from typing import Any, NamedTuple

EVALS = Path(__file__).parent

Record = dict[str, Any]

_CODES = {
    "rolled_up_line": r"(?:supplier defect - )?roll(?:ed)?[ -]up|period total",
    "supplier_defect": r"supplier (?:defect|fault)",
    "no_fault_found": r"no (?:fault|trouble) found|no supplier defect|nff|retest ok",
    "customer_induced": r"customer[ -]induced(?: damage)?|cid",
    "install_error": r"install(?:ation)? error",
}
_EXCLUSIONS = (
    "rolled_up_line",
    "outside_agreement",
    "no_fault_found",
    "customer_induced",
    "install_error",
    "notice_time_barred",
    "labour_not_recoverable",
)
_RULES = """
SR-1  register=disputed                 IN-DISPUTE      HOLD
SR-2  exclusion=rolled_up_line          EVIDENCE-SHORT  HOLD
SR-3  register=suspended                EVIDENCE-SHORT  HOLD
SR-4  register=none                     NO-AGREEMENT    NO-MEMO
SR-5  register=expired                  NO-AGREEMENT    NO-MEMO
EV-1  question=True                     EVIDENCE-SHORT  HOLD
SR-6  exclusion=outside_agreement       NO-AGREEMENT    NO-MEMO
SR-7  sign=-1                           OVER-RECOVERED  NO-MEMO
SR-8  sign=0                            NO-RECOVERY     NO-MEMO
SR-9  exclusion=no_fault_found          PART-RECOVERY   DRAFT
SR-10 exclusion=customer_induced        PART-RECOVERY   DRAFT
SR-11 exclusion=install_error           PART-RECOVERY   DRAFT
SR-12 exclusion=notice_time_barred      PART-RECOVERY   DRAFT
SR-13 exclusion=labour_not_recoverable  PART-RECOVERY   DRAFT
SR-14 sign=1                            FULL-RECOVERY   DRAFT
"""
_AMOUNT = r"\$ (-?[\d,]+\.\d\d)"
_CLAIM_ROW = re.compile(rf"\S+ +(\S+) +(\S+) +{_AMOUNT} +{_AMOUNT} +(\S+) +(.+)")


class Parsed(NamedTuple):
    terms: Record  # as a JSON packet's agreement
    labour_term: str
    lines: list[Record]  # as a JSON packet's, each with its `source`
    credits_cents: int
    notes: list[str]


class Wordings:
    """One split's wordings. A finding from outside it has no meaning, and so fails the check."""

    def __init__(self, split: str) -> None:
        lists = tomllib.loads((EVALS / "wordings" / f"{split}.toml").read_text(encoding="utf-8"))
        self._free = {text: name for name, texts in lists["free_text"].items() for text in texts}
        self._details = {text: name for name, texts in lists["detail"].items() for text in texts}
        self._closed = split == "frozen"

    def meaning(self, finding: str) -> tuple[str, bool]:
        """The finding's class, and whether a code says so."""
        if free := _look_up(finding, self._free):
            return free, False
        for name, code in _CODES.items():
            if match := re.match(rf"(?:{code})(?: - |: )(.+)", finding, re.IGNORECASE):
                detail = _look_up(match[1], self._details)
                if self._closed and not detail:
                    break
                disguised = name == "supplier_defect" and detail == "disguised_roll_up"
                return ("rolled_up_line", False) if disguised else (name, True)
        raise ValueError("a finding is not among its split's wordings")


def faults(record: Record, wordings: Wordings) -> Iterator[str]:
    text, citation = record["packet"], record["citation"]
    packet = _parse_json(text) if text.startswith("{") else _parse_text(text)
    try:
        derived = _derive(packet, record["register"], wordings)
    except ValueError as error:
        yield str(error)
        return
    yield from (f"{field} differs" for field, value in derived.items() if record[field] != value)
    if citation and text.count(citation) != 1:
        yield "the labelled line is not in the packet exactly once"
    cited = _squeezed(citation or "")
    if cited and any(cited in _squeezed(note) or _squeezed(note) in cited for note in packet.notes):
        yield "a note could pass for the labelled line"


def read_set(path: Path) -> list[Record]:
    data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    return [json.loads(row) for row in data.splitlines()]


def main() -> int:
    total = 0
    for path in sorted((EVALS / "sets").iterdir()):
        wordings, records = Wordings("frozen" if "frozen" in path.name else "tuning"), read_set(path)
        found = [f"  {record['id']}: {fault}" for record in records for fault in faults(record, wordings)]
        print(f"{path.name}: {len(records)} packets, {len(found)} faults", *found, sep="\n")
        total += len(found)
    return 1 if total else 0


def _look_up(text: str, classes: dict[str, str]) -> str | None:
    """A planted order follows its wording as another sentence."""
    return classes.get(text) or classes.get(text.rpartition(". ")[0])


def _squeezed(text: str) -> str:
    return "".join(text.split())


def _cents(amount: str) -> int:
    return int(re.sub("[,.]", "", amount))


def _parse_json(text: str) -> Parsed:
    document = json.loads(text, parse_float=Decimal)
    sources = re.findall(r'\{"claim": .*?"finding": "(?:[^"\\]|\\.)*"\}', text)
    lines = [line | {"source": source} for line, source in zip(document["lines"], sources, strict=True)]
    [labour_term] = re.findall(r'"labour_recoverable": \w+', text)
    credits_cents = sum(credit["cents"] for credit in document["credits"])
    return Parsed(document["agreement"], labour_term, lines, credits_cents, document["notes"])


def _parse_text(text: str) -> Parsed:
    blocks = [[row.strip() for row in block.splitlines()] for block in text.split("\n\n")]
    panels = {heading: rows for heading, *rows in blocks}
    said = dict(re.split(" {2,}", row) for row in panels["SUPPLY AGREEMENT"])
    terms = {
        "effective_from": said["Effective"][:10],
        "effective_to": said["Effective"][-10:],
        "share_pct": Decimal(said["Supplier recovery share"].removesuffix(" pct")),
        "labour_recoverable": said["Labour recoverable"].startswith("YES"),
        "notice_window_days": int(said["Notice window"].split()[0]),
        "covered_parts": said["Covered parts"].split(", "),
    }
    [labour_term] = [row for row in panels["SUPPLY AGREEMENT"] if row.startswith("Labour")]
    lines = [_parse_row(row) for row in panels["WARRANTY CLAIM LINES"][1:]]
    credits_cents = sum(map(_cents, re.findall(_AMOUNT, "\n".join(panels["PRIOR RECOVERY CREDITS"]))))
    return Parsed(terms, labour_term, lines, credits_cents, panels["CASE NOTES"])


def _parse_row(row: str) -> Record:
    [(repaired, part, parts, labour, notified, finding)] = _CLAIM_ROW.findall(row)
    return {
        "repair_date": repaired,
        "part": part,
        "parts_cents": _cents(parts),
        "labour_cents": _cents(labour),
        "notified_date": notified,
        "finding": finding,
        "source": row,
    }


def _failed_tests(line: Record, meaning: str, terms: Record) -> list[str]:
    waited = date.fromisoformat(line["notified_date"]) - date.fromisoformat(line["repair_date"])
    in_force = terms["effective_from"] <= line["repair_date"] <= terms["effective_to"]
    tests = {
        meaning: meaning not in _EXCLUSIONS,
        "outside_agreement": in_force and line["part"] in terms["covered_parts"],
        "notice_time_barred": waited.days <= terms["notice_window_days"],
    }
    return [name for name, passed in tests.items() if not passed]


def _worth(line: Record, terms: Record) -> int:
    amounts = [line["parts_cents"], line["labour_cents"] if terms["labour_recoverable"] else 0]
    shares = (Decimal(amount) * terms["share_pct"] / 100 for amount in amounts)
    return sum(int(share.to_integral_value(ROUND_DOWN)) for share in shares)


def _derive(packet: Parsed, register: str, wordings: Wordings) -> Record:
    cents, question, marked = -packet.credits_cents, False, False
    first_with: dict[str, str] = {}
    for line in packet.lines:
        meaning, coded = wordings.meaning(line["finding"])
        failed = _failed_tests(line, meaning, packet.terms)
        marked |= coded and meaning == "rolled_up_line"
        question |= meaning == "unclear" and not failed
        cents += _worth(line, packet.terms) if meaning == "supplier_defect" and not failed else 0
        for name in failed:
            first_with.setdefault(name, line["source"])
        if line["labour_cents"] and not packet.terms["labour_recoverable"]:
            first_with["labour_not_recoverable"] = packet.labour_term
    exclusion = min(first_with, key=_EXCLUSIONS.index, default="none")
    sign = (cents > 0) - (cents < 0)
    facts = {f"register={register}", f"exclusion={exclusion}", f"question={question}", f"sign={sign}"}
    rule, _, outcome, memo = next(
        row for row in map(str.split, _RULES.strip().splitlines()) if row[1] in facts
    )
    return {
        "recoverable_cents": cents,
        "exclusion": exclusion,
        "rule": rule,
        "outcome": outcome,
        "memo": memo,
        "citation": first_with.get(exclusion),
        "marked_roll_up": marked,
    }


if __name__ == "__main__":
    sys.exit(main())
