"""Checks decoded JSON with pydantic, and words the first fault for its sender."""

from collections.abc import Callable
from functools import cache
from typing import Any

from pydantic import TypeAdapter, ValidationError
from pydantic_core import ErrorDetails

from recoup.core.errors import Refusal, RefusalReason
from recoup.intake.json.text import Path
from recoup.intake.values.fields import shown

_REMEDIES = {
    "int_type": "is not a whole number; write one with no point and no quotes",
    "string_type": "is not text; put it in double quotes",
    "string_unicode": "holds half of a Unicode surrogate pair; remove it",
    "bool_type": "is not true or false; write one, without quotes",
    "date_type": "is not a date; write it as YYYY-MM-DD, in quotes",
    "list_type": "is not a list; write one, [] if it is empty",
    **dict.fromkeys(["dict_type", "model_type"], "is not an object; write one in braces"),
}


def validate(
    shape: Any,
    value: object,
    line_of: Callable[[Path], int | None],
    context: object = None,
    within: Path = (),
) -> Any:
    """Raises a `Refusal` for the first fault. `within` is a path that the sender did not write."""
    try:
        return _adapter(shape).validate_python(value, context=context)
    except ValidationError as invalid:
        error = invalid.errors(include_url=False)[0]
    reason, fault = _explain(error)
    path = error["loc"][len(within) :] if error["loc"][: len(within)] == within else error["loc"]
    where = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path)
    raise Refusal(reason, f"{where[1:] or 'the record'}: {fault}", line_of(error["loc"]))


def as_sent(value: object) -> str:
    if isinstance(value, str):
        return shown(value)
    if isinstance(value, list | dict):
        return "the list" if isinstance(value, list) else "the object"
    return "null" if value is None else str(value).lower()[:80]


@cache
def _adapter(shape: Any) -> TypeAdapter[Any]:
    return TypeAdapter(shape)


def _explain(error: ErrorDetails) -> tuple[RefusalReason, str]:
    kind = error["type"]
    if kind == "value_error":
        fault = error["ctx"]["error"].args[0]
        return (fault.reason, fault.cause) if isinstance(fault, Refusal) else ("invalid_field", fault)
    if kind == "extra_forbidden":
        return "invalid_field", "this is not a known term; correct its name, or remove it"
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
