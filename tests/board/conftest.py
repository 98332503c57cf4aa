import pytest

from tests.board.office import served


@pytest.fixture
def office(tmp_path):
    with served(tmp_path) as running:
        running.set_register("active")
        yield running
