"""Register rows, from one Kafka record or a whole file."""

import csv
import io
import re
from collections.abc import Callable, Iterator, Mapping
from difflib import get_close_matches
from functools import lru_cache, partial
from pathlib import Path
from typing import get_args

import orjson

from recoup.core.errors import Refusal
from recoup.core.patterns import regex
from recoup.core.register import RegisterRow, RowKey
from recoup.core.vocabulary import RegisterState
from recoup.intake.decoding import decode
from recoup.intake.fields import read_name, shown
from recoup.intake.files import read_file
from recoup.intake.json_text import Parser, line_counter, looks_like_json, split_values, squeeze

MAX_RECORD_BYTES = 64 * 1024
_MAX_FAULTS_LISTED = 20
_MAX_TITLE_ROWS = 50

_STATES: dict[str, RegisterState] = {state: state for state in get_args(RegisterState)}
_KEYS = {
    **dict.fromkeys(["supplier", "suppliername"], "supplier"),
    **dict.fromkeys(["part", "partnumber", "partno"], "part"),
    **dict.fromkeys(["packetid", "packet", "packetreference"], "packet_id"),
    **dict.fromkeys(["register", "registerstate"], "register"),
}
_PARSER = Parser(_KEYS)
_PART_WORDS = regex(r"^(?:part(?!ner|y|ition)|pn$|sku|item|material|component|article|product)|parts?$")
_PACKET_WORDS = regex(r"packet|pkt|^srp")

# A row's line, and the call that reads it or refuses it.
_PendingRow = tuple[int, Callable[[], RegisterRow]]


def read_register_record(data: bytes) -> RegisterRow:
    """Raises `Refusal`, and nothing else, whatever the bytes."""
    if len(data) > MAX_RECORD_BYTES:
        raise Refusal("too_large", f"a register row is at most {MAX_RECORD_BYTES:,} bytes; send one a record")
    text = decode(data)
    if not text.strip():
        raise Refusal("empty", 'the record is empty; to delete a row, send it with "register": null')
    return _from_json(text)


def register_record(row: RegisterRow) -> bytes:
    scope = {"packet_id": row.packet_id} if row.packet_id else {"part": row.part} if row.part else {}
    return orjson.dumps({"supplier": row.supplier, **scope, "register": row.register})


def read_register_file(path: Path) -> list[RegisterRow]:
    """Every row, or a `Refusal` that lists the bad ones: half a register could release a held packet."""
    text = decode(read_file(path))
    rows: dict[RowKey, tuple[int, RegisterRow]] = {}
    faults: list[tuple[int, str]] = []
    for line, read in _json_rows(text) if looks_like_json(text) else _csv_rows(text):
        try:
            row = read()
        except Refusal as refusal:
            faults.append((line + (refusal.line or 1) - 1, refusal.cause))
            if len(faults) > _MAX_FAULTS_LISTED:
                break
            continue
        first_line, first = rows.setdefault(row.key, (line, row))
        if first.register != row.register:
            states = (
                f"{row.register or 'deleted'} here but {first.register or 'deleted'} on line {first_line}"
            )
            faults.append((line, f"the row for {shown(row.supplier)} is {states}; keep one"))
    if faults:
        raise _refuse_file(faults)
    return [row for _, row in rows.values()]


def _refuse_file(faults: list[tuple[int, str]]) -> Refusal:
    (line, cause), others = faults[0], faults[1:_MAX_FAULTS_LISTED]
    listed = [cause, *(f"line {other_line}: {other}" for other_line, other in others)]
    more = " | and more" if len(faults) > _MAX_FAULTS_LISTED else ""
    return Refusal("invalid_register_row", " | ".join(listed) + more, line)


def _json_rows(text: str) -> Iterator[_PendingRow]:
    lines = line_counter(text)
    for start, end in split_values(text):
        yield lines.at(start), partial(_from_json, text[start:end])


