"""A packet as it was written, before any policy is applied. Notes are not kept: they decide nothing."""

from datetime import date
from decimal import Decimal
from typing import Annotated, NamedTuple

from recoup.core.domain.kinds import Kind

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
    reference: Annotated[str | None, Kind.NAME]
    effective_from: Annotated[date, Kind.DAY]
    effective_to: Annotated[date, Kind.DAY]
    share_pct: Annotated[Decimal, Kind.PERCENT]
    labour_recoverable: Annotated[bool, Kind.YES_OR_NO]
    notice_window_days: Annotated[int, Kind.DAYS]
    covered_parts: Annotated[tuple[str, ...], Kind.NAMES]
    labour_term: Place


class ClaimLine(NamedTuple):
    claim: Annotated[str, Kind.NAME]
    repair_date: Annotated[date, Kind.EVENT_DAY]
    part: Annotated[str, Kind.NAME]
    parts_cents: Annotated[int, Kind.CENTS]
    labour_cents: Annotated[int, Kind.CENTS]
    notified_date: Annotated[date | None, Kind.EVENT_DAY]
    finding: Annotated[str, Kind.PROSE]
    place: Place
    status: Annotated[str | None, Kind.LABEL] = None
    claim_type: Annotated[str | None, Kind.LABEL] = None


class Credit(NamedTuple):
    reference: Annotated[str | None, Kind.NAME]
    cents: Annotated[int, Kind.CENTS]  # signed as written


class Period(NamedTuple):
    first: date
    last: date


class Oddity(NamedTuple):
    """Something the reader noticed that holds nothing; it becomes a warning on the decision."""

    reason: str
    message: str
    line: int | None = None  # index into the packet's lines


class Packet(NamedTuple):
    """One supplier's claims for one part and period, with the agreement and the credits already received."""

    supplier: Annotated[str, Kind.NAME]
    packet_id: Annotated[str, Kind.NAME]
    part: Annotated[str, Kind.NAME]
    currency: Annotated[str, Kind.CURRENCY]
    period: Period | None
    agreement: Agreement | None
    lines: tuple[ClaimLine, ...]
    credits: tuple[Credit, ...]
    revision: Annotated[int, Kind.REVISION] = 0
    commodity: Annotated[str | None, Kind.NAME] = None
    oddities: tuple[Oddity, ...] = ()
    unread_terms: tuple[str, ...] = ()  # phrases for what could change the money and was not applied


class Withdrawal(NamedTuple):
    """Withdraws a packet: its current revision, unless one is given."""

    supplier: Annotated[str, Kind.NAME]
    packet_id: Annotated[str, Kind.NAME]
    revision: Annotated[int | None, Kind.REVISION] = None
