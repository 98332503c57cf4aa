"""A claims schedule, its agreements and its credits in; ordinary JSON packets out."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from recoup.core.errors import Refusal
from recoup.intake.files import Source
from recoup.intake.schedule.agreements import Agreements
from recoup.intake.schedule.claims import read_claims
from recoup.intake.schedule.columns import Matcher, chosen_columns
from recoup.intake.schedule.credits import Credits
from recoup.intake.schedule.grouping import group_claims
from recoup.intake.schedule.layouts import AGREEMENTS, CLAIMS, CREDITS, Layout
from recoup.intake.schedule.options import File, Options
from recoup.intake.schedule.packing import pack
from recoup.intake.schedule.preview import Preview, notices, preview
from recoup.intake.schedule.sheets import read_table
from recoup.intake.schedule.table import Table
from recoup.intake.schedule.totals import Summand, check_totals
from recoup.intake.schedule.values import Values


class Schedule(NamedTuple):
    preview: Preview
    sources: list[Source]


class RefusedFile(Exception):
    """Says which of the three files was refused."""

    def __init__(self, name: str, refusal: Refusal) -> None:
        super().__init__(f"{name}: {refusal.cause}")
        self.source = Source(name, b"", refusal)
        self.refusal = refusal


def read_schedule(schedule: File, agreements: File, credits_file: File | None, options: Options) -> Schedule:
    """No credits file means that the user said there are none. Raises `RefusedFile` or `BadOption`."""
    reader = ScheduleReader(agreements, credits_file, options)
    read = reader.read(schedule)
    read.preview["notices"] += reader.closing_notices()
    return read


def read_claims_table(schedule: File, options: Options) -> Table:
    return read_table(schedule, Matcher(CLAIMS, chosen_columns(options.columns)), options.sheets)


class ScheduleReader:
    """Reads any number of schedules against one set of agreements and credits."""

    def __init__(self, agreements: File, credits_file: File | None, options: Options) -> None:
        self._options, self._chosen = options, chosen_columns(options.columns)
        self._notices: list[str] = []
        with _refusing(agreements):
            self._agreements = Agreements(*self._open(agreements, AGREEMENTS))
        self._credits = None
        if credits_file:
            with _refusing(credits_file):
                self._credits = Credits(*self._open(credits_file, CREDITS), self._agreements)

    def read(self, schedule: File) -> Schedule:
        with _refusing(schedule):
            return self._read(schedule)

    def closing_notices(self) -> list[str]:
        """About the agreements and credits, once every schedule has been read."""
        return self._notices + (self._credits.unjoined() if self._credits else [])

    def _open(self, file: File, layout: Layout) -> tuple[Table, Values]:
        table = read_table(file, Matcher(layout, self._chosen))
        self._notices += notices(table)
        # These often come from another system than the schedule, so their own dates come first.
        return table, Values(table, self._options.date_order, order_is_binding=False)

    def _read(self, schedule: File) -> Schedule:
        table = read_claims_table(schedule, self._options)
        faults = table.faults
        values = Values(table, self._options.date_order, order_is_binding=True)
        claims = read_claims(table, values, self._agreements)
        summands = [Summand(each.currency, (each.parts, each.labour)) for each in claims if table.totals]
        totals = [] if faults else check_totals(table, values, summands)
        table.records.clear()  # the claims hold all that is still needed
        groups = group_claims(claims, faults)
        joined = self._credits.join(groups, faults) if self._credits else {}
        faults.raise_any()
        if not claims:
            raise Refusal("empty", "the schedule has a header but no claims; export it with its rows")
        packed = [faults.attempt(each.claims[0].place, pack, each, self._options.revision) for each in groups]
        faults.raise_any()
        if self._credits:
            self._credits.keep(joined)
        sources = [Source(schedule.name, packet) for packets in packed for packet in packets or ()]
        return Schedule(preview(table, values, groups, len(sources), totals), sources)


@contextmanager
def _refusing(file: File) -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        raise RefusedFile(file.name, refusal) from None
