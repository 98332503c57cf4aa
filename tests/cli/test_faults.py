"""Files as finance systems export them. Each case stands for a kind, and gives every right way to end."""

import json

import pytest
from click.testing import CliRunner

from recoup.cli import check
from tests.support.packets import CASES


@pytest.mark.parametrize("folder", sorted((CASES / "faults").iterdir()), ids=lambda folder: folder.name)
def test_it_is_drafted_right_or_stopped_with_its_cause(folder, monkeypatch):
    monkeypatch.chdir(folder)
    case = json.loads((folder / "case.json").read_text())
    arguments = [*case["args"].split(), "--register", "register.csv", "--json"]
    result = CliRunner().invoke(check.command, arguments, catch_exceptions=False)
    decisions = [json.loads(row) for row in result.stdout.splitlines()]
    drafts = sorted(each["recoverable_cents"] for each in decisions if each["memo"] == "DRAFT")
    held = [each for each in decisions if each["memo"] == "HOLD"]
    if not (held or result.exit_code):
        assert drafts == case.get("drafts")
        return
    questions = [question for each in held for question in each["open_questions"]]
    said = " ".join([result.stderr, *(each["message"] for each in questions)]).lower()
    assert not drafts
    assert case.get("stops_on", "\0").lower() in said or case.get("asks") in [
        each["reason"] for each in questions
    ]
