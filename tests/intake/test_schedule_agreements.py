"""Real agreements from spreadsheets: the calculator's cases, and the rest worked by hand."""

import csv
import io
import json
from collections import defaultdict
from datetime import date
from decimal import Decimal
from fractions import Fraction

import openpyxl
import pytest
from click.testing import CliRunner

from recoup.cli.check import command
from recoup.core.domain.money import decimals
from recoup.intake.tables.options import File, Options
from recoup.intake.tables.reader import ScheduleReader
from tests.support.packets import CASES, POLICY, asked
from tests.support.schedules import (
    WORTH,
    agreements,
    claims,
    credited,
    decided,
    figure,
    packets,
    refused,
    unread,
)

FOLDER = CASES / "terms"
SENT = [json.loads(row) for row in (FOLDER / "packets.jsonl").read_text().splitlines()]
TYPED = {
    "max_months": "Warranty months",
    "max_distance": "Mileage limit",
    "labour_rate_cap": "Max labor rate (per hour)",
    "no_fault_found_pct": "NTF share",
    "not_analysed_pct": "Not analyzed %",
    "customer_induced_pct": "Customer damage share",
    "install_error_pct": "Installation error (%)",
    "ntf_weight_pct": "NTF weight",
    "min_sample": "Minimum sample size",
    "default_pct": "Default factor",
    "technical_factor": "Technical factor?",
    "dealer_codes": "Dealer codes accepted",
    "handling_pct": "Handling fee %",
    "cap_per_claim": "Max per claim",
    "standard_time": "SRT only",
    "other_recoverable": "Sublet recoverable",
    "notice_from": "Notice runs from",
    "successors": "Supersessions",
    "distance": "Odometer",
    "distance_unit": "Mileage unit",
    "other": "Sublet",
    "rate": "FX rate",
    "standard_hours": "SRT",
    "labour_hours": "Hours",
    "parts_net": "Net parts cost",
    "cause": "Dealer cause",
    "paid_date": "Date paid",
    "in_service_date": "Warranty start date",
}


def flattened(members, currency):
    for name, value in members.items():
        if name == "shares":
            yield from ((f"{each}_pct", pct) for each, pct in value.items())
        elif name == "technical_factor":
            yield from [(name, "yes"), *value.items()]
        elif name == "successors":
            yield name, ", ".join("{part} replaces {replaces} from {from}".format(**each) for each in value)
        elif name.endswith("_cents") and value is not None:
            yield name.removesuffix("_cents"), Decimal(value).scaleb(-decimals(currency))
        elif value is not None:
            yield name, ", ".join(value) if isinstance(value, list) else value


def save(path, rows, headings):
    names = list(dict.fromkeys(name for row in rows for name in row))
    grid = [
        [headings.get(name, name) for name in names],
        *([row.get(name) for name in names] for row in rows),
    ]
    if path.suffix == ".csv":
        csv.writer(text := io.StringIO()).writerows(grid)
        path.write_text(text.getvalue())
        return str(path)
    book = openpyxl.Workbook()
    book.active.append(grid[0])
    for row in grid[1:]:
        book.active.append([typed(name, cell) for name, cell in zip(names, row, strict=True)])
    book.save(path)
    return str(path)


def typed(name, cell):
    if cell and name.endswith("_date"):
        return date.fromisoformat(cell)
    return float(cell) if cell and name.endswith(("hours", "rate")) else cell


