"""Reads the teardown code at the start of a finding, and the mark of a rolled-up line."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from recoup.core.vocabulary import FindingClass

_HYPHENS = "\\-\u2010\u2011"
_SEPARATORS = f"{_HYPHENS}\u2012-\u2015\u2212:;,.("
_SPACE = rf"(?:\s++|[{_HYPHENS}_])"
_WORD_START, _WORD_END = r"(?<![^\W_])", r"(?![^\W_])"
_GAP = re.compile(rf"[\s{_SEPARATORS}]*+")
# "SUPPLIER DEFECT-FREE" is one word that means the opposite, not a code and a separator.
_SEPARATED = re.compile(rf"(?![{_HYPHENS}]free\b)\s*+(?:[{_SEPARATORS}]|\Z)", re.IGNORECASE)
_MARK_IN_CAPITALS = re.compile(rf"ROLLED[{_HYPHENS}]UP{_WORD_END}")


class Coding(NamedTuple):
    fault: FindingClass | None  # the teardown's verdict; never `rolled_up_line`
    rolled_up: bool  # marked as several claims in one row
    roll_up_words: str | None  # a roll-up code that stands where it is not the mark

    @property
    def code(self) -> FindingClass | None:
        return self.fault or ("rolled_up_line" if self.rolled_up else None)


class Codebook:
    """Raises ValueError if one code is given to two classes."""

    def __init__(self, codes: Mapping[FindingClass, Sequence[str]], doubts: Sequence[str]) -> None:
        self.codes, self.doubts = codes, doubts
        classes = _classes_by_code(codes)
        faults = _longest_first(code for code, kind in classes.items() if kind != "rolled_up_line")
        self._faults = [(re.compile(_words(code), re.IGNORECASE), classes[code]) for code in faults]
        self._any_fault = re.compile("|".join(f"({_words(code)})" for code in faults), re.IGNORECASE)
        self._roll_up = re.compile(_WORD_START + _any_of(codes["rolled_up_line"]), re.IGNORECASE)
        self._doubt = re.compile(rf"[\s{_SEPARATORS}\[]*+{_any_of(doubts)}", re.IGNORECASE)

    def read(self, claim: str, finding: str) -> Coding:
        finding = finding.strip()
        fault, code_end = self._fault(finding)
        if self._roll_up.search(claim):
            return Coding(fault, True, None)
        words = self._roll_up.search(finding, code_end)
        in_place = words and _GAP.fullmatch(finding, code_end, words.start())
        if words and in_place and not self._doubt.match(finding, words.end()):
            return Coding(fault, True, None)
        if _MARK_IN_CAPITALS.search(finding, 1):
            return Coding(fault, True, None)
        return Coding(fault, False, words[0] if words else None)

    def _fault(self, finding: str) -> tuple[FindingClass | None, int]:
        """The fault code that the finding starts with, and where that code ends."""
        longest = self._any_fault.match(finding)
        if not longest or not longest.lastindex:
            return None, 0
        for pattern, kind in self._faults[longest.lastindex - 1 :]:
            if match := pattern.match(finding):
                end = match.end()
                if self._doubt.match(finding, end):
                    break
                if _SEPARATED.match(finding, end) or self._roll_up.match(finding, end + 1):
                    return kind, end
        return None, 0


def _classes_by_code(codes: Mapping[FindingClass, Sequence[str]]) -> dict[str, FindingClass]:
    classes: dict[str, FindingClass] = {}
    for kind, spellings in codes.items():
        for spelling in spellings:
            code = " ".join(re.split(_SPACE, spelling.strip().upper()))
            if classes.setdefault(code, kind) != kind:
                raise ValueError(f"the code {spelling!r} is both {classes[code]} and {kind}")
    return classes


def _longest_first(phrases: Iterable[str]) -> list[str]:
    return sorted(phrases, key=len, reverse=True)


def _words(phrase: str) -> str:
    ending = _WORD_END if phrase[-1].isalnum() else ""
    return _SPACE.join(map(re.escape, re.split(_SPACE, phrase))) + ending


def _any_of(phrases: Iterable[str]) -> str:
    return f"(?:{'|'.join(map(_words, _longest_first(phrases))) or '(?!)'})"
