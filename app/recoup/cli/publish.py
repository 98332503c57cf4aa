"""`recoup publish`: packets from files to the stream."""

import asyncio
import sys
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import click
import orjson
from aiokafka.structs import RecordMetadata

from recoup.cli import views
from recoup.cli.inputs import Inputs, input_options, read_sources, readable
from recoup.core.names import fold
from recoup.intake.files import Source
from recoup.intake.packets import read_packet
from recoup.kafka.topics import topic_name
from recoup.kafka.writing import write_all
from recoup.settings import load_settings


class _Submission(NamedTuple):
    source: str
    supplier: str
    packet_id: str
    value: bytes

    @property
    def key(self) -> bytes:
        """One packet's submissions share a partition, and so keep their order."""
        return orjson.dumps([fold(self.supplier), fold(self.packet_id)])


@click.command("publish")
@input_options
@click.option("--json", "as_json", is_flag=True, help="One line for each packet that the broker has.")
def command(inputs: Inputs, as_json: bool) -> None:
    """Send the packets and schedules in these files or folders, and wait until the broker has them.

    `-` is standard input.
    """
    settings = load_settings()
    refused: list[str] = []
    submissions = views.progress(_submissions(read_sources(inputs), refused), "Publishing")
    if as_json:
        asyncio.run(write_all(settings, "packets", submissions, _print_receipt))
    else:
        count = asyncio.run(write_all(settings, "packets", submissions))
        sent = f"Published {count:,} packet{'' if count == 1 else 's'} to {topic_name(settings, 'packets')}"
        click.echo(f"{sent}; {len(refused):,} refused." if refused else f"{sent}.")
    sys.exit(1 if refused else 0)


def _submissions(sources: Iterable[Source], refused: list[str]) -> Iterator[_Submission]:
    for source, packet in readable(sources, read_packet, refused):
        yield _Submission(source.name, packet.supplier, packet.packet_id, source.data)


def _print_receipt(sent: _Submission, stored: RecordMetadata) -> None:
    receipt = {"source": sent.source, "supplier": sent.supplier, "packet_id": sent.packet_id}
    click.echo(orjson.dumps(receipt | {"partition": stored.partition, "offset": stored.offset}))