@pytest.mark.parametrize("headings", [{}, TYPED], ids=["names", "typed"])
@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
def test_every_line_of_the_calculators_cases_is_right(tmp_path, suffix, headings):
    terms = {
        each["supplier"]: {"supplier": each["supplier"], "currency": each["currency"]}
        | dict(flattened(each["agreement"], each["currency"]))
        for each in SENT
    }
    rows = [
        {"packet_id": each["packet_id"], "supplier": each["supplier"]}
        | dict(flattened(line, line.get("currency", each["currency"])))
        for each in SENT
        for line in each["lines"]
    ]
    files = [save(tmp_path / f"claims{suffix}", rows, headings), "--agreements"]
    files += [save(tmp_path / f"agreements{suffix}", list(terms.values()), headings), "--no-credits"]
    result = CliRunner().invoke(command, [*files, "--register", str(FOLDER / "register.jsonl"), "--json"])
    assert result.exit_code == 0, result.output
    found = {}
    for decision in map(json.loads, result.stdout.splitlines()):
        assert [each for each in decision["open_questions"] if each["line"] is None] == []
        for each in decision["lines"]:
            reasons = [name for name in each["exclusions"] if name != "labour_not_recoverable"]
            status = "counted" if each["counted"] else "excluded" if reasons else "pending"
            reasons += [q["reason"] for q in decision["open_questions"] if q["line"] == each["index"]]
            found[decision["packet_id"], each["claim"]] = status, each["recoverable_cents"], sorted(reasons)
    expected = {
        (row["packet_id"], row["claim"]): (row["status"], row["recoverable_cents"], row["reasons"])
        for row in map(json.loads, (FOLDER / "expected.jsonl").read_text().splitlines())
    }
    assert found == expected | by_the_quarters_sample(expected)


def by_the_quarters_sample(expected):
    """The calculator gave each packet its own sample, where a schedule has one for the quarter."""
    lines = [
        (each["packet_id"], (int(line["repair_date"][5:7]) - 1) // 3, line)
        for each in SENT
        if "technical_factor" in each["agreement"]
        for line in each["lines"]
    ]
    halves = {"supplier_defect": 2, "no_fault_found": 1, "customer_induced": 0, "install_error": 0}
    samples = defaultdict(list)
    for _, quarter, line in lines:
        if fault := POLICY.codebook.read(line["claim"], line["finding"] or "").fault:
            samples[quarter].append(halves[fault])
    assert min(map(len, samples.values())) >= 5
    worths = {}
    for packet_id, quarter, line in lines:
        if expected[packet_id, line["claim"]][0] == "counted":
            factor = Fraction(sum(samples[quarter]), 2 * len(samples[quarter])) * Fraction(
                line.get("rate", 1)
            )
            worth = int(line["parts_net_cents"] * factor) + int(line["labour_cents"] * factor)
            worths[packet_id, line["claim"]] = "counted", worth, []
    return worths


def lines_of(*files, **options):
    return [line for packet in packets(*files, **options) for line in packet["lines"]]


def worths(*files):
    return [line["recoverable_cents"] for decision in decided(*files) for line in decision["lines"]]


@pytest.mark.parametrize(
    ("cells", "terms"),
    [
        ({"Mileage limit": '"36,000 mi"'}, {"max_distance": "36000", "distance_unit": "mi"}),
        ({"Max distance (km)": "60.000"}, {"max_distance": "60000", "distance_unit": "km"}),
        ({"Warranty period": "3 years"}, {"max_months": 36}),
        ({"Warranty (years)": "1.5"}, {"max_months": 18}),
        ({"Max labour rate": "$95/h"}, {"labour_rate_cap_cents": 9500}),
        ({"Labor rate cap ($/hr)": "95"}, {"labour_rate_cap_cents": 9500}),
        ({"cap_per_claim_cents": "50000"}, {"cap_per_claim_cents": 50000}),
        ({"cap_per_claim": "500", "currency": "JPY"}, {"cap_per_claim_cents": 500}),
        ({"Claim types": '"warranty, extended"'}, {"claim_types": ["warranty", "extended"]}),
        ({"Shares": '"NTF 50%, not analysed 0%"'}, {"shares": {"no_fault_found": "50", "not_analysed": "0"}}),
        ({"technical_factor": "yes", "no_fault_found_pct": "0"}, {"technical_factor": {}}),
        ({"min_sample": "5"}, {"technical_factor": {"min_sample": 5}}),
        ({"technical_factor": "no", "min_sample": "0", "Max months": "n/a", "Claim cap": "unlimited"}, {}),
    ],
)
def test_a_term_is_read_as_people_type_it(cells, terms):
    [packet] = packets(claims({}), agreements(cells))
    assert dict(list(packet["agreement"].items())[8:]) == terms
    assert "unread_terms" not in packet


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        ({"technical_factor": "yes", "dealer_codes": "yes"}, "cannot stand with dealer_codes"),
        ({"technical_factor": "no", "min_sample": "5"}, "is no, but min_sample is given"),
        ({"ntf_weight_pct": "0"}, "add 'Technical factor'"),
        ({"NTF share": "150%"}, "'NTF share': the share '150' is not a percentage"),
        ({"Max months": "36 months or 60000 km"}, "is not months or years alone"),
        ({"Max months": "36", "Warranty years": "2"}, "disagree on max_months"),
        ({"Max km": "100 mi"}, "disagree on distance_unit"),
        ({"Cap per claim": "-5"}, "negative"),
        ({"Cap per claim": "€500"}, "is in EUR"),
        ({"Cap per claim": "$95/h"}, "is not an amount"),
        ({"Handling": "15% of net"}, "is not one percentage"),
        ({"successors": "A replaces A from 2026-01-01"}, "replace itself"),
        ({"successors": "A replaces B"}, "NEW replaces OLD from"),
    ],
)
def test_an_impossible_term_is_refused_with_its_cause(cells, cause):
    assert cause in refused(claims({}), agreements(cells))


