import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recoup.core.findings.masking import mask


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("from 1HGCM82633A004352, wvwzzz1jzxw000001.", "from [VIN], [VIN]."),
        ("VIN1HGCM82633A004352", "VIN[VIN]"),
        ("VIN: 1HGCM82633AOO435Z", "VIN: [VIN]"),
        ("车架号LSVAM4187C2184847开裂", "车架号[VIN]开裂"),
        ("ask <o'neil+lab@mail.example.co.uk>.", "ask <[EMAIL]>."),
        ("prüfung@example.de, lab@example.com.", "[EMAIL], [EMAIL]."),
        ("+44 (0)20 7946 0958 or +13135550142.", "[PHONE] or [PHONE]."),
        ("+1 313 555 0142 x12, +33 1 99 00 12 34", "[PHONE] x12, [PHONE]"),
        ("(313) 555-0142, 313-555-0142, 1-800-555-0142", "[PHONE], [PHONE], [PHONE]"),
        ("313.555.0142 / 313 555 0142", "[PHONE] / [PHONE]"),
        ("020 7946 0958; 07700 900123; (020) 7946 0958", "[PHONE]; [PHONE]; [PHONE]"),
        ("01 99 00 12 34", "[PHONE]"),
        ("Tel. 030/23125000, phone: 3135550142", "Tel. [PHONE], phone: [PHONE]"),
        ("call 555-0142 first", "call [PHONE] first"),
    ],
)
def test_what_identifies_a_person_or_vehicle_is_hidden(text, masked):
    assert mask(text) == masked


@pytest.mark.parametrize(
    "text",
    [
        "04417-B, 90915-YZZD4, 5Q0 407 151 A, 0 280 158 117, A2058200126, 11427953129",
        "P/N 313-555-0142, part no. 07700 900123, AB-313-555-0142, 313-555-0142-B",
        "12345678901234567 and ELECTROMECHANICAL",
        "bore 25.004 +0.013/-0.002 mm, 12V@3.5A, 40Nm@3000rpm, +12.5 13.1 14.2 13.9 V",
        "ran +10 000 000 cycles, contact 0.125 0.130 0.128 ohm, 120 000 km",
        "2026-05-14, 14.05.2026 10:30, 05/14/2026, call on 2026-05-14, call 14.05.2026",
        "CLM-1001 to CLM-1040, CLM-100-200-3000, claims 1001-1040, 4400123-4400160, 14 claims",
        "claims 301 302 3030",
    ],
)
def test_parts_measurements_dates_and_claim_ranges_are_left_alone(text):
    assert mask(text) == text


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.text(st.characters(exclude_categories=["Nd"], exclude_characters="@")))
def test_words_alone_are_never_changed(text):
    assert mask(text) == text


@pytest.mark.parametrize("unit", ["a", "1", "a@", "a.", "@a.", "+1 ", "1-", "(", "tel ", "VIN", " ", "A1"])
def test_time_grows_no_faster_than_the_text(unit):
    started = time.process_time()
    mask(unit * (200_000 // len(unit)) + "@")
    assert time.process_time() - started < 2  # a quadratic pattern would take minutes
