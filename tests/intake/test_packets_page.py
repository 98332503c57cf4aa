import re
from pathlib import Path

from recoup.intake.register import read_register_file
from tests.support.packet_text import meaning, read

PAGE = (Path(__file__).parents[2] / "docs/packets.md").read_text()
EXAMPLES = dict(re.findall(r"(?s)```(\w+)\n(.*?)```", PAGE))


def test_the_text_and_json_examples_are_one_packet():
    assert meaning(read(EXAMPLES["text"])) == meaning(read(EXAMPLES["json"]))


def test_the_register_example_loads(tmp_path):
    (tmp_path / "register.csv").write_text(EXAMPLES["csv"])
    states = [row.register for row in read_register_file(tmp_path / "register.csv")]
    assert states == ["active", "suspended", "disputed"]
