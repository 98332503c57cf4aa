import json
import re
from decimal import Decimal

import jsonschema
import pytest

from recoup.contracts.schemas import generate
from recoup.core.domain.packet import Withdrawal
from tests.support.packet_text import JSON, changed, meaning, read, refusal

SAMPLE = json.loads(JSON)


def test_places_survive_escapes_key_order_and_look_alike_notes():
    decoy = ['🔧 "labour_recoverable": false', json.dumps(SAMPLE["lines"]), {"lines": [{}]}, "\ud800"]
    text = json.dumps({"a": SAMPLE, "\udc00": 1, **SAMPLE, "notes": decoy}, sort_keys=True)
    text = text.replace('"labour_recoverable": true', '"l\\u0061bour_recoverable" :\r\n true')
    packet = read(text)
    assert [json.loads(line.place.quote) for line in packet.lines] == SAMPLE["lines"]
    term = packet.agreement.labour_term
    assert term.quote == text[term.start : term.end] == '"l\\u0061bour_recoverable" :\r\n true'
    assert term.start == text.rindex(term.quote)


def test_keys_are_read_in_any_letter_case_or_spelling():
    text = JSON.replace("labour", "Labor").replace("packet_id", "packetId").replace('"lines"', '"LINES"')
    assert meaning(read(text)) == meaning(read(JSON))


@pytest.mark.parametrize("form", [r"\3.\2.\1", r"\2/\3/\1"])
def test_date_order_is_settled_from_the_whole_packet(form):
    assert meaning(read(re.sub(r"(\d{4})-(\d\d)-(\d\d)", form, JSON))) == meaning(read(JSON))


def test_a_share_is_exact():
    share = "33.33333333333333333333"
    assert read(changed('pct": 60', f'pct": {share}', JSON)).agreement.share_pct == Decimal(share)


@pytest.mark.parametrize(
    ("old", "new", "reason", "line"),
    [
        *[
            ("20000", cents, "invalid_amount", 36)
            for cents in ("200.0", "2e4", "true", "null", '"20000"', "9" * 20)
        ],
        *[
            ('pct": 60', f'pct": {pct}', "invalid_field", 14)
            for pct in ("101", "-1", "true", "1e-999", "1e999")
        ],
        ("20000", "NaN", "invalid_json", 36),
        ("20000,", '20000,\n"parts_cents": 1,', "invalid_json", 37),
        ("20000,", '20000,\n"Parts_Cents": 1,', "invalid_json", 37),
        ('"credits": []', '"credits": [{"cents": 1, "currency": "EUR"}]', "mixed_currency", 42),
        ("20000,", "20000", "invalid_json", 37),
        ('"parts_cents": 20000,', "", "missing_field", 32),
        ('"credits": [],', "", "missing_field", 1),
        ('"agreement"', '"agreemnt"', "missing_field", 1),
        ('"credits": []', '"credits": null', "invalid_field", 42),
        ('"credits": []', '"credits": [], "credits": []', "invalid_json", 42),
        ("true", '"yes"', "invalid_field", 15),
        ("2026-06-20", "2026-06-31", "invalid_date", 34),
        ("2026-06-20", "03/04/2026", "invalid_date", 34),
        ("2026-06-20", "9999-12-31", "invalid_date", 34),
        ("2025-01-01", "2027-01-01", "invalid_date", 13),
        ("USD", "dollars", "invalid_field", 5),
        ("Harlow Pumps", " ", "missing_field", 3),
        ("Harlow Pumps", "\\ud800", "invalid_field", 3),
        ("undersize", "\\udfff", "invalid_field", 39),
    ],
)
def test_a_bad_field_is_refused_at_its_line(old, new, reason, line):
    refused = refusal(changed(old, new, JSON))
    assert (refused.reason, refused.line) == (reason, line)
    assert str(refused).encode()


def test_nulls_that_the_contract_allows_are_read():
    packet = read({**SAMPLE, "agreement": None, "lines": [{**SAMPLE["lines"][0], "notified_date": None}]})
    assert (packet.agreement, packet.lines[0].notified_date) == (None, None)
    assert read({**SAMPLE, "lines": [], "withdrawn": False}).lines == ()


