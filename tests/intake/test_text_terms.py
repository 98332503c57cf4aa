"""Real agreements in text packets, and what a newly declared field needs of the readers: nothing."""

import json
import subprocess
import sys
from decimal import Decimal

import pytest

from recoup.core.domain.kinds import options_of, published
from recoup.intake.packets import read_packet
from tests.support.packet_text import ROW, TEXT, changed, read, refusal
from tests.support.packets import CASES, ROOT, decide


def agreed(*rows, text=TEXT):
    return changed("04417-B, 04420-A\n", "\n  ".join(["04417-B, 04420-A", *rows]) + "\n", text)


def with_facts(facts, text=TEXT):
    return changed("shaft undersize\n", f"shaft undersize\n      {facts}\n", text)


def as_text(sent):
    """Under the JSON names."""
    terms = dict(sent["agreement"])
    rows = ["PACKET FACTS", f"Supplier  {sent['supplier']}", f"Part  {sent['part']}"]
    rows += [f"Packet id  {sent['packet_id']}", f"Currency  {sent['currency']}", "SUPPLY AGREEMENT"]
    rows += [f"Reference  {terms.pop('reference')}", f"Share  {terms.pop('share_pct')}%"]
    rows += [f"Effective  {terms.pop('effective_from')} to {terms.pop('effective_to')}"]
    rows += [f"Labour recoverable  {terms.pop('labour_recoverable')}"]
    rows += [f"Notice window  {terms.pop('notice_window_days')}"]
    rows += [f"Covered parts  {', '.join(terms.pop('covered_parts'))}"]
    rows += [
        "successors  {part} replaces {replaces} from {from}".format(**each)
        for each in terms.pop("successors", ())
    ]
    for name, value in (terms | {"sample": sent.get("sample") or "none"}).items():
        text = ", ".join(f"{key} {each}" for key, each in value.items()) if isinstance(value, dict) else value
        rows.append(f"{name}  {text}")
    rows.append("WARRANTY CLAIM LINES")
    for line in map(dict, sent["lines"]):
        scale = 0 if line["currency"] == "JPY" else -2
        cells = [line.pop(name) for name in ("claim", "repair_date", "part")]
        cells += [str(Decimal(line.pop(name)).scaleb(scale)) for name in ("parts_cents", "labour_cents")]
        rows.append("  ".join([*cells, line.pop("notified_date") or "-", line.pop("finding") or ""]))
        rows.append(
            "    " + "; ".join(f"{name}: {value}" for name, value in line.items() if value is not None)
        )
    return "\n".join([*rows, "PRIOR RECOVERY CREDITS", "none\n"])


def test_the_calculators_cases_read_as_their_json_does():
    def meant(packet):
        lines = [line._replace(place=None) for line in packet.lines]
        return packet._replace(lines=lines, agreement=packet.agreement._replace(labour_term=None))

    for row in (CASES / "terms/packets.jsonl").read_bytes().splitlines():
        assert meant(read(as_text(json.loads(row)))) == meant(read_packet(row))


@pytest.mark.parametrize(
    ("row", "terms"),
    [
        ("Warranty period  3 years", {"max_months": 36}),
        ("Max months 36", {"max_months": 36}),
        ("Mileage limit: 36,000 miles", {"max_distance": "36000", "distance_unit": "mi"}),
        ("Labor rate cap  $ 95.00 an hour", {"labour_rate_cap_cents": 9500}),
        ("Cap (per claim): 250", {"cap_per_claim_cents": 25000}),
        ("Notice from  paid date", {"notice_from": "paid"}),
        ("Claim types  warranty,\n     extended", {"claim_types": ["warranty", "extended"]}),
        ("NTF share  50 pct", {"shares": {"no_fault_found": "50"}}),
        ("Technical factor  yes, NTF weight 50%", {"technical_factor": {"ntf_weight_pct": "50"}}),
        ("Cap per claim  none", {}),
    ],
)
def test_a_term_is_a_labelled_row(row, terms):
    packet = read(agreed(row))
    assert (options_of(packet.agreement), packet.unread_terms) == (terms, ())


