"""The short cut may give up on anything, but what it reads must be what the general reader reads."""

import random

import pytest

from recoup.intake.text_packet import read_text_packet
from recoup.intake.text_template import read_template
from tests.support.packet_text import CASES, ROW, TEXT, changed
from tests.support.packets import ROOT

CREDITED = changed("none recorded", "CRN-7   2026-08-01  $   1,290.50  credit note against this period")
SPLICES = [
    *"\n\r\t\f\x0b\x1c ,.:;-_/+()$€09E\xa0\u2028\u200b\ufeff٣İé",
    *[
        "  ",
        "none",
        " of ",
        "warranty ",
        "000",
        "1E+5",
        ",000",
        "CR",
        " EUR",
        "x" * 210,
        "9" * 15,
        "2026-02-30",
    ],
    *["\nCASE NOTES\n", "\n  PACKET FACTS:\n", "\n  Currency  EUR\n", f"  {ROW}", f"\n  {ROW}\n", TEXT],
]


def mutants(seed, count):
    chance = random.Random(0)
    for _ in range(count):
        text = seed
        for _ in range(chance.choice([1, 1, 2])):
            at = chance.randrange(len(text) + 1)
            text = text[:at] + chance.choice(["", *SPLICES]) + text[at + chance.choice([0, 0, 1, 1, 4, 10]) :]
        yield text


@pytest.mark.parametrize("seed", [TEXT, CREDITED, TEXT.replace("\n", "\r\n")], ids=len)
def test_a_damaged_packet_is_read_alike_or_left_to_the_general_reader(seed):
    short = [(text, packet) for text in mutants(seed, 6000) if (packet := read_template(text))]
    assert 500 < len(short) < 5000
    for text, packet in short:
        assert packet == read_text_packet(text), text


def test_the_usual_packets_take_the_short_cut_and_are_read_alike():
    texts = [
        path.read_text() for path in [*(CASES / "rules").glob("*.txt"), ROOT / "examples" / "packet.txt"]
    ]
    assert [read_template(text) for text in texts] == [read_text_packet(text) for text in texts]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Harlow Pumps", "Warranty Recovery Packet"),
        ("Packet reference             SRP-9001", "Packet reference             SRP-90011"),
        ("2025-01-01 to 2026-12-31", "2027-01-01 to 2026-12-31"),
        ("2026-06-20", "2999-06-20"),
        ("60 pct", "60 pct unless late"),
        ("shaft undersize", f"shaft undersize  {ROW}"),
        ("none recorded", "none recorded\n  CRN-1  $ 90.00"),
        ("none recorded", "CRN-1  -$ 90.00"),
        ("none recorded", "CRN-1  $ 90,00"),
        ("none recorded", "CRN-1  € 90.00"),
        ("Raised in", f"\n{TEXT}"),
    ],
    ids=lambda text: text[:30],
)
def test_what_needs_a_refusal_or_a_second_look_is_left_to_the_general_reader(old, new):
    assert read_template(changed(old, new)) is None
