"""One JSON object a line on standard error. No key and no packet text is ever passed to a logger."""

import logging
import threading
import traceback
from datetime import UTC, datetime

import orjson

_STANDARD_FIELDS = {*vars(logging.makeLogRecord({})), "message", "asctime", "taskName"}
_MAX_MESSAGE_CHARS = 500
_REPEAT_S = 10


class _Unrepeated(logging.Filter):
    """While a broker is away its clients log each retry: let each of a library's lines speak now and then."""

    def __init__(self) -> None:
        super().__init__()
        self._last_said: dict[tuple[str, int], float] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        if record.name.startswith("recoup"):
            return True
        origin = record.pathname, record.lineno
        if record.created - self._last_said.get(origin, 0) < _REPEAT_S:
            return False
        self._last_said[origin] = record.created
        return True


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry: dict[str, object] = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "event": record.getMessage()[:_MAX_MESSAGE_CHARS],
        }
        entry |= {name: value for name, value in vars(record).items() if name not in _STANDARD_FIELDS}
        if record.exc_info and (error := record.exc_info[1]):
            # Its type and its frames, but not its message, which may quote a packet.
            frames = traceback.extract_tb(error.__traceback__)
            entry["error"] = type(error).__name__
            entry["stack"] = [f"{frame.filename}:{frame.lineno}" for frame in frames]
        return orjson.dumps(entry, default=str).decode()


def _log_failed_thread(failure: threading.ExceptHookArgs) -> None:
    logging.getLogger(__name__).error("a thread failed", exc_info=failure.exc_value)


def configure_logs(level: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonLines())
    handler.addFilter(_Unrepeated())
    # Libraries stay at warning whatever is asked: at debug they log whole records and requests.
    logging.basicConfig(level=max(logging.WARNING, getattr(logging, level.upper())), handlers=[handler])
    logging.getLogger("recoup").setLevel(level.upper())
    logging.captureWarnings(True)
    threading.excepthook = _log_failed_thread