def test_a_sample_is_a_row_for_each_quarter():
    rows = "Sample  21 analysed, 11 defects, 6 NTF, 2026 Q2", "Sample  analysed 2, supplier defect 1"
    assert published(read(agreed(*rows)).sample) == [
        {"analysed": 21, "supplier_defect": 11, "no_fault_found": 6, "quarter": "2026Q2"},
        {"analysed": 2, "supplier_defect": 1},
    ]


def test_the_pages_line_is_priced_from_its_facts():
    terms = "Currency  USD", "Parts basis  net", "Handling  15%", "Standard time  yes", "Max labour rate  95"
    text = changed(
        ROW, "CLM-2  2026-06-20  04417-B  € 560.00  € 312.00  2026-07-15  SUPPLIER DEFECT - shaft undersize"
    )
    text = with_facts(
        "Net parts: € 400.00; hours: 2.6  SRT: 2 h\n      FX rate: 0.92", agreed(*terms, text=text)
    )
    assert decide(changed("60 pct", "70 pct", text).encode())["lines"][1]["recoverable_cents"] == 41860


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (agreed("Technical factor  yes", "Dealer codes  yes"), "cannot stand with dealer_codes"),
        (agreed("Max months  36", "Warranty months  24"), "disagree on max_months"),
        (agreed("Cap per claim  $ 500.00 for pumps only"), "'Cap per claim': the amount"),
        (agreed("Cap per claim (EUR)  500"), "are mixed"),
        (agreed("Claim types  all"), "not a plain list"),
        (agreed("Sample  2 analysed, 3 defects"), "more findings than"),
        (with_facts("hours: 2; deductible: 50"), "no fact 'deductible'"),
        (with_facts("rate: 0.9"), "nothing says into what"),
        (with_facts("currency: EUR"), "are mixed"),
        (with_facts("rate: 0.9", agreed("Currency  USD", "Handling  5%")), "is in USD already"),
    ],
    ids=range(10),
)
def test_what_is_impossible_is_refused_with_its_cause_and_line(text, cause):
    assert cause in refusal(text).cause
    assert refusal(text).line


GROWN = """
import importlib.machinery, json, sys

ADDED = {
    "agreement": ("\\n    @property\\n    def has_options",
                  '    excess_cents: Annotated[int | None, Kind.LIMIT, Called("Excess", "risk")] = None\\n'),
    "packet": ("\\n\\nclass Credit(",
               '    built_date: Annotated[date | None, Kind.EVENT_DAY, Called("Build date")] = None\\n'),
}
Loader, plain = importlib.machinery.SourceFileLoader, importlib.machinery.SourceFileLoader.get_code

def get_code(self, name):
    if added := ADDED.get(name.removeprefix("recoup.core.domain.")):
        return compile(self.get_source(name).replace(added[0], added[1] + added[0]), name, "exec")
    return plain(self, name)

Loader.get_code = get_code
from recoup.intake.packets import read_packet
from tests.support.schedules import agreements, claims, read

[row] = read(claims({"Build Date": "3 May 2024"}), agreements({"Risk (USD)": "50"})).sources
for packet in map(read_packet, (row.data, sys.stdin.buffer.read())):
    print(packet.agreement.excess_cents, packet.lines[-1].built_date, packet.unread_terms)
"""


def test_a_newly_declared_term_and_fact_are_read_from_sheets_and_text():
    text = with_facts("build date: 2024-05-03", agreed("Excess  $ 50.00"))
    ran = subprocess.run(
        [sys.executable, "-c", GROWN], input=text, capture_output=True, text=True, cwd=ROOT, check=True
    )
    assert ran.stdout.splitlines() == ["5000 2024-05-03 ()"] * 2
