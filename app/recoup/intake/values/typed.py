"""One reader of typed text for each kind of field, for spreadsheets and text packets alike."""

import re
from collections.abc import Callable, Iterable, Iterator
from datetime import date
from decimal import Decimal
from typing import Any, NamedTuple, Protocol

from recoup.core.domain.agreement import Agreement, DistanceUnit, Successor
from recoup.core.domain.kinds import Declared, Kind, declared
from recoup.core.domain.packet import MAX_NAME_CHARS
from recoup.core.errors import Refusal
from recoup.intake.values import fields
from recoup.intake.values.amounts import parse_amount
from recoup.intake.values.currencies import read_currency
from recoup.intake.values.dates import DATE_PATTERN, check_event_date, is_no_date
from recoup.intake.values.fields import DASHES, NO, YES, read_name, shown
from recoup.intake.values.options import Option, option_called, option_of

_MAX_CHARS = 100_000
_BLANK = re.compile(rf"[{DASHES}\s]*|n/?a|n\.a\.|none|null|not applicable")
_NO_LIMIT = re.compile(r"no|unlimited|uncapped|no (?:limit|cap|max(?:imum)?)")
_MEASURE = re.compile(
    r"(?:(?:up to|max\.?|maximum|at most) )?([-+.,0-9](?:[0-9.,'’]| (?=[0-9]))*+) ?(.*?)\.?"
)
_DISTANCE_UNIT = re.compile(r"(?<![a-z])(?:mi|miles?|kms?|kilomet(?:re|er)s?)(?![a-z])")
_YEARS = re.compile(r"(?<![a-z])(?:y|yrs?|years?)(?![a-z])")
_MONTHS = re.compile(r"(?:calendar )?(?:m|mos?|mths?|months?|mis)")
_FROM_SERVICE = re.compile(r" ?(?:in service|(?:from|after) (?:the )?in.service(?: date)?)$")
_PER = re.compile(r" ?(?:/ ?|(?:per|an?) )(?:(h|hr|hour)|claim)\.?$", re.IGNORECASE)
_ON_PARTS = re.compile(r"\W*(?:(?:on|of) (?:the )?parts(?: cost)?\W*)?")
_SEPARATOR = re.compile(r"[,;|\n\t]|  | and ")
_SUCCESSOR = re.compile(
    rf"([^,;]{{1,200}}?) (?:replaces|supersedes) ([^,;]{{1,200}}?),? (?:from|since|as of) ({DATE_PATTERN})"
    r"(?:[,;. ]+(?:and )?|$)",
    re.IGNORECASE,
)
_MEMBER = re.compile(r"([0-9]{4} ?Q[1-4])|[0-9]+(?:[.,][0-9]+)?(?: ?%| pct\b)?", re.IGNORECASE)


class Written(NamedTuple):
    option: Option
    heading: str  # or label, which may give the unit
    text: str
    line: int | None = None  # of a text packet
    is_number: bool = False  # a workbook's, so a point in it marks decimals


class Style(Protocol):
    """How one input writes its money and dates."""

    @property
    def decimal_mark(self) -> str | None: ...

    def cents(self, written: Written) -> int: ...

    def day(self, written: Written) -> date: ...


def read_options(shape: Any, cells: Iterable[Written], style: Style) -> dict[str, Any]:
    """The optional fields that the cells state, by name. Raises `Refusal`."""
    found: dict[tuple[str | None, str], tuple[Any, Written]] = {}
    for written in (each for each in cells if not is_blank(each)):
        for key, value in _entries(shape, written, style):
            earlier, first = found.setdefault(key, (value, written))
            if written.option.field.kind is Kind.GROUPS:
                found[key] = tuple(dict.fromkeys(earlier + value)), first
            elif earlier != value:
                both = " and ".join(
                    f"{shown(each.heading)} ({shown(each.text)})" for each in (first, written)
                )
                raise Refusal("invalid_field", f"{both} disagree on {key[1]}; keep one", written.line)
    values = {name: value for (group, name), (value, _) in found.items() if group is None}
    for field in declared(shape):
        if field.kind is Kind.GROUP:
            members = {name: value for (group, name), (value, _) in found.items() if group == field.name}
            if (group := _group(field, values.pop(field.name, None), members)) is not None:
                values[field.name] = group
    return values


def read_terms(cells: Iterable[Written], style: Style) -> tuple[dict[str, Any], list[str]]:
    """An agreement's optional terms, and the limits of 0 that were left out: systems write 0 for none."""
    values = read_options(Agreement, cells, style)
    zeros = [field for field in declared(Agreement) if field.nullable and values.get(field.name) == 0]
    for field in zeros:
        del values[field.name]
    return values, [f"a {field.called.label.lower()} of 0, which was taken to mean none" for field in zeros]


