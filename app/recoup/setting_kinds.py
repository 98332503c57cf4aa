"""Dataclass fields that know how to check and convert a variable's text.

They use pydantic's core validators, since importing BaseModel would add a third to `recoup check`.
"""

from collections.abc import Callable
from dataclasses import Field, field
from decimal import Decimal
from typing import Any, get_args

from pydantic_core import CoreSchema, SchemaValidator, ValidationError
from pydantic_core import core_schema as schema


class Secret:
    """Shows nothing when printed or logged."""

    __slots__ = ("_value",)

    def __init__(self, value: str) -> None:
        self._value = value

    def __repr__(self) -> str:
        return "**********"

    def reveal(self) -> str:
        return self._value


def text(default: str | None = None, read: Callable[[str], object] = str, **bounds: Any) -> Any:
    return _field(default, schema.no_info_after_validator_function(read, schema.str_schema(**bounds)))


def whole(default: int, **bounds: Any) -> Any:
    return _field(default, schema.int_schema(**bounds))


def seconds(default: float, **bounds: Any) -> Any:
    return _field(default, schema.float_schema(allow_inf_nan=False, **bounds))


def dollars(most: int) -> Any:
    return _field(None, schema.decimal_schema(ge=Decimal(0), le=Decimal(most)))


def choice(default: str | None, literal: object) -> Any:
    """In any letter case."""
    spellings = {each.lower(): each for each in get_args(literal)}
    choices = schema.literal_schema(list(spellings.values()))
    return _field(
        default, schema.no_info_before_validator_function(lambda given: spellings.get(given.lower()), choices)
    )


def convert(setting: "Field[Any]", given: str) -> Any:
    """Raises ValueError with a cause that leaves out the value, which may be a secret."""
    try:
        return SchemaValidator(setting.metadata["schema"]).validate_python(given)
    except ValidationError as error:
        raise ValueError(error.errors()[0]["msg"].removeprefix("Value error, ")) from None


def _field(default: object, of: CoreSchema) -> Any:
    return field(default=default, metadata={"schema": of})
