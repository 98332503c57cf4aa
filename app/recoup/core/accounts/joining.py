"""One claim's facts, joined into the lines that a supplier's packet would have had."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from recoup.core.accounts.events import Folder
from recoup.core.accounts.folders import remark, waiting_for_claim
from recoup.core.accounts.history import MAX_KEYS, AsOf, FactKey, Version, body_of, stamp_of, standing
from recoup.core.domain.facts import ClaimFact, FactKind
from recoup.core.domain.messages import Question
from recoup.core.domain.names import fold, loose_forms
from recoup.core.domain.packet import ClaimLine
from recoup.core.domain.statements import Gone, Remark
from recoup.core.domain.vocabulary import QuestionReason


@dataclass
class Joined:
    """One part of the claim. Each of its rows states its currency."""

    supplier: str
    rows: list[ClaimLine] = field(default_factory=list)
    facts: list[Version] = field(default_factory=list)
    questions: list[Question] = field(default_factory=list)
    doubted: set[FactKind] = field(default_factory=set)  # the kinds whose facts conflict
    reversed_cents: int = 0
    unread_terms: list[str] = field(default_factory=list)

    def ask(self, reason: QuestionReason, text: str) -> None:
        claim = self.rows[0].claim
        question: Question = {"reason": reason, "message": f"{claim}: {text}", "line": None, "claim": claim}
        if question not in self.questions:
            self.questions.append(question)

    def rest_on(self, tied: list[Version], in_conflict: bool = False) -> None:
        self.facts += [version for version in tied if version not in self.facts]
        if in_conflict or len(tied) > 1:
            stamp = stamp_of(tied[0])
            self.doubted.add(stamp["kind"])
            self.ask(
                "conflicting_facts",
                f"two {stamp['kind']} facts differ, and both are revision {stamp['revision']} recorded "
                f"{stamp['recorded']}. Send the right one with a higher revision.",
            )


@dataclass
class Claim:
    parts: dict[str, Joined] = field(default_factory=dict)  # this supplier's, by folded part
    known: list[Version] = field(default_factory=list)  # its own standing fact, which may be a deletion
    was_corrected: bool = False
    waiting: list[Remark] = field(default_factory=list)

    @property
    def gone(self) -> Gone:
        """Why a line that it once had is not among its parts."""
        return "moved" if any(version["body"] for version in self.known) else "deleted"


def join(folder: Folder, versions: list[Version], as_of: AsOf) -> Claim:
    stands = standing(versions, as_of)
    claim = Claim(known=stands.get(("claim", folder.name), []))
    claim.was_corrected = len({each["digest"] for each in versions if each["key"][0] == "claim"}) > 1
    if not claim.known:
        own = [each for each in versions if each["key"] == ["notice", folder.name, folder.supplier]]
        claim.waiting = waiting_for_claim(own, as_of)
    every_line = _add_rows(claim, folder.supplier)
    if claim.parts:
        _add_notice(claim, stands.get(("notice", folder.name, folder.supplier), []))
        for tied, body in _about(stands, folder.name):
            _add_finding_or_reversal(claim, tied, body, every_line, stands)
    for joined in claim.parts.values() if len(stands) >= MAX_KEYS else ():
        joined.doubted.add("claim")
        joined.ask("conflicting_facts", f"{MAX_KEYS:,} or more facts name this claim. Check their claim ids.")
    return claim


def _add_rows(claim: Claim, supplier: str) -> set[tuple[str, str]]:
    """Returns each supplier and part that the claim has."""
    every_line = set()
    for version in claim.known:
        fact: ClaimFact | None = body_of(version)
        earlier = set(claim.parts)
        for name, currency, line in fact.lines if fact else ():
            every_line.add((fold(name), fold(line.part)))
            if fact and fold(name) == supplier and fold(line.part) not in earlier:
                joined = claim.parts.setdefault(
                    fold(line.part), Joined(name, unread_terms=[*fact.unread_terms])
                )
                joined.rows.append(line._replace(currency=currency))
    for joined in claim.parts.values():
        joined.rest_on(claim.known)
    return every_line


def _add_notice(claim: Claim, tied: list[Version]) -> None:
    if notice := next(filter(None, map(body_of, tied)), None):
        for joined in claim.parts.values():
            joined.rows = [row._replace(notified_date=notice.date) for row in joined.rows]
            joined.rest_on(tied)


def _about(stands: dict[FactKey, list[Version]], claim: str) -> Iterator[tuple[list[Version], Any]]:
    """A reversal's folder also has the versions that name other claims."""
    for key, tied in stands.items():
        if key[0] in ("teardown", "reversal"):
            yield from ((tied, body) for body in map(body_of, tied) if body and fold(body.claim) == claim)


def _add_finding_or_reversal(
    claim: Claim,
    tied: list[Version],
    body: Any,
    every_line: set[tuple[str, str]],
    stands: dict[FactKey, list[Version]],
) -> None:
    kind, named = tied[0]["key"][0], fold(body.part or "")
    is_whole = kind == "reversal" and body.cents is None
    meant = [part for _, part in every_line if named in ("", part)]
    if not meant:
        claim.waiting.append(remark("waiting", tied[0], f"waits for part {body.part} on claim {body.claim}"))
    for part, joined in claim.parts.items():
        if not meant and loose_forms(named) & loose_forms(part):
            joined.ask("missing_fact", f"a {kind} names part {body.part}, which may be this one. Correct it.")
        has_own = any(each["body"] for each in stands.get(("teardown", fold(body.claim), part), ()))
        if part not in meant or (kind == "teardown" and has_own and not named):
            continue
        joined.rest_on(tied)
        if len(meant) > 1 and not is_whole and (kind == "reversal" or len(set(meant)) > 1):
            joined.ask(
                "missing_fact", f"a {kind} does not say which of the claim's parts it is for. Name one."
            )
        elif kind == "teardown":
            joined.rows = [row._replace(finding=body.finding) for row in joined.rows]
        else:
            joined.reversed_cents += sum(map(paid_cents, joined.rows)) if is_whole else body.cents


def paid_cents(row: ClaimLine) -> int:
    return row.parts_cents + row.labour_cents + row.other_cents
