"""A workbook's zip archive and XML, opened within bounds."""

import io
import zipfile
from collections.abc import Iterator
from typing import IO
from xml.etree.ElementTree import Element, XMLPullParser

from defusedxml.ElementTree import iterparse

from recoup.core.errors import Refusal
from recoup.intake.decoding import wrong_kind

MAX_INFLATED_BYTES = 512 * 2**20
_MAX_PARTS = 10_000
_MAX_RATIO = 100  # sheets deflate by 5 to 30 times
_ANY_RATIO_BYTES = 4 * 2**20
_MAX_WHOLE_BYTES = 8 * 2**20  # of the parts that are parsed whole: the styles and the list of sheets
_MAX_ELEMENT_BYTES = 2 * 2**20
_CHUNK_BYTES = 2**14
_OTHER_KINDS = {
    "word/document.xml": "a Word document",
    "ppt/presentation.xml": "a PowerPoint presentation",
    "xl/workbook.bin": "a binary workbook (.xlsb)",
    "content.xml": "an OpenDocument file, such as .ods",
    "Index/Document.iwa": "a Numbers or Pages document",
}


class Archive:
    """Reads only in bounded steps, because a part may inflate past the size that it declares."""

    def __init__(self, data: bytes) -> None:
        if data.count(b"PK\x01\x02") > _MAX_PARTS:
            raise inflates()
        self._zip = zipfile.ZipFile(io.BytesIO(data))
        names, parts = set(self._zip.namelist()), self._zip.infolist()
        if kind := next((kind for name, kind in _OTHER_KINDS.items() if name in names), None):
            raise wrong_kind(kind)
        inflated = sum(part.file_size for part in parts)
        if inflated > min(MAX_INFLATED_BYTES, max(_ANY_RATIO_BYTES, _MAX_RATIO * len(data))):
            raise inflates()
        if any(part.file_size > max(_ANY_RATIO_BYTES, _MAX_RATIO * part.compress_size) for part in parts):
            raise inflates()
        unbounded = any(
            part.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for part in parts
        )
        if unbounded or "[Content_Types].xml" not in names:
            raise wrong_kind("a zip archive, not a workbook")

    def __contains__(self, name: str) -> bool:
        return name in self._zip.NameToInfo

    def read(self, name: str) -> bytes:
        if self._zip.getinfo(name).file_size > _MAX_WHOLE_BYTES:
            raise inflates()
        with self._open_xml(name) as part:
            return part.read(_MAX_WHOLE_BYTES)

    def count(self, name: str, needle: bytes) -> int:
        """May miss a few that straddle two reads."""
        with self._zip.open(name) as part:
            return sum(chunk.count(needle) for chunk in iter(lambda: part.read(2**20), b""))

    def elements(self, name: str, tag: str, within: str) -> Iterator[Element]:
        """Each `tag` element until `within` ends. One is emptied when the next is asked for."""
        parser: XMLPullParser[Element] = XMLPullParser(["end"])
        unyielded_bytes = 0
        with self._open_xml(name) as part:
            while chunk := part.read(_CHUNK_BYTES):
                unyielded_bytes += len(chunk)
                if unyielded_bytes > _MAX_ELEMENT_BYTES:
                    raise inflates()
                parser.feed(chunk)
                events: Iterator[tuple[str, Element]] = parser.read_events()  # type: ignore[assignment]
                for _, element in events:
                    if element.tag == tag:
                        yield element
                        element.clear()
                        unyielded_bytes = 0
                    elif element.tag == within:
                        return
        parser.close()  # raises if the part is cut off

    def _open_xml(self, name: str) -> IO[bytes]:
        """Entities need a DTD, which comes first, so only the opening needs the slower, guarded parser."""
        with self._zip.open(name) as part:
            next(iterparse(io.BytesIO(part.read(_CHUNK_BYTES)), ["start"], forbid_dtd=True))
        return self._zip.open(name)


def inflates() -> Refusal:
    cause = "the workbook inflates past the limit, far beyond any schedule's size; save its rows as CSV"
    return Refusal("too_large", cause)
