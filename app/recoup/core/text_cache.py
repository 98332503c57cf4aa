"""A bounded cache for functions of one text that packet after packet repeats: terms, and usual findings."""

from collections.abc import Callable
from functools import lru_cache, wraps
from typing import TypeVar

T = TypeVar("T")

_MAX_CHARS = 500


def remembered(read: Callable[[str], T]) -> Callable[[str], T]:
    cached = lru_cache(maxsize=2048)(read)
    return wraps(read)(lambda text: cached(text) if len(text) <= _MAX_CHARS else read(text))
