"""What other facts say about a row that does not stand alone, such as one with no currency."""

from collections import defaultdict

from recoup.core.domain.facts import AgreementFact, ClaimFact, Fact, IssuedMemo, SuppliedLine
from recoup.core.domain.money import NO_CURRENCY
from recoup.core.domain.names import fold


class Background:
    """Files are read twice: first to note what they ask of it, then again if they asked anything."""

    def __init__(self) -> None:
        self.has_learnt = False
        self.questions = 0
        self.claims: dict[str, list[SuppliedLine]] = {}  # of every version, for those asked about
        self._agreements: dict[str, dict[str, tuple[str, set[str]]]] = defaultdict(dict)
        self._memos: dict[tuple[str, ...], str] = {}
        self._in_use: dict[str, set[str]] = defaultdict(set)

    def learn(self, fact: Fact) -> None:
        match fact.body:
            case AgreementFact(currency=currency, terms=terms):
                self._agreements[fact.key[0]][fact.key[1]] = currency, set(map(fold, terms.covered_parts))
            case IssuedMemo(currency=currency):
                self._memos[fact.key] = currency
                self._in_use[fact.key[0]].add(currency)
            case ClaimFact(lines=lines):
                self.claims.get(fact.key[0], []).extend(lines)
                for each in lines:
                    self._in_use[fold(each.supplier)] |= {each.currency} - {NO_CURRENCY}
            case None if fact.kind == "agreement":
                self._agreements[fact.key[0]].pop(fact.key[1], None)

    def lines_of(self, claim: str) -> list[SuppliedLine]:
        self.questions += 1
        return self.claims.setdefault(fold(claim), [])

    def agreed_currencies(self, supplier: str, part: str = "") -> set[str]:
        """Of the agreements that list the part, or else of all the supplier's."""
        self.questions += 1
        agreed = self._agreements[fold(supplier)].values()
        return {name for name, parts in agreed if fold(part) in parts} or {name for name, _ in agreed}

    def account_currencies(self, supplier: str, number: str = "") -> set[str]:
        agreed, memo = self.agreed_currencies(supplier), self._memos.get((fold(supplier), fold(number)))
        return {memo} if memo else agreed or self._in_use[fold(supplier)]

    def claim_currencies(self, claim: str, part: str) -> set[str]:
        lines = [each for each in self.lines_of(claim) if fold(part) in ("", fold(each.line.part))]
        stated = {each.currency for each in lines} - {NO_CURRENCY}
        return stated or {name for each in lines for name in self.agreed_currencies(each.supplier, part)}
