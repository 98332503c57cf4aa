"""Loads a policy file. Anything wrong with it stops start-up with one line.

Its shape is checked with pydantic's core validators, which are far quicker to import than BaseModel.
"""

import hashlib
import tomllib
from pathlib import Path
from typing import Any, get_args

from pydantic_core import CoreSchema, SchemaValidator, ValidationError
from pydantic_core import core_schema as schema

from recoup.bundled import bundled
from recoup.core.codes import Codebook
from recoup.core.errors import SetupError
from recoup.core.names import fold
from recoup.core.policy import Policy
from recoup.core.routing import plain_endpoint
from recoup.core.station import Rule, Sign, Station
from recoup.core.vocabulary import Exclusion, Memo, Outcome, RegisterState

_MAX_POLICY_BYTES = 1024 * 1024


def _section(**keys: CoreSchema) -> CoreSchema:
    """Unknown keys are refused: a misspelt condition that was ignored would make its rule always fire."""
    fields = {key: schema.typed_dict_field(of, required=of["type"] != "default") for key, of in keys.items()}
    return schema.typed_dict_schema(fields, extra_behavior="forbid", config={"strict": True})


def _optional(of: CoreSchema, default: object = None) -> CoreSchema:
    return schema.with_default_schema(of, default=default)


def _one_or_more(of: CoreSchema) -> CoreSchema:
    return schema.no_info_before_validator_function(
        lambda value: value if isinstance(value, list) else [value], schema.list_schema(of, min_length=1)
    )


def _one_of(literal: object) -> CoreSchema:
    return schema.literal_schema(list(get_args(literal)))


def _phrase(pattern: str | None = None) -> CoreSchema:
    return schema.str_schema(strip_whitespace=True, min_length=1, max_length=100, pattern=pattern)


_CODE = _phrase(r"^[\p{L}\p{N}]")
_RULE = _section(
    id=_phrase(),
    when=_section(
        register=_optional(_one_or_more(_one_of(RegisterState)), ()),
        exclusion=_optional(_one_or_more(_one_of(Exclusion)), ()),
        open_question=_optional(schema.bool_schema()),
        figure=_optional(_one_or_more(_one_of(Sign)), ()),
    ),
    outcome=_one_of(Outcome),
    memo=_one_of(Memo),
)
_POLICY_FILE = _section(
    id=_phrase(),
    model=_section(
        confidence_floor=schema.float_schema(ge=0, le=1),
        trust_model_exclusions=_optional(schema.bool_schema(), False),
        strong_above_cents=_optional(schema.int_schema(ge=0)),
        restricted_suppliers=_optional(schema.dict_schema(schema.str_schema(), schema.str_schema()), {}),
    ),
    codes=_section(
        supplier_defect=_one_or_more(_CODE),
        no_fault_found=schema.list_schema(_CODE),
        customer_induced=schema.list_schema(_CODE),
        install_error=schema.list_schema(_CODE),
        rolled_up_line=_one_or_more(_CODE),
    ),
    findings=_section(
        doubts=schema.list_schema(_phrase()), retractions=_optional(schema.list_schema(_phrase()), [])
    ),
    rules=schema.list_schema(_RULE, max_length=500),
)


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
    written = SchemaValidator(_POLICY_FILE).validate_python(tomllib.loads(data.decode("utf-8-sig")))
    model = written["model"]
    return Policy(
        id=written["id"],
        sha256=hashlib.sha256(data).hexdigest(),
        codebook=Codebook(written["codes"], **written["findings"]),
        station=Station([_rule(rule) for rule in written["rules"]]),
        confidence_floor=model["confidence_floor"],
        trust_model_exclusions=model["trust_model_exclusions"],
        strong_above_cents=model["strong_above_cents"],
        restricted_suppliers=_restrictions(model["restricted_suppliers"]),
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


def _rule(written: dict[str, Any]) -> Rule:
    when = written["when"]
    return Rule(
        written["id"],
        written["outcome"],
        written["memo"],
        tuple(when["register"]),
        tuple(when["exclusion"]),
        when["open_question"],
        tuple(when["figure"]),
    )
