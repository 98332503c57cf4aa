"""Finds the data folders (policy/, topics/, ...) in a wheel or in a checkout."""

from pathlib import Path

_PACKAGE = Path(__file__).parents[1]


def bundled(*parts: str) -> Path:
    in_wheel = _PACKAGE / "_bundled"
    return (in_wheel if in_wheel.is_dir() else _PACKAGE.parent.parent).joinpath(*parts)
