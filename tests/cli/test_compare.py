"""`--compare-agreements`, and the examples and headings of docs/terms.md. Figures are worked by hand."""

import json
import re
from collections import Counter

import pytest
from click.testing import CliRunner

from recoup.cli.check import command
from recoup.core.domain.agreement import Agreement
from recoup.core.domain.packet import ClaimLine
from recoup.intake.values.options import option_called, options
from tests.support.commands import recoup
from tests.support.packets import ROOT
from tests.support.schedules import WORTH, agreements, claims, credited

EXAMPLES = ROOT / "examples" / "terms"
PAGE = (ROOT / "docs/terms.md").read_text()


@pytest.fixture(autouse=True)
def away_from_dotenv(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def check(*arguments):
    return CliRunner().invoke(command, list(map(str, arguments)), catch_exceptions=False)


def compared(folder, schedule, current, other):
    """The supplier's terms, once both ends are seen to be what `check` gives."""
    for name, text in {"claims": schedule, "a": current, "b": other, "credits": credited()}.items():
        (folder / f"{name}.csv").write_text(text)
    files = "claims.csv", "--credits", "credits.csv", "--json", "--agreements"
    [supplier] = json.loads(check(*files, "a.csv", "--compare-agreements", "b.csv").stdout)["suppliers"]
    for money in ("recoverable_cents", "pending_cents"):
        for side, terms in (("current", "a.csv"), ("compared", "b.csv")):
            decisions = map(json.loads, check(*files, terms).stdout.splitlines())
            assert supplier[side][money] == sum(each[money] for each in decisions)
        change = supplier["compared"][money] - supplier["current"][money]
        assert sum(each[money] for each in supplier["terms"]) == supplier["difference"][money] == change
    return [tuple(each.values()) for each in supplier["terms"]], supplier["not_applied"]


def test_terms_are_switched_in_declared_order_and_pending_money_is_apart(tmp_path):
    schedule = claims({"Mileage": "100", "Net parts": "1000.00"}, {"Mileage": "", "Net parts": "1300.00"})
    other = {"cap_per_claim": "500", "parts_basis": "net", "Max km": "200", "share_pct": "50", "Excess": "5"}
    assert compared(tmp_path, schedule, agreements(), agreements(other)) == (
        [
            ("share_pct", -28000, 0),
            ("max_distance", -70000, 70000),
            ("parts_basis", -15000, 0),
            ("cap_per_claim_cents", -5000, -20000),
        ],
        ["the agreements column 'Excess' (5)"],
    )


def test_a_technical_factor_is_compared_on_the_whole_schedules_sample(tmp_path):
    schedule = claims({}, {"part": "04420-A", "finding": "NTF"}, {"part": "00812", "finding": ""})
    other = agreements({"technical_factor": "yes", "handling_pct": "10"})
    terms, _ = compared(tmp_path, schedule, agreements(), other)
    assert terms == [("technical_factor", WORTH // 2, -WORTH), ("handling_pct", 11700, 0)]


def test_other_parts_and_dates_may_group_the_rows_otherwise(tmp_path):
    schedule = claims({}, {"repair_date": "2026-06-01"}, {"part": "NEW"})
    other = agreements(
        {"effective_to": "2026-05-31", "covered_parts": "04417-B; NEW"},
        {"reference": "RA-2", "effective_from": "2026-06-01", "share_pct": "30"},
    )
    terms, _ = compared(tmp_path, schedule, agreements(), other)
    assert terms == [("share_pct", -WORTH // 2, 0), ("covered_parts", WORTH, 0)]


def test_only_a_schedule_is_compared():
    other = "--compare-agreements", EXAMPLES / "proposed.csv"
    assert check(ROOT / "examples/packet.txt", *other).exit_code == 2
    result = check(ROOT / "examples/packet.txt", "--agreements", other[1], "--no-credits", *other)
    assert (result.exit_code, result.stdout) == (1, "")
    assert "not a claims schedule" in result.stderr


def test_the_pages_examples_hold():
    files = EXAMPLES / "claims.csv", "--agreements", EXAMPLES / "agreements.csv", "--no-credits"
    drafted = Counter()
    for each in map(
        json.loads, check(*files, "--register", EXAMPLES / "register.csv", "--json").stdout.splitlines()
    ):
        drafted[each["supplier"].split()[1], each["memo"]] += each["recoverable_cents"]
    cents = {
        "Axles": 32000,
        "Turbos": 220000,
        "Seals": 41860,
        "Lamps": 130000,
        "Hoses": 10500,
        "Relays": 10735,
    }
    assert drafted == {(name, "DRAFT"): each for name, each in cents.items()}
    [shown] = re.findall(r"(?s)```text\n(.*?)```", PAGE)
    assert shown in recoup("check", *files, "--compare-agreements", EXAMPLES / "proposed.csv").stdout


@pytest.mark.parametrize(("section", "shape"), [("Terms", Agreement), ("A line's facts", ClaimLine)])
def test_the_page_has_every_field_under_headings_that_are_read(section, shape):
    text = PAGE.partition(f"\n## {section}\n")[2].partition("\n##")[0]
    rows = dict(re.findall(r"^\| `(\w+)` \| (.*?) \|", text, re.MULTILINE))
    assert rows.keys() == shape._field_defaults.keys()
    for name, headings in rows.items():
        found = [option_called(each, options(shape)) for each in headings.split(", ")]
        assert {(each.group or each.field).name for each in found} == {name}
