"""Turns a request to stop into an orderly exit."""

import asyncio
import signal
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def until_stopped() -> Iterator[None]:
    """SIGINT, SIGTERM or SIGHUP unwinds the block quietly. A second one cuts the clean-up short."""
    numbers = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:  # respect nohup
        numbers.append(signal.SIGHUP)
    previous = {number: signal.signal(number, _interrupt) for number in numbers}
    try:
        yield
    except KeyboardInterrupt:
        pass
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


def _interrupt(*_: object) -> None:
    try:
        loop = asyncio.get_running_loop()
    except RuntimeError:
        raise KeyboardInterrupt from None
    # Between tasks: raised inside one, it would be printed as that task's failure.
    loop.call_soon_threadsafe(_unwind)


def _unwind() -> None:
    raise KeyboardInterrupt