def test_a_limit_of_zero_is_asked_about():
    assert unread(claims({}), agreements({"Cap per claim": "0"})) == [
        "a cap per claim of 0, which was taken to mean none"
    ]


def test_a_limit_takes_the_claims_currency_where_the_agreement_names_none():
    assert figure(claims({"currency": "JPY"}), agreements({"currency": "", "cap_per_claim": "500"})) == 500


JUNK = {"Mileage": "lots", "Odometer": "12", "Cause": "?", "Paid date": "soon", "Hours": "2:20", "Rate": "95"}


@pytest.mark.parametrize("terms", [{}, {"handling_pct": "10"}])
def test_a_fact_that_no_term_needs_changes_nothing(terms):
    [with_junk], [plain] = (lines_of(claims(row), agreements(terms)) for row in (JUNK, {}))
    assert with_junk | {"source": None} == plain | {"source": None}
    assert unread(claims(JUNK), agreements(terms)) == []


def test_a_needed_fact_is_refused_or_asked_about_by_name():
    terms = agreements({"max_distance": "36000 mi"})
    assert "'Mileage': 'lots' is not a number" in refused(claims({"Mileage": "lots"}), terms)
    two = claims({"Mileage": "50000", "Odometer": "12"})
    assert "'Mileage' ('50000') and 'Odometer' ('12') disagree" in refused(two, terms)
    assert figure(two, terms, columns={"distance": "Odometer"}) == WORTH
    [decision] = decided(claims({"Mileage": ""}), terms)
    assert decision["open_questions"][0]["missing"] == ["distance"]
    for heading in ("Mileage (km)", "Mileage in km", "KM"):
        assert worths(claims({heading: "57936"}, {heading: "57937"}), terms) == [WORTH, 0]


def test_the_dates_of_facts_settle_their_own_order():
    rows = claims({"Paid date": "25/05/2026"}, {"Paid date": "01/06/2026"})
    lines = lines_of(rows, agreements({"notice_from": "paid"}))
    assert [line["paid_date"] for line in lines] == ["2026-05-25", "2026-06-01"]


def test_other_costs_add_up_and_a_total_may_include_them():
    row = {"Sublet": "50.00", "Freight": "25.00", "Total": "1475.00"}
    assert figure(claims(row), agreements({"other_recoverable": "yes"})) == WORTH + 4500
    assert figure(claims(row)) == WORTH
    assert unread(claims({"Other": "75.00", "Sublet": "50.00"})) == [
        "the claims column 'Sublet' (CLM-1: 50.00)"
    ]


