import json

import pytest

from evals import label_check, publish


@pytest.fixture(scope="session")
def report():
    """The shipped sets and runs, replayed."""
    return publish.replay()


@pytest.fixture
def standard():
    return label_check.read_set(label_check.EVALS / "sets" / "standard.jsonl")


@pytest.fixture
def write_set(tmp_path):
    def write(records, name="mine.jsonl"):
        path = tmp_path / name
        path.write_text("".join(json.dumps(record) + "\n" for record in records))
        return path

    return write
