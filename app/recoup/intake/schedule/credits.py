"""The credits file, and the one packet that each credit is subtracted from."""

from datetime import date
from typing import NamedTuple

from recoup.core.errors import Refusal
from recoup.core.money import format_money
from recoup.core.names import fold, loose_forms
from recoup.core.packet import Credit, Place
from recoup.intake.fields import shown
from recoup.intake.schedule.agreements import Agreements
from recoup.intake.schedule.claims import Note
from recoup.intake.schedule.faults import Faults, where
from recoup.intake.schedule.grouping import Group
from recoup.intake.schedule.table import Record, Table
from recoup.intake.schedule.totals import Summand, check_totals
from recoup.intake.schedule.values import (
    Money,
    Values,
    check_currency,
    currency_of,
    name_of,
    optional_name_of,
    settle_currency,
)

_MAX_NAMED = 5


class CreditRow(NamedTuple):
    place: Place
    supplier: str
    part: str | None
    period_date: date
    reference: str | None
    packet_id: str | None
    money: Money

    def __str__(self) -> str:
        name = f"credit {shown(self.reference)}" if self.reference else "the credit"
        return f"{name} of {shown(self.money.amount.text)}"


class Credits:
    """Raises a `Refusal` that lists the bad rows. Remembers where each credit went, from file to file."""

    def __init__(self, table: Table, values: Values, agreements: Agreements) -> None:
        self._faults, self._values, self._agreements = table.faults, values, agreements
        self._rows = [row for record in table.records if (row := self._read(record))]
        self._joined: dict[Place, str] = {}
        if table.totals and not table.faults:
            summands = [table.faults.attempt(row.place, self._summand, row) for row in self._rows]
            if not table.faults:
                check_totals(table, values, [each for each in summands if each])
        table.faults.raise_any()

    def unjoined(self) -> list[str]:
        return [
            f"{where(row.place)}: {row} joins no packet, so it was not subtracted; "
            "check its supplier, part and period_date"
            for row in self._rows
            if row.place not in self._joined
        ]

    def join(self, groups: list[Group], faults: Faults) -> dict[Place, str]:
        """Adds each credit to its group. Pass the result to `keep` if the schedule is accepted."""
        index, joined = _Index(groups), {}
        for row in self._rows:
            found = index.matching(row, self._home_part(row))
            if found:
                faults.attempt(row.place, self._add, row, found)
                joined[row.place] = found[0].packet_id
            elif row.place not in self._joined:
                index.note_near_miss(row)
        return joined

    def keep(self, joined: dict[Place, str]) -> None:
        self._joined |= joined

    def _read(self, record: Record) -> CreditRow | None:
        place, attempt = record.place, self._faults.attempt
        supplier = attempt(place, name_of, record, "supplier")
        part, reference, packet_id = (
            attempt(place, optional_name_of, record, field) for field in ("part", "reference", "packet_id")
        )
        day = attempt(place, self._values.date_of, record, "period_date")
        money = attempt(place, self._values.money_of, record, "amount")
        units = attempt(place, currency_of, record) or ()
        if not (supplier and day and money):
            return None
        return CreditRow(
            place, supplier, part, day, reference, packet_id, money._replace(units=money.units + units)
        )

    def _summand(self, row: CreditRow) -> Summand:
        agreed = self._agreements.supplier(row.supplier).currencies or self._agreements.currencies
        currency = settle_currency(row.money.units) or next(iter(agreed), "USD")
        return Summand(currency, (self._values.to_cents(row.money, currency),))

    def _home_part(self, row: CreditRow) -> str:
        covers = self._agreements.supplier(row.supplier).covers(row.part) if row.part else []
        return covers[0].part if covers else row.part or ""

    def _add(self, row: CreditRow, found: list[Group]) -> None:
        group = found[0]
        ids = [*(each.packet_id for each in found), self._joined.get(row.place, group.packet_id)]
        if len(distinct := {fold(each): each for each in ids}) > 1:
            named = " and ".join(map(shown, list(distinct.values())[:_MAX_NAMED]))
            raise Refusal("invalid_field", f"{row} could belong to {named}; say which in a packet_id column")
        check_currency(row.money.units, group.currency, f"packet {group.packet_id}", row.money.amount.text)
        cents = self._values.to_cents(row.money, group.currency)
        if cents.rounded:
            text = f"{where(row.place)}: {row} was read as {format_money(cents.cents, group.currency)}."
            group.notes.append(Note("rounded_amount", text))
        group.credits.append(Credit(row.reference, cents.cents))


class _Index:
    def __init__(self, groups: list[Group]) -> None:
        self._by_id = {(fold(group.supplier), fold(group.packet_id)): group for group in groups}
        self._by_part: dict[tuple[str, str], list[Group]] = {}
        self._by_form: dict[str, list[Group]] = {}
        for group in groups:
            for part in {"", *map(fold, {claim.home_part for claim in group.claims})}:
                self._by_part.setdefault((fold(group.supplier), part), []).append(group)
            for form in loose_forms(group.part):
                self._by_form.setdefault(form, []).append(group)

    def matching(self, row: CreditRow, part: str) -> list[Group]:
        supplier = fold(row.supplier)
        if named := self._by_id.get((supplier, fold(row.packet_id or ""))):
            return [named]
        dated = [group for group in self._by_part.get((supplier, fold(part)), ()) if _holds(group, row)]
        if row.packet_id:  # it belongs to another packet, unless these have no ids but derived ones
            return [group for group in dated if not group.claims[0].packet_id]
        return [group for group in dated if fold(group.part) == fold(part)] or dated

    def note_near_miss(self, row: CreditRow) -> None:
        """Warn the packets that two of the credit's supplier, part and date point to."""
        supplier, forms = fold(row.supplier), sorted(loose_forms(row.part or ""))
        same_part = [group for form in forms for group in self._by_form.get(form, ())]
        near = [group for group in same_part if fold(group.supplier) == supplier or _holds(group, row)]
        near = near or [group for group in self._by_part.get((supplier, ""), ()) if _holds(group, row)]
        note = Note(
            "credit_not_joined", f"{where(row.place)}: {row} joins no packet here and was not subtracted."
        )
        for group in near[:_MAX_NAMED]:
            if len(group.notes) < _MAX_NAMED and note not in group.notes:
                group.notes.append(note)


def _holds(group: Group, row: CreditRow) -> bool:
    return group.period.first <= row.period_date <= group.period.last