def test_a_row_in_its_own_currency_is_converted_at_its_rate():
    rows = {"currency": "EUR", "rate": "1.085"}, {"currency": "USD", "rate": ""}
    assert figure(claims(*rows, "Total,,,,1300.00,100.00,,,EUR,")) == 91140 + WORTH
    [decision] = decided(claims({"currency": "EUR", "FX rate": ""}))
    assert asked(decision) == ["missing_fact"]
    contradiction = claims({"currency": "USD", "rate": "1.1"})
    assert "is in USD already" in refused(contradiction, agreements({"handling_pct": "10"}))


def test_a_foreign_row_under_no_agreement_does_not_refuse_the_schedule():
    foreign = {"packet_id": "P", "part": "OTHER", "currency": "EUR", "FX rate": "1.1"}
    [decision] = decided(claims(foreign, {"packet_id": "P", "currency": "USD"}))
    assert (decision["currency"], decision["recoverable_cents"]) == ("USD", WORTH)
    assert decision["lines"][0]["exclusions"] == ["outside_agreement"]


def test_an_hourly_rate_is_not_taken_for_an_exchange_rate():
    assert "never added" in refused(claims({"currency": "EUR", "Hours": "2", "Rate": "50"}))
    assert unread(claims({"currency": "EUR", "Rate": "50"}, {"currency": "USD", "Rate": "60"})) == [
        "a column 'Rate' that may not hold exchange rates (CLM-1: 50)"
    ]


def test_a_reversal_takes_back_its_proportion_of_every_cost():
    charge = {"currency": "EUR", "rate": "2", "other": "200.00", "Hours": "2", "D/C": "D"}
    half = {"claim": "CLM-1-R", "parts": "650.00", "labour": "50.00", "other": "100.00", "Hours": "-1"}
    terms = agreements({"other_recoverable": "yes", "labour_rate_cap": "25"})
    assert worths(claims(charge, charge | half | {"rate": "", "D/C": "C"}), terms) == [186000, -93000]


def test_a_successor_is_covered_from_its_day_and_takes_its_credit():
    terms = agreements(
        {
            "covered_parts": "04420-A",
            "successors": '"N2 replaces N1 from 2026-01-01, N1 replaces OLD from 2026-05-14"',
        },
        {"covered_parts": "OLD"},
    )
    assert figure(claims({"part": "N2"}), terms, credited({"part": "N2"})) == WORTH - 9000
    [early] = decided(claims({"part": "N2", "repair_date": "2026-05-13"}), terms)
    assert early["exclusion"] == "outside_agreement"


def test_a_sample_and_a_cap_span_the_files_of_one_run():
    def run(terms, *schedules):
        reader = ScheduleReader(File("a", agreements(terms).encode()), None, Options(), POLICY)
        results = reader.read_together([File("c", each.encode()) for each in schedules])
        return [json.loads(source.data) for result in results for source in result.sources]

    first, second = claims({}), claims({"part": "04420-A", "finding": "NTF"})
    sample = [{"analysed": 2, "supplier_defect": 1, "no_fault_found": 1, "quarter": "2026Q2"}]
    assert [each["sample"] for each in run({"technical_factor": "yes"}, first, second, first)] == [sample] * 3
    capped = run({"cap_per_claim": "1000", "NTF share": "60"}, first, second)
    assert [each["lines"][0]["cap_used_cents"] for each in capped] == [0, WORTH]


def test_a_claim_uses_up_its_cap_in_the_order_of_its_rows():
    terms, other = (
        agreements({"cap_per_claim": "1000"}),
        {"claim": "X", "part": "04420-A", "repair_date": "2026-05-15"},
    )
    assert worths(claims({}, other, {"claim": "X"}), terms) == [WORTH, 16000, WORTH]
    assert [asked(each) for each in decided(claims(other, {"claim": "X"}), terms)] == [[], []]
    reversal = other | {"parts": "-1300.00", "labour": "-100.00"}
    assert worths(claims(other, {"claim": "X"}, reversal), terms) == [WORTH, -WORTH, WORTH]
    waiting, counted = decided(claims(other | {"finding": ""}, {"claim": "X"}), terms)
    assert (waiting["pending_cents"], counted["recoverable_cents"]) == (16000, WORTH)
