"""`recoup worker`: the stream processor."""

import asyncio
from pathlib import Path

import click

from recoup.cli.options import policy_option
from recoup.runtime.logs import configure_logs
from recoup.runtime.policy_file import load_policy
from recoup.runtime.settings import load_settings
from recoup.worker.service import run_worker


@click.command("worker")
@policy_option
def command(policy: Path | None) -> None:
    """Decide packets from Kafka until SIGTERM or Ctrl-C. Creates missing topics."""
    settings = load_settings()
    rulebook = load_policy(policy or settings.policy)
    configure_logs(settings.log_level)
    asyncio.run(run_worker(settings, rulebook))
