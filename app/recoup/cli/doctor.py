"""`recoup doctor`: is everything that a worker needs in order?"""

import sys

import click
import orjson

from recoup.cli import views
from recoup.operations.doctor_checks import run_checks

_COLOURS = {"ok": "green", "warning": "yellow", "failed": "red"}


@click.command("doctor")
@click.option("--json", "as_json", is_flag=True, help="The report as one object.")
def command(as_json: bool) -> None:
    """Check the settings, broker, topics, policy, prices, data folder and model, and say what to fix.

    Each model that is set gets one small call. Exit status 1 if a check fails.
    """
    checks = []
    for name, (status, lines) in run_checks():
        checks.append({"name": name, "status": status, "messages": lines})
        if not as_json:
            heading = click.style(f"{status:<9}", fg=_COLOURS.get(status)) + f"{name:<10}"
            click.echo(heading + f"\n{'':<19}".join(map(views.safe, lines)))
    is_well = all(check["status"] != "failed" for check in checks)
    if as_json:
        click.echo(orjson.dumps({"ok": is_well, "checks": checks}))
    sys.exit(0 if is_well else 1)
