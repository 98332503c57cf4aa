"""One claim line on its way through the rules."""

from dataclasses import dataclass, field

from recoup.core.domain.packet import ClaimLine
from recoup.core.domain.vocabulary import FindingClass, LineExclusion, QuestionReason
from recoup.core.findings.codes import Coding

ClaimKey = tuple[str, str]  # folded claim id and part; with a supplier, one claim


@dataclass(slots=True)
class Working:
    index: int
    line: ClaimLine
    key: ClaimKey
    code: FindingClass | None  # the teardown's own
    reviewed_as: FindingClass | None
    coding: Coding  # the one in force
    exclusions: list[LineExclusion] = field(default_factory=list)  # any one keeps it out of the figure
    unsettled: list[QuestionReason] = field(default_factory=list)  # each keeps it out until it is answered
    parts_share_cents: int = 0
    labour_share_cents: int = 0
    labour_barred: bool = False
    near_part: str | None = None  # the covered part that this line's nearly matches
    charge: "Working | None" = None  # the line that this one reverses
    reversed_cents: int = 0  # of what was paid for this one
    stray: bool = False  # a reversal that cannot be squared with the charges
    counted: bool = False

    @property
    def worth_cents(self) -> int:
        return self.parts_share_cents + self.labour_share_cents

    @property
    def paid_cents(self) -> int:
        return self.line.parts_cents + self.line.labour_cents

    @property
    def is_charge(self) -> bool:
        return self.line.parts_cents > 0 or self.line.labour_cents > 0

    @property
    def gives_back(self) -> bool:
        return self.line.parts_cents < 0 or self.line.labour_cents < 0

    @property
    def is_reversal(self) -> bool:
        return self.gives_back and not self.is_charge

    @property
    def is_live(self) -> bool:
        """A charge that was not wholly reversed."""
        return self.is_charge and not 0 < self.paid_cents <= self.reversed_cents

    @property
    def is_open(self) -> bool:
        """Nothing keeps it out of the figure."""
        return not (self.exclusions or self.unsettled)
