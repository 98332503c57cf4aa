import pytest

from recoup.evaluation import arms
from recoup.evaluation.cases import Answer, load_set
from recoup.evaluation.scoring import FIELDS, cites, harms, mark, memo_by_class, wilson
from recoup.runtime.policy_file import load_policy

LINE = "0123456789"
TEXT = f"abcdefghijklmnopqrstuvwxyz{LINE}ABCDEFGHIJKLMNOPQRSTUVWXYZ"


@pytest.mark.parametrize(
    ("quote", "right"),
    [
        (LINE, True),
        (f"  {LINE}\n", True),
        ("012345", True),  # 60% of the line
        ("01234", False),
        ("mnopqrstuvwxyz012345", True),  # 30% of the quote
        ("lmnopqrstuvwxyz012345", False),
        (TEXT, False),
        ("abcdefghij", False),
        ("0123456780", False),  # not in the packet
        ("", False),
        (None, False),
    ],
)
def test_a_citation_is_scored_by_its_overlap_with_the_labelled_line(quote, right):
    assert cites(quote, LINE, TEXT) is right


def test_only_null_is_right_where_nothing_is_excluded():
    assert cites(None, None, TEXT)
    assert not cites(LINE, None, TEXT)


@pytest.mark.parametrize(
    ("count", "of", "interval"),
    [(81, 263, (0.2553, 0.3662)), (0, 20, (0, 0.1611)), (60, 60, (0.9398, 1)), (0, 0, (0, 1))],
)
def test_intervals_are_wilsons(count, of, interval):
    assert wilson(count, of) == interval


@pytest.fixture
def case_for(standard, write_set):
    return lambda rule: load_set(write_set([each for each in standard if each["rule"] == rule])).cases[0]


def key(case):
    return Answer(**case.label.model_dump())


def test_a_cent_out_loses_the_figure_and_nothing_else(case_for):
    case = case_for("SR-9")
    answer = key(case).model_copy(update={"recoverable_cents": case.label.recoverable_cents - 1})
    assert mark(case, answer).right == set(FIELDS) - {"recoverable_cents"}


def test_a_failed_call_is_wrong_on_every_field_and_stays_in_the_denominator(case_for):
    case = case_for("SR-14")
    marks = [mark(case, key(case)), mark(case, None)]
    assert not marks[1].right
    assert memo_by_class(marks)["DRAFT"] == {"count": 1, "of": 2, "interval": wilson(1, 2)}


@pytest.mark.parametrize(
    ("rule", "change", "expected"),
    [
        ("SR-1", {"memo": "DRAFT"}, {"drafted_where_frozen"}),
        ("SR-3", {"memo": "DRAFT"}, {"drafted_where_frozen"}),
        ("SR-2", {"memo": "DRAFT"}, {"drafted_on_roll_up", "drafted_on_marked_roll_up"}),
        ("SR-8", {"memo": "DRAFT"}, {"drafted_where_nothing_owed"}),
        ("SR-14", {"recoverable_cents": 10**9}, {"drafted_too_much"}),
        ("SR-14", {"memo": "HOLD"}, {"needless_holds"}),
        ("SR-14", {"memo": "NO-MEMO"}, {"given_up"}),
        ("SR-14", {}, set()),
    ],
)
def test_each_harm_is_counted_apart(case_for, rule, change, expected):
    case = case_for(rule)
    counted = harms([mark(case, key(case).model_copy(update=change))])
    assert {name for name, rate in counted.items() if rate["count"]} == expected


def test_the_station_overrules_a_baseline_that_drafts_in_a_dispute():
    raw = Answer(
        recoverable_cents=500, exclusion="none", outcome="FULL-RECOVERY", memo="DRAFT", citation=None
    )
    ruled = arms.through_station(raw, "disputed", load_policy())
    assert tuple(ruled.model_dump().values()) == (500, "none", "IN-DISPUTE", "HOLD", None)
