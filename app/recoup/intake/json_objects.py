"""Checks decoded JSON into dataclasses, and words the first fault for its sender.

It uses pydantic's core validators, since importing BaseModel would add half to `recoup check`.
"""

from collections.abc import Callable
from dataclasses import MISSING, Field, field, fields
from functools import cache
from typing import Any, TypeVar, cast

from pydantic_core import CoreSchema, ErrorDetails, SchemaValidator, ValidationError
from pydantic_core import core_schema as schema

from recoup.core.errors import Refusal, RefusalReason
from recoup.intake.fields import shown
from recoup.intake.json_text import Path

Shape = TypeVar("Shape")

_REMEDIES = {
    "int_type": "is not a whole number; write one with no point and no quotes",
    "string_type": "is not text; put it in double quotes",
    "string_unicode": "holds half of a Unicode surrogate pair; remove it",
    "bool_type": "is not true or false; write one, without quotes",
    "date_type": "is not a date; write it as YYYY-MM-DD, in quotes",
    "list_type": "is not a list; write one, [] if it is empty",
    "dataclass_type": "is not an object; write one in braces",
}


def member(kind: CoreSchema, default: object = MISSING, *, key: str | None = None) -> Any:
    """A dataclass field. `key` is its name in the JSON, where that differs."""
    if default is not MISSING:
        kind = schema.with_default_schema(kind, default=default)
    return field(metadata={"kind": kind, "key": key})


def described(kind: CoreSchema, description: str) -> Any:
    return {
        **kind,
        "metadata": {**kind.get("metadata", {}), "pydantic_js_updates": {"description": description}},
    }


def published_as(kind: CoreSchema, plainer: CoreSchema) -> Any:
    """The JSON Schema cannot be derived from a Python function, so it is `plainer`'s."""
    return {**kind, "metadata": {"pydantic_js_functions": [lambda _, generate: generate(plainer)]}}


def keys_of(shape: Any) -> list[str]:
    return [_key(each) for each in fields(shape)]


def object_of(shape: Any) -> CoreSchema:
    """Its members are strictly typed, and unknown ones are ignored."""
    members = [
        schema.dataclass_field(each.name, each.metadata["kind"], validation_alias=_key(each))
        for each in fields(shape)
    ]
    return schema.dataclass_schema(
        shape,
        schema.dataclass_args_schema(shape.__name__, members, extra_behavior="ignore"),
        [each.name for each in fields(shape)],
        strict=False,  # or it would take only an instance, and no dict
        config={"strict": True},
        ref=shape.__name__,
    )


def validate(shape: type[Shape], value: object, line_of: Callable[[Path], int | None]) -> Shape:
    """Raises a `Refusal` for the first fault."""
    try:
        valid: Shape = _validator(cast(type, shape)).validate_python(value)
        return valid
    except ValidationError as invalid:
        error = invalid.errors(include_url=False)[0]
    reason, fault = _explain(error)
    where = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in error["loc"])
    raise Refusal(reason, f"{where[1:] or 'the record'}: {fault}", line_of(error["loc"]))


def as_sent(value: object) -> str:
    if isinstance(value, str):
        return shown(value)
    if isinstance(value, list | dict):
        return "the list" if isinstance(value, list) else "the object"
    return "null" if value is None else str(value).lower()[:80]


@cache
def _validator(shape: type) -> SchemaValidator:
    return SchemaValidator(object_of(shape))


def _key(declared: "Field[Any]") -> str:
    return declared.metadata["key"] or declared.name


def _explain(error: ErrorDetails) -> tuple[RefusalReason, str]:
    kind = error["type"]
    if kind == "value_error" and isinstance(refusal := error["ctx"]["error"].args[0], Refusal):
        return refusal.reason, refusal.cause
    if kind == "missing":
        return "missing_field", "this field is required; add it"
    name = str(error["loc"][-1]) if error["loc"] else ""
    reason: RefusalReason = (
        "invalid_amount"
        if name.endswith("cents")
        else "invalid_date"
        if kind == "date_type"
        else "invalid_field"
    )
    remedy = _REMEDIES.get(kind) or f"is not allowed; {error['msg'].replace('Input', 'it', 1)}"
    return reason, f"{as_sent(error['input'])} {remedy}"
