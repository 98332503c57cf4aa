import re

import pytest

from recoup.core.errors import SetupError
from recoup.runtime.policy_file import load_policy
from tests.support.packets import POLICY, POLICY_TEXT, ROOT, decide, line, packet


def edited(tmp_path, old, new):
    assert old in POLICY_TEXT
    path = tmp_path / "mine.toml"
    path.write_text(POLICY_TEXT.replace(old, new, 1))
    return path


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('register = "expired"', 'register = "disputed"', "DRAFT with a register that is not active"),
        ('{ exclusion = "rolled_up_line" }', '{ register = "disputed" }', "DRAFT with a rolled-up line"),
        ("open_question = true", 'open_question = true, figure = "zero"', "DRAFT with"),
        ('figure = "zero"', 'figure = "zero", exclusion = "none"', "a figure that is not positive"),
        ('figure = "positive"', 'figure = "positive", exclusion = "install_error"', "no rule matches"),
        ('register = "disputed"', 'regster = "disputed"', "rules.1.when.regster"),
        ('memo = "HOLD"', 'memo = "DEBIT"', "rules.1.memo"),
        ('id = "SR-2"', 'id = "SR-1"', "two rules have the id SR-1"),
        ('"CID"', '"nff"', "is both no_fault_found and customer_induced"),
        ("confidence_floor = 0.6", "confidence_floor = 60", "model.confidence_floor"),
        ("[codes]", "[codes", "line"),
    ],
)
def test_an_unsafe_or_broken_policy_is_refused_with_the_reason(tmp_path, old, new, cause):
    with pytest.raises(SetupError, match=f"mine.toml: .*{re.escape(cause)}"):
        load_policy(edited(tmp_path, old, new))


def test_a_missing_policy_is_named(tmp_path):
    with pytest.raises(SetupError, match=r"absent\.toml: No such file"):
        load_policy(tmp_path / "absent.toml")


def test_users_extend_the_vocabulary(tmp_path):
    policy = load_policy(edited(tmp_path, '"SUPPLIER FAULT"', '"SUPPLIER FAULT", "Lieferantenmängel"'))
    decision = decide(packet(line(finding="LIEFERANTENMÄNGEL: Welle")), policy=policy)
    assert decision["memo"] == "DRAFT"
    assert decision["policy"]["sha256"] != POLICY.sha256


def test_the_rules_page_says_what_the_policy_does():
    page = (ROOT / "docs" / "rules.md").read_text()

    def when(rule):
        named = {"register": rule.register, "exclusion": rule.exclusion, "figure": rule.figure}
        said = [f"{name} `{'` or `'.join(values)}`" for name, values in named.items() if values]
        return " and ".join(said + ["an open question"] * bool(rule.open_question))

    rules = [f"| {r.id} | {when(r)} | {r.outcome} | {r.memo} |" for r in POLICY.station.rules]
    assert re.findall(r"^\| (?:SR|EV)-\d+ .*", page, re.MULTILINE) == rules
    for kind, codes in POLICY.codebook.codes.items():
        assert f"| `{kind}` | {', '.join(codes)} |" in page
    assert ", ".join(f"`{doubt}`" for doubt in POLICY.codebook.doubts) in page
    assert f"confidence floor ({POLICY.confidence_floor})" in page
