"""Settings, from the environment or a .env file in the working folder. The environment wins."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from decimal import Decimal
from pathlib import Path
from typing import Any, Literal, get_args

from recoup.core.errors import SetupError
from recoup.setting_kinds import Secret, choice, convert, dollars, seconds, text, whole

_PREFIX = "RECOUP_"
_SERVER = r"(?:\[[0-9A-Fa-f:]+\]|[\w.-]+)(?::(\d{1,5}))?"
_VENDOR_URLS = {"openai-compatible": "https://api.openai.com/v1", "anthropic": "https://api.anthropic.com"}
_MAX_SECRET_BYTES = 64 * 1024
_MIN_PROXY_SECRET_CHARS = 16
_SASL = ("sasl_username", "sasl_password")
_TLS = ("tls_ca_file", "tls_cert_file", "tls_key_file", "tls_key_password")
SECURITY_FIELDS = ("security_protocol", "sasl_mechanism", *_SASL, *_TLS)

ModelMode = Literal["always", "unsure", "off"]
_LogLevel = Literal["debug", "info", "warning", "error"]
_Protocol = Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"]
_Mechanism = Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"]
_Provider = Literal["openai-compatible", "anthropic"]
_Reasoning = Literal["lowest", "default", "none", "minimal", "low", "medium", "high", "xhigh", "max"]
_Narrative = Literal["template", "model"]


def _servers(value: str) -> str:
    servers = [server.strip() for server in value.split(",")]
    for server in servers:
        match = re.fullmatch(_SERVER, server)
        if not match or not 0 < int(match[1] or 9092) < 65536:
            raise ValueError("expected HOST:PORT, or several separated by commas")
    return ",".join(servers)


def _url(value: str) -> str:
    if not re.match(r"https?://[^\s/]+\S*$", value):
        raise ValueError("expected a URL that starts with http:// or https://")
    return value


def _long_secret(value: str) -> Secret:
    if len(value) < _MIN_PROXY_SECRET_CHARS:
        raise ValueError(f"expected at least {_MIN_PROXY_SECRET_CHARS} characters")
    return Secret(value)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Settings:
    """Each setting is the variable RECOUP_<NAME>. Only `load_settings` checks and converts values."""

    broker: str = text("127.0.0.1:9092", _servers)
    topic_prefix: str = text("recoup", pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]*$", max_length=200)
    partitions: int = whole(8, ge=1, le=4096)
    data_dir: Path | None = text(read=Path)
    policy: Path | None = text(read=Path)
    http_host: str = text("127.0.0.1")
    http_port: int = whole(9464, ge=0, le=65535)
    log_level: _LogLevel = choice("info", _LogLevel)
    session_timeout_s: float = seconds(10, ge=1, le=300)
    stall_timeout_s: float = seconds(60, ge=1, le=86_400)

    board_proxy_secret: Secret | None = text(read=_long_secret)
    board_user_header: str = text("X-Forwarded-User", pattern=r"^[A-Za-z0-9_-]+$")

    security_protocol: _Protocol = choice("PLAINTEXT", _Protocol)
    sasl_mechanism: _Mechanism = choice("PLAIN", _Mechanism)
    sasl_username: str | None = text()
    sasl_password: Secret | None = text(read=Secret)
    tls_ca_file: Path | None = text(read=Path)
    tls_cert_file: Path | None = text(read=Path)
    tls_key_file: Path | None = text(read=Path)
    tls_key_password: Secret | None = text(read=Secret)

    model: str | None = text(max_length=200)
    model_provider: _Provider = choice("openai-compatible", _Provider)
    model_base_url: str | None = text(read=_url)
    model_api_key: Secret | None = text(read=Secret)
    model_mode: ModelMode = choice("always", ModelMode)
    model_concurrency: int = whole(16, ge=1, le=4096)
    model_timeout_s: float = seconds(120, gt=0, le=3600)
    model_reasoning: _Reasoning = choice("lowest", _Reasoning)
    model_cache_size: int = whole(100_000, ge=0, le=100_000_000)
    model_budget_usd: Decimal | None = dollars(most=1_000_000_000)
    model_prices: Path | None = text(read=Path)
    narrative: _Narrative = choice("template", _Narrative)

    strong_model: str | None = text(max_length=200)
    strong_model_provider: _Provider | None = choice(None, _Provider)
    strong_model_base_url: str | None = text(read=_url)
    strong_model_api_key: Secret | None = text(read=Secret)
    strong_model_reasoning: _Reasoning = choice("lowest", _Reasoning)

    given: frozenset[str] = frozenset()  # those that were set, even if to their default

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
        tier: dict[str, Any] = {"model": self.strong_model, "model_reasoning": self.strong_model_reasoning}
        # The cheap tier's key goes only where the cheap tier's calls go.
        if self.strong_model_base_url or provider != self.model_provider:
            tier |= {"model_base_url": self.strong_model_base_url, "model_api_key": None}
        if self.strong_model_api_key:
            tier["model_api_key"] = self.strong_model_api_key
        return replace(self, **tier, model_provider=provider)


_FIELDS = {each.name: each for each in fields(Settings) if each.metadata}
DEFAULTS = {name: each.default for name, each in _FIELDS.items()}
SECRET_FIELDS = tuple(name for name, each in _FIELDS.items() if Secret in get_args(each.type))


def variable(setting: str) -> str:
    return f"{_PREFIX}{setting.upper()}"


def variables_for(setting: str) -> list[str]:
    """A secret can also be given as the path of a file that holds it."""
    return [variable(setting), *([variable(f"{setting}_file")] if setting in SECRET_FIELDS else [])]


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
    """The settings, with the default in place of each bad value, and a line for each setting at fault."""
    given = {
        name.removeprefix(_PREFIX).lower(): value.strip()
        for name, value in variables.items()
        if name.startswith(_PREFIX) and value.strip()
    }
    faults: dict[str, str] = {}
    for setting in SECRET_FIELDS:
        if path := given.get(f"{setting}_file"):
            try:
                if setting in given:
                    raise ValueError(f"{variable(setting)} is set too; use one of them")
                given[setting] = _read_secret(Path(path))
            except ValueError as error:
                faults[setting] = f"{variable(setting)}_FILE: {error}"
    values = {}
    for name in (name for name in _FIELDS if name in given and name not in faults):
        try:
            values[name] = convert(_FIELDS[name], given[name])
        except ValueError as error:
            faults[name] = f"{variable(name)}: {error}"
    settings = Settings(**values, given=frozenset(values))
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
    given = {setting for setting in (*_SASL, *_TLS) if getattr(settings, setting) is not None}
    protocol = f"RECOUP_SECURITY_PROTOCOL={settings.security_protocol}"
    faults = {}
    for setting in _SASL:
        if settings.uses_sasl and setting not in given:
            faults[setting] = f"must be set with {protocol}"
        elif setting in given and not settings.uses_sasl:
            faults[setting] = f"would be ignored with {protocol}; use SASL_SSL or SASL_PLAINTEXT"
    for setting in filter(given.__contains__, _TLS):
        if not settings.uses_tls:
            faults[setting] = f"would be ignored with {protocol}; use SSL or SASL_SSL"
        elif setting.startswith("tls_key") and "tls_cert_file" not in given:
            faults[setting] = "would be ignored without RECOUP_TLS_CERT_FILE"
    return {setting: f"{variable(setting)}: {fault}" for setting, fault in faults.items()}


def _dotenv() -> dict[str, str]:
    path = Path(".env")
    if not path.is_file():
        return {}
    from dotenv import dotenv_values

    try:
        return {name: value or "" for name, value in dotenv_values(path, encoding="utf-8-sig").items()}
    except (OSError, UnicodeDecodeError):
        raise SetupError(".env: cannot be read as UTF-8 text") from None
