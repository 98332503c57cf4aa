"""Settings, from the environment or a .env file in the working folder. The environment wins."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, SecretStr, ValidationError, field_validator

from recoup.core.errors import SetupError

_PREFIX = "RECOUP_"
_SERVER = re.compile(r"(?:\[[0-9A-Fa-f:]+\]|[\w.-]+)(?::(\d{1,5}))?")


class Settings(BaseModel):
    """Each field is the variable RECOUP_<NAME>."""

    model_config = ConfigDict(frozen=True, protected_namespaces=(), allow_inf_nan=False)

    broker: str = "127.0.0.1:9092"
    topic_prefix: str = Field("recoup", pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]*$", max_length=200)
    partitions: int = Field(8, ge=1, le=4096)
    data_dir: Path | None = None
    policy: Path | None = None
    http_host: str = "127.0.0.1"
    http_port: int = Field(9464, ge=0, le=65535)
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    session_timeout_s: float = Field(10, ge=1, le=300)
    stall_timeout_s: float = Field(60, ge=1, le=86_400)

    model: str | None = Field(None, max_length=200)
    model_provider: Literal["openai-compatible", "anthropic"] = "openai-compatible"
    model_base_url: str | None = None
    model_api_key: SecretStr | None = None
    model_mode: Literal["always", "unsure", "off"] = "always"
    model_concurrency: int = Field(16, ge=1, le=4096)
    model_timeout_s: float = Field(120, gt=0, le=3600)
    model_reasoning: Literal[
        "lowest", "default", "none", "minimal", "low", "medium", "high", "xhigh", "max"
    ] = "lowest"

    @field_validator("broker")
    @classmethod
    def _servers(cls, value: str) -> str:
        servers = [server.strip() for server in value.split(",")]
        for server in servers:
            match = _SERVER.fullmatch(server)
            if not match or not 0 < int(match[1] or 9092) < 65536:
                raise ValueError("expected HOST:PORT, or several separated by commas")
        return ",".join(servers)

    @field_validator("model_base_url")
    @classmethod
    def _url(cls, value: str) -> str:
        if not re.match(r"https?://[^\s/]+\S*$", value):
            raise ValueError("expected a URL that starts with http:// or https://")
        return value

    @field_validator("log_level", "model_provider", "model_mode", "model_reasoning", mode="before")
    @classmethod
    def _any_case(cls, value: str) -> str:
        return value.lower()

    @property
    def state_dir(self) -> Path:
        if self.data_dir:
            return self.data_dir.expanduser()
        from platformdirs import user_data_path

        return user_data_path("recoup")


def load_settings(environ: Mapping[str, str] | None = None) -> Settings:
    """A blank variable counts as unset. An error never repeats the value, which may be a secret."""
    variables = {**_dotenv(), **os.environ} if environ is None else environ
    given = {
        name.removeprefix(_PREFIX).lower(): value.strip()
        for name, value in variables.items()
        if name.startswith(_PREFIX) and value.strip()
    }
    try:
        return Settings.model_validate(given)
    except ValidationError as error:
        first = error.errors()[0]
        cause = first["msg"].removeprefix("Value error, ")
        raise SetupError(f"{_PREFIX}{str(first['loc'][0]).upper()}: {cause}") from None


def _dotenv() -> dict[str, str]:
    path = Path(".env")
    if not path.is_file():
        return {}
    from dotenv import dotenv_values

    try:
        return {name: value or "" for name, value in dotenv_values(path, encoding="utf-8-sig").items()}
    except (OSError, UnicodeDecodeError):
        raise SetupError(".env: cannot be read as UTF-8 text") from None
