import csv
import io
import random
import time
from contextlib import suppress
from datetime import date, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recoup.intake.packets import read_packet
from recoup.intake.tables.reader import RefusedFile
from tests.support.schedules import CLAIM, agreements, claims, credited, read, refused, repacked, workbook

ROWS = st.lists(
    st.tuples(
        st.sampled_from(["04417-B", "4417-B", "04420-A", "00812", "UNKNOWN"]),
        st.dates(date(2026, 1, 1), date(2027, 3, 1)),
        st.integers(-(10**8), 10**8),
        st.integers(0, 10**5),
        st.text("abc ,;\t|\"'\nä", max_size=12).map(lambda text: f"NFF - {text}".strip()),
    ),
    min_size=1,
    max_size=12,
)
TERMS = agreements({"effective_to": "2026-05-10"}, {"effective_from": "2026-05-20", "share_pct": "50"})
NOISE = [
    *',;\t|"\n\r\0-().$€%=#é\ufeff',
    "",
    "Total",
    "1E+9",
    "9" * 40,
    "31/12/9999",
    "0001-01-01",
    "sep=",
    "\n\n",
]


def written(cents, marks, negative):
    number = f"{abs(cents) // 100:,}.{abs(cents) % 100:02}".translate({44: marks[0], 46: marks[1]})
    return negative.format(number) if cents < 0 else number


def lines_of(schedule):
    found = [line for source in schedule.sources for line in read_packet(source.data).lines]
    return sorted(found, key=lambda line: line.place.row)


@settings(derandomize=True, deadline=None, max_examples=120, database=None)
@given(
    rows=ROWS,
    order=st.permutations(range(8)),
    separator=st.sampled_from(",;\t|"),
    marks=st.sampled_from([",.", ".,", " ,", "'."]),
    negative=st.sampled_from(["-{}", "({})", "{}-", "−${}"]),
    dates=st.sampled_from(
        [("%Y-%m-%d", None), ("%d.%m.%Y", "dmy"), ("%m/%d/%y", "mdy"), ("%d %b %Y 08:00", None)]
    ),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_every_row_lands_once_with_its_values(rows, order, separator, marks, negative, dates, encoding):
    table = [list(CLAIM)]
    for n, (part, day, parts, labour, finding) in enumerate(rows):
        repaired, notified = (each.strftime(dates[0]) for each in (day, day + timedelta(days=9)))
        amounts = written(parts, marks, negative), written(labour, marks, negative)
        table.append([f"C-{n}", "Harlow Pumps", part, repaired, *amounts, notified, finding])
    table.append(
        [
            "Total",
            "",
            "",
            "",
            *(written(sum(row[at] for row in rows), marks, negative) for at in (2, 3)),
            "",
            "",
        ]
    )
    csv.writer(text := io.StringIO(), delimiter=separator).writerows(
        [row[at] for at in order] for row in table
    )
    found = lines_of(read(text.getvalue().encode(encoding), TERMS, date_order=dates[1]))
    assert [(ln.part, ln.repair_date, ln.parts_cents, ln.labour_cents, ln.finding) for ln in found] == rows
    assert [ln.place.row for ln in found] == list(range(2, len(rows) + 2))


def mutated(text, rng, noise):
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(text))
        text = text[:at] + rng.choice(noise) + text[at + rng.choice([0, 0, 1, 4, 12]) :]
    return text


@pytest.mark.slow
def test_damaged_text_gives_readable_packets_or_a_refusal():
    rng, accepted = random.Random(5), 0
    files = [claims({}, {"part": "812"}, "Total,,,,2600.00,200.00,,"), TERMS, credited({}, "Total,,,,90")]
    for _ in range(1500):
        at = rng.randrange(3)
        with suppress(RefusedFile):
            accepted += bool(lines_of(read(*files[:at], mutated(files[at], rng, NOISE), *files[at + 1 :])))
    assert 50 < accepted < 1450


@pytest.mark.slow
def test_a_damaged_workbook_gives_readable_packets_or_a_refusal():
    rng, accepted = random.Random(5), 0
    data = workbook({"part": (812, "00000")}, {"parts": (5.5, '"$"0.00')})
    noise = [b"", b"9", b"-", b"E400", b"nan", b"<", b'"', b"_xD800_", b"ZZZ"]
    for _ in range(400):
        name = rng.choice(["xl/worksheets/sheet1.xml"] * 3 + ["xl/styles.xml", "xl/workbook.xml", None])
        damaged = (
            repacked(data, name, lambda xml: mutated(xml, rng, noise)) if name else mutated(data, rng, noise)
        )
        with suppress(RefusedFile):
            accepted += bool(lines_of(read(damaged)))
    assert 10 < accepted < 390


@pytest.mark.parametrize(
    ("tail", "times", "expected"),
    [("a,b\n", 500_001, "rows"), ("\n", 2**24, "rows"), (",", 2**24, "characters")],
)
def test_a_schedule_past_the_limits_is_refused_in_about_a_second(tail, times, expected):
    started = time.process_time()
    assert expected in refused(claims() + tail * times)
    assert time.process_time() - started < 2
