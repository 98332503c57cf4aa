"""Runs a reader against a FakeModel."""

import asyncio
from contextlib import aclosing

from recoup.model.reader import open_reader
from recoup.settings import load_settings

FINDING = {0: "housing cracked at the boss"}


class Calls:
    """An observer that keeps how each call ended."""

    def __init__(self):
        self.in_flight = 0
        self.results = []

    def model_call_started(self):
        self.in_flight += 1

    def model_call_ended(self, model, result, seconds, tokens):
        self.in_flight -= 1
        self.results.append(result)


def with_reader(model, use, provider="openai-compatible", observer=None, **settings):
    """Keyword arguments are RECOUP_MODEL_* settings."""
    variables = {f"RECOUP_MODEL_{name.upper()}": str(value) for name, value in settings.items()}

    async def run():
        async with aclosing(open_reader(load_settings(model.env(provider) | variables), observer)) as reader:
            return await use(reader)

    return asyncio.run(run())


def read(model, findings=FINDING, provider="openai-compatible", **options):
    return with_reader(model, lambda reader: reader.read(findings), provider, **options)


def read_together(model, packets, provider="openai-compatible", **options):
    return with_reader(model, lambda reader: asyncio.gather(*map(reader.read, packets)), provider, **options)


def item(**changes):
    return {"id": 1, "finding": "supplier_defect", "quote": "cracked", "confidence": 0.9} | changes
