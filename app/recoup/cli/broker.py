"""recoup broker"""

import time
from pathlib import Path

import click
from platformdirs import user_data_path

from recoup.demo.broker.broker import LocalBroker
from recoup.demo.broker.ports import free_port
from recoup.demo.broker.signals import until_stopped


@click.command("broker")
@click.option("--port", type=click.IntRange(0, 65535), default=9092, show_default=True, help="0: any free.")
@click.option(
    "--data",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Where topics are kept between runs.  [default: one for each port, in your data folder]",
)
def command(port: int, data: Path | None) -> None:
    """Run a single-node Apache Kafka on loopback until stopped."""
    port = port or free_port()
    data = data or user_data_path("recoup-broker") / str(port)
    with until_stopped(), LocalBroker(data, port, lambda note: click.echo(note, err=True)) as broker:
        click.echo(f"ready {broker.address}")
        while broker.running:
            time.sleep(0.2)
        raise broker.failure()
