import json

import pytest
from click.testing import CliRunner

from recoup.cli.main import recoup
from recoup.core.errors import SetupError
from tests.support.fake_model import FakeModel

PRICES = """
[models.cheap]
as_of = 2026-01-31
input = 1
output = 5

[models.strong]
as_of = 2026-01-31
input = 10
output = 50
"""


class Office:
    """A working folder with a priced model, in which commands run in this process."""

    def __init__(self, folder, monkeypatch, model):
        self.folder, self.model, self._monkeypatch = folder, model, monkeypatch
        monkeypatch.chdir(folder)
        (folder / "in").mkdir()
        (folder / "prices.toml").write_text(PRICES)
        self.set(
            model="cheap", model_base_url=model.url, model_prices="prices.toml", data_dir=folder / "data"
        )

    def set(self, **settings):
        for name, value in settings.items():
            self._monkeypatch.setenv(f"RECOUP_{name.upper()}", str(value))

    def write(self, *packets):
        for number, packet in enumerate(packets):
            (self.folder / "in" / f"{number:03}.json").write_text(json.dumps(packet))

    def edit(self, name, old, new):
        text = (self.folder / name).read_text()
        assert old in text
        (self.folder / name).write_text(text.replace(old, new))

    def run(self, *arguments):
        return CliRunner().invoke(recoup, list(map(str, arguments)), catch_exceptions=False)

    def json(self, *arguments):
        result = self.run(*arguments, "--json")
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout)

    def refusal(self, *arguments):
        with pytest.raises(SetupError) as caught:
            self.run(*arguments)
        assert self.model.calls == 0
        return str(caught.value)


@pytest.fixture
def office(tmp_path, monkeypatch):
    with FakeModel() as model:
        yield Office(tmp_path, monkeypatch, model)
