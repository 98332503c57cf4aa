"""Mends aiokafka's connection class, so that Faust's own clients get the mends too."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from aiokafka.conn import AIOKafkaConnection, CloseReason

Method = Callable[..., Any]


def apply_connection_fixes() -> None:
    fixes = {"send": _noticing_resets, "_send_sasl_token": _noticing_resets, "close": _hanging_up}
    for name, fix in fixes.items():
        setattr(AIOKafkaConnection, name, fix(getattr(AIOKafkaConnection, name)))


def _noticing_resets(send: Method) -> Method:
    """uvloop answers a write to a reset socket with RuntimeError, which would end aiokafka's fetcher.

    Closed first, the connection raises the error after which aiokafka connects again.
    """

    @wraps(send)
    def checked(connection: AIOKafkaConnection, *arguments: Any, **options: Any) -> Any:
        if connection._writer is not None and connection._writer.is_closing():
            connection.close(reason=CloseReason.CONNECTION_BROKEN)
        return send(connection, *arguments, **options)

    return checked


def _hanging_up(close: Method) -> Method:
    """Closing TLS waits 30 s for the peer's goodbye, which Kafka may not send if it was busy with a request.

    Nothing is lost by not waiting: closing has already failed every request that had no reply.
    """

    @wraps(close)
    def at_once(connection: AIOKafkaConnection, *arguments: Any, **options: Any) -> Any:
        writer = connection._writer
        still_open = writer is not None and not writer.is_closing()
        closed = close(connection, *arguments, **options)
        if still_open:
            writer.transport.abort()
        return closed

    return at_once
