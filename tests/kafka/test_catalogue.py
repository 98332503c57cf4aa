import re

import pytest
from pydantic import ValidationError

from recoup.kafka.catalogue import Catalogue, declared_topics
from tests.kafka.secured import documented_acls
from tests.support.packets import ROOT

NOTES = {
    "direction": "in",
    "key": "none",
    "value": "A note",
    "schemas": ["note"],
    "read_by": ["worker"],
    "written_by": [],
    "exactly": {"cleanup.policy": "delete"},
}


@pytest.mark.parametrize(
    ("slip", "said"),
    [
        ({"partitons": 1}, "partitons"),
        ({"direction": "input"}, "direction"),
        ({"ordered": True}, "needs partitions = 1"),
        ({"schemas": []}, "schemas or opaque"),
        ({"exactly": {}}, "cleanup.policy"),
        ({"partitioned_like": "sate"}, "not declared"),
    ],
)
def test_a_slip_in_a_declaration_is_named(slip, said):
    Catalogue({"notes": NOTES})
    with pytest.raises(ValidationError, match=said):
        Catalogue({"notes": NOTES | slip})


def test_the_documented_acls_are_the_declared_ones():
    declared = {
        (program, name, operation)
        for name, topic in declared_topics().items()
        for operation, programs in {"READ": topic.read_by, "WRITE": topic.written_by}.items()
        for program in programs
    }
    assert declared == {
        (program, name, operation)
        for program in {program for program, *_ in declared}
        for kind, name, operation in documented_acls(program)
        if kind == "TOPIC" and operation != "DESCRIBE"
    }


def test_the_topics_page_lists_each_topic_with_its_direction():
    rows = re.findall(
        r"^\| (.*?) \| (in|out|internal) \|", (ROOT / "docs/topics.md").read_text(), re.MULTILINE
    )
    listed = {name: direction for names, direction in rows for name in re.findall(r"\w+", names)}
    assert listed == {name: topic.direction for name, topic in declared_topics().items()}
