"""What the commands that read packets share: their input options, and the sources those give."""

from collections.abc import Callable, Iterable, Iterator
from functools import wraps
from pathlib import Path
from typing import Any, NamedTuple

import click

from recoup.cli import views
from recoup.core.errors import Refusal
from recoup.intake.files import Source, packet_sources


class Inputs(NamedTuple):
    paths: tuple[Path, ...]


def input_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds PATH..., which the command receives as `inputs`."""

    @click.argument("paths", nargs=-1, required=True, type=click.Path(path_type=Path, allow_dash=True))
    @wraps(command)
    def with_inputs(paths: tuple[Path, ...], **others: Any) -> None:
        command(inputs=Inputs(paths), **others)

    return with_inputs


def read_sources(inputs: Inputs, besides: Iterable[Path | None] = ()) -> Iterator[Source]:
    return packet_sources(inputs.paths)


def report_refused(source: Source, refusal: Refusal) -> None:
    views.report_refusal(source.name, refusal, source.first_line)
