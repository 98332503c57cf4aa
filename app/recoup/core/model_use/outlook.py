"""Whether a reading changes a packet's answer, as far as the packet alone can tell."""

from collections import Counter
from collections.abc import Mapping

from recoup.core.domain.packet import Packet
from recoup.core.domain.reading import Proposal
from recoup.core.domain.vocabulary import Exclusion, Memo, Outcome
from recoup.core.rules.evidence import EXCLUSION_ORDER, weigh
from recoup.core.rules.figure import Figure
from recoup.core.rules.policy import Policy
from recoup.core.rules.station import Facts, sign_of

_QUESTION = "question"


def overrides(later: Proposal | None, earlier: Proposal | None) -> bool:
    """The strong tier's accepted proposal replaces the cheap one's, unless it says less."""
    return later is not None and (earlier is None or later.finding != "unclear")


class Outlook:
    """The register and other packets are not known when a model reads, so this takes them to be no bar."""

    def __init__(self, packet: Packet, figure: Figure, policy: Policy) -> None:
        self._packet, self._figure, self._policy = packet, figure, policy
        self._accepted: dict[int, Proposal] = {}
        self._marks: Counter[str] | None = None  # worked out only if a call is made

    def take(self, accepted: Mapping[int, Proposal]) -> bool:
        """Adds proposals that the guard accepted. True if the exclusion, outcome or memo moves."""
        if self._marks is None:
            self._marks = self._count(list(range(len(self._packet.lines))))
            self._marks[_QUESTION] += sum(credit.cents < 0 for credit in self._packet.credits)
            self._marks[_QUESTION] += len(self._packet.unread_terms)
        before = self._answer(self._marks)
        lines = [line for line, proposal in accepted.items() if overrides(proposal, self._accepted.get(line))]
        self._marks.subtract(self._count(lines))
        self._accepted |= {line: accepted[line] for line in lines}
        self._marks.update(self._count(lines))
        return self._answer(self._marks) != before

    def _count(self, lines: list[int]) -> Counter[str]:
        some = self._figure._replace(workings=[self._figure.workings[line] for line in lines])
        evidence = weigh(self._packet, some, self._accepted, {}, self._policy.trust_model_exclusions)
        marks: Counter[str] = Counter(name for line in evidence.lines for name in line["exclusions"])
        marks[_QUESTION] = len(evidence.questions)
        return marks

    def _answer(self, marks: Counter[str]) -> tuple[Exclusion, Outcome, Memo]:
        exclusion: Exclusion = next((name for name in EXCLUSION_ORDER if marks[name]), "none")
        facts = Facts("active", exclusion, marks[_QUESTION] > 0, sign_of(self._figure.recoverable_cents))
        rule = self._policy.station.rule_for(facts)
        return exclusion, rule.outcome, rule.memo
