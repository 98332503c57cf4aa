import os
import re
import subprocess
from pathlib import Path

import click
import pytest
from markdown_it import MarkdownIt

from recoup.runtime.settings import DEFAULTS
from tests.support.commands import RECOUP, environment
from tests.support.packets import ROOT
from tests.support.surface import SCHEMAS, commands, field_names

README = ROOT / "README.md"
DOCS = sorted((ROOT / "docs").rglob("*.md"))


def page(name):
    return (ROOT / "docs" / f"{name}.md").read_text(encoding="utf-8")


def section(text, heading):
    _, found, rest = text.partition(f"\n## {heading}\n")
    assert found, f"no section {heading}"
    return rest.partition("\n## ")[0]


def first_column(text):
    cells = re.findall(r"^\| (.*?) \|", text, re.MULTILINE)
    return {name for cell in cells for name in re.findall(r"`([^` ]+)[^`]*`", cell)}


def tokens(path):
    return MarkdownIt().enable("table").parse(path.read_text(encoding="utf-8"))


def relative_links(path):
    inline = (child for token in tokens(path) for child in token.children or ())
    targets = (child.attrGet("href") or child.attrGet("src") for child in inline)
    return [target for target in targets if target and not re.match(r"[a-z]+:", target)]


def anchors(path):
    parsed = tokens(path)
    headings = (parsed[at + 1].content for at, token in enumerate(parsed) if token.type == "heading_open")
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_every_setting_is_documented_with_its_default():
    documented = dict(re.findall(r"^\| `(RECOUP_\w+)` \| (.*?) \|", page("settings"), re.MULTILINE))
    defaults = {f"RECOUP_{name.upper()}": default for name, default in DEFAULTS.items()}
    assert documented.keys() == defaults.keys()
    for variable, default in defaults.items():
        assert default is None or documented[variable] == f"`{default}`", variable


def test_every_command_and_option_is_documented():
    _, *subcommands = commands()
    assert subcommands
    for path, command in subcommands:
        text = section(page("commands"), f"`recoup {path.split()[1]}`")
        assert path.count(" ") == 1 or f"`{path}" in text, path
        options = {name for each in command.params if isinstance(each, click.Option) for name in each.opts}
        assert options <= first_column(text), path


@pytest.mark.parametrize(
    ("heading", "shape"),
    [
        ("A decision", SCHEMAS["decision"]),
        ("A line", SCHEMAS["decision"]["$defs"]["DecisionLine"]),
        ("A place in the source", SCHEMAS["decision"]["$defs"]["Location"]),
        ("A question or warning", SCHEMAS["decision"]["$defs"]["Question"]),
        ("The model's report", SCHEMAS["decision"]["$defs"]["ModelReport"]),
        ("An alert", SCHEMAS["alert"]),
    ],
)
def test_each_field_has_a_row(heading, shape):
    table = section(page("decisions"), heading).partition("| Field |")[2].partition("\n\n")[0]
    assert first_column(table) == shape["properties"].keys()


def test_every_nested_field_and_alert_kind_is_named():
    names = field_names(SCHEMAS["decision"]) | set(SCHEMAS["alert"]["properties"]["kind"]["enum"])
    assert not {name for name in names if f"`{name}`" not in page("decisions")}


@pytest.mark.parametrize("path", [README, ROOT / "CONTRIBUTING.md", *DOCS], ids=lambda path: path.name)
def test_every_relative_link_resolves(path):
    for link in relative_links(path):
        file, _, anchor = link.partition("#")
        target = path.parent / file if file else path
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_readme_links_to_every_page():
    assert {str(path.relative_to(ROOT)) for path in DOCS} <= set(relative_links(README))


@pytest.mark.parametrize("name", ["commands", "evals", "evidence", "export", "schedules", "spend"])
@pytest.mark.slow
def test_the_examples_that_need_no_broker_or_model_run_as_written(name, tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    lines = "".join(re.findall(r"(?s)```sh\n(.*?)```", page(name))).splitlines()
    offline = [each for each in lines if re.search(r"recoup (check|verify|quote|eval) ", each)]
    env = environment({"PATH": f"{Path(RECOUP).parent}{os.pathsep}{os.environ['PATH']}"})
    assert offline
    for command in (each for each in offline if "--runs" not in each):
        result = subprocess.run(command, shell=True, cwd=tmp_path, env=env, capture_output=True, text=True)
        assert (result.returncode, result.stderr) == (0, ""), command
