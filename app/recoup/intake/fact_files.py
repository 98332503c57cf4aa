"""The facts in one file: all of them, or a refusal that lists each bad row."""

from collections.abc import Iterator
from typing import NamedTuple

from recoup.core.domain.facts import Fact, FactKind
from recoup.core.domain.place import Place
from recoup.core.errors import Refusal
from recoup.intake.decoding import decode
from recoup.intake.facts import read_fact
from recoup.intake.files import Source
from recoup.intake.json.text import line_counter, split_values
from recoup.intake.tables.faults import Faults
from recoup.intake.tables.options import Options


class FactOptions(NamedTuple):
    kind: FactKind | None = None
    reading: Options = Options()


class SentFact(NamedTuple):
    data: bytes
    fact: Fact
    place: Place


def facts_in(file: Source, options: FactOptions) -> Iterator[SentFact]:
    """Raises `Refusal` at the end if any row was bad, so use none until then."""
    if file.refusal:
        raise file.refusal
    faults = Faults(file.name)
    for data, place in _json_facts(file):
        if fact := faults.attempt(place, read_fact, data):
            yield SentFact(data, fact, place)
    faults.raise_any()


def _json_facts(file: Source) -> Iterator[tuple[bytes, Place]]:
    text = decode(file.data)
    if not text.strip() or not (spans := split_values(text)):
        raise Refusal("empty", "the file holds no facts")
    lines = line_counter(text)
    for start, end in spans:
        yield text[start:end].encode(), Place("", file=file.name, row=lines.at(start))
