"""Where each cent of the paid cost went. Pure functions of a decision."""

from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from recoup.core.domain.messages import Decision, DecisionLine

LineStatus = Literal["counted", "pending", "excluded"]


class Reconciliation(NamedTuple):
    """In cents. `paid` is the sum of the other five."""

    paid: int = 0
    oem_share: int = 0
    excluded: int = 0
    pending: int = 0
    credited: int = 0
    recoverable: int = 0


def total(parts: Iterable[Reconciliation]) -> Reconciliation:
    return Reconciliation(*map(sum, zip(*parts, strict=True)))


def reconcile(decision: Decision) -> Reconciliation:
    lines = total(split for _, _, split in reconcile_lines(decision))
    credited, recoverable = decision["credits_cents"], decision["recoverable_cents"]
    # What a later release's terms take off the whole packet stays with the OEM.
    oem_share = lines.oem_share + lines.recoverable - credited - recoverable
    return lines._replace(oem_share=oem_share, credited=credited, recoverable=recoverable)


def reconcile_credit(cents: int) -> Reconciliation:
    """As in the figure, a negative credit is subtracted as if positive."""
    return Reconciliation(credited=abs(cents), recoverable=-abs(cents))


def reconcile_lines(decision: Decision) -> Iterator[tuple[DecisionLine, LineStatus, Reconciliation]]:
    """Each line before credits, which belong to the packet."""
    uncoded = {asked["line"] for asked in decision["open_questions"] if asked["reason"] == "uncoded_finding"}
    for line in decision["lines"]:
        status = _status(line, line["index"] in uncoded)
        yield line, status, _split(line, status)


def _status(line: DecisionLine, awaits_code: bool) -> LineStatus:
    if line["counted"]:
        return "counted"
    # An exclusion that only a model read leaves the line pending while its question is open.
    if awaits_code or line["pending_cents"] or set(line["exclusions"]) <= {"labour_not_recoverable"}:
        return "pending"
    return "excluded"


def _split(line: DecisionLine, status: LineStatus) -> Reconciliation:
    paid = line["parts_cents"] + line["labour_cents"]
    if status == "excluded":
        return Reconciliation(paid, excluded=paid)
    barred = line["labour_cents"] if "labour_not_recoverable" in line["exclusions"] else 0
    return Reconciliation(
        paid,
        oem_share=paid - barred - line["parts_share_cents"] - line["labour_share_cents"],
        excluded=barred,
        pending=line["pending_cents"],
        recoverable=line["recoverable_cents"],
    )
