"""Settings, from the environment or a .env file in the working folder. The environment wins."""

import os
import re
from collections.abc import Mapping
from decimal import Decimal
from pathlib import Path
from typing import Literal, get_args

from pydantic import BaseModel, ConfigDict, Field, SecretStr, ValidationError, field_validator

from recoup.core.errors import SetupError

_PREFIX = "RECOUP_"
_SERVER = re.compile(r"(?:\[[0-9A-Fa-f:]+\]|[\w.-]+)(?::(\d{1,5}))?")
_VENDOR_URLS = {"openai-compatible": "https://api.openai.com/v1", "anthropic": "https://api.anthropic.com"}
_MAX_SECRET_BYTES = 64 * 1024
_SASL = ("sasl_username", "sasl_password")
_TLS = ("tls_ca_file", "tls_cert_file", "tls_key_file", "tls_key_password")
SECURITY_FIELDS = ("security_protocol", "sasl_mechanism", *_SASL, *_TLS)

_Provider = Literal["openai-compatible", "anthropic"]
_Reasoning = Literal["lowest", "default", "none", "minimal", "low", "medium", "high", "xhigh", "max"]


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

    board_proxy_secret: SecretStr | None = Field(None, min_length=16)
    board_user_header: str = Field("X-Forwarded-User", pattern=r"^[A-Za-z0-9_-]+$")

    security_protocol: Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"] = "PLAINTEXT"
    sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = "PLAIN"
    sasl_username: str | None = None
    sasl_password: SecretStr | None = None
    tls_ca_file: Path | None = None
    tls_cert_file: Path | None = None
    tls_key_file: Path | None = None
    tls_key_password: SecretStr | None = None

    model: str | None = Field(None, max_length=200)
    model_provider: _Provider = "openai-compatible"
    model_base_url: str | None = None
    model_api_key: SecretStr | None = None
    model_mode: Literal["always", "unsure", "off"] = "always"
    model_concurrency: int = Field(16, ge=1, le=4096)
    model_timeout_s: float = Field(120, gt=0, le=3600)
    model_reasoning: _Reasoning = "lowest"
    model_cache_size: int = Field(100_000, ge=0, le=100_000_000)
    model_budget_usd: Decimal | None = Field(None, ge=0, le=1_000_000_000)
    model_prices: Path | None = None
    narrative: Literal["template", "model"] = "template"

    strong_model: str | None = Field(None, max_length=200)
    strong_model_provider: _Provider | None = None
    strong_model_base_url: str | None = None
    strong_model_api_key: SecretStr | None = None
    strong_model_reasoning: _Reasoning = "lowest"

    @field_validator("broker")
    @classmethod
    def _servers(cls, value: str) -> str:
        servers = [server.strip() for server in value.split(",")]
        for server in servers:
            match = _SERVER.fullmatch(server)
            if not match or not 0 < int(match[1] or 9092) < 65536:
                raise ValueError("expected HOST:PORT, or several separated by commas")
        return ",".join(servers)

    @field_validator("model_base_url", "strong_model_base_url")
    @classmethod
    def _url(cls, value: str) -> str:
        if not re.match(r"https?://[^\s/]+\S*$", value):
            raise ValueError("expected a URL that starts with http:// or https://")
        return value

    @field_validator(
        "log_level",
        "model_provider",
        "model_mode",
        "narrative",
        "model_reasoning",
        "strong_model_provider",
        "strong_model_reasoning",
        mode="before",
    )
    @classmethod
    def _any_case(cls, value: str) -> str:
        return value.lower()

    @field_validator("security_protocol", "sasl_mechanism", mode="before")
    @classmethod
    def _as_kafka_spells_it(cls, value: str) -> str:
        return value.upper()

    @property
    def uses_tls(self) -> bool:
        return self.security_protocol.endswith("SSL")

    @property
    def uses_sasl(self) -> bool:
        return self.security_protocol.startswith("SASL")

    @property
    def state_dir(self) -> Path:
        if self.data_dir:
            return self.data_dir.expanduser()
        from platformdirs import user_data_path

        return user_data_path("recoup")

    @property
    def model_url(self) -> str:
        return self.model_base_url or _VENDOR_URLS[self.model_provider]

    @property
    def model_budget_micro_usd(self) -> int | None:
        return None if self.model_budget_usd is None else int(self.model_budget_usd * 1_000_000)

    @property
    def strong_tier(self) -> "Settings | None":
        """These settings, with the strong model's in place of the model's."""
        if self.strong_model is None:
            return None
        provider = self.strong_model_provider or self.model_provider
        tier: dict[str, object] = {"model": self.strong_model, "model_reasoning": self.strong_model_reasoning}
        # The cheap tier's key goes only where the cheap tier's calls go.
        if self.strong_model_base_url or provider != self.model_provider:
            tier |= {"model_base_url": self.strong_model_base_url, "model_api_key": None}
        if self.strong_model_api_key:
            tier["model_api_key"] = self.strong_model_api_key
        return self.model_copy(update=tier | {"model_provider": provider})


