"""Loads a policy file. Anything wrong with it stops start-up with one line."""

import hashlib
import tomllib
from pathlib import Path
from typing import Annotated, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StringConstraints, ValidationError

from recoup.bundled import bundled
from recoup.core.codes import Codebook
from recoup.core.errors import SetupError
from recoup.core.names import fold
from recoup.core.policy import Policy
from recoup.core.routing import plain_endpoint
from recoup.core.station import Rule, Sign, Station
from recoup.core.vocabulary import Exclusion, Memo, Outcome, RegisterState

_MAX_POLICY_BYTES = 1024 * 1024

T = TypeVar("T")
_OneOrMore = Annotated[
    list[T], BeforeValidator(lambda value: value if isinstance(value, list) else [value]), Field(min_length=1)
]
_Phrase = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=100)]
_Code = Annotated[_Phrase, StringConstraints(pattern=r"^[\p{L}\p{N}]")]


class _Section(BaseModel):
    # A misspelt condition that was ignored would make its rule fire for everything.
    model_config = ConfigDict(extra="forbid", strict=True, defer_build=True)


class _When(_Section):
    register_state: _OneOrMore[RegisterState] = Field([], alias="register")
    exclusion: _OneOrMore[Exclusion] = []
    open_question: bool | None = None
    figure: _OneOrMore[Sign] = []


class _Rule(_Section):
    id: _Phrase
    when: _When
    outcome: Outcome
    memo: Memo


class _Model(_Section):
    confidence_floor: float = Field(ge=0, le=1)
    trust_model_exclusions: bool = False
    strong_above_cents: int | None = Field(None, ge=0)
    restricted_suppliers: dict[str, str] = {}


class _Codes(_Section):
    supplier_defect: _OneOrMore[_Code]
    no_fault_found: list[_Code]
    customer_induced: list[_Code]
    install_error: list[_Code]
    rolled_up_line: _OneOrMore[_Code]


class _Findings(_Section):
    doubts: list[_Phrase]
    retractions: list[_Phrase] = []


class _PolicyFile(_Section):
    id: _Phrase
    model: _Model
    codes: _Codes
    findings: _Findings
    rules: list[_Rule] = Field(max_length=500)


def load_policy(path: Path | None = None) -> Policy:
    """The policy in `path`, or the shipped SRA-2026."""
    path = path or bundled("policy", "sra-2026.toml")
    try:
        with path.expanduser().open("rb") as file:
            return parse_policy(file.read(_MAX_POLICY_BYTES + 1))
    except OSError as error:
        cause = error.strerror
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(str(step + 1 if isinstance(step, int) else step) for step in first["loc"])
        cause = f"{where}: {first['msg']}"
    except (ValueError, RecursionError) as error:
        cause = str(error)
    raise SetupError(f"policy {path}: {cause}")


def parse_policy(data: bytes) -> Policy:
    if len(data) > _MAX_POLICY_BYTES:
        raise ValueError("larger than 1 MiB")
    written = _PolicyFile.model_validate(tomllib.loads(data.decode("utf-8-sig")))
    return Policy(
        id=written.id,
        sha256=hashlib.sha256(data).hexdigest(),
        codebook=Codebook(written.codes.model_dump(), **written.findings.model_dump()),  # type: ignore[arg-type]
        station=Station([_rule(rule) for rule in written.rules]),
        confidence_floor=written.model.confidence_floor,
        trust_model_exclusions=written.model.trust_model_exclusions,
        strong_above_cents=written.model.strong_above_cents,
        restricted_suppliers=_restrictions(written.model.restricted_suppliers),
    )


def _restrictions(written: dict[str, str]) -> dict[str, str | None]:
    allowed: dict[str, str | None] = {}
    for supplier, url in written.items():
        where, endpoint = f"model.restricted_suppliers: {supplier!r}", plain_endpoint(url.strip())
        if not fold(supplier):
            raise ValueError(f"{where} is not a supplier's name")
        if endpoint is None and fold(url) != "none":
            raise ValueError(f'{where}: expected "none", or a URL that starts with http:// or https://')
        if allowed.setdefault(fold(supplier), endpoint) != endpoint:
            raise ValueError(f"{where} is named twice, with different endpoints")
    return allowed


def _rule(rule: _Rule) -> Rule:
    when = rule.when
    return Rule(
        rule.id,
        rule.outcome,
        rule.memo,
        tuple(when.register_state),
        tuple(when.exclusion),
        when.open_question,
        tuple(when.figure),
    )
