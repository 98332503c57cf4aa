"""A worker that starts between the day's first refusal and its alert."""

import asyncio
from unittest.mock import Mock

import pytest

from recoup.model.budget import Budget

REFUSED = {"kind": "reservation", "reserved_micro_usd": 2, "budget_micro_usd": 1}
ALERTED = {"kind": "alerted"}


@pytest.mark.parametrize(
    ("at_start", "just_after", "alerts"),
    [([REFUSED], [], 1), ([REFUSED], [ALERTED], 0), ([REFUSED, ALERTED], [], 0), ([], [REFUSED], 0)],
    ids=["its worker died", "its worker was slower", "already raised", "refused after the start"],
)
def test_it_alerts_only_for_a_worker_that_never_does(monkeypatch, at_start, just_after, alerts):
    monkeypatch.setattr("recoup.model.budget.READ_BACK_TIMEOUT_S", 0.01)
    budget = Budget(1)
    budget.log = Mock()

    async def start():
        for entry in at_start:
            budget.observe(budget.stamp() | entry)
        checking = asyncio.create_task(budget.raise_missed_alert())
        await asyncio.sleep(0)
        for entry in just_after:
            budget.observe(budget.stamp() | entry)
        await checking

    asyncio.run(start())
    assert budget.log.alert.call_count == alerts
