import re
from pathlib import Path

import pytest
import yaml

from tests.deploy.files import DASHBOARD, DEPLOY, RULES, promtool
from tests.support.packets import ROOT

CASES = Path(__file__).with_name("alerts.test.yml")
RUNBOOK = (ROOT / "docs/runbook.md").read_text()
ENTRIES = dict(re.findall(r"^## (\w+)\n(.*?)(?=^## |\Z)", RUNBOOK, re.MULTILINE | re.DOTALL))


def test_promtool_accepts_the_rules_and_the_configuration():
    assert f"{len(RULES)} rules found" in promtool("check", "rules", DEPLOY / "prometheus/alerts.yml")
    assert "1 rule files found" in promtool("check", "config", DEPLOY / "prometheus/prometheus.yml")


def test_each_alert_fires_and_stays_quiet():
    checks = [
        check for case in yaml.safe_load(CASES.read_text())["tests"] for check in case["alert_rule_test"]
    ]
    shown = {(check["alertname"], bool(check.get("exp_alerts"))) for check in checks}
    assert shown == {(name, fires) for name in RULES for fires in (True, False)}
    promtool("test", "rules", CASES)


def test_the_runbook_has_an_entry_for_each_alert_and_no_other():
    assert ENTRIES.keys() == RULES.keys()


@pytest.mark.parametrize("name", RULES)
def test_each_rule_links_to_its_meaning_checks_and_remedy(name):
    assert RULES[name]["annotations"]["runbook"] == f"docs/runbook.md#{name.lower()}"
    assert re.findall(r"^\*\*(.+?)\.\*\*", ENTRIES[name], re.MULTILINE) == [
        "Meaning",
        "First checks",
        "Remedy",
    ]


def test_the_dashboard_opens_with_latency_tokens_and_memo_rates():
    top_row = [panel["title"] for panel in DASHBOARD["panels"] if panel["gridPos"]["y"] == 0]
    assert top_row == ["Packet latency, p50", "Tokens a minute", "Memo rate per exclusion class"]