SECRET_FIELDS = tuple(
    name
    for name, field in Settings.model_fields.items()
    if SecretStr in (field.annotation, *get_args(field.annotation))
)


def variable(field: str) -> str:
    return f"{_PREFIX}{field.upper()}"


def variables_for(field: str) -> list[str]:
    """A secret can also be given as the path of a file that holds it."""
    return [variable(field), *([variable(f"{field}_file")] if field in SECRET_FIELDS else [])]


def load_settings(environ: Mapping[str, str] | None = None) -> Settings:
    """A blank variable counts as unset. An error never repeats the value, which may be a secret."""
    settings, faults = inspect_settings(read_variables() if environ is None else environ)
    if faults:
        raise SetupError(next(iter(faults.values())))
    return settings


def read_variables() -> dict[str, str]:
    written = _dotenv()
    for names in map(variables_for, SECRET_FIELDS):
        if any(os.environ.get(name, "").strip() for name in names):  # the environment wins, in either form
            written = {name: value for name, value in written.items() if name not in names}
    return {name: value for name, value in {**written, **os.environ}.items() if name.startswith(_PREFIX)}


def inspect_settings(variables: Mapping[str, str]) -> tuple[Settings, dict[str, str]]:
    """The settings, with the default in place of each bad value, and a line for each field at fault."""
    given = {
        name.removeprefix(_PREFIX).lower(): value.strip()
        for name, value in variables.items()
        if name.startswith(_PREFIX) and value.strip()
    }
    faults: dict[str, str] = {}
    for field in SECRET_FIELDS:
        if path := given.get(f"{field}_file"):
            try:
                if field in given:
                    raise ValueError(f"{variable(field)} is set too; use one of them")
                given[field] = _read_secret(Path(path))
            except ValueError as error:
                faults[field] = f"{variable(field)}_FILE: {error}"
    try:
        settings = Settings.model_validate(given)
    except ValidationError as error:
        for each in error.errors():
            field = str(each["loc"][0])
            faults.setdefault(field, f"{variable(field)}: {each['msg'].removeprefix('Value error, ')}")
        settings = Settings.model_validate({name: given[name] for name in given.keys() - faults.keys()})
    return settings, faults if faults.keys() & SECURITY_FIELDS else faults | _security_faults(settings)


def _read_secret(path: Path) -> str:
    """Its errors leave out the path too, in case the secret itself was put there."""
    try:
        with path.expanduser().open("rb") as file:
            data = file.read(_MAX_SECRET_BYTES + 1)
        secret = data.decode("utf-8-sig").strip()
    except OSError as error:
        raise ValueError(f"the file cannot be read: {error.strerror}") from None
    except (UnicodeDecodeError, RuntimeError):
        raise ValueError("the file cannot be read as UTF-8 text") from None
    if not secret or len(data) > _MAX_SECRET_BYTES:
        raise ValueError("the file is larger than 64 KiB" if secret else "the file is empty")
    return secret


def _security_faults(settings: Settings) -> dict[str, str]:
    """Whoever sets a credential believes that it is used."""
    given = {field for field in (*_SASL, *_TLS) if getattr(settings, field) is not None}
    protocol = f"RECOUP_SECURITY_PROTOCOL={settings.security_protocol}"
    faults = {}
    for field in _SASL:
        if settings.uses_sasl and field not in given:
            faults[field] = f"must be set with {protocol}"
        elif field in given and not settings.uses_sasl:
            faults[field] = f"would be ignored with {protocol}; use SASL_SSL or SASL_PLAINTEXT"
    for field in filter(given.__contains__, _TLS):
        if not settings.uses_tls:
            faults[field] = f"would be ignored with {protocol}; use SSL or SASL_SSL"
        elif field.startswith("tls_key") and "tls_cert_file" not in given:
            faults[field] = "would be ignored without RECOUP_TLS_CERT_FILE"
    return {field: f"{variable(field)}: {fault}" for field, fault in faults.items()}


def _dotenv() -> dict[str, str]:
    path = Path(".env")
    if not path.is_file():
        return {}
    from dotenv import dotenv_values

    try:
        return {name: value or "" for name, value in dotenv_values(path, encoding="utf-8-sig").items()}
    except (OSError, UnicodeDecodeError):
        raise SetupError(".env: cannot be read as UTF-8 text") from None
