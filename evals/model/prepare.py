"""Puts llama-server and a model's weights in the user's cache, once. Nothing half-made is ever used."""

import fcntl
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from platformdirs import user_cache_path

from recoup.core.errors import SetupError

HERE = Path(__file__).parent
STEP_TIMEOUT_S = 2 * 60 * 60
NO_SERVER = (
    "llama-server is not on PATH. Install it with `brew install llama.cpp` or "
    "`conda install -c conda-forge llama.cpp`, or put micromamba on PATH and it is installed for you."
)


def model_name(size: str) -> str:
    return f"SmolLM2-{size}-Instruct"


def llama_server() -> Path:
    if found := shutil.which("llama-server"):
        return Path(found)
    with _locked("llama.cpp") as prefix:
        # A conda environment cannot be moved into place, so a marker says that it is whole.
        installed = prefix / "installed"
        if not installed.exists():
            if not (micromamba := shutil.which("micromamba")):
                raise SetupError(NO_SERVER)
            shutil.rmtree(prefix, ignore_errors=True)
            create = (micromamba, "create", "--yes", "--quiet", "--prefix", prefix)
            channel = ("--override-channels", "--channel", "conda-forge")
            _step("install llama.cpp from conda-forge", *create, *channel, "llama.cpp=*=cpu*")
            installed.touch()
    return prefix / "bin" / "llama-server"


def weights(size: str) -> Path:
    with _locked(f"{model_name(size)}-Q8_0.gguf") as target:
        if not target.exists():
            partial = target.with_suffix(".partial")
            try:
                _convert(f"HuggingFaceTB/{model_name(size)}", partial)
                partial.replace(target)
            finally:
                partial.unlink(missing_ok=True)
    return target


def _convert(repository: str, out: Path) -> None:
    with tempfile.TemporaryDirectory(prefix="recoup-convert-") as venv:
        python = Path(venv, "bin", "python")
        install = (python, "-m", "pip", "install", "--quiet", "--disable-pip-version-check")
        _step("make an environment for the converter", sys.executable, "-m", "venv", venv)
        _step("install the converter's packages", *install, "--requirement", HERE / "requirements.txt")
        _step(f"download and convert {repository}", python, HERE / "convert.py", repository, out)


@contextmanager
def _locked(name: str) -> Iterator[Path]:
    """A path in the cache that no other process is preparing."""
    cache = user_cache_path("recoup").absolute() / "model"
    cache.mkdir(parents=True, exist_ok=True)
    with (cache / f"{name}.lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            print(f"Waiting for another process to prepare {name}", file=sys.stderr)
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield cache / name


def _step(purpose: str, *command: str | Path) -> None:
    print(f"First run: {purpose}", file=sys.stderr)
    try:
        subprocess.run(command, stdout=sys.stderr, check=True, timeout=STEP_TIMEOUT_S)
    except subprocess.CalledProcessError:
        raise SetupError(f"could not {purpose}; the cause is above") from None
    except subprocess.TimeoutExpired:
        raise SetupError(f"could not {purpose} in {STEP_TIMEOUT_S // 60} minutes") from None
