"""Sends findings to a FakeModel as the product does: in a packet, through the pipeline's read step."""

import asyncio

from recoup.runtime.metrics import Metrics
from tests.model.spending import finding, settings_for, with_pipeline

FINDING = {0: "housing cracked at the boss"}


class Calls(Metrics):
    """An observer that keeps how each call ended."""

    def __init__(self):
        super().__init__()
        self.in_flight = 0
        self.results = []

    def model_call_started(self):
        self.in_flight += 1

    def model_call_ended(self, model, result, seconds, tokens):
        self.in_flight -= 1
        self.results.append(result)


def with_reader(model, use, provider="openai-compatible", observer=None, **names):
    """`use` gets an async function from findings, by line, to their reading. No cache hides a call."""

    def by_findings(read_packet):
        return use(lambda findings: read_packet(packet_with(findings)))

    return with_pipeline(
        settings_for(model, None, provider, cache_size=0, **names), by_findings, observer=observer
    )


def packet_with(findings):
    return finding(*(findings.get(line, "") for line in range(max(findings, default=0) + 1)))


def read(model, findings=FINDING, provider="openai-compatible", **options):
    return with_reader(model, lambda reader: reader(findings), provider, **options)


def read_together(model, packets, provider="openai-compatible", **options):
    return with_reader(model, lambda reader: asyncio.gather(*map(reader, packets)), provider, **options)


def item(**changes):
    return {"id": 1, "finding": "supplier_defect", "quote": "cracked", "confidence": 0.9} | changes
