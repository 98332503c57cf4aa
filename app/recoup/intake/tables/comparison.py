"""One schedule's money under two sets of agreements, and how much of the difference each term makes."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypedDict

from recoup.core.domain.agreement import Agreement
from recoup.core.domain.kinds import declared, stated
from recoup.core.domain.names import fold
from recoup.core.domain.packet import ClaimLine, Packet
from recoup.core.domain.place import Place
from recoup.core.rules.figure import compute_figure
from recoup.core.rules.policy import Policy
from recoup.core.rules.working import Working
from recoup.intake.tables.grouping import Group, latest
from recoup.intake.tables.packing import unread_in
from recoup.intake.tables.unread import phrases

_SWITCHED_WITH = {"distance_unit": "max_distance"}  # alone, either would change what the other means
_CREDITS, _CURRENCY = "credits", "currency"
TERMS = (*Agreement._fields, _CURRENCY, _CREDITS)


class Money(TypedDict):
    recoverable_cents: int
    pending_cents: int


class TermDifference(Money):
    term: str


class Difference(TypedDict):
    """For one supplier in one currency. Its `terms` add up to its `difference`."""

    supplier: str
    currency: str
    current: Money
    compared: Money
    difference: Money
    terms: list[TermDifference]
    not_applied: list[str]  # what could change the money, and is in neither figure


class _Row(NamedTuple):
    group: Group
    working: Working


def compare(current: Iterable[Group], compared: Iterable[Group], policy: Policy) -> list[Difference]:
    """The two are the same rows, each grouped as its own agreements have it."""
    sides = latest(current), latest(compared)
    before, after = (
        {
            w.line.place: _Row(group, w)
            for group in side
            for w in compute_figure(group.packet, policy).workings
        }
        for side in sides
    )
    books: dict[tuple[str, str], _Book] = defaultdict(_Book)
    for side, groups in enumerate(sides):
        for group in groups:
            books[_key(group)].open(group, side)
    together: dict[tuple[Group | None, ...], list[Place]] = defaultdict(list)
    for place in before | after:
        together[tuple(rows[place].group if place in rows else None for rows in (before, after))].append(
            place
        )
    for (old, new), places in together.items():
        was, now = ([rows[place].working for place in places if place in rows] for rows in (before, after))
        _enter(books, old, new, was, now, policy)
    return [book.difference(currency) for (_, currency), book in sorted(books.items())]


class _Book:
    """One supplier's money in one currency."""

    def __init__(self) -> None:
        self.sides: tuple[Counter[str], Counter[str]] = Counter(), Counter()
        self._terms: dict[str, Counter[str]] = defaultdict(Counter)
        self._groups: list[Group] = []

    def open(self, group: Group, side: int) -> None:
        self._groups.append(group)
        credits_cents = sum(abs(credit.cents) for credit in group.credits)
        self.sides[side]["recoverable_cents"] -= credits_cents
        self._terms[_CREDITS]["recoverable_cents"] += -credits_cents if side else credits_cents

    def move(self, term: str, start: Counter[str], end: Counter[str]) -> None:
        self._terms[term].update(end)
        self._terms[term].subtract(start)

    def difference(self, currency: str) -> Difference:
        change = self.sides[1].copy()
        change.subtract(self.sides[0])
        moved = [term for term in TERMS if any(self._terms[term].values())]
        return {
            "supplier": self._groups[0].supplier,
            "currency": currency,
            "current": _published(self.sides[0]),
            "compared": _published(self.sides[1]),
            "difference": _published(change),
            "terms": [{"term": term, **_published(self._terms[term])} for term in moved],
            "not_applied": phrases(set().union(*map(unread_in, self._groups))),
        }


def _enter(
    books: dict[tuple[str, str], _Book],
    old: Group | None,
    new: Group | None,
    was: list[Working],
    now: list[Working],
    policy: Policy,
) -> None:
    """Rows that share a packet under both sets of agreements."""
    for side, (group, workings) in enumerate(((old, was), (new, now))):
        if group:
            books[_key(group)].sides[side].update(_money(workings))
    if old and new and old.currency == new.currency:
        running = _money(was)
        for term, money in _switches(old, new, was, now, policy):
            books[_key(old)].move(term, running, money)
            running = money
    else:
        term = _CURRENCY if old and new else "covered_parts"
        for group, start, end in ((old, was, []), (new, [], now)):
            if group:
                books[_key(group)].move(term, _money(start), _money(end))


def _switches(
    old: Group, new: Group, was: list[Working], now: list[Working], policy: Policy
) -> Iterator[tuple[str, Counter[str]]]:
    """The rows' money as each term is switched in turn. The last is what they really come to."""
    terms, target = old.agreement, new.agreement
    if terms is None or target is None:
        yield "covered_parts", _money(now)
        return
    steps: dict[str, list[str]] = defaultdict(list)
    for name in (field.name for field in declared(Agreement) if field.name != "reference"):
        if getattr(terms, name) != getattr(target, name):
            steps[_SWITCHED_WITH.get(name, name)].append(name)
    # On equal terms, only what other packets bring can differ: the sample, or the cap that is left.
    *first, last = steps or ["technical_factor" if terms.technical_factor else "cap_per_claim_cents"]
    sample = old.sample
    for term in first:
        terms = terms._replace(**{name: getattr(target, name) for name in steps[term]})
        sample = new.sample if term == "technical_factor" else sample
        is_new_cap = terms.cap_per_claim_cents == target.cap_per_claim_cents
        lines = tuple(_with_facts(a, b, is_new_cap) for a, b in zip(was, now, strict=True))
        packet = Packet(
            old.supplier, old.packet_id, old.part, old.currency, None, terms, lines, (), sample=sample
        )
        yield term, _money(compute_figure(packet, policy).workings)
    yield last, _money(now)


def _with_facts(old: Working, new: Working, is_new_cap: bool) -> ClaimLine:
    """Each side read only the facts that its own terms need, and may have tied a reversal to its charge."""
    return old.line._replace(**stated(new.line))._replace(
        claim=(new if new.charge else old).line.claim,
        cap_used_cents=(new if is_new_cap else old).line.cap_used_cents,
    )


def _money(workings: list[Working]) -> Counter[str]:
    return Counter(
        recoverable_cents=sum(each.worth_cents for each in workings if each.counted),
        pending_cents=sum(each.worth_cents for each in workings if each.unsettled),
    )


def _published(money: Counter[str]) -> Money:
    return {"recoverable_cents": money["recoverable_cents"], "pending_cents": money["pending_cents"]}


def _key(group: Group) -> tuple[str, str]:
    return fold(group.supplier), group.currency
