"""All that one item of an account comes to: a claim, a credit or a write-off. An account is their sum."""

from datetime import date, timedelta
from typing import NamedTuple

from recoup.core.accounts.billing import claim_billings, payment_billings
from recoup.core.accounts.books import Books, Sums
from recoup.core.accounts.events import Folder
from recoup.core.accounts.joining import Claim, join
from recoup.core.accounts.lines import account_line
from recoup.core.accounts.valuing import Valuation, value
from recoup.core.domain.statements import AccountLine, Gone, Remark
from recoup.core.store.state import Key

NOTICE_WARNING = timedelta(days=14)
_DAY = timedelta(days=1)


class Reckoning(NamedTuple):
    lines: dict[str, AccountLine]  # by folded part
    sums: Sums
    remarks: list[Remark]
    watches: set[Key]  # the lists that say when to reckon it again
    valuation: Valuation
    gone: Gone = "deleted"  # what became of any line that it had before


def reckon(folder: Folder, books: Books) -> Reckoning:
    if folder.kind != "claim":
        paid = payment_billings(folder, books)
        return _counted(Reckoning({}, paid.sums, paid.remarks, paid.watches, Valuation()))
    contents = books.folders.get(folder) or {"versions": []}
    claim = join(folder, contents["versions"], books.days.as_of)
    billings = claim_billings(folder, contents, books)
    if claim.parts and not billings.parts:
        _ask_if_billed_as_another(folder, claim, books)
    valuation = value(folder, claim.parts, contents, books)
    lines = {
        part: account_line(
            folder,
            part,
            claim,
            valuation.parts.get(part),
            billings.parts.get(part, []),
            billings.doubts,
            books,
        )
        for part in sorted(valuation.parts.keys() | billings.parts.keys())
    }
    billings.sums.update(valuation.sums)
    watches = billings.watches | valuation.watches
    watches |= {
        ("on day", day.isoformat()) for line in lines.values() for day in _days_that_matter(line, books)
    }
    return _counted(
        Reckoning(lines, billings.sums, claim.waiting + billings.remarks, watches, valuation, claim.gone)
    )


def _ask_if_billed_as_another(folder: Folder, claim: Claim, books: Books) -> None:
    """Or a memo that lost the id's leading zeros would have the claim drafted again."""
    for other in books.folders.retyped(folder):
        contents = books.folders.get(other) or {"versions": []}
        entries = [each for part in claim_billings(other, contents, books).parts.values() for each in part]
        if (
            sum(each.cents for each in entries) > 0
            and not join(other, contents["versions"], books.days.as_of).known
        ):
            number = entries[0].memo.fact.number
            for joined in claim.parts.values():
                text = f"memo {number} billed {entries[0].claim}, which is not known and may be this claim."
                joined.ask("duplicate_claim", f"{text} Correct the memo, or load that claim.")
                joined.questions[-1] |= {"held_by": number, "held_as": "billed"}


def _counted(reckoning: Reckoning) -> Reckoning:
    waiting = [each["kind"] for each in reckoning.remarks if each["reason"] == "waiting"]
    reckoning.sums["waiting",]["facts"] += len(waiting)
    reckoning.sums["waiting",]["for memos"] += sum(
        kind in ("response", "credit", "write_off") for kind in waiting
    )
    for line in reckoning.lines.values():
        total = reckoning.sums["total", line["currency"]]
        total["adjustment" if line["billings"] else "new"] += line["draft_cents"]
        total.update(held=line["held_cents"], pending=line["pending_cents"], entries=1)
        total["pending_lines"] += line["status"] == "pending"
    return reckoning


def _days_that_matter(line: AccountLine, books: Books) -> list[date]:
    """The days on which the line changes, or is worth an alert, with no new fact."""
    days = []
    if line["notice_deadline"]:
        deadline = date.fromisoformat(line["notice_deadline"])
        days += [deadline - NOTICE_WARNING, deadline + _DAY]
    written = (
        each.get(name) for each in line["workings"] for name in ("repair_date", "notified_date", "paid_date")
    )
    days += [date.fromisoformat(str(day)) - _DAY for day in written if day]  # one may be still to come
    return [day for day in days if day > books.days.today]
