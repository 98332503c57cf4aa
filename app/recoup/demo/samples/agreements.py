"""Puts a sound packet under an agreement that says more than a flat share."""

from dataclasses import replace
from datetime import timedelta

from recoup.demo.samples.sketch import Sketch


def _no_fault(sketch: Sketch) -> None:
    findings = ("no_fault_found", "customer_induced", "install_error", "not_analysed")
    sketch.share_pct, sketch.terms = 50, {"shares": dict.fromkeys(findings, 50), "max_months": 36}
    for line in sketch.lines:
        age_days = 1200 if line is sketch.lines[-1] else 400
        line.finding, line.facts = "", {"in_service_date": line.repair_date - timedelta(age_days)}


def _technical_factor(sketch: Sketch) -> None:
    sketch.share_pct, sketch.terms = 100, {"technical_factor": {"ntf_weight_pct": 50, "min_sample": 2}}
    sketch.lines[1].finding = "NO FAULT FOUND - passed every bench test"
    for line in sketch.lines[2:]:
        line.finding = ""


def _dealer_codes(sketch: Sketch) -> None:
    sketch.terms = {
        "dealer_codes": True,
        "parts_basis": "net",
        "handling_pct": 15,
        "standard_time": True,
        "labour_rate_cap_cents": 9500,
    }
    for line in sketch.lines:
        hours = {"labour_hours": "2.6", "standard_hours": "2.0"}
        line.facts = {"cause": line.finding, "parts_net_cents": line.parts_cents * 5 // 7, **hours}
        line.finding, line.labour_cents = "", 31200
    sketch.lines[-1].facts |= {"currency": "CAD", "rate": "0.73"}


def _capped_shares(sketch: Sketch) -> None:
    shares = {"no_fault_found": 50, "not_analysed": 40}
    sketch.share_pct = 100
    sketch.terms = {"shares": shares, "other_recoverable": True, "cap_per_claim_cents": 100_000}
    large, second, *_ = sketch.lines
    large.parts_cents, second.finding = 140_000, "NTF - within specification on the rig"
    sketch.lines.append(replace(large, parts_cents=-35_000, labour_cents=0))
    large.facts = {"other_cents": 4550}


AGREEMENTS = (_no_fault, _technical_factor, _dealer_codes, _capped_shares)
