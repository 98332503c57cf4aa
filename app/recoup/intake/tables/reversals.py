"""Which charge each negative row takes back, and the later rows that may replace one."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator

from recoup.core.domain.names import fold
from recoup.intake.tables.claims import Claim
from recoup.intake.tables.ids import bare_id, ids_in
from recoup.intake.tables.unread import Unread

_MARK = r"reversal|rev|rv|storno|st|credit|cr|cn|cm|adj|void|can|r|c|x|s"
MARKED_IDS = (
    re.compile(rf"(.*[0-9])[\W_]*(?:{_MARK})[\W_]*[0-9]?"),
    re.compile(rf"(.+?)[\W_]+(?:{_MARK})[\W_]*[0-9]?"),
    re.compile(rf"(?:reversal of|{_MARK})[\W_]*(.+)"),
    re.compile(r"(.*[0-9]{2}|.*[\W_].*[0-9])[\W_]+(?:[0-9]{1,2}|[a-z])"),
)
_OUTSIDE = "a negative row outside this packet that may reverse one of its claims"
_CANCELS = re.compile(r"cancel|void|storn|withdrawn|(?:rejected|denied)$")
_CODE = re.compile(r"[\w ]*")


class _Charges:
    """Positive rows, by all that a reversal may know of them."""

    def __init__(self, claims: Iterable[Claim]) -> None:
        self._found: dict[Hashable, Claim] = {}
        self._alike: dict[Hashable, Claim] = {}
        self._of_part: dict[Hashable, list[Claim]] = {}
        for claim in claims:
            if claim.charges:
                for key in _keys(claim, bare_id(claim.line.claim), 1):
                    self._found.setdefault(key, claim)
                self._of_part.setdefault(_subject(claim), []).append(claim)
                self._alike.setdefault(_likeness(claim, 1), claim)
                self._alike.setdefault((bare_id(claim.line.claim), fold(claim.line.part)), claim)

    def __bool__(self) -> bool:
        return bool(self._found)

    def named_by(self, reversal: Claim) -> Claim | None:
        """The one with its id, or the id that it names or is made from. Of several, the likeliest."""
        keys = (key for name in _names(reversal) for key in _keys(reversal, name, -1))
        return next((self._found[key] for key in keys if key in self._found), None)

    def mirrored_by(self, reversal: Claim) -> Claim | None:
        """One with the opposite amounts, or with its id and part if its supplier may be misspelt."""
        names = () if reversal.supplier.is_known else _names(reversal)
        keys = [_likeness(reversal, -1), *((name, fold(reversal.line.part)) for name in names)]
        return next((self._alike[key] for key in keys if key in self._alike), None)

    def last_before(self, reversal: Claim) -> Claim | None:
        """The latest of its supplier and part, in an earlier packet."""
        earlier = (
            each
            for each in self._of_part.get(_subject(reversal), ())
            if each.line.repair_date <= reversal.line.repair_date and each.home != reversal.home
        )
        return max(earlier, key=lambda each: each.line.repair_date, default=None)


def link_reversals(schedules: list[list[Claim]]) -> list[list[Claim]]:
    """Each schedule's claims, once every reversal has joined its charge, which may be in another."""
    everyone = [claim for claims in schedules for claim in claims]
    _ask_about_repeats(everyone)
    if not any(claim.reverses for claim in everyone):
        return schedules
    anywhere = _Charges(everyone)
    for claims in schedules:
        own = _Charges(claims)
        for reversal in (claim for claim in claims if claim.reverses):
            _link(reversal, own, anywhere)
    _ask_about_leftovers(everyone, anywhere)
    schedule_of = {claim: at for at, claims in enumerate(schedules) for claim in claims}
    linked: list[list[Claim]] = [[] for _ in schedules]
    for claim in sorted(everyone, key=lambda each: schedule_of[each] != schedule_of[each.charge or each]):
        linked[schedule_of[claim.charge or claim]].append(claim)
    return linked


