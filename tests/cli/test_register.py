import json

import pytest

from tests.support.clients import partition_counts, produce, read_json
from tests.support.commands import recoup

HEADER = "supplier,part,packet_id,register\n"


def listed(env):
    result = recoup("register", "list", "--json", env=env)
    assert result.returncode == 0, result.stderr
    rows = map(json.loads, result.stdout.splitlines())
    return [(row["supplier"], row["part"], row["packet_id"], row["register"]) for row in rows]


def test_the_last_word_on_each_row_stands(kafka_env):
    rows = HEADER + "Acme,,,active\nAcme,P-1,,disputed\nZed,,,expired\n"
    assert "Loaded 3 rows" in recoup("register", "load", "-", stdin=rows, env=kafka_env).stdout
    recoup("register", "set", "ACME", "Suspended", env=kafka_env)
    recoup("register", "set", "Zed", "none", "--packet-id", "SRP-1", env=kafka_env)
    recoup("register", "delete", "acme", "--part", "p-1", env=kafka_env)
    assert listed(kafka_env) == [
        ("ACME", None, None, "suspended"),
        ("Zed", None, None, "expired"),
        ("Zed", None, "SRP-1", "none"),
    ]


def test_a_dispute_is_written_before_the_row_that_would_allow_a_draft(broker, prefix, kafka_env):
    recoup("register", "load", "-", stdin=HEADER + "Acme,,,active\nAcme,P-1,,disputed\n", env=kafka_env)
    assert read_json(broker.address, f"{prefix}.register") == [
        {"supplier": "Acme", "part": "P-1", "register": "disputed"},
        {"supplier": "Acme", "register": "active"},
    ]


def test_what_is_listed_can_be_loaded(kafka_env, prefix):
    recoup("register", "set", "Müller", "disputed", "--part", "007", env=kafka_env)
    copy = kafka_env | {"RECOUP_TOPIC_PREFIX": f"{prefix}-copy"}
    recoup(
        "register", "load", "-", stdin=recoup("register", "list", "--json", env=kafka_env).stdout, env=copy
    )
    assert listed(copy) == [("Müller", "007", None, "disputed")]


def test_a_file_with_a_bad_row_loads_nothing(kafka_env):
    result = recoup("register", "load", "-", stdin=HEADER + "Acme,,,active\nAcme,P,,dsputed\n", env=kafka_env)
    assert result.returncode == 1
    assert "line 3" in result.stderr
    assert listed(kafka_env) == []


@pytest.mark.parametrize(
    "arguments",
    [
        ["Acme", "active", "--part", " "],
        ["Acme", "active", "--part", "P", "--packet-id", "I"],
        ["Acme", "settled"],
        ["", "active"],
        ["\udcff", "active"],
    ],
)
def test_a_row_that_makes_no_sense_is_not_written(broker, prefix, kafka_env, arguments):
    result = recoup("register", "set", *arguments, env=kafka_env)
    assert result.returncode == 2
    assert "internal error" not in result.stderr
    assert f"{prefix}.register" not in partition_counts(broker.address)


def test_the_table_shows_other_clients_rows_as_text_and_counts_the_unreadable(broker, prefix, kafka_env):
    row = {"supplier": "[red]Acme[/red]", "register": "active"}
    produce(broker.address, f"{prefix}.register", [b"nonsense", None, row])
    result = recoup("register", "list", env=kafka_env)
    assert result.stdout.splitlines()[-1].split() == ["[red]Acme[/red]", "active"]
    assert "left out: 2" in result.stderr
