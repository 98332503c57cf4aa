"""A packet as it was written, before any policy is applied. Notes are not kept: they decide nothing."""

from datetime import date
from decimal import Decimal
from typing import NamedTuple

MAX_PACKET_BYTES = 4 * 1024 * 1024
MAX_PACKET_LINES = 10_000
MAX_NAME_CHARS = 200  # suppliers, packet ids, claims, parts and references
MAX_REVISION = 2**31 - 1


class Place(NamedTuple):
    """Where something stands in its source: `text[start:end] == quote`, on 1-based `line`.

    A schedule's row has `file`, `sheet` and `row` instead.
    """

    quote: str
    start: int | None = None
    end: int | None = None
    line: int | None = None
    file: str | None = None
    sheet: str | None = None
    row: int | None = None


class Agreement(NamedTuple):
    reference: str | None
    effective_from: date
    effective_to: date
    share_pct: Decimal
    labour_recoverable: bool
    notice_window_days: int
    covered_parts: tuple[str, ...]
    labour_term: Place


class ClaimLine(NamedTuple):
    claim: str
    repair_date: date
    part: str
    parts_cents: int
    labour_cents: int
    notified_date: date | None
    finding: str
    place: Place


class Credit(NamedTuple):
    reference: str | None
    cents: int  # signed as written


class Period(NamedTuple):
    first: date
    last: date


class Oddity(NamedTuple):
    """Something the reader noticed that holds nothing; it becomes a warning on the decision."""

    reason: str
    message: str
    line: int | None = None  # index into the packet's lines


class Packet(NamedTuple):
    supplier: str
    packet_id: str
    part: str
    currency: str
    period: Period | None
    agreement: Agreement | None
    lines: tuple[ClaimLine, ...]
    credits: tuple[Credit, ...]
    revision: int = 0
    commodity: str | None = None
    oddities: tuple[Oddity, ...] = ()


class Withdrawal(NamedTuple):
    supplier: str
    packet_id: str
    revision: int | None = None  # None: whichever revision was current when this was sent
