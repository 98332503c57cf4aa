"""Regular expressions that are compiled on first use. Most are for odd input that a run never meets."""

import re
from typing import cast


class _Deferred:
    def __init__(self, pattern: str, flags: int) -> None:
        self._arguments = pattern, flags

    def __getattr__(self, name: str) -> object:
        # Kept on the instance, so later calls go straight to the compiled pattern.
        value = self.__dict__[name] = getattr(re.compile(*self._arguments), name)
        return value


def regex(pattern: str, flags: int = 0) -> re.Pattern[str]:
    """Use its methods; the functions of `re` do not take it."""
    return cast("re.Pattern[str]", _Deferred(pattern, flags))
