"""Options that several commands share."""

from pathlib import Path

import click

FILE = click.Path(path_type=Path, dir_okay=False)
policy_option = click.option("--policy", type=FILE, help="A rulebook, instead of RECOUP_POLICY or SRA-2026.")
