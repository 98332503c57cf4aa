"""When the strong tier reads a finding again, and how its proposals join the cheap tier's."""

from collections.abc import Collection, Sequence

from recoup.core.domain.packet import ClaimLine
from recoup.core.domain.reading import Proposal
from recoup.core.domain.spend import Reason
from recoup.core.findings.guard import fault_in, screen
from recoup.core.model_use.outlook import overrides
from recoup.core.model_use.routing import Route


def escalations(route: Route, accepted: dict[int, Proposal], unheard: Collection[int]) -> dict[int, Reason]:
    """`unheard` are lines that never reached the cheap tier. Its outage must not raise the bill."""
    reasons: dict[int, Reason] = {}
    for line in sorted(route.may_escalate):
        if line in route.for_money:
            reasons[line] = "money"
        elif line in accepted and accepted[line].finding == "unclear":
            reasons[line] = "unclear"
        elif line not in accepted and line not in unheard:
            reasons[line] = "rejected"
    return reasons


def merge(
    cheap: Sequence[Proposal], strong: Sequence[Proposal], lines: Sequence[ClaimLine], floor: float
) -> tuple[Proposal, ...]:
    """One tier speaks for each line. The other's proposals stay only if the guard rejects them."""
    first, second = (screen(proposals, lines, floor).accepted for proposals in (cheap, strong))

    def stays(proposal: Proposal) -> bool:
        line = proposal.line
        if line is None or fault_in(proposal, lines[line].finding, floor):
            return True
        if overrides(second.get(line), first.get(line)):
            return proposal.tier == "strong"
        return proposal.tier == "cheap" or line not in first

    return tuple(
        sorted(filter(stays, (*cheap, *strong)), key=lambda each: (each.line is None, each.line or 0))
    )