def test_only_true_withdraws():
    names = {"supplier": "A", "packet_id": "P"}
    assert read({**names, "withdrawn": True}) == Withdrawal("A", "P", None)
    assert read({**names, "withdrawn": True, "revision": 2}) == Withdrawal("A", "P", 2)
    for unclear in ("true", "no", 1, 0):
        assert "withdrawn" in refusal({**SAMPLE, "withdrawn": unclear}).cause


@pytest.mark.parametrize(
    "text", [JSON + JSON, f"[{JSON}]", '{"a":' * 100_000, '{"a":' + "9" * 5000 + "}"], ids=len
)
def test_a_record_is_one_readable_object(text):
    assert refusal(text).reason in ("invalid_json", "not_a_packet")


def test_too_many_lines_are_refused():
    assert refusal({**SAMPLE, "lines": SAMPLE["lines"][:1] * 10_001}).reason == "too_large"
    assert refusal({**SAMPLE, "credits": [{"cents": 1}] * 10_001}).reason == "too_large"


def test_the_schema_describes_the_sample():
    validator = jsonschema.Draft202012Validator(json.loads(generate()["packet.schema.json"]))
    assert validator.is_valid(SAMPLE)
    assert not validator.is_valid({**SAMPLE, "credits": [{"cents": 1.5}]})


def with_members(where, members):
    if where == "packet":
        return {**SAMPLE, **members}
    inner = {"agreement": SAMPLE["agreement"], "lines": SAMPLE["lines"][0], "credits": {"cents": 5}}[where]
    return {**SAMPLE, where: inner | members if where == "agreement" else [inner | members]}


@pytest.mark.parametrize(
    ("where", "members"),
    [
        ("agreement", {"annual_limit_cents": 20000}),
        ("agreement", {"Deductible": "50.00"}),
        ("agreement", {"tiers": [{"above": 5, "pct": 10}]}),
        ("agreement", {"parts_recoverable": False}),
        ("agreement", {"extras": {"cap": 5}}),
        ("agreement", {"status": "terminated"}),
        ("agreement", {"comment": "Labour is capped at $80 an hour"}),
        ("packet", {"deductible_cents": 5000}),
        ("packet", {"terms": {"discount_pct": 5}}),
        ("packet", {"scale": 1000}),
        ("packet", {"total_cents": 1}),
        ("lines", {"sublet_cents": 100}),
        ("lines", {"customerPaid": 25.5}),
        ("lines", {"documentCurrency": "JPY"}),
        ("lines", {"debit_credit": "C"}),
        ("lines", {"goodwill": True}),
        ("lines", {"paid": False}),
        ("lines", {"type": "reversal"}),
        ("lines", {"claim_status": "REJECTED"}),
        ("lines", {"claim_count": 12}),
        ("credits", {"reversed": True}),
        ("credits", {"status": "cancelled"}),
    ],
    ids=str,
)
def test_a_member_that_could_change_the_money_is_an_unread_term(where, members):
    [phrase] = read(with_members(where, members)).unread_terms
    assert next(iter(members)) in phrase


@pytest.mark.parametrize(
    ("where", "members"),
    [
        ("agreement", {"buyer_contact": "purchasing desk", "signed_on": "2024-12-01", "id": 7, "cap": None}),
        ("agreement", {"status": "active", "deductible_cents": 0, "title": "Pumps framework"}),
        ("packet", {"schema_version": 2, "created_at": "2026-08-01", "meta": {"batch": 7}, "source": "erp"}),
        ("packet", {"total_cents": 65000, "supplier_id": 4411, "tags": ["q2"], "withdrawn": False}),
        ("lines", {"vin": "1HGCM82633A004352", "mileage": 41000, "dealer": {"name": "North"}, "paid": True}),
        ("lines", {"total_cents": 40000, "labour_hours": 1.5, "goodwill": False, "debit_credit": "D"}),
        ("credits", {"date": "2026-08-01", "description": "Credit for May", "status": "posted"}),
    ],
    ids=str,
)
def test_a_descriptive_member_passes(where, members):
    assert read(with_members(where, members)).unread_terms == ()