def _link(reversal: Claim, own: _Charges, anywhere: _Charges) -> None:
    marks = reversal.marks
    if charge := own.named_by(reversal) or anywhere.named_by(reversal):
        reversal.charge = charge
        # The decision ties the two by their claim id, so a reversal that would fare otherwise takes it.
        if fold(reversal.line.claim) != fold(charge.line.claim) and _standing(reversal) != _standing(charge):
            reversal.line = reversal.line._replace(claim=charge.line.claim)
    elif charge := own.mirrored_by(reversal) or anywhere.mirrored_by(reversal):
        if charge.home != reversal.home:
            charge.ask(Unread(_OUTSIDE, f"{reversal.line.claim} of {reversal.line.repair_date}"))
    elif reversal.is_negated and marks.signed_by and (marks.is_reversal or not own):
        # The mark may be on the charge itself, or the ledger may hold charges as credits.
        subject = f"{marks.signed_by.subject}, read as taking back a charge that is not here"
        reversal.ask(marks.signed_by._replace(subject=subject))


def _ask_about_leftovers(claims: list[Claim], charges: _Charges) -> None:
    """A negative row that its own packet cannot absorb takes back something that is drafted elsewhere."""
    cents: Counter[Hashable] = Counter()
    for claim in claims:
        cents[(claim.charge or claim).home] += claim.line.parts_cents + claim.line.labour_cents
    loose = {c.home: c for c in claims if c.reverses and not c.charge and cents[c.home] < 0}
    for reversal in loose.values():
        if not charges.mirrored_by(reversal) and (charge := charges.last_before(reversal)):
            charge.unread += (Unread(_OUTSIDE, f"{reversal.line.claim} of {reversal.line.repair_date}"),)


def _ask_about_repeats(claims: list[Claim]) -> None:
    """The decision finds a claim that is charged twice, but not under another spelling, status or finding."""
    first: dict[Hashable, Claim] = {}
    for claim in claims:
        line = claim.line
        key = _subject(claim), bare_id(line.claim)
        earlier = first.setdefault(key, claim)
        if claim.reverses or not earlier.charges or _CANCELS.match(fold(earlier.marks.status or "")):
            first[key] = claim
        elif earlier is not claim:
            if _CANCELS.match(fold(claim.marks.status or "")):
                earlier.ask(Unread("a later row that may cancel a claim", claim.marks.status or ""))
            elif claim.amounts != earlier.amounts or claim.marks.status != earlier.marks.status:
                continue
            elif fold(line.claim) != fold(earlier.line.claim):
                claim.ask(Unread("a claim that may be listed twice", f"also as {earlier.line.claim}"))
            elif _code(claim) != _code(earlier):
                earlier.ask(Unread("a later row that gives a claim another finding", line.finding))


def _subject(claim: Claim) -> Hashable:
    return fold(claim.supplier.name), fold(claim.home_part)


def _code(claim: Claim) -> str:
    return str(_CODE.findall(fold(claim.line.finding))[0].strip())


def _standing(claim: Claim) -> Hashable:
    if claim.line.currency or (claim.cover and claim.cover.terms.has_options):
        return id(claim)  # its worth is a proportion of its charge's
    days = (claim.line.notified_date - claim.line.repair_date).days if claim.line.notified_date else -1
    in_time = claim.cover is not None and 0 <= days <= claim.cover.terms.notice_window_days
    code = _code(claim)
    return claim.home, claim.cover, code, claim.marks.status, claim.marks.claim_type, in_time or id(claim)


def _names(reversal: Claim) -> Iterator[str]:
    own = fold(reversal.line.claim)
    if reversal.original_claim:
        yield bare_id(reversal.original_claim)
    yield bare_id(own)
    yield from (bare_id(found[1]) for pattern in MARKED_IDS if (found := pattern.fullmatch(own)))
    yield from ids_in(reversal.line.finding)
    # In another column, a bare number is as likely a mileage.
    yield from (name for name in ids_in(reversal.line.place.quote) if not name[0].isdigit())


def _likeness(claim: Claim, sign: int) -> Hashable:
    return (
        fold(claim.supplier.name),
        fold(claim.home_part),
        sign * claim.line.parts_cents,
        sign * claim.line.labour_cents,
        claim.line.currency,
    )


def _keys(claim: Claim, name: str, sign: int) -> list[Hashable]:
    """From the most exact to the least."""
    supplier, likeness = fold(claim.supplier.name), _likeness(claim, sign)
    return [
        (name, likeness, claim.home),
        (name, likeness),
        (name, claim.home),
        (name, supplier, fold(claim.home_part)),
        (name, supplier),
    ]
