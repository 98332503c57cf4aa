import copy
import hashlib
import json
import re
from collections import Counter
from functools import reduce
from operator import getitem
from random import Random

import pytest
from click.testing import CliRunner

from recoup.cli import check, verify
from recoup.core.domain.first_fields import first_fields
from recoup.core.packets.versions import identify
from recoup.core.rules.answer import Circumstances, answer
from recoup.core.rules.figure import compute_figure
from recoup.core.rules.register import Standing
from recoup.core.step.offline import OfflineDecider
from recoup.core.verify.verifier import Source, Verifier
from recoup.intake.packets import read_packet
from tests.simulation import inputs
from tests.simulation.world import World
from tests.support.agreements import BY_LINE, CAPPED, TERMS, WORKED
from tests.support.commands import recoup
from tests.support.fake_model import FakeModel
from tests.support.packets import (
    ACTIVE,
    CASES,
    POLICY,
    POLICY_TEXT,
    SUPPLIER,
    asked,
    decide,
    event,
    line,
    packet,
    reading,
    withdrawal,
)

FREE_TEXT = line("CLM-3", finding="ran fine on the rig – call 313-555-0142")
MIXED = packet(
    line(),
    line("CLM-2", finding="NFF"),
    FREE_TEXT,
    line("CLM-4", repair_date="2026-04-30"),
    credits=[{"reference": "CN-1", "cents": 900}],
)
READ = reading(
    (2, "no_fault_found", "call [PHONE]", 1.0), (0, "install_error", "absent"), (9, "unclear", "x")
)
BOTH = packet(line(), line("CLM-2"))


