"""The type of a setting that must not be shown."""

from pydantic import SecretStr


class Secret(SecretStr):
    def reveal(self) -> str:
        return self.get_secret_value()
