"""The quote guard: a proposal counts only if its words are really in the finding that it names."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from recoup.core.domain.names import PLAIN_DASHES
from recoup.core.domain.packet import ClaimLine
from recoup.core.domain.reading import Proposal
from recoup.core.domain.vocabulary import ProposalFault, ProposedClass
from recoup.core.findings.masking import mask

_PLAIN_MARKS = str.maketrans(
    {
        **dict.fromkeys("‘’‚‛′", "'"),
        **dict.fromkeys("“”„‟″«»", '"'),
        **PLAIN_DASHES,
    }
)


class Screened(NamedTuple):
    accepted: dict[int, Proposal]  # by line
    rejected: list[tuple[Proposal, ProposalFault]]


def screen(proposals: Sequence[Proposal], lines: Sequence[ClaimLine], floor: float) -> Screened:
    rejected: list[tuple[Proposal, ProposalFault]] = []
    if not proposals:
        return Screened({}, rejected)
    passed: dict[int, dict[ProposedClass, Proposal]] = defaultdict(dict)
    for proposal in proposals:
        if proposal.line is None or not 0 <= proposal.line < len(lines):
            rejected.append((proposal._replace(line=None), "unknown_line"))
        elif fault := fault_in(proposal, lines[proposal.line].finding, floor):
            rejected.append((proposal, fault))
        else:
            passed[proposal.line].setdefault(proposal.finding, proposal)
    accepted = {}
    for line, by_class in sorted(passed.items()):
        if len(by_class) == 1:
            [accepted[line]] = by_class.values()
        else:
            rejected += [(proposal, "contradictory") for proposal in by_class.values()]
    return Screened(accepted, rejected)


def fault_in(proposal: Proposal, finding: str, floor: float) -> ProposalFault | None:
    quote = _plain(proposal.quote)
    has_words = any(character.isalnum() for character in quote)
    # The model saw the masked text, so it may fairly quote a mask.
    if not has_words or (quote not in _plain(finding) and quote not in _plain(mask(finding))):
        return "quote_not_found"
    return None if proposal.confidence >= floor else "low_confidence"


def _plain(text: str) -> str:
    return " ".join(text.translate(_PLAIN_MARKS).split())
