"""The one place where bytes become text, and where a text's lines are told apart."""

import codecs
import re
from itertools import islice

from recoup.core.errors import Refusal
from recoup.core.patterns import regex

# UTF-32 first: its little-endian mark starts with UTF-16's.
_MARKS = (
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
_DOCUMENTS = {
    b"%PDF": "a PDF",
    b"PK\x03\x04": "a zip archive or an Office document",
    b"\xd0\xcf\x11\xe0": "an old or password-protected Office document, such as .xls or .doc",
    b"{\\rtf": "an RTF document",
    b"\x1f\x8b": "a gzip archive",
    b"\x89PNG": "a picture",
    b"\xff\xd8\xff": "a picture",
}
_SIGNATURES = tuple(_DOCUMENTS)
# In order of preference: a few accented letters fit many code pages equally well.
_CODE_PAGES = ("cp1252", "cp1250", "cp850", "cp1251", "cp1253", "cp932", "gb18030", "cp949")
_CHAOS_MARGIN = 0.1
_HIGH_BYTE = re.compile(rb"[\x80-\xff]")
_SAMPLE_BYTES = 32_768

_RARE_LINE_END = regex("[\r\x0b\x85\u2028\u2029]")
_RARE_SPACE = regex("[\xa0\u1680\u2000-\u200a\u202f\u205f\u3000]")


def decode(data: bytes) -> str:
    """The text, less any byte-order mark, with its line ends untouched. Raises `Refusal`."""
    if data.startswith(_SIGNATURES):
        kind = next(kind for signature, kind in _DOCUMENTS.items() if data.startswith(signature))
        raise wrong_kind(f"{kind}, not text")
    text = _decode(data)
    if "\0" in text:
        raise Refusal("not_text", "this is binary data, not text; save it as UTF-8 text")
    return text


def wrong_kind(kind: str) -> Refusal:
    return Refusal("not_text", f"this is {kind}; save a packet as plain text, or a schedule as CSV or XLSX")


def plain(text: str) -> str:
    """The text with every line end as a line feed and no typographic spaces, at the same offsets."""
    if not text.isascii():
        text = _RARE_SPACE.sub(" ", text)
    elif "\r" not in text and "\x0b" not in text:
        return text
    return _RARE_LINE_END.sub("\n", text.replace("\r\n", " \n"))


class LineCounter:
    """Line numbers in a `plain` text, in linear time when asked in order."""

    def __init__(self, plain_text: str) -> None:
        self._text, self._offset, self._line = plain_text, 0, 1

    def at(self, offset: int) -> int:
        if offset < self._offset:
            self._offset, self._line = 0, 1
        self._line += self._text.count("\n", self._offset, offset)
        self._offset = offset
        return self._line


def _decode(data: bytes) -> str:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return _decode_as(data[len(mark) :], encoding)
    if data[:4].count(0) == 2:  # UTF-16 without a mark: every input starts with ASCII
        return _decode_as(data, "utf-16-be" if data[0] == 0 else "utf-16-le")
    try:
        return data.decode()
    except UnicodeDecodeError:
        return _decode_as(data, "latin-1" if 0 in data else _code_page(data))


def _decode_as(data: bytes, encoding: str) -> str:
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        cause = (
            f"the bytes are not valid {encoding} text at offset {error.start}; save the file again as UTF-8"
        )
        raise Refusal("not_text", cause) from None


def _code_page(data: bytes) -> str:
    from charset_normalizer import from_bytes

    # Only the lines that tell code pages apart; the ASCII around them would drown them out.
    first = _HIGH_BYTE.search(data)
    start = max(0, first.start() - 80) if first else 0
    lines = data[start : start + _SAMPLE_BYTES].splitlines()
    sample = b"\n".join(islice((line for line in lines if not line.isascii()), 50))
    matches = from_bytes(sample, cp_isolation=list(_CODE_PAGES), threshold=1.0, preemptive_behaviour=False)
    chaos = {name: match.chaos for match in matches for name in match.could_be_from_charset}
    least = min(chaos.values(), default=0.0)
    return next((name for name in _CODE_PAGES if chaos.get(name, 9.0) <= least + _CHAOS_MARGIN), "cp1252")
