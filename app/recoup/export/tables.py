"""The export's tables. Both formats use these column names, and a name means the same in every table."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from datetime import date
from decimal import Decimal
from typing import NamedTuple, cast, get_args

from recoup.core.domain.messages import Caution, Decision, DecisionLine, Location, Question
from recoup.core.domain.packet import ClaimLine
from recoup.core.domain.vocabulary import Memo
from recoup.export.cells import Cell, Row, amount
from recoup.export.reconciliation import Reconciliation, reconcile, reconcile_credit, reconcile_lines, total

_OPTIONAL_FIELDS = {f"claim_{name.removeprefix('claim_')}": name for name in ClaimLine._field_defaults}
# These go last in either format, so that a new one moves no other column.
LATER_COLUMNS = ("reverses", *_OPTIONAL_FIELDS)


class Table(NamedTuple):
    kind: str  # marks its rows in the CSV file
    sheet: str
    columns: tuple[str, ...]
    rows: Callable[[Iterable[Decision]], Iterator[Row]]


def _total_rows(decisions: Iterable[Decision]) -> Iterator[Row]:
    sums: defaultdict[tuple[str, Memo], Reconciliation] = defaultdict(Reconciliation)
    counts: Counter[tuple[str, Memo]] = Counter()
    for decision in decisions:
        if decision["currency"]:  # a packet withdrawn before it was seen has none, and no money
            key = decision["currency"], decision["memo"]
            sums[key] = total((sums[key], reconcile(decision)))
            counts[key] += 1
    for currency, memo in sorted(sums, key=lambda key: (key[0], get_args(Memo).index(key[1]))):
        money = _money(sums[currency, memo], currency)
        yield {"currency": currency, "memo": memo, "packets": counts[currency, memo], **money}


def _decision_rows(decisions: Iterable[Decision]) -> Iterator[Row]:
    for decision in decisions:
        terms, citation = decision["agreement"], decision["citation"]
        yield {
            **_packet(decision),
            **_money(reconcile(decision), decision["currency"]),
            "part": decision["part"],
            "outcome": decision["outcome"],
            "rule": decision["rule"],
            "exclusion": decision["exclusion"],
            "register": decision["register"],
            "why": decision["why"],
            "open_questions": _reasons(decision["open_questions"]),
            "warnings": _reasons(decision["warnings"]),
            "citation": citation["quote"] if citation else None,
            "source": _source(citation) if citation else None,
            "agreement": terms["reference"] if terms else None,
            "share_pct": Decimal(terms["share_pct"]) if terms else None,
            "grade": decision["grade"],
            "revision": decision["revision"],
            "version": decision["version"],
            "policy": decision["policy"]["id"],
            "decision_id": decision["decision_id"],
        }


def _line_rows(decisions: Iterable[Decision]) -> Iterator[Row]:
    for decision in decisions:
        packet, currency = _packet(decision), decision["currency"]
        asked, warned = _by_line(decision["open_questions"]), _by_line(decision["warnings"])
        for line, status, split in reconcile_lines(decision):
            charge = decision["lines"][line["reverses"]] if "reverses" in line else None
            yield {
                **packet,
                **_claim(line, currency),
                **_money(split, currency),
                "status": status,
                "reverses": _source(charge["source"]) if charge else None,
                "open_questions": "\n".join(asked.get(line["index"], ())),
                "warnings": "\n".join(warned.get(line["index"], ())),
            }


def _credit_rows(decisions: Iterable[Decision]) -> Iterator[Row]:
    for decision in decisions:
        currency = decision["currency"]
        for credit in decision["credits"]:
            yield {
                **_packet(decision),
                **_money(reconcile_credit(credit["cents"]), currency),
                "reference": credit["reference"],
                "as_stated": amount(credit["cents"], currency),
            }


def _question_rows(decisions: Iterable[Decision]) -> Iterator[Row]:
    for decision in decisions:
        for asked in decision["open_questions"]:
            index = asked["line"]
            yield {
                **_packet(decision),
                "claim": asked["claim"],
                "reason": asked["reason"],
                "question": asked["message"],
                "source": None if index is None else _source(decision["lines"][index]["source"]),
            }


def _packet(decision: Decision) -> Row:
    return {
        "packet_id": decision["packet_id"],
        "supplier": decision["supplier"],
        "memo": decision["memo"],
        "currency": decision["currency"],
    }


def _claim(line: DecisionLine, currency: str | None) -> Row:
    return {
        "claim": line["claim"],
        "part": line["part"],
        "repair_date": date.fromisoformat(line["repair_date"]),
        "notified_date": date.fromisoformat(line["notified_date"]) if line["notified_date"] else None,
        "notice_days": line["notice_days"],
        "parts_paid": amount(line["parts_cents"], currency),
        "labour_paid": amount(line["labour_cents"], currency),
        "parts_share": amount(line["parts_share_cents"], currency),
        "labour_share": amount(line["labour_share_cents"], currency),
        "finding": line["finding"],
        "code": line["code"],
        "exclusions": ", ".join(line["exclusions"]),
        "basis": line["basis"],
        **{column: cast(Cell, line.get(name)) for column, name in _OPTIONAL_FIELDS.items()},
        "source": _source(line["source"]),
    }


def _money(split: Reconciliation, currency: str | None) -> Row:
    return {name: amount(cents, currency) for name, cents in zip(split._fields, split, strict=True)}


def _reasons(notes: Iterable[Question | Caution]) -> str:
    return ", ".join(dict.fromkeys(note["reason"] for note in notes))


def _by_line(notes: Iterable[Question | Caution]) -> dict[int | None, list[str]]:
    found: dict[int | None, list[str]] = {}
    for note in notes:
        found.setdefault(note["line"], []).append(f"{note['reason']}: {note['message']}")
    return found


def _source(place: Location) -> str:
    if "line" in place:
        return f"line {place['line']}"
    if "start" in place:
        return f"characters {place['start']} to {place['end']}"
    sheet = place.get("sheet")
    return ", ".join(filter(None, (place.get("file"), sheet and f"sheet {sheet}", f"row {place['row']}")))


def _columns(names: str) -> tuple[str, ...]:
    return tuple(names.split())


TABLES = (
    Table(
        "total",
        "Reconciliation",
        _columns("currency memo packets paid oem_share excluded pending credited recoverable"),
        _total_rows,
    ),
    Table(
        "decision",
        "Decisions",
        _columns(
            "packet_id supplier part memo outcome currency paid oem_share excluded pending credited "
            "recoverable rule exclusion register why open_questions warnings citation source agreement "
            "share_pct grade revision version policy decision_id"
        ),
        _decision_rows,
    ),
    Table(
        "line",
        "Schedule",
        _columns(
            "packet_id supplier claim part memo status currency paid oem_share excluded pending recoverable "
            "finding code exclusions basis open_questions warnings source repair_date notified_date "
            "notice_days parts_paid labour_paid parts_share labour_share"
        )
        + LATER_COLUMNS,
        _line_rows,
    ),
    Table(
        "credit",
        "Credits",
        _columns("packet_id supplier memo currency reference as_stated credited recoverable"),
        _credit_rows,
    ),
    Table(
        "question",
        "Questions",
        _columns("packet_id supplier claim memo currency reason question source"),
        _question_rows,
    ),
)
