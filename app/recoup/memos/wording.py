"""The narrative's template and prompt, from policy/narrative.toml, and the values that code fills in."""

import re
import tomllib
from typing import NamedTuple

from pydantic import BaseModel

from recoup.core.domain.money import format_money
from recoup.core.errors import SetupError
from recoup.memos.records import Decided
from recoup.runtime.bundled import bundled

PLACEHOLDER = re.compile(r"\[(?:SUPPLIER|PART|CLAIMS|TOTAL)\]")


class Template(BaseModel):
    opening: str
    exclusions: dict[str, str]
    recoded_exclusions: dict[str, str]
    recoded: str
    ending: str

    @property
    def adaptable(self) -> str:
        """All that a model may reword."""
        return f"{self.opening} {self.ending}"

    def whole(self, decision: Decided) -> str:
        return " ".join(filter(None, (self.opening, self.findings(decision), self.ending)))

    def findings(self, decision: Decided) -> str:
        """What is left out, and on whose word. Only code says this."""
        exclusion = decision["exclusion"]
        recoded = [line for line in decision["lines"] if line["reviewed_as"]]
        sentence = self.exclusions.get(exclusion, self.exclusions["other"])
        if any(line["reviewed_as"] == exclusion for line in recoded):
            sentence = self.recoded_exclusions.get(exclusion, sentence)
        return f"{sentence} {self.recoded}".strip() if recoded else sentence

    def without_findings(self, narrative: str) -> str:
        for sentence in (*self.exclusions.values(), *self.recoded_exclusions.values(), self.recoded):
            narrative = narrative.replace(f" {sentence}", "")
        return narrative


class Example(BaseModel):
    draft: str
    precedents: list[str]
    narrative: str


class Instructions(BaseModel):
    version: str
    instructions: str
    example: Example


class Wording(BaseModel):
    template: Template
    prompt: Instructions


class Precedent(NamedTuple):
    """An upheld narrative as it was published, with the values that were filled into it."""

    supplier: str
    part: str
    total: str
    narrative: str


def load_wording() -> Wording:
    path = bundled("policy", "narrative.toml")
    try:
        return Wording.model_validate(tomllib.loads(path.read_text(encoding="utf-8")))
    except (OSError, ValueError) as error:
        raise SetupError(f"{path}: {error}") from None


def fill(text: str, decision: Decided) -> str:
    """In one pass, so that a name which looks like a placeholder stays a name."""
    count = sum(line["counted"] for line in decision["lines"])
    values = {
        "[SUPPLIER]": decision["supplier"],
        "[PART]": decision["part"] or "",
        "[CLAIMS]": f"{count:,} claim line{'' if count == 1 else 's'}",
        "[TOTAL]": format_money(decision["recoverable_cents"], decision["currency"] or ""),
    }
    return PLACEHOLDER.sub(lambda match: values[match[0]], text)
