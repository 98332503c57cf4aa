"""Which parts an agreement covers, and from when."""

from datetime import date
from functools import cached_property

from recoup.core.domain.agreement import Agreement
from recoup.core.domain.names import fold, loose_forms


class Coverage:
    def __init__(self, agreement: Agreement) -> None:
        self._agreement = agreement
        self._from = dict.fromkeys(map(fold, agreement.covered_parts), date.min)
        waiting = list(self._from) if agreement.successors else []
        while waiting:  # a chain is covered from the day of its latest link
            replaced = waiting.pop()
            for each in agreement.successors:
                day, part = max(each.from_, self._from[replaced]), fold(each.part)
                if fold(each.replaces) == replaced and (part not in self._from or day < self._from[part]):
                    self._from[part] = day
                    waiting.append(part)

    def holds(self, day: date) -> bool:
        return self._agreement.effective_from <= day <= self._agreement.effective_to

    def covers(self, folded_part: str, day: date) -> bool:
        """Whatever the agreement's own dates."""
        return folded_part in self._from and self._from[folded_part] <= day

    def near_match(self, part: str, day: date) -> str | None:
        """A covered part that differs only by leading zeros, spaces or punctuation."""
        near = (self._loose[form] for form in sorted(loose_forms(part)) if form in self._loose)
        return next((name for name in near if self.covers(fold(name), day)), None)

    @cached_property
    def _loose(self) -> dict[str, str]:
        names = (*(each.part for each in self._agreement.successors), *self._agreement.covered_parts)
        return {form: name for name in names for form in loose_forms(name)}
