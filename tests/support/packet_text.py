"""The sample packet with one thing changed, for the readers' tests."""

import json
from pathlib import Path

import pytest

from recoup.core.errors import Refusal
from recoup.intake.packets import read_packet

CASES = Path(__file__).parents[1] / "cases"
TEXT = (CASES / "sample.txt").read_text()
JSON = (CASES / "sample.json").read_text()
ROW = next(line.strip() for line in TEXT.splitlines() if "CLM-2" in line)


def changed(old, new, source=TEXT):
    assert old in source
    return source.replace(old, new)


def read(source):
    if isinstance(source, dict):
        source = json.dumps(source)
    return read_packet(source.encode() if isinstance(source, str) else source)


def refusal(source):
    with pytest.raises(Refusal) as caught:
        read(source)
    return caught.value


def meaning(packet):
    """The packet less where things stood in its source."""
    agreement = packet.agreement and packet.agreement._replace(labour_term=None)
    lines = tuple(line._replace(place=None) for line in packet.lines)
    return packet._replace(agreement=agreement, lines=lines, commodity=None)


def places(packet):
    return [line.place for line in packet.lines] + (
        [packet.agreement.labour_term] if packet.agreement else []
    )
