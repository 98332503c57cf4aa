"""Finds short phrases of words and word classes in a text, all in one pass.

A phrase is slots with spaces between them. It starts and ends with a slot that is not optional.

    claims        that word or mark, in any letter case
    VEHICLES      any word of that class, or any token of that shape (WORD, PLURAL, END; see also `_shape`)
    a|b|CLASS     any one of these
    slot?  slot*  at most once; at most `MOST_REPEATS` times
    ...           WORD*: a few words, but no punctuation

Every slot of every phrase is one bit of an integer, and each token advances them all at once (the
shift-and algorithm). So the time is linear, nothing backtracks, and no phrase needs a pre-filter.
"""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from recoup.core.domain.names import PLAIN_DASHES

MOST_REPEATS = 4
_MAX_REMEMBERED_STEPS = 50_000
_MAX_REMEMBERED_WORD_CHARS = 30

_TOKEN = re.compile(
    r"""  (?!x\d|qty|clm|ro[-\d]|wo[-\d]) [a-z]{1,4}+ (?: -?\d{3}\w*+ (?:-\d++)*+ | \d\w*+ )  # k-903, q2
        | [^\W\d_] (?:[./][a-z]'?s?\b)++         # r.o, b/f
        | [^\W\d_]++ (?:'[st])?
        | \d{1,3} (?:,\d{3})++ (?!\d)
        | \d{1,3}+ -\d{4,}+ (?:-\d++)*+ | \d{4}+ -\d{5,}+  # 9-1100022233: too unlike to be a range's ends
        | \d++ (?:\.\d++)*+
        | (?<![a-z])- | -(?!\w)                  # a hyphen that joins a word to another is a space
        | \.{2,}+ | [^\w\s'"-]
    """,
    re.VERBOSE,
)
_FAULT_CODE = re.compile(r"[pbcu][0-3][0-9a-f]{3}")
_PLAIN_MARKS = str.maketrans({**PLAIN_DASHES, "’": "'", "×": "x", "…": "~"})
_SHAPES = {"WORD", "PLURAL", "FEW", "LOTS", "YEAR", "NUMBER", "ID", "END"}
_END = ""


class Match(NamedTuple):
    phrase: int  # its place in the list
    start: int  # in tokens
    end: int


@dataclass(slots=True, eq=False)
class _Step:
    """The slots filled after some token. Arithmetic on thousands of bits is slow, so steps are kept."""

    filled: int
    ended: int
    following: dict[str, "_Step"]  # by the next token, or its shape
    after_word: dict[str, "_Step"]  # by the next word as written, if no phrase ends within it


def tokens_of(text: str) -> list[str]:
    """Words, numbers, ids and marks in lower case, then one token for the end."""
    return [*(token for word in _plain(text).split() for token in _tokens_in(word)), _END]


def words_at(text: str, match: Match) -> str:
    """The match as the text spells it."""
    plain = _plain(text)
    found = list(islice(_TOKEN.finditer(plain), match.start, match.end))
    spelt = text if len(text) == len(plain) else plain  # a few capitals grow in lower case
    return " ".join(spelt[found[0].start() : found[-1].end()].split()).strip(" ,;:.")


