"""Ports on loopback."""

import socket

LOOPBACK = "127.0.0.1"


def bindable(port: int) -> int:
    """The port, or for 0 one that the system chose. Raises OSError if a server could not listen there."""
    with socket.socket() as probe:
        # As servers do, so that the closed connections of an earlier run do not count.
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        probe.bind((LOOPBACK, port))
        return int(probe.getsockname()[1])


def free_port(preferred: int = 0) -> int:
    try:
        return bindable(preferred)
    except OSError:
        return bindable(0)
