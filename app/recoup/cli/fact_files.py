"""What `recoup facts load` and `recoup statement` share: their options, and the facts that files give."""

import sys
from collections.abc import Callable, Iterable
from functools import wraps
from pathlib import Path
from typing import Any

import click

from recoup.cli import views
from recoup.cli.inputs import Inputs, notify, reading_options, report_refused, take_reading_options, without
from recoup.core.domain.facts import FACTS
from recoup.core.domain.packet import MAX_REVISION
from recoup.core.errors import Refusal
from recoup.core.rules.policy import Policy
from recoup.intake.fact_files import FactOptions, SentFact, facts_in
from recoup.intake.files import in_code_page, read_files

__all__ = ["FactOptions", "SentFact", "fact_file_options", "read_fact_files"]

_PARAMETERS = (
    click.option("--kind", type=click.Choice(list(FACTS), False), help="What a spreadsheet's rows are."),
    *reading_options,
    click.option(
        "--revision",
        type=click.IntRange(0, MAX_REVISION),
        metavar="N",
        help="The revision of facts that state none.",
    ),
)


def fact_file_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the options for files of facts, but not PATH. The command receives them together as `options`."""

    @wraps(command)
    def with_options(**given: Any) -> None:
        reading = take_reading_options(given)._replace(revision=given.pop("revision") or 0)
        options = FactOptions(given.pop("kind"), reading)
        command(options=options, **given)

    decorated: Callable[..., None] = with_options
    for parameter in reversed(_PARAMETERS):
        decorated = parameter(decorated)
    return decorated


def read_fact_files(
    paths: Iterable[Path], options: FactOptions, policy: Policy, besides: Iterable[Path | None] = ()
) -> list[SentFact]:
    """The facts that loading these files in turn would send, in order.

    `besides` are the command's own files, which may lie among them. If any file is refused, this reports
    each and exits, since the rest would give a wrong statement.
    """
    facts: list[SentFact] = []
    refused = False
    for saved in read_files(without(Inputs(tuple(paths)), besides)):
        file = in_code_page(saved, options.reading.encoding, notify)
        try:
            facts += list(views.progress(facts_in(file, options), "Reading"))
        except Refusal as refusal:
            report_refused(file, refusal)
            refused = True
    if refused:
        sys.exit(1)
    return facts
