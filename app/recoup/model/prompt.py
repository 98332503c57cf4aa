"""The fixed start of every call: instructions and worked examples, from policy/prompt.toml."""

import tomllib
from typing import NamedTuple

from recoup.core.errors import SetupError
from recoup.model.exchange import READINGS, Exchange, compact_json, question
from recoup.runtime.bundled import bundled


class Prompt(NamedTuple):
    version: str
    instructions: str
    example_question: str
    example_reply: str

    @property
    def exchange(self) -> Exchange:
        """Not a field: a prompt's fields are its words, which saved plans are checked against."""
        return READINGS


def load_prompt() -> Prompt:
    path = bundled("policy", "prompt.toml")
    try:
        data = tomllib.loads(path.read_text(encoding="utf-8"))
        readings = [
            {"id": number, **{field: example[field] for field in ("finding", "quote", "confidence")}}
            for number, example in enumerate(data["examples"], 1)
        ]
        return Prompt(
            version=data["version"],
            instructions=data["instructions"].strip(),
            example_question=question([example["text"] for example in data["examples"]]),
            example_reply=compact_json({"readings": readings}),
        )
    except KeyError as error:
        raise SetupError(f"{path}: {error} is missing") from None
    except (OSError, ValueError) as error:
        raise SetupError(f"{path}: {error}") from None
