"""Reads what recoup itself published, which a later release may have added fields and words to."""

from typing import TypeVar, cast

import orjson
from pydantic import TypeAdapter, ValidationError
from pydantic_core import ErrorDetails

Shape = TypeVar("Shape")

# With an unknown word in one of these, a reader cannot tell whether there is a draft.
_CLOSED_FIELDS = (("schema_version",), ("memo",), ("status",))


def read_published(shape: TypeAdapter[Shape], value: bytes) -> Shape:
    """The whole record, with whatever `shape` does not name. Raises ValueError."""
    record = orjson.loads(value)
    try:
        shape.validate_python(record, strict=True)
    except ValidationError as invalid:
        if not all(map(_is_new_word, invalid.errors())):
            raise
    return cast(Shape, record)


def _is_new_word(error: ErrorDetails) -> bool:
    is_word = error["type"] == "literal_error" and isinstance(error["input"], str)
    return is_word and error["loc"] not in _CLOSED_FIELDS