@pytest.fixture(autouse=True)
def away_from_dotenv(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def issue(tmp_path):
    """Saves each source under packets/ and returns every version that they cause."""
    (tmp_path / "packets").mkdir()

    def issue(*sources, read=None):
        decider, versions = OfflineDecider(POLICY, ACTIVE), []
        for at, source in enumerate(sources):
            (tmp_path / "packets" / f"{at}.json").write_text(json.dumps(source))
            sent = event(source, at, None if source.get("withdrawn") else read)
            versions += [json.loads(each.record) for each in decider.receive(sent)]
        return versions

    return issue


def as_lines(decisions, **style):
    return "".join(json.dumps(each, **style) + "\n" for each in decisions)


def run(decisions, *arguments):
    text = decisions if isinstance(decisions, str | bytes) else as_lines(decisions)
    result = CliRunner().invoke(verify.command, ["-", *map(str, arguments or ["packets"])], input=text)
    assert result.exception is None or isinstance(result.exception, SystemExit), result.exception
    return result


def report(decisions, *arguments):
    result = run(decisions, *(arguments or ["packets"]), "--json")
    found = json.loads(result.stdout)
    assert result.exit_code == (0 if found["ok"] else 1)
    return found


def fields(decisions, *arguments):
    return [each["field"] for each in report(decisions, *arguments)["mismatches"]]


def gaps(found):
    return {each["reason"] for each in found["not_checked"]}


def resealed(decision):
    return decision | {"decision_id": identify(decision)}


def forged(decision, source, register="active"):
    """What recoup would say of `source`, passed off as a version of `decision`."""
    other = event(source).packet
    figure = compute_figure(other, POLICY)
    fresh = answer(other, decision["packet_sha256"], figure, Circumstances(Standing(register)), POLICY)
    kept = ("version", "supersedes", "changes", "previously_drafted_cents")
    return resealed(fresh | {name: decision[name] for name in kept})


def test_what_check_prints_for_every_case_verifies():
    paths = [str(CASES / name) for name in ("rules", "edges", "sample.txt", "sample.json")]
    arguments = [*paths, "--register", str(CASES / "register.csv")]
    printed = CliRunner().invoke(check.command, [*arguments, "--json"]).stdout
    found = report(printed, *arguments)
    assert found["ok"]
    assert found["decisions"] > 50
    assert "register" not in gaps(found)


@pytest.mark.slow
def test_the_installed_command_verifies_a_models_reading_and_says_what_it_trusts(tmp_path):
    sample = CASES / "sample.txt"
    with FakeModel() as model:
        (tmp_path / "d.jsonl").write_text(recoup("check", sample, "--json", env=model.env()).stdout)
        calls = model.calls
        result = recoup("verify", tmp_path / "d.jsonl", sample, env=model.env())
        assert model.calls == calls == 1
    assert (result.returncode, result.stderr) == (0, "")
    assert all(words in result.stdout for words in ("OK: 1 decision", "--register", "what the model said"))


@pytest.mark.slow
def test_every_history_that_the_stream_can_publish_verifies():
    reached = Counter()
    for seed in range(60):
        world = World(Random(seed), reached)
        world.live(steps=50)
        world.settle()
        decisions = [json.loads(each.value) for each in world.committed if each.topic == "decisions"]
        sources = [source_of(inputs.source_of(sent)) for sent in world.packets]
        verifier = Verifier(sources, list(inputs.POLICIES.values()), world.register)
        assert verifier.verify(decisions * 2).mismatches == [], seed
        # As a file with gaps would hold them, and no register.
        latest = {(d["supplier"].lower(), d["packet_id"].lower()): d for d in sorted(decisions, key=version)}
        some = [*latest.values(), *(each for each in decisions if each["version"] % 3 == 1)]
        assert Verifier(sources, list(inputs.POLICIES.values()), None).verify(some).mismatches == [], seed
    assert all(reached[each] for each in ("WITHDRAWN", "revived", "duplicate_claim", "claims_dropped"))


def version(decision):
    return decision["version"]


def source_of(data):
    text = data.decode()
    sha256 = hashlib.sha256(data).hexdigest()
    return Source("sent", sha256, read_packet(data), lambda place: text[place["start"] : place["end"]])


@pytest.mark.parametrize(
    "save",
    [
        lambda versions: as_lines(versions, sort_keys=True),
        lambda versions: as_lines(versions, sort_keys=True, indent=2).replace("\n", "\r\n"),
        lambda versions: json.dumps(versions, indent="\t", ensure_ascii=False),
        lambda versions: as_lines(versions).replace('"confidence": 1.0', '"confidence": 1'),
        lambda versions: as_lines(versions[::-1] * 2).encode("utf-16"),
    ],
    ids=["sorted", "indented", "array", "whole confidence", "reversed and repeated in UTF-16"],
)
def test_saving_it_another_way_changes_nothing(issue, save):
    assert report(save(issue(MIXED, MIXED | {"revision": 1}, withdrawal(), read=READ)))["ok"]


def leaves(value, path=()):
    if isinstance(value, dict | list) and value:
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(inner, (*path, key))
    else:
        yield path, value


OTHER_WORDS = {
    "HOLD": "DRAFT",
    "EVIDENCE-SHORT": "FULL-RECOVERY",
    "active": "disputed",
    "machine-generated": "reviewed",
    "no_fault_found": "install_error",
    "supplier_defect": "install_error",
    "install_error": "unclear",
    "unclear": "install_error",
    "uncoded_finding": "flagged",
    "ok": "failed",
    **dict.fromkeys(["coded", "model_read"], "cross_checked"),
    **dict.fromkeys(["quote_not_found", "unknown_line"], "low_confidence"),
}


def tampered(decision, path, value):
    changed = parent = copy.deepcopy(decision)
    for key in path[:-1]:
        parent = parent[key]
    if isinstance(value, str):
        parent[path[-1]] = OTHER_WORDS.get(value, value + "x")
    elif value is None or value == []:
        parent[path[-1]] = "x" if value is None else ["no_fault_found"]
    else:
        parent[path[-1]] = not value if isinstance(value, bool) else value + 1
    return changed


@pytest.mark.slow
def test_a_change_to_any_field_is_caught_and_resealing_hides_only_what_is_declared(issue):
    first, second = issue(BOTH, MIXED | {"revision": 1}, read=READ)
    passed = set()
    for path, value in leaves(second):
        changed = tampered(second, path, value)
        assert not report([first, changed])["ok"], path
        if path != ("decision_id",) and report([first, resealed(changed)])["ok"]:
            passed.add(".".join(key for key in path[:3] if isinstance(key, str)))
    assert passed == {
        *["model.name", "model.strong_name", "model.prompt", "model.detail", "model.findings_sent"],
        *["model.tokens.input", "model.tokens.output", "model.tokens.cached", "model.tokens.reasoning"],
        *["model.accepted", "model.rejected"],  # a confidence, or the words of one that is still rejected
    }


def test_a_missing_or_misplaced_field_fails(issue):
    [decision] = issue(MIXED)
    for name in decision:
        result = run([{key: value for key, value in decision.items() if key != name}])
        assert (result.exit_code, name in result.stderr) == (1, True)
    assert fields([decision | {"reviewer": "finance"}]) == ["reviewer"]


@pytest.mark.parametrize("seal", [dict, resealed])
def test_a_later_releases_fields_are_passed_over_and_said_to_be(issue, seal):
    [decision] = issue(MIXED)
    decision["lines"][0]["weight_grams"] = 5
    found = report([seal(decision | {"region": "north"})])
    assert (found["ok"], "unknown_fields" in gaps(found)) == (True, True)
    assert "recoverable_cents" in fields([seal(decision | {"recoverable_cents": 1})])


def test_a_later_releases_rule_may_take_money_away_but_never_add_to_it(issue):
    [decision] = issue(packet(line(), line("CLM-2"), line("CLM-3", finding="NFF")))
    decision["lines"][1] |= {"exclusions": ["stolen_vehicle"], "counted": False, "recoverable_cents": 0}
    found = report([decision | {"recoverable_cents": 24000}])
    assert (found["ok"], "unknown_rules" in gaps(found)) == (True, True)
    assert fields([decision]) == ["recoverable_cents"]
    decision["lines"][2] |= {"exclusions": [], "counted": True, "recoverable_cents": 24000}
    assert fields([decision]) == ["lines[2].recoverable_cents"]


def test_the_facts_behind_a_question_are_read_from_its_fields(issue):
    credited = packet(line(), line("CLM-2"), credits=[{"cents": 5}])
    twin = packet(line(part="04420-A"), packet_id="SRP-2")
    versions = issue(credited, twin, packet())
    assert [asked(each) for each in versions] == [
        [],
        ["duplicate_claim"],
        ["claims_dropped", "credits_dropped"],
    ]
    assert report(versions)["ok"]
    versions[1]["open_questions"][0]["held_by"] = "SRP-7"
    assert "open_questions[0].message" in fields(versions)


def test_a_mismatch_names_the_packet_the_field_and_both_values(issue):
    [decision] = issue(packet())
    result = run([decision | {"recoverable_cents": 25000, "why": "\x9b2J"}])
    assert result.exit_code == 1
    assert "SRP-1 (Harlow Pumps) version 1: recoverable_cents: expected 24000, found 25000" in result.stdout
    assert "\x9b" not in result.stdout


@pytest.mark.parametrize(
    ("true", "told", "field"),
    [
        (line("CLM-2", finding="NFF"), line("CLM-2"), "lines[1].code"),
        (line("CLM-2", finding="SUPPLIER DEFECT - 19 vehicles"), line("CLM-2"), "open_questions[0]"),
        (line("CLM-2"), line("CLM-2", parts_cents=90000), "recoverable_cents"),
    ],
    ids=["recoded", "question deleted", "inflated"],
)
def test_a_forgery_that_agrees_with_itself_is_caught(issue, true, told, field):
    [decision] = issue(packet(line(), true))
    assert field in fields([forged(decision, packet(line(), told))])


def test_a_proposal_whose_words_are_not_in_the_finding_cannot_stand_as_accepted(issue):
    [decision] = issue(packet(), read=reading((0, "supplier_defect", "impeller")))
    decision["model"]["accepted"][0]["quote"] = "porous casting"
    assert {"model.accepted[0]", "lines[0].basis"} <= set(fields([resealed(decision)]))


def test_a_quote_is_read_from_the_source_and_not_only_from_the_parser(issue):
    [decision] = issue(MIXED)
    source = source_of(json.dumps(MIXED).encode())._replace(quote_at=lambda place: "other words")
    found = Verifier([source], [POLICY], None).verify([decision]).mismatches
    assert [each.field for _, each in found] == ["citation.quote", "lines[1].quote"]


def test_an_altered_or_missing_source_is_a_mismatch(issue, tmp_path):
    decisions, source = issue(packet()), tmp_path / "packets" / "0.json"
    source.write_text(source.read_text() + " ")
    [altered] = report(decisions)["mismatches"]
    assert (altered["field"], "0.json" in altered["expected"]) == ("packet_sha256", True)
    assert fields(decisions, "absent.txt") == ["packet_sha256"]


def test_only_the_register_file_shows_a_false_register_state(issue, tmp_path):
    decisions = issue(packet())
    (tmp_path / "register.csv").write_text(f"supplier,register\n{SUPPLIER},disputed\n")
    trusting = report(decisions)
    assert (trusting["ok"], gaps(trusting)) == (True, {"register"})
    assert {"register", "memo"} <= set(fields(decisions, "packets", "--register", "register.csv"))


def test_the_policy_must_be_one_that_was_given(issue, tmp_path):
    decisions = issue(packet())
    (tmp_path / "same.toml").write_text(POLICY_TEXT)
    (tmp_path / "edited.toml").write_text(POLICY_TEXT + "# edited\n")
    assert fields(decisions, "packets", "--policy", "edited.toml") == ["policy.sha256", "decision_id"]
    assert fields(decisions, "packets", "--policy", "edited.toml", "--policy", "same.toml") == []


def test_a_claim_in_two_current_drafts_is_caught(issue):
    rival = packet(packet_id="SRP-2")
    first, second = issue(packet(), rival)
    assert (asked(second), gaps(report([first, second]))) == (
        ["duplicate_claim"],
        {"register", "other_packets"},
    )
    assert fields([first, forged(second, rival)]) == ["lines[0].claim"]


def test_a_claim_may_pass_from_a_withdrawn_draft_to_another(issue):
    versions = issue(packet(), packet(packet_id="SRP-2"), withdrawal())
    assert [each["memo"] for each in versions] == ["DRAFT", "HOLD", "NO-MEMO", "DRAFT"]
    assert report(versions)["ok"]


@pytest.mark.parametrize("currency", ["USD", "JPY", "KWD"])
def test_a_deleted_question_about_dropped_claims_is_caught_by_the_version_before(issue, currency):
    many = packet(*(line(f"CLM-{number}") for number in range(1, 60)), currency=currency)
    first, second = issue(many, packet(currency=currency))
    assert (asked(second), report([first, second])["ok"]) == (["claims_dropped"], True)
    assert "open_questions" in fields([first, forged(second, packet(currency=currency))])


def test_a_broken_chain_is_caught_and_a_gap_is_only_noted(issue):
    first, second, third = issue(packet(), BOTH, BOTH | {"revision": 1})
    assert fields([first, resealed(second | {"previously_drafted_cents": None})]) == [
        "previously_drafted_cents"
    ]
    assert fields([first, resealed(third | {"previously_drafted_cents": None})]) == [
        "previously_drafted_cents"
    ]
    assert fields([first, second, resealed(third | {"version": 2})]) == ["decision_id"]
    assert fields([resealed(second | {"supersedes": None})]) == ["supersedes"]
    assert "supersedes" in fields([resealed(second | {"version": 1})])
    assert "version" in fields([first, resealed(first | {"version": 2, "supersedes": first["decision_id"]})])
    with_gap = report([first, third])
    assert (with_gap["ok"], "earlier_version" in gaps(with_gap)) == (True, True)


def test_a_withdrawal_is_checked_against_its_packet_where_that_is_given(issue):
    _, withdrawn = issue(packet(revision=2), withdrawal("srp-1"))
    alone = report([withdrawn], "packets/1.json")
    assert (alone["ok"], "withdrawn_packet" in gaps(alone)) == (True, True)
    assert "currency" in fields([resealed(withdrawn | {"currency": "EUR"})])
    assert "packet_id" in fields([resealed(withdrawn | {"packet_id": "SRP-9"})], "packets/1.json")


@pytest.mark.parametrize(
    "bad",
    [
        "{",
        "nonsense",
        "7",
        '{"packet_id": "SRP-1"}',
        '{"a": 1, "a": 2}',
        '{"a": NaN}',
        '"\\ud800"',
        "[" * 9999,
    ],
    ids=range(8),
)
def test_a_malformed_line_is_named_and_the_rest_go_on(issue, bad):
    good = as_lines(issue(packet()))
    result = run(f"{good}{bad}\n{good}", "packets", "--json")
    [error] = result.stderr.splitlines()
    assert (result.exit_code, "line 2: " in error, json.loads(result.stdout)["decisions"]) == (1, True, 2)


@pytest.mark.parametrize("nothing", ["", " \n", "[]", b"\x00\x01\x02"])
def test_a_file_with_no_decisions_is_not_a_pass(issue, nothing):
    issue(packet())
    result = run(nothing)
    assert (result.exit_code, result.stdout) == (1, "FAILED: no decisions.\n")


@pytest.mark.slow
def test_an_absent_decisions_file_is_wrong_usage():
    result = recoup("verify", "absent.jsonl", CASES / "sample.txt")
    assert (result.returncode, "absent.jsonl" in result.stderr) == (2, True)


@pytest.mark.parametrize("policy", ["sra-2026", "sra-2026-by-line"])
def test_the_terms_cases_verify_under_each_shipped_policy_named_or_not(policy):
    arguments = [str(TERMS / "packets.jsonl"), "--register", str(TERMS / "register.jsonl")]
    printed = CliRunner().invoke(check.command, [*arguments, "--policy", policy, "--json"]).stdout
    for named in ([], ["--policy", policy]):
        found = report(printed, *arguments, *named)
        assert (found["ok"], found["decisions"], found["not_checked"]) == (True, 106, [])
    other = "sra-2026" if policy.endswith("line") else "sra-2026-by-line"
    assert "policy.sha256" in fields(printed, *arguments, "--policy", other)


@pytest.mark.parametrize(
    ("source", "path", "value"),
    [
        (WORKED, "lines[0].steps[1].cents", -1),
        (WORKED, "lines[0].steps[4].text", "as agreed"),
        (WORKED, "lines[0].share", "4/5"),
        (WORKED, "lines[0].share_basis", "no_fault"),
        (WORKED, "lines[0].rate", "0.99"),
        (WORKED, "lines[0].paid_cents", 87200),
        (WORKED, "agreement.labour_rate_cap_cents", 12000),
        (CAPPED, "agreement.cap_per_claim_cents", 30000),
        (CAPPED, "lines[0].steps[1].cents", 0),
        (CAPPED, "lines[1].steps[0].cents", 9000),
    ],
)
def test_a_changed_or_removed_step_share_cap_or_rate_is_caught(issue, source, path, value):
    (decision,) = issue(source)
    assert fields([decision]) == []
    *inside, last = (int(each) if each.isdigit() else each for each in re.findall(r"\w+", path))
    holder = reduce(getitem, inside, decision)
    holder[last] = value
    assert path in fields([resealed(decision)])
    if "steps" not in path:
        del holder[last]
        assert path in fields([resealed(decision)])


def test_workings_cannot_be_dropped_unnoticed(issue):
    (decision,) = issue(CAPPED)
    assert "no_workings" in gaps(report([resealed(first_fields(decision))]))
    del decision["lines"][0]["steps"]
    assert "lines[0].steps" in fields([resealed(decision)])


def test_a_later_releases_question_may_keep_a_line_out_of_a_draft_by_line(issue):
    issue(source := packet(line(), line("CLM-2", notified_date=None)))
    decision = decide(source, policy=BY_LINE)
    decision["open_questions"][0]["reason"] = "not_audited"
    assert fields([resealed(decision)]) == []
    decision["open_questions"][0]["line"] = 0
    assert "open_questions[0]" in fields([resealed(decision)])