def is_blank(written: Written) -> bool:
    field, word = written.option.field, written.text[:100].lower().strip()
    if field.kind is Kind.EVENT_DAY:
        return is_no_date(word)
    says_no = field.kind not in (Kind.YES_OR_NO, Kind.GROUP, Kind.PROSE) and _NO_LIMIT.fullmatch(word)
    return bool(_BLANK.fullmatch(word) or (says_no and (word == "no" or field.kind is not Kind.PERCENT)))


def read_value(written: Written, style: Style) -> Any:
    try:
        if len(written.text) > _MAX_CHARS:
            raise Refusal("too_large", "it is too long; shorten it")
        return _READERS[written.option.field.kind](written, style)
    except Refusal as refusal:
        raise Refusal(refusal.reason, f"{shown(written.heading)}: {refusal.cause}", written.line) from None


def _entries(shape: Any, written: Written, style: Style) -> Iterator[tuple[tuple[str | None, str], Any]]:
    """A cell's own value, with the unit or the members that it names."""
    field, group = written.option.field, written.option.group
    value = read_value(written, style)
    if isinstance(value, dict):
        yield from (((field.name, name), member) for name, member in value.items())
        value = True
    yield (group and group.name, field.name), value
    if _is_distance(field) and "distance_unit" in shape._fields:
        units = _DISTANCE_UNIT.findall(f"{written.heading} {written.text}".lower())
        yield from (((None, "distance_unit"), fields.read_choice(unit, DistanceUnit)) for unit in units)


def _group(field: Declared, is_on: bool | None, members: dict[str, Any]) -> Any:
    group = field.of(**members)
    says_more = group != field.of() and any(members.values())
    if is_on is False and says_more:
        raise Refusal("invalid_field", f"{field.key} is no, but {' and '.join(members)} is given; keep one")
    if is_on is None and members and not says_more and field.name != "shares":  # whose zeros change nothing
        cause = f"{' and '.join(members)} alone does not say whether there is a {field.key}"
        raise Refusal("invalid_field", f"{cause}; add '{field.called.label}', with yes or no")
    return group if is_on or (is_on is None and group != field.of()) else None


def _is_distance(field: Declared) -> bool:
    return field.kind is Kind.QUANTITY and field.name.endswith("distance")


def _not(written: Written, what: str, example: str) -> Refusal:
    return Refusal("invalid_field", f"{shown(written.text)} is not {what}; write it like {example}")


def _measure(written: Written, style: Style, *, is_whole: bool) -> tuple[Decimal, str]:
    """A number and the words after it. In one that is usually whole, 36,000 has no decimals."""
    match = _MEASURE.fullmatch(" ".join(written.text[:200].lower().split()))
    amount = match and parse_amount(match[1])
    if not match or not amount:
        raise _not(written, "a number", "12.5")
    point, comma = amount.with_point, None if written.is_number else amount.with_comma
    digits = point or comma or (0, 0)
    if point and comma and point != comma:
        mark, with_decimals, whole = (".", point, comma) if point[1] else (",", comma, point)
        if mark == style.decimal_mark if is_whole else mark != (style.decimal_mark or "."):
            cause = f"{shown(match[1])} could have thousands or decimals"
            raise Refusal("invalid_field", f"{cause}; for thousands drop the {mark!r}, for decimals add a 0")
        digits = whole if is_whole else with_decimals
    return Decimal(f"{'-' * amount.negative}{digits[0]}E-{digits[1]}"), match[2]


def _quantity(written: Written, style: Style) -> Decimal:
    is_distance = _is_distance(written.option.field)
    number, unit = _measure(written, style, is_whole=is_distance)
    if unit and not (_DISTANCE_UNIT.fullmatch(unit) if is_distance else re.fullmatch("h|hrs?|hours?", unit)):
        raise _not(written, "one number", "36,000 mi" if is_distance else "2.5")
    return fields.check_quantity(number)


def _rate(written: Written, style: Style) -> Decimal:
    number, unit = _measure(written, style, is_whole=False)
    if unit:
        raise _not(written, "one number", "0.92")
    return fields.check_rate(number)


def _whole(written: Written, number: Decimal, most: int) -> int:
    if not 0 <= number <= most or number != int(number):
        raise _not(written, f"a whole number from 0 to {most:,}", "36")
    return int(number)


def _count(written: Written, style: Style) -> int:
    number, unit = _measure(written, style, is_whole=True)
    if unit not in ("", "parts", "teardowns", "analysed", "analyzed"):
        raise _not(written, "a count", "5")
    return _whole(written, number, fields.MAX_COUNT)


def _months(written: Written, style: Style) -> int:
    number, unit = _measure(written, style, is_whole=False)
    unit = _FROM_SERVICE.sub("", unit)
    if unit and not (_MONTHS.fullmatch(unit) or _YEARS.fullmatch(unit)):
        raise _not(written, "months or years alone", "36 months")
    in_years = _YEARS.search(unit or written.heading.lower())
    return _whole(written, number * 12 if in_years else number, fields.MAX_MONTHS)