class Phrases:
    """A class's members are words, shapes and other classes. Raises ValueError for an unknown class."""

    def __init__(self, phrases: Iterable[str], classes: Mapping[str, str]) -> None:
        self._firsts = self._lasts = self._optional = 0
        self._last_bits: list[int] = []
        by_slot: dict[str, int] = defaultdict(int)
        for phrase in phrases:
            self._add(phrase, by_slot)
        self._fits: dict[str, int] = defaultdict(int)  # the slots that each word or shape can fill
        for slot, bits in by_slot.items():
            for member in _members(slot.split("|"), classes):
                self._fits[member] |= bits
        # A word of a class is never PLURAL: that shape is for the things that we have no name for.
        listed = {word for members in classes.values() for word in members.split()}
        self._known = {
            token: self._fits.get(token, 0) | self._fits_by_shape(token, listed=True)
            for token in (listed | self._fits.keys())
            if not token.isupper()
        }
        self._steps: dict[int, _Step] = {}
        self._forget_steps()

    def occur_in(self, text: str) -> bool:
        """Whether `find` would find any in the text's tokens. Several times as fast."""
        step = self._start
        for word in _plain(text).split():
            step = step.after_word.get(word) or self._cross(step, word)
            if step.ended:
                return True
        return bool(self._step(step, _END).ended)

    def find(self, tokens: Sequence[str]) -> Iterator[Match]:
        """Each phrase's longest match at each token where it can end, by end and then by phrase."""
        step = self._start
        for end, token in enumerate(tokens, start=1):
            step = self._step(step, token)
            ended = step.ended
            while ended:
                last_bit = (ended & -ended).bit_length() - 1
                ended ^= 1 << last_bit
                yield self._trace_back(tokens, last_bit, end)

    def _cross(self, start: _Step, word: str) -> _Step:
        """The step after a word's last token, or after the first that ends a phrase."""
        step = start
        for token in _tokens_in(word):
            step = self._step(step, token)
            if step.ended:
                return step
        if len(word) <= _MAX_REMEMBERED_WORD_CHARS and not word[-1].isdigit():  # ids seldom come again
            self._count_memory()
            start.after_word[word] = step
        return step

    def _step(self, step: _Step, token: str) -> _Step:
        kind = token if token in self._known else _kind_of_unknown(token)
        return step.following.get(kind) or self._advance(step, kind, token)

    def _advance(self, step: _Step, kind: str, token: str) -> _Step:
        ready = step.filled << 1 | self._firsts
        ready |= (
            (ready & self._optional) + self._optional
        ) ^ self._optional  # the carry skips optional slots
        filled = ready & self._slots_for(token)
        self._count_memory()
        if filled not in self._steps:
            self._steps[filled] = _Step(filled, filled & self._lasts, {}, {})
        step.following[kind] = self._steps[filled]
        return self._steps[filled]

    def _count_memory(self) -> None:
        if self._remembered >= _MAX_REMEMBERED_STEPS:
            self._forget_steps()
        self._remembered += 1

    def _forget_steps(self) -> None:
        for step in list(self._steps.values()):  # they refer to each other, and would await a collection
            step.following.clear()
            step.after_word.clear()
        self._start = _Step(0, 0, {}, {})
        self._steps, self._remembered = {0: self._start}, 0

    def _add(self, phrase: str, by_slot: dict[str, int]) -> None:
        written = phrase.replace(" ... ", " WORD* ").split()
        if written[0].endswith(("?", "*")) or written[-1].endswith(("?", "*")):
            raise ValueError(f"{phrase!r} starts or ends with an optional slot")
        bit = self._last_bits[-1] + 1 if self._last_bits else 0
        self._firsts |= 1 << bit
        for slot in written:
            for _ in range(MOST_REPEATS if slot.endswith("*") else 1):
                by_slot[slot.rstrip("?*")] |= 1 << bit
                self._optional |= slot.endswith(("?", "*")) << bit
                bit += 1
        self._lasts |= 1 << (bit - 1)
        self._last_bits.append(bit - 1)

    def _fits_by_shape(self, token: str, listed: bool = False) -> int:
        fits = self._fits
        if not token.isalpha():
            return fits[_shape(token)]
        return fits["WORD"] | fits["PLURAL"] if not listed and _is_plural(token) else fits["WORD"]

    def _trace_back(self, tokens: Sequence[str], last_bit: int, end: int) -> Match:
        phrase = bisect_left(self._last_bits, last_bit)
        starts = {end}
        for bit in range(last_bit, self._last_bits[phrase - 1] if phrase else -1, -1):
            stepped = {at - 1 for at in starts if at and self._slots_for(tokens[at - 1]) >> bit & 1}
            starts = starts | stepped if self._optional >> bit & 1 else stepped
        return Match(phrase, min(starts), end)

    def _slots_for(self, token: str) -> int:
        return self._known.get(token) or self._fits_by_shape(token)


def _tokens_in(word: str) -> list[str]:
    return [word] if word.isalpha() else _TOKEN.findall(word)  # most are letters, and the pattern is slow


def _is_plural(word: str) -> bool:
    return word[-1] == "s" and len(word) > 3 and word[-2] not in "sui"


def _kind_of_unknown(token: str) -> str:
    if token.isalpha():
        return "PLURAL" if _is_plural(token) else "WORD"
    return _shape(token)


def _shape(token: str) -> str:
    """FEW is 2 to 6 and LOTS 7 to 9,999. An ID has letters and digits, or five digits or more."""
    if token.isdecimal():
        if len(token) > 4 or (len(token) > 2 and token[0] == "0"):
            return "ID"
        if len(token) == 4 and token.startswith(("19", "20")):
            return "YEAR"
        return "NUMBER" if int(token) < 2 else "FEW" if int(token) < 7 else "LOTS"
    if token[:1].isdecimal():
        return "LOTS" if len(token) == 5 and token[1] == "," else "NUMBER"
    if not token[:1].isalpha():
        return "MARK" if token else "END"
    return "ID" if len(token) > 4 and token[-1].isdecimal() and not _FAULT_CODE.fullmatch(token) else "WORD"


def _members(names: Iterable[str], classes: Mapping[str, str]) -> Iterator[str]:
    for name in names:
        if name in classes:
            yield from _members(classes[name].split(), classes)
        elif name.isupper() and name not in _SHAPES:
            raise ValueError(f"there is no word class {name}")
        else:
            yield name


def _plain(text: str) -> str:
    return (text if text.isascii() else text.translate(_PLAIN_MARKS)).lower()
