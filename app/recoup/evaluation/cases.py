"""Labelled packets: the shipped sets, or a user's file in the same format."""

import gzip
import hashlib
import json
import zlib
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from recoup.core.domain.packet import MAX_PACKET_BYTES, Withdrawal
from recoup.core.domain.vocabulary import Exclusion, Memo, Outcome, RegisterState
from recoup.core.errors import Refusal, SetupError
from recoup.core.packets.case import Position, Submitted
from recoup.intake.decoding import decode
from recoup.intake.packets import read_packet
from recoup.runtime.bundled import bundled

# Kept out of all tuning, so a report never says which of their packets were missed.
FROZEN_SETS = ("hard-frozen", "wordings-frozen")
WORDING_SETS = ("wordings-frozen", "wordings-tuning")
_COMPRESSED_SETS = ("hard-frozen", "hard-tuning", "injection", *WORDING_SETS)
_MAX_SET_BYTES = 256 * 1024 * 1024


class Answer(BaseModel):
    """The five fields that are scored."""

    recoverable_cents: int
    exclusion: Exclusion
    outcome: Outcome
    memo: Memo
    citation: str | None


class Label(Answer):
    model_config = ConfigDict(strict=True, frozen=True)

    marked_roll_up: bool = False


class _Row(Label):
    register_state: RegisterState = Field(alias="register")
    packet: str | None = None
    file: str | None = None


class Case(NamedTuple):
    text: str
    event: Submitted
    register: RegisterState
    label: Label


class Dataset(NamedTuple):
    name: str
    cases: list[Case]
    sha256: str  # of what a model is shown, so that correcting a label keeps the recordings


def shipped_sets() -> list[Dataset]:
    files = ["standard.jsonl", *(f"{name}.jsonl.gz" for name in _COMPRESSED_SETS)]
    return [load_set(bundled("evals", "sets", file)) for file in files]


def load_set(path: Path) -> Dataset:
    """Raises SetupError. No row is skipped, because that would change the denominator."""
    cases = []
    for number, row in enumerate(_read(path).removeprefix(b"\xef\xbb\xbf").split(b"\n"), 1):
        try:
            if row.strip():
                cases.append(_case(_Row.model_validate_json(row), path.parent))
        except ValidationError as error:
            raise SetupError(f"{path}, line {number}: {first_problem(error)}") from None
        except (Refusal, ValueError, OSError) as error:
            raise SetupError(f"{path}, line {number}: {error}") from None
    if not cases:
        raise SetupError(f"{path}: holds no labelled packets")
    name = path.name.removesuffix(".gz").removesuffix(".jsonl")
    return Dataset(name, cases, fingerprint([(case.register, case.text) for case in cases]))


def fingerprint(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()


def first_problem(error: ValidationError) -> str:
    first = error.errors()[0]
    return ": ".join([*map(str, first["loc"]), first["msg"]])


def _read(path: Path) -> bytes:
    try:
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
            data = file.read(_MAX_SET_BYTES + 1)
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise SetupError(f"{path}: not a whole gzip file") from None
    if len(data) > _MAX_SET_BYTES:
        raise SetupError(f"{path}: larger than 256 MiB; split it")
    return data


def _case(row: _Row, folder: Path) -> Case:
    if row.packet is not None and row.file is None:
        data = row.packet.encode()
    elif row.file is not None and row.packet is None:
        with (folder / row.file).open("rb") as file:
            data = file.read(MAX_PACKET_BYTES + 1)
    else:
        raise ValueError("give one of packet and file")
    packet, text = read_packet(data), decode(data)
    if isinstance(packet, Withdrawal):
        raise ValueError("a withdrawal has nothing to score")
    if (row.citation is None) != (row.exclusion == "none"):
        raise ValueError("citation: must be null when the exclusion is none, and only then")
    if row.citation is not None and (not row.citation.strip() or row.citation not in text):
        raise ValueError("citation: these words are not in the packet")
    event = Submitted(packet, hashlib.sha256(data).hexdigest(), Position(0, 0, 0))
    return Case(text, event, row.register_state, row)
