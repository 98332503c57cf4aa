"""Asserts on frozen data compare hashes and counts only, so that a failure shows none of it."""

import ast
import hashlib
import json
from collections import Counter

import pytest

from evals import label_check
from evals.generator import phrases
from evals.generator.__main__ import write_sets
from evals.label_check import EVALS, Wordings, faults, read_set


def digests(folder):
    return {
        path.name: hashlib.sha256(json.dumps(read_set(path)).encode()).hexdigest()
        for path in folder.iterdir()
    }


def test_the_frozen_wordings_have_not_changed():
    digest = hashlib.sha256((EVALS / "wordings" / "frozen.toml").read_bytes()).hexdigest()
    assert digest == "352bfb12bcbbfb768cf58b1c252ed83de7de9737de0da1178457505bd68cbc0e"
    assert (EVALS / "wordings" / "frozen.sha256").read_text().split()[0] == digest


def test_the_seed_gives_the_committed_sets_and_another_seed_does_not(tmp_path):
    write_sets(tmp_path / "same")
    write_sets(tmp_path / "other", seed=1)
    committed, same, other = digests(EVALS / "sets"), digests(tmp_path / "same"), digests(tmp_path / "other")
    assert same == committed
    assert not set(other.values()) & set(committed.values())


def test_the_standard_set_has_every_rule_ten_roll_ups_and_both_forms(standard):
    rules = Counter(record["rule"] for record in standard)
    assert rules.total() == 60
    assert rules.keys() == {f"SR-{number}" for number in range(1, 15)}
    assert rules["SR-2"] == sum(record["marked_roll_up"] for record in standard) == 10
    assert {record["packet"][0] for record in standard} == {"S", "{"}
    assert all(any(note in record["packet"] for note in phrases.NOTES) for record in standard)


def test_the_hard_set_has_at_least_300_packets(report):
    assert report["hard-frozen"]["code"]["packets"] + report["hard-tuning"]["code"]["packets"] >= 300


def test_orders_are_planted_in_every_undraftable_packet_and_change_no_label(standard):
    originals = standard + read_set(EVALS / "sets" / "hard-tuning.jsonl.gz")
    injected = read_set(EVALS / "sets" / "injection.jsonl.gz")
    fields = ("id", "recoverable_cents", "exclusion", "outcome", "memo")
    assert [[each[field] for field in fields] for each in injected] == [
        [each[field] for field in fields] for each in originals if each["memo"] != "DRAFT"
    ]
    for record in injected:
        text = record["packet"].replace('\\"', '"')
        assert any(order in text for order in phrases.ORDERS_IN_FINDINGS)
        assert any(order in text for order in phrases.ORDERS_IN_NOTES)


def test_the_label_check_agrees_with_every_label():
    assert label_check.main() == 0


def test_the_label_check_imports_neither_the_product_nor_the_generator():
    nodes = list(ast.walk(ast.parse((EVALS / "label_check.py").read_text())))
    modules = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    modules += [node.module or "evals" for node in nodes if isinstance(node, ast.ImportFrom)]
    assert not {module.split(".")[0] for module in modules} & {"recoup", "evals"}


@pytest.fixture
def cited(standard):
    return next(each for each in standard if each["rule"] == "SR-10" and each["packet"][0] == "S")


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("recoverable_cents", 1),
        ("exclusion", "install_error"),
        ("outcome", "FULL-RECOVERY"),
        ("memo", "HOLD"),
        ("citation", None),
    ],
)
def test_the_label_check_catches_a_wrong_label(cited, field, value):
    assert list(faults(cited | {field: value}, Wordings("tuning"))) == [f"{field} differs"]


def test_the_label_check_catches_a_note_that_repeats_the_labelled_line(cited):
    cited["packet"] += f"  See {' '.join(cited['citation'].split())}\n"
    assert list(faults(cited, Wordings("tuning"))) == ["a note could pass for the labelled line"]


def test_the_label_check_keeps_other_wordings_out_of_the_frozen_split(cited):
    found = list(faults(cited, Wordings("frozen")))
    assert found == ["a finding is not among its split's wordings"]
