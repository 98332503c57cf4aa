import pytest

from recoup.core.domain.reading import Tokens
from recoup.core.errors import Refusal
from recoup.core.packets.case import Case, Submitted
from recoup.core.packets.codec import pack_case, pack_event, unpack_case
from recoup.core.packets.events import Redecide
from recoup.core.packets.versions import Summary
from recoup.core.step.events import unpack_event
from recoup.core.store.paged_list import append, list_page, load_list
from recoup.core.store.records import pack
from recoup.core.store.state import State
from tests.support.packets import CASES, POLICY, event, line, packet, reading, terms, withdrawal

READ = reading((0, "unclear", "“cracked”\n"), (None, "no_fault_found", "x", 0.25), status="partial")._replace(
    tokens=Tokens(4, 3, 2, 1), cost_micro_usd=7, detail="timed out"
)


@pytest.mark.parametrize(
    "original",
    [
        event(packet(line(finding="NFF \u2028 Öl\n\x00", notified_date=None)), at=3, read=READ),
        event(packet(agreement=terms(share_pct=33.333), revision=2)),
        event(packet(agreement=None, credits=[{"reference": "CN-1", "cents": -5}])),
        event(withdrawal()),
        event(withdrawal(revision=0)),
        Redecide("request-1", POLICY.sha256),
    ],
)
def test_an_event_comes_back_as_it_was_stored(original):
    # By repr, as a named tuple equals any plain tuple of its values.
    assert repr(unpack_event(pack_event(original))) == repr(original)


def test_every_sample_packet_comes_back_as_it_was_stored():
    stored = 0
    for path in [*CASES.glob("edges/*.txt"), *CASES.glob("rules/*"), *CASES.glob("sample.*")]:
        try:
            original = event(path.read_bytes())
        except Refusal:
            continue
        assert isinstance(original, Submitted)
        assert repr(unpack_event(pack_event(original))) == repr(original), path.name
        stored += 1
    assert stored > 30


def test_a_case_comes_back_as_it_was_stored():
    claim = ("clm-1", "04417-b")
    last = Summary("id", 3, "digest", 24000, {"memo": "HOLD", "open_questions": ["claims_dropped"]})
    case = Case(counted=[claim], holding=[claim], rivals={("clm-2", "04417-b"): "SRP-2"}, last=last)
    case.submit(event(packet(line(), line("CLM-3")), at=1), POLICY)
    case.submit(event(packet(), at=2, read=READ), POLICY)
    case.withdraw(event(withdrawal(), at=3))
    case.withdraw(event(withdrawal(revision=0), at=4))
    assert repr(unpack_case(pack_case(case))) == repr(case)
    assert unpack_case(pack_case(Case())) == Case()


@pytest.mark.parametrize(
    "record",
    [b"", b"\xff", b"null", b"{}", b"[1]", b'["1",[]]', b'[1,["submitted",[]]]', b'[1,["redecide",[]]]'],
)
def test_bytes_that_are_no_event_are_refused(record):
    with pytest.raises(ValueError, match="not an event that recoup wrote"):
        unpack_event(record)


def test_an_unknown_kind_of_event_is_not_taken_for_a_withdrawal():
    with pytest.raises(ValueError, match="not an event that recoup wrote"):
        unpack_event(pack(("reviewed", event(withdrawal()))))


def test_writes_stay_apart_from_the_table_and_only_stored_keys_get_a_tombstone():
    table = {b'["old"]': pack(1)}
    state = State(table.get)
    state.put(("new",), 2)
    assert (state.get(("old",)), state.get(("new",))) == (1, 2)
    state.delete(("old",))
    state.delete(("new",))
    assert (state.get(("old",)), state.writes, table) == (None, {b'["old"]': None}, {b'["old"]': pack(1)})


@pytest.mark.parametrize("length", [0, 1, 64, 65, 128, 129])
def test_a_roll_gives_back_every_item_in_order_in_bounded_pages(length):
    state, key, items = State({}.get), ("roll",), [str(number) for number in range(length)]
    for item in items:
        roll = load_list(state, key)
        append(state, key, roll, item)
        state.put(key, roll)
    pages, more = [], True
    while more:
        page, more = list_page(state, key, len(pages))
        pages.append(page)
    assert [item for page in pages for item in page] == items
    assert max(map(len, pages)) <= 64