def _from_json(text: str) -> RegisterRow:
    # Late, as a CSV register needs neither.
    from recoup.intake.json_objects import validate
    from recoup.intake.shapes import RegisterRowInput

    value = _PARSER.parse(text).value
    try:
        row = validate(RegisterRowInput, value, partial(_PARSER.line_of, text))
    except Refusal as refusal:
        raise Refusal("invalid_register_row", refusal.cause, refusal.line) from None
    return _scoped(RegisterRow(row.supplier, row.register, row.part, row.packet_id), value)


def _scoped(row: RegisterRow, written: Mapping[str, object]) -> RegisterRow:
    """Refuse a row that an unread key may have been meant to narrow."""
    if row.packet_id:
        return row._replace(part=None)
    for key, value in written.items():
        meant = None if key in _KEYS.values() or value in (None, "") else _resembles(squeeze(key))
        if meant == "packet_id" or (meant == "part" and not row.part):
            cause = (
                f"{shown(key)} is not a register field, so the row would apply too widely; write '{meant}'"
            )
            raise Refusal("invalid_register_row", cause)
    return row


@lru_cache(maxsize=256)
def _resembles(key: str) -> str | None:
    if _PACKET_WORDS.search(key):
        return "packet_id"
    if _PART_WORDS.search(key):
        return "part"
    narrowing = [spelling for spelling, field in _KEYS.items() if field in ("part", "packet_id")]
    close = get_close_matches(key, narrowing, n=1, cutoff=0.75)
    return _KEYS[close[0]] if close and not key.startswith(("partner", "party", "partition")) else None


def _csv_rows(text: str) -> Iterator[_PendingRow]:
    delimiter, header_line, header = _find_header(text)
    reader = csv.reader(
        io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True, strict=True
    )
    line = 1
    try:
        for raw in reader:
            cells = [_cell(cell) for cell in raw]
            is_title = line < header_line and not any(cell.lower() in _STATES for cell in cells)
            if any(cells) and not is_title and _column_names(cells) != header:
                yield line, partial(_from_cells, header, cells)
            line = reader.line_num + 1
    except csv.Error as error:
        raise Refusal(
            "invalid_register_row", f"the CSV is broken ({error}); check its quotes", line
        ) from None


def _find_header(text: str) -> tuple[str, int, list[str]]:
    for line, content in enumerate(re.split(r"\r\n|\r|\n", text[:MAX_RECORD_BYTES])[:_MAX_TITLE_ROWS], 1):
        for delimiter in ",;\t|":
            cells = next(csv.reader([content], delimiter=delimiter, skipinitialspace=True), [])
            header = _column_names(cells)
            if "supplier" in header and "register" in header:
                if twice := next((name for name in header if name and header.count(name) > 1), None):
                    raise Refusal("invalid_register_row", f"the column {shown(twice)} appears twice", line)
                return delimiter, line, header
    cause = "no header row names 'supplier' and 'register'; start with supplier,part,packet_id,register"
    raise Refusal("invalid_register_row" if text.strip() else "empty", cause, 1)


def _column_names(cells: list[str]) -> list[str]:
    names = [_KEYS.get(squeeze(cell), cell.strip()) for cell in cells]
    while names and not names[-1]:
        names.pop()
    return names


def _cell(raw: str) -> str:
    cell = " ".join(raw.split())
    # ="04417" is how exports keep a spreadsheet from dropping leading zeros.
    return cell[2:-1] if cell.startswith('="') and cell.endswith('"') else cell


def _from_cells(header: list[str], cells: list[str]) -> RegisterRow:
    if extra := next((cell for cell in cells[len(header) :] if cell), None):
        raise Refusal(
            "invalid_register_row", f"{shown(extra)} is under no column; quote any name with a comma"
        )
    written = dict(zip(header, cells, strict=False))
    state = written.get("register", "")
    if state.lower() not in _STATES:
        fault = f"{shown(state)} is not a state" if state else "is blank"
        raise Refusal("invalid_register_row", f"register {fault}; write one of {', '.join(_STATES)}")
    part, packet_id = (
        read_name(written[key], key) if written.get(key) else None for key in ("part", "packet_id")
    )
    supplier = read_name(written.get("supplier", ""), "supplier")
    return _scoped(RegisterRow(supplier, _STATES[state.lower()], part, packet_id), written)
