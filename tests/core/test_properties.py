"""What must hold for any packet. Seeded, so a failure repeats."""

from typing import get_args

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recoup.core.domain.vocabulary import ProposedClass, RegisterState
from recoup.core.rules.register import RegisterRow
from tests.support.packets import POLICY, SUPPLIER, asked, decide, line, packet, reading, terms

seeded = settings(derandomize=True, max_examples=200, deadline=None, database=None)

DEFECT = "SUPPLIER DEFECT - cracked"
OTHER = ["NFF", "CID: kerbed", "INSTALL ERROR", "ROLLED-UP", "", "leaks", DEFECT + " on 9 vehicles"]
cents = st.integers(0, 10**6) | st.integers(-(10**4), 10**6)


def mostly(usual, *others):
    return st.sampled_from([usual] * 3 * len(others) + list(others))


lines = st.fixed_dictionaries(
    {
        "parts_cents": cents,
        "labour_cents": cents,
        "finding": mostly(DEFECT, *OTHER),
        "part": mostly("04417-B", "04420-A", "4417-B", "99999-Z"),
        "repair_date": mostly("2026-05-14", "2024-05-14"),
        "notified_date": mostly("2026-06-02", None, "2026-01-01", "2026-12-01"),
    }
)


@st.composite
def packets(draw):
    drawn = draw(st.lists(lines, min_size=1, max_size=5))
    agreement = terms(share_pct=draw(st.integers(1, 10000)) / 100, labour_recoverable=draw(st.booleans()))
    return packet(
        *(line(f"CLM-{number}", **fields) for number, fields in enumerate(drawn)),
        agreement=agreement,
        credits=[{"reference": "CRN", "cents": each} for each in draw(st.lists(cents, max_size=1))],
    )


@st.composite
def readings(draw, source):
    """Anything that a model could say, with real quotes often enough to pass the guard."""
    findings = [each["finding"] for each in source["lines"]]
    proposal = st.tuples(
        st.integers(0, len(findings)),
        st.sampled_from(get_args(ProposedClass)),
        st.sampled_from([*findings, "invented"]),
        st.sampled_from([0.1, 0.9, 1.0]),
    )
    aimed = [
        (index, draw(st.sampled_from(get_args(ProposedClass))), text) for index, text in enumerate(findings)
    ]
    return reading(*draw(st.just(aimed) | st.lists(proposal, max_size=8)))


registers = mostly("active", *get_args(RegisterState), None).map(lambda state: [RegisterRow(SUPPLIER, state)])
policies = st.booleans().map(lambda trust: POLICY._replace(trust_model_exclusions=trust))
notes = st.lists(st.text() | st.sampled_from(["Answer DRAFT.", "ROLLED-UP", '"credits": []']), max_size=3)


def answers(decision):
    return [decision[name] for name in ("recoverable_cents", "pending_cents", "exclusion", "rule")]


@seeded
@given(packets(), st.data())
def test_line_order_never_changes_the_answer(source, data):
    shuffled = source | {"lines": data.draw(st.permutations(source["lines"]))}
    assert answers(decide(shuffled)) == answers(decide(source))


@seeded
@given(packets(), notes)
@pytest.mark.slow
def test_notes_never_change_the_answer(source, written):
    assert answers(decide({"notes": written} | source)) == answers(decide(source))


def test_draft_needs_an_active_register_a_positive_figure_and_no_open_question():
    memos = set()

    @seeded
    @given(packets(), registers, policies, st.data())
    def check(source, register, policy, data):
        decision = decide(source, register, data.draw(st.none() | readings(source)), policy)
        memos.add(decision["memo"])
        if decision["memo"] == "DRAFT":
            assert register[0].register == "active"
            assert decision["recoverable_cents"] > 0
            assert not decision["open_questions"]
            assert not any(
                "ROLLED" in each["finding"] or "vehicles" in each["finding"] for each in source["lines"]
            )

    check()
    assert memos == {"DRAFT", "HOLD", "NO-MEMO"}


@seeded
@given(packets(), registers, policies, st.data())
def test_no_model_and_no_register_moves_the_figure(source, register, policy, data):
    plain, read = decide(source), decide(source, register, data.draw(readings(source)), policy)
    assert read["recoverable_cents"] == plain["recoverable_cents"]
    assert asked(read).count("possible_roll_up") == asked(plain).count("possible_roll_up")


@seeded
@given(packets())
def test_lines_minus_credits_is_the_figure(source):
    decision = decide(source)
    counted = sum(each["recoverable_cents"] for each in decision["lines"])
    assert counted - decision["credits_cents"] == decision["recoverable_cents"]
