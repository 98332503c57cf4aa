"""CONTRIBUTING.md's new term, added to a copy of the source just as it says."""

import json
import re
import shutil
import subprocess
import sys

from tests.support.commands import environment
from tests.support.packets import ROOT, packet, terms


def test_a_field_and_a_rule_are_all_that_a_term_needs(tmp_path):
    field, rule = re.findall(r"(?s)```python\n(.*?)```", (ROOT / "CONTRIBUTING.md").read_text())
    for folder in ("app", "policy", "topics"):
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("__pycache__"))
    core = tmp_path / "app/recoup/core"
    edit(core / "domain/agreement.py", "\n    @property\n    def has_options", f"    {field}{{}}")
    edit(
        core / "rules/pricing.py", "_TERMS = (", rule.replace("{", "{{").replace("}", "}}") + "{}_parts_cap, "
    )

    def check(*arguments):
        command = [sys.executable, "-m", "recoup", "check", *map(str, arguments)]
        env = environment({"PYTHONPATH": tmp_path / "app"})
        return subprocess.run(
            command, env=env, cwd=tmp_path, capture_output=True, text=True, check=True
        ).stdout

    (tmp_path / "packet.json").write_text(json.dumps(packet(agreement=terms(parts_cap_cents=20000))))
    assert json.loads(check("packet.json", "--json"))["recoverable_cents"] == 18000
    assert "parts of $300.00, allowed $200.00" in check("packet.json")

    header, *rows = (ROOT / "examples/agreements.csv").read_text().splitlines()
    (tmp_path / "agreements.csv").write_text(
        "\n".join([f"{header},Max parts cost", *(f"{row},1.00" for row in rows)])
    )
    decided = check(
        ROOT / "examples/claims.csv", "--agreements", "agreements.csv", "--no-credits", "--json"
    ).splitlines()
    assert {json.loads(each)["agreement"]["parts_cap_cents"] for each in decided} == {100}


def edit(path, mark, template):
    source = path.read_text()
    assert source.count(mark) == 1
    path.write_text(source.replace(mark, template.format(mark)))
