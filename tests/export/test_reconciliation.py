import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recoup.export.reconciliation import Reconciliation, reconcile, reconcile_credit, reconcile_lines, total
from tests.support.packets import POLICY, decide, line, packet, reading, terms, withdrawal

PARTS_ONLY = terms(labour_recoverable=False)
REVERSAL = line(parts_cents=-30000, labour_cents=-10000)
UNCODED = packet(line(finding="tested fine"))
READ_AS_NO_FAULT = reading((0, "no_fault_found", "tested fine"))


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (packet(), (40000, 16000, 0, 0, 0, 24000)),
        (packet(line(parts_cents=1, labour_cents=1)), (2, 2, 0, 0, 0, 0)),
        (packet(line(finding="NFF")), (40000, 0, 40000, 0, 0, 0)),
        (packet(line(notified_date=None)), (40000, 16000, 0, 24000, 0, 0)),
        (packet(agreement=PARTS_ONLY), (40000, 12000, 10000, 0, 0, 18000)),
        (packet(line(finding=""), agreement=PARTS_ONLY), (40000, 12000, 10000, 18000, 0, 0)),
        (packet(agreement=None), (40000, 0, 40000, 0, 0, 0)),
        (packet(line(), REVERSAL), (0, 0, 0, 0, 0, 0)),
        (packet(credits=[{"reference": "C", "cents": -25000}]), (40000, 16000, 0, 0, 25000, -1000)),
        (withdrawal(), (0, 0, 0, 0, 0, 0)),
    ],
)
def test_each_cent_lands_where_the_manual_says(source, expected):
    assert reconcile(decide(source)) == expected


def test_a_models_exclusion_is_pending_until_the_policy_trusts_it():
    assert reconcile(decide(UNCODED, read=READ_AS_NO_FAULT)) == (40000, 16000, 0, 24000, 0, 0)
    trusted = decide(UNCODED, read=READ_AS_NO_FAULT, policy=POLICY._replace(trust_model_exclusions=True))
    assert reconcile(trusted) == Reconciliation(paid=40000, excluded=40000)


cents = st.integers(-(10**6), 10**6) | st.integers(0, 10**12)
lines = st.builds(
    line,
    st.sampled_from(["CLM-1", "CLM-2", "CLM-3"]),
    parts_cents=cents,
    labour_cents=cents,
    finding=st.sampled_from(["SUPPLIER DEFECT"] * 4 + ["NFF", "ROLLED-UP", "", "tested fine"]),
    part=st.sampled_from(["04417-B"] * 4 + ["4417-B", "99999-Z"]),
    notified_date=st.sampled_from(["2026-06-02"] * 4 + [None, "2026-01-01", "2026-12-01"]),
)
agreements = st.builds(
    terms, share_pct=st.integers(1, 10000).map(lambda n: n / 100), labour_recoverable=st.booleans()
)


@st.composite
def sources(draw):
    drawn = draw(st.lists(lines, min_size=1, max_size=5))
    for each in draw(st.lists(st.sampled_from(drawn), max_size=2)):
        drawn.append(each | {"parts_cents": -each["parts_cents"], "labour_cents": -each["labour_cents"]})
    credited = [{"reference": "CRN", "cents": each} for each in draw(st.lists(cents, max_size=2))]
    kind = draw(st.sampled_from(["agreed"] * 8 + ["no agreement", "withdrawn"]))
    agreement = draw(agreements) if kind == "agreed" else None
    return withdrawal() if kind == "withdrawn" else packet(*drawn, agreement=agreement, credits=credited)


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(sources(), st.booleans(), st.booleans())
def test_any_packet_adds_up_to_the_cent(source, is_read, is_trusted):
    given_lines = source.get("lines", [])
    proposals = [(index, "no_fault_found", "tested fine") for index in range(len(given_lines))]
    read = reading(*proposals) if is_read and given_lines else None
    decision = decide(source, read=read, policy=POLICY._replace(trust_model_exclusions=is_trusted))
    whole = reconcile(decision)
    assert whole.paid == sum(each["parts_cents"] + each["labour_cents"] for each in given_lines)
    assert whole.paid == sum(whole[1:])
    assert whole[3:] == (decision["pending_cents"], decision["credits_cents"], decision["recoverable_cents"])
    parts = [split for _, _, split in reconcile_lines(decision)]
    parts += [reconcile_credit(each["cents"]) for each in decision["credits"]]
    assert all(part.paid == sum(part[1:]) for part in parts)
    assert total(parts) == whole
