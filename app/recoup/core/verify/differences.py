"""Where one JSON value departs from another."""

from collections.abc import Iterator
from typing import NamedTuple

ABSENT = "(absent)"


class Difference(NamedTuple):
    field: str  # a path such as lines[1].recoverable_cents
    expected: object
    found: object


def differences(expected: object, found: object, field: str = "") -> Iterator[Difference]:
    """Key order is ignored, and so is the difference between 1 and 1.0, but not between 1 and true."""
    if isinstance(expected, dict) and isinstance(found, dict):
        for key in expected | found:
            path = f"{field}.{key}" if field else key
            if key in expected and key in found:
                yield from differences(expected[key], found[key], path)
            else:
                yield Difference(path, expected.get(key, ABSENT), found.get(key, ABSENT))
    elif isinstance(expected, list) and isinstance(found, list):
        yield from _in_lists(expected, found, field)
    elif expected != found or isinstance(expected, bool) != isinstance(found, bool):
        yield Difference(field, expected, found)


def _in_lists(expected: list[object], found: list[object], field: str) -> Iterator[Difference]:
    pairs = enumerate(zip(expected, found, strict=False))
    if len(expected) == len(found):
        for index, (wanted, given) in pairs:
            yield from differences(wanted, given, f"{field}[{index}]")
        return
    # One missing item shifts all the rest, so name only the first that is out of step.
    index = next((at for at, (wanted, given) in pairs if wanted != given), min(len(expected), len(found)))
    wanted, given = (items[index] if index < len(items) else ABSENT for items in (expected, found))
    yield Difference(f"{field}[{index}]", wanted, given)
