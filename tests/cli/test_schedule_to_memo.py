"""A schedule as a finance system exports it, from `recoup publish` to its memos, on real Kafka."""

from tests.support.workers import Stream

CLAIMS = """\
Warranty claims paid;;;;;;;;
Run on 20.08.2026;;;;;;;;
;;;;;;;;
Claim No;Supplier;Part No;Repair Date;Parts (EUR);Labour (EUR);Notice Date;Finding;Claim Type
W-1001;Müller Pumpen;04417-B;14.05.2026;1.300,00;100,00;02.06.2026;SUPPLIER DEFECT - seal split;Warranty
W-1002;Müller Pumpen;04417-B;18.05.2026;500,50;80,00;02.06.2026;SUPPLIER DEFECT;Warranty
W-1003;Müller Pumpen;04417-B;21.05.2026;700,00;50,00;02.06.2026;SUPPLIER DEFECT;Goodwill
W-1004;{supplier};04420-A;16.06.2026;250,00;50,00;30.06.2026;SUPPLIER DEFECT;Warranty
W-1002;Müller Pumpen;04417-B;15.07.2026;-500,50;-80,00;;Reversal;Warranty
Total;;;;2.250,00;200,00;;;
"""
AGREEMENTS = """\
supplier,reference,effective_from,effective_to,share_pct,labour_recoverable,notice_window_days,\
covered_parts,currency
Müller Pumpen,RA-1,2025-01-01,2026-12-31,60,yes,60,04417-B; 04420-A,EUR
Oakham Seals,RA-2,2025-01-01,2026-12-31,50,yes,60,04420-A,EUR
"""
CREDITS = "supplier;part;period_date;reference;amount\nMüller Pumpen;04417-B;30.06.2026;CRN-1;90,00\n"


def standing(memos):
    """Each memo's status and total, by supplier and part."""
    ordered = sorted(memos, key=lambda memo: memo["revision"])
    return {(memo["supplier"], memo["part"]): (memo["status"], memo["total_cents"]) for memo in ordered}


def test_a_messy_schedule_becomes_the_right_memos_and_so_does_its_correction(broker, prefix, tmp_path):
    claims, agreements, credited = (tmp_path / f"{name}.csv" for name in ("claims", "agreements", "credits"))
    agreements.write_text(AGREEMENTS, encoding="utf-8")
    credited.write_text(CREDITS, encoding="utf-8")

    def publish(supplier, *options):
        claims.write_text(CLAIMS.format(supplier=supplier), encoding="utf-8-sig", newline="\r\n")
        result = stream.run("publish", claims, "--agreements", agreements, "--credits", credited, *options)
        assert result.returncode == 0, result.stderr
        return result.stdout

    with Stream(broker.address, prefix, tmp_path) as stream:
        stream.worker()
        stream.drafter()
        for supplier in ("Müller Pumpen", "Oakham Seals"):
            stream.set_register(supplier, "active")
        assert publish("Müller Pumpen").startswith("Published 2 packets")
        memos = stream.values("memos", 2)
        pumps = {("Müller Pumpen", "04417-B"): ("draft", 84_000 - 9_000)}
        assert standing(memos) == pumps | {("Müller Pumpen", "04420-A"): ("draft", 18_000)}
        (memo,) = (each for each in memos if each["part"] == "04417-B")
        assert [(each["claim"], each["recoverable_cents"]) for each in memo["schedule"]] == [
            ("W-1001", 84_000),
            ("W-1002", 34_830),
            ("W-1002", -34_830),
        ]
        text = " ".join(memo["text"].split())
        assert "W-1003: ineligible claim > W-1003;" in text
        assert "CRN-1 €90.00 TOTAL Schedule €840.00 Less prior credits €90.00 Total €750.00" in text

        assert "Withdrew MULLER-PUMPEN-04420-A-2026Q2" in publish("Oakham Seals", "--replace")
        assert standing(stream.values("memos", 4)) == pumps | {
            ("Müller Pumpen", "04420-A"): ("withdrawn", 0),
            ("Oakham Seals", "04420-A"): ("draft", 15_000),
        }
