"""Turns a packet's findings into bounded calls, and the calls' answers back into proposals for lines."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from recoup.core.domain.reading import Proposal
from recoup.core.findings.masking import mask
from recoup.model.exchange import MAX_STRAY_ANSWERS, Answer, encodable

# A full call and its reply fit a local model's context of 4,096 tokens.
MAX_CALL_FINDINGS = 16
MAX_CALL_CHARS = 4000
MAX_PIECES = 8  # of one finding; beyond that it is a pasted report, and the rest is not sent
TOO_LONG = "a finding was too long to send whole"


class Plan(NamedTuple):
    pieces: dict[int, tuple[str, ...]]  # each line's masked finding: one piece, unless it is very long
    calls: list[list[str]]  # every distinct piece, once
    shortened: bool


def plan_calls(findings: Mapping[int, str]) -> Plan:
    split = {text: _split(mask(encodable(text.strip()))) for text in dict.fromkeys(findings.values())}
    pieces = {line: split[text][:MAX_PIECES] for line, text in findings.items() if split[text]}
    distinct = dict.fromkeys(piece for finding in pieces.values() for piece in finding)
    return Plan(pieces, pack_calls(distinct), any(len(finding) > MAX_PIECES for finding in split.values()))


def proposals(plan: Plan, answers: Sequence[Answer]) -> tuple[Proposal, ...]:
    """In line order, whatever order the calls finished in; then those for ids that were never sent."""
    by_text: dict[str | None, list[Answer]] = {}
    for answer in answers:
        by_text.setdefault(answer.text, []).append(answer)
    placed: list[tuple[int | None, Answer]] = []
    for line in sorted(plan.pieces):
        by_piece = [by_text[piece] for piece in plan.pieces[line] if piece in by_text]
        placed += [(line, answer) for answer in _merge(by_piece)]
    placed += [(None, answer) for answer in sorted(by_text.get(None, []))[:MAX_STRAY_ANSWERS]]
    return tuple(Proposal(line, answer.finding, answer.quote, answer.confidence) for line, answer in placed)


def _merge(by_piece: list[list[Answer]]) -> list[Answer]:
    if len(by_piece) == 1:
        return by_piece[0]
    # A piece that shows nothing does not contradict one that shows something.
    answers = sorted((answer for piece in by_piece for answer in piece), key=lambda answer: answer.confidence)
    surest = {answer.finding: answer for answer in answers}
    return [answer for finding, answer in surest.items() if finding != "unclear" or len(surest) == 1]


def _split(text: str) -> tuple[str, ...]:
    """Cuts between sentences or words where it can, and stops at one piece more than will be sent."""
    pieces: list[str] = []
    while text and len(pieces) <= MAX_PIECES:
        end = MAX_CALL_CHARS
        if len(text) > end:
            end = text.rfind(". ", end // 2, end) + 1 or text.rfind(" ", end // 2, end) + 1 or end
        pieces.append(text[:end])
        text = text[end:].lstrip()
    return tuple(pieces)


def pack_calls(texts: Iterable[str]) -> list[list[str]]:
    calls: list[list[str]] = []
    chars = 0
    for text in texts:
        if not calls or len(calls[-1]) == MAX_CALL_FINDINGS or chars + len(text) > MAX_CALL_CHARS:
            calls.append([])
            chars = 0
        calls[-1].append(text)
        chars += len(text)
    return calls