def without_per(written: Written) -> Written:
    """`$95/h` as `$95`. A limit for a claim is not one for an hour, nor the other way round."""
    per = _PER.search(written.text[-40:])
    fits = per and bool(per[1]) != ("claim" in written.option.name)
    return written._replace(text=written.text.removesuffix(per[0])) if per and fits else written


def _limit(written: Written, style: Style) -> int:
    cents = style.cents(without_per(written))
    if cents < 0:
        raise _not(written, "a limit, as it is negative", "95.00")
    return cents


def _percent(written: Written, _: Style) -> Decimal:
    if not _ON_PARTS.fullmatch(fields.remark_in(written.text)):
        raise _not(written, "one percentage", "15%")
    return fields.read_share(written.text)


def _yes_or_no(written: Written, _: Style) -> bool:
    word = written.text.lower().removesuffix(".")
    if word not in YES | NO:
        raise _not(written, "a clear yes or no", "yes")
    return word in YES


def _names(written: Written, _: Style) -> tuple[str, ...]:
    text = written.text.removesuffix(".").removesuffix(" only")
    if re.search(r"[()]|\b(?:all|any|except\w*|excl\w*|not?|but|see)(?!\S)", text, re.IGNORECASE):
        raise _not(written, "a plain list", "warranty, extended")
    return tuple(read_name(name, "a name") for name in _SEPARATOR.split(text) if name.strip())


def _members(written: Written, style: Style) -> dict[str, Any]:
    """Such as `no fault found 50%, not analysed 40%` or `21 analysed, 11 supplier defect`."""
    field = written.option.field
    among = tuple(option_of(member, field) for member in declared(field.of))
    members: dict[str, Any] = {}
    for piece in re.split(r"[;\n]|,(?![0-9])", re.sub(r"(?i)^yes\W+", "", written.text.removesuffix("."))):
        value = _MEMBER.search(piece)
        label = value and (piece.replace(value[0], "", 1).strip() or ("quarter" if value[1] else ""))
        option = option_called(label, among) if label else None
        if not (value and option) or option.field.name in members:
            known = ", ".join(each.field.called.label.lower() for each in among)
            cause = f"{shown(piece)} is not understood; name each once with its value, from: {known}"
            raise Refusal("invalid_field", cause)
        text = value[0].upper().replace(" ", "") if value[1] else value[0]
        members[option.field.name] = read_value(Written(option, option.name, text), style)
    return members


def _switch_or_members(written: Written, style: Style) -> bool | dict[str, Any]:
    has_members = re.search("[0-9]", written.text) and re.search("[a-z]", written.text, re.IGNORECASE)
    return _members(written, style) if has_members else _yes_or_no(written, style)


def _groups(written: Written, style: Style) -> tuple[Any, ...]:
    shape = written.option.field.of
    if shape is Successor:
        return tuple(_successors(written, style))
    members = _members(written, style)
    if lacking := [each.key for each in declared(shape) if not each.optional and each.name not in members]:
        raise Refusal("missing_field", f"it gives no {' or '.join(lacking)}; add it")
    return (shape(**members),)


def _successors(written: Written, style: Style) -> Iterator[Successor]:
    text, at = " ".join(written.text.split()), 0
    for _ in range(fields.MAX_GROUPS):
        if not (found := _SUCCESSOR.match(text, at)):
            break
        day = style.day(written._replace(text=found[3]))
        yield Successor(read_name(found[1], "the new part"), read_name(found[2], "the old part"), day)
        at = found.end()
    if at < len(text):
        raise _not(written._replace(text=text[at:]), "a successor", "NEW replaces OLD from 2026-04-15")


_READERS: dict[Kind, Callable[[Written, Style], Any]] = {
    Kind.NAME: lambda written, _: read_name(written.text, "the value"),
    Kind.NAMES: _names,
    Kind.LABEL: lambda written, _: " ".join(written.text[:MAX_NAME_CHARS].split()),
    Kind.PROSE: lambda written, _: written.text.strip(),
    Kind.DAY: lambda written, style: style.day(written),
    Kind.EVENT_DAY: lambda written, style: check_event_date(style.day(written), "the date"),
    Kind.DAYS: lambda written, _: fields.read_notice_window(written.text),
    Kind.MONTHS: _months,
    Kind.COUNT: _count,
    Kind.QUANTITY: _quantity,
    Kind.RATE: _rate,
    Kind.CENTS: lambda written, style: style.cents(written),
    Kind.LIMIT: _limit,
    Kind.PERCENT: _percent,
    Kind.YES_OR_NO: _yes_or_no,
    Kind.CURRENCY: lambda written, _: read_currency(written.text),
    Kind.REVISION: lambda written, _: fields.read_revision(written.text),
    Kind.CHOICE: lambda written, _: fields.read_choice(written.text, written.option.field.of),
    Kind.GROUP: _switch_or_members,
    Kind.GROUPS: _groups,
}
