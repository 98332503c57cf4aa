"""Whether a file is a schedule or packets. Its content decides; its name only breaks a tie."""

import re

from recoup.core.errors import Refusal
from recoup.intake.decoding import decode, is_workbook, plain
from recoup.intake.files import Source
from recoup.intake.json.text import looks_like_json
from recoup.intake.text.layout import AGREEMENT, FACTS, heading_names

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
TABLE_SUFFIXES = (".csv", ".tsv", *WORKBOOK_SUFFIXES)
_TABULAR = re.compile(r"(?:[,;\t|][^,;\t|\n]*+){5}")
_HEAD_CHARS = 65_536


def is_schedule(file: Source) -> bool:
    if file.refusal:
        return False
    if is_workbook(file.data):
        return True
    try:
        text = decode(file.data)
    except Refusal:
        return False
    if looks_like_json(text) or any(name in (FACTS, AGREEMENT) for name in heading_names(plain(text))):
        return False  # the other headings could be a schedule's title
    return file.name.lower().endswith(TABLE_SUFFIXES) or _TABULAR.search(text, 0, _HEAD_CHARS) is not None
