"""What the simulated world sends: few names and few claims, so that everything collides."""

import json
from functools import cache
from typing import NamedTuple

from recoup.core.domain.reading import Proposal, Reading, Tokens
from recoup.core.packets.case import Position
from recoup.core.rules.register import RegisterRow
from recoup.runtime.policy_file import parse_policy
from tests.support import packets

OWN_PART, OTHER_PART, UNCOVERED_PART = packets.PART, "04420-A", "99999-Z"
DEFECT, NO_FAULT, ROLLED_UP = "SUPPLIER DEFECT - cracked", "NFF", "ROLLED UP"
HOUSE_CODE = "BAD CASTING"  # a defect under the wider policy, and free text under the others

_WIDER = packets.POLICY_TEXT.replace('"SUPPLIER FAULT"', f'"SUPPLIER FAULT", "{HOUSE_CODE}"')
POLICIES = {
    "shipped": packets.POLICY,
    "shipped, restamped": parse_policy(packets.POLICY_TEXT.encode() + b"# edited\n"),
    "wider": parse_policy(_WIDER.encode()),
    "wider, restamped": parse_policy(_WIDER.encode() + b"# edited\n"),
}

_SUPPLIERS = ["Harlow Pumps"] * 6 + ["Brent Seals"]
_CLAIMS = [("CLM-1", OWN_PART), ("CLM-2", OWN_PART), ("CLM-3", OWN_PART), ("CLM-1", OTHER_PART)]
_STATES = ["active"] * 6 + ["suspended", "disputed", "expired", "none", None, None]


class Line(NamedTuple):
    claim: str
    part: str
    finding: str
    parts_cents: int


class Submission(NamedTuple):
    supplier: str
    packet_id: str
    revision: int
    lines: tuple[Line, ...]
    credit_cents: int


class Withdrawal(NamedTuple):
    supplier: str
    packet_id: str
    revision: int | None


class ModelAnswer(NamedTuple):
    status: str
    serial: int  # travels as a token count, so that a decision shows which answer it used
    sees_roll_up: bool  # in the first line


class Delivery(NamedTuple):
    """A record of the packets topic as the read stage hands it on."""

    index: int  # its place in log order
    sent: Submission | Withdrawal
    answer: ModelAnswer | None


def new_input(rng, earlier):
    if earlier and rng.random() < 0.2:
        return rng.choice(earlier)
    names = _spelt(rng, rng.choice(_SUPPLIERS)), _spelt(rng, f"SRP-{rng.randrange(4)}")
    if rng.random() < 0.18:
        return Withdrawal(*names, rng.choice([None, None, None, 0, 1, 2]))
    lines = [_line(rng, *claim) for claim in rng.sample(_CLAIMS, rng.choice([1, 1, 2]))]
    if rng.random() < 0.05:
        lines.append(Line("CLM-9", UNCOVERED_PART, DEFECT, 1000))
    return Submission(*names, rng.choice([0, 0, 1, 1, 2, 3]), tuple(lines), rng.choice([0] * 9 + [900]))


def new_row(rng):
    supplier, state = _spelt(rng, rng.choice(_SUPPLIERS)), rng.choice(_STATES)
    match rng.randrange(4):
        case 0:
            return RegisterRow(supplier, state, part=_spelt(rng, rng.choice([OWN_PART, OTHER_PART])))
        case 1:
            return RegisterRow(supplier, state, packet_id=_spelt(rng, f"SRP-{rng.randrange(4)}"))
    return RegisterRow(supplier, state)


def new_answer(rng, serial):
    status = rng.choice(["ok", "ok", "ok", "partial", "failed", "failed"])
    return ModelAnswer(status, serial, status != "failed" and rng.random() < 0.1)


def event_for(delivery):
    index, sent, answer = delivery
    # Three records share each millisecond, and their offsets run against their order.
    position = Position(index // 3, index % 3, index // 3 + 1000 * (2 - index % 3))
    event = _parsed(sent)._replace(position=position)
    if answer is None:
        return event
    seen = (Proposal(0, "rolled_up_line", sent.lines[0].finding, 0.9),) if answer.sees_roll_up else ()
    reading = Reading("test-model", "test", answer.status, len(sent.lines), seen, Tokens(answer.serial))
    return event._replace(reading=reading)


@cache
def source_of(sent):
    names = {"supplier": sent.supplier, "packet_id": sent.packet_id}
    if sent.revision is not None:
        names["revision"] = sent.revision
    if isinstance(sent, Withdrawal):
        return json.dumps(packets.withdrawal(**names)).encode()
    lines = [packets.line(**line._asdict(), labour_cents=0) for line in sent.lines]
    credited = [{"reference": "CN-1", "cents": sent.credit_cents}] if sent.credit_cents else []
    return json.dumps(packets.packet(*lines, credits=credited, **names)).encode()


def forget_sources():
    source_of.cache_clear()
    _parsed.cache_clear()


@cache
def _parsed(sent):
    return packets.event(source_of(sent))


def _line(rng, claim, part):
    findings = [DEFECT] if claim == "CLM-1" else [DEFECT] * 6 + [NO_FAULT, HOUSE_CODE, HOUSE_CODE, ROLLED_UP]
    return Line(_spelt(rng, claim), part, rng.choice(findings), rng.choice([1000, 1500]))


def _spelt(rng, name):
    return name.swapcase() if rng.random() < 0.1 else name
