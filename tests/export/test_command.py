import errno
import json

import openpyxl
import pytest

from recoup.core.errors import SetupError
from recoup.export.destination import save
from tests.support.commands import recoup
from tests.support.packets import SUPPLIER, decide, packet


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "packet.json").write_text(json.dumps(packet()))
    (tmp_path / "register.csv").write_text(f"supplier,register\n{SUPPLIER},active\n")
    return tmp_path


def check(folder, *arguments):
    return recoup("check", "in", "--register", "register.csv", *arguments, cwd=folder)


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.slow
def test_a_packet_given_twice_counts_once_and_a_refusal_stops_nothing(folder):
    (folder / "out.XLSX").write_text("an earlier export")
    result = check(folder, "in/packet.json", "missing.txt", "--json", "--export", "out.XLSX")
    assert result.returncode == 1
    assert [json.loads(each)["memo"] for each in result.stdout.splitlines()] == ["DRAFT", "DRAFT"]
    totals = list(openpyxl.load_workbook(folder / "out.XLSX")["Reconciliation"].values)[1:]
    assert totals == [("USD", "DRAFT", 1, 400, 160, 0, 0, 0, 240)]


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("out.xls", "must end in .xlsx or .csv"),
        ("nowhere/out.csv", "there is no folder"),
        ("in/../register.csv", "one of this run's inputs"),
        ("in/claims.csv", "one of this run's inputs"),
        ("link.csv", "one of this run's inputs"),
    ],
)
@pytest.mark.slow
def test_a_bad_destination_is_refused_before_any_work(folder, name, cause):
    (folder / "in" / "claims.csv").write_text("would be refused if it were read")
    (folder / "link.csv").symlink_to("in/packet.json")
    before = files(folder)
    result = check(folder, "--export", name)
    assert (result.returncode, result.stdout) == (2, "")
    assert [cause in each for each in result.stderr.splitlines()] == [True]
    assert files(folder) == before


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx"])
def test_a_failed_write_keeps_the_earlier_file(tmp_path, name):
    def failing():
        yield decide(packet())
        raise OSError(errno.ENOSPC, "No space left on device")

    (tmp_path / name).write_bytes(b"earlier")
    with pytest.raises(SetupError, match="No space left"):
        save(failing(), tmp_path / name)
    assert files(tmp_path) == {tmp_path / name: b"earlier"}
