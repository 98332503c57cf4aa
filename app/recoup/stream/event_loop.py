"""The worker runs on uvloop: at a trickle, the event loop costs more than the packets do."""

from collections.abc import Callable, Coroutine
from functools import wraps
from typing import Any

import uvloop
from aiokafka.conn import AIOKafkaConnection, CloseReason


def run(main: Coroutine[Any, Any, None]) -> None:
    for name in ("send", "_send_sasl_token"):
        setattr(AIOKafkaConnection, name, _noticing_resets(getattr(AIOKafkaConnection, name)))
    uvloop.run(main)


def _noticing_resets(send: Callable[..., Any]) -> Callable[..., Any]:
    """uvloop answers a write to a reset socket with RuntimeError, which would end aiokafka's fetcher.

    Closed first, the connection raises the error after which aiokafka connects again.
    """

    @wraps(send)
    def checked(connection: AIOKafkaConnection, *arguments: Any, **options: Any) -> Any:
        if connection._writer is not None and connection._writer.is_closing():
            connection.close(reason=CloseReason.CONNECTION_BROKEN)
        return send(connection, *arguments, **options)

    return checked
