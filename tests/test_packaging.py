import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parent.parent


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """`build` makes the sdist, then the wheel from that."""
    out = tmp_path_factory.mktemp("dist")
    command = [sys.executable, "-m", "build", "--no-isolation", "--outdir", out, ROOT]
    built = subprocess.run(command, capture_output=True, text=True)
    assert built.returncode == 0, built.stdout + built.stderr
    with zipfile.ZipFile(next(out.glob("*.whl"))) as archive:
        yield archive


def test_only_the_package_lands_in_site_packages(wheel):
    package, metadata = sorted({name.split("/")[0] for name in wheel.namelist()})
    assert package == "recoup"
    assert metadata.startswith("recoup-")
    assert metadata.endswith(".dist-info")


def test_no_test_cache_or_secret_is_shipped(wheel):
    parts = {part for name in wheel.namelist() for part in name.split("/")}
    assert not parts & {"tests", "__pycache__", ".env", ".venv"}


@pytest.mark.parametrize("folder", ["deploy", "policy", "topics"])
def test_each_data_file_is_bundled_unchanged(wheel, folder):
    files = [path for path in (ROOT / folder).rglob("*") if path.is_file() and path.suffix != ".pyc"]
    assert files
    for path in files:
        assert wheel.read(f"recoup/_bundled/{path.relative_to(ROOT)}") == path.read_bytes()


def test_the_unpacked_wheel_finds_its_own_data(wheel, tmp_path):
    wheel.extractall(tmp_path)
    script = "from recoup.runtime.bundled import bundled; print(bundled('topics', 'topics.toml'))"
    found = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert Path(found.stdout.strip()).samefile(tmp_path / "recoup/_bundled/topics/topics.toml")
