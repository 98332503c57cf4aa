"""`make model`: serves a small real model on loopback, and prints the settings that point recoup at it."""

import os
import socket
import time
from contextlib import closing, suppress
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException

import click

from evals.model.prepare import llama_server, model_name, weights
from recoup.core.errors import SetupError

HOST = "127.0.0.1"
SIZES = ("135M", "360M", "1.7B")
_POLL_S = 0.25


@click.command()
@click.option("--size", type=click.Choice(SIZES, case_sensitive=False), default="1.7B", show_default=True)
@click.option("--port", type=click.IntRange(1, 65535), default=8080, show_default=True)
@click.option("--threads", type=click.IntRange(1, 1024), help="Default: llama-server's choice.")
def main(size: str, port: int, threads: int | None) -> None:
    """Serves SmolLM2 Instruct through llama-server until Ctrl-C."""
    try:
        require_free(port)
        command = [str(llama_server()), "--model", str(weights(size)), *options(size, port, threads)]
        announce_when_loaded(size, port)
        # The server takes over this process, so whatever stops one leaves nothing of the other.
        os.execve(command[0], command, {"OMP_WAIT_POLICY": "PASSIVE", **os.environ})
    except (SetupError, OSError) as error:
        raise click.ClickException(str(error)) from None


def announce_when_loaded(size: str, port: int) -> None:
    """Forks a child to print the settings, since until the model has loaded every call fails."""
    server = os.getpid()
    if os.fork():
        return
    try:
        while os.getppid() == server:
            if is_loaded(port):
                click.echo("The model has loaded. In another terminal:\n", err=True)
                click.echo(settings(size, port))
                break
            time.sleep(_POLL_S)
    finally:
        os._exit(0)


def is_loaded(port: int) -> bool:
    with suppress(OSError, HTTPException), closing(HTTPConnection(HOST, port, timeout=5)) as connection:
        connection.request("GET", "/health")
        return connection.getresponse().status == HTTPStatus.OK
    return False


def require_free(port: int) -> None:
    try:
        socket.create_server((HOST, port)).close()
    except OSError as error:
        cause = os.strerror(error.errno or 0)
        raise SetupError(f"cannot listen on port {port}: {cause}. Choose another with MODEL_PORT.") from None


def options(size: str, port: int, threads: int | None) -> list[str]:
    values = {
        "--host": HOST,
        "--port": port,
        "--alias": model_name(size),
        "--ctx-size": 4096,
        # One slot keeps the prompt's fixed prefix cached from call to call.
        "--parallel": 1,
        # Threads that spin would starve a broker and a worker on the same cores.
        "--poll": 0,
        "--threads": threads or -1,
        # The default would keep up to 8 GiB of past prompts, which share only that prefix.
        "--cache-ram": 1024,
    }
    return ["--cache-prompt", "--metrics", *(str(word) for pair in values.items() for word in pair)]


def settings(size: str, port: int) -> str:
    values = {
        "RECOUP_MODEL": model_name(size),
        "RECOUP_MODEL_BASE_URL": f"http://{HOST}:{port}/v1",
        "RECOUP_MODEL_PROVIDER": "openai-compatible",
        "RECOUP_MODEL_CONCURRENCY": 1,
        "RECOUP_MODEL_TIMEOUT_S": 600,
    }
    return "".join(f"export {name}={value}\n" for name, value in values.items())


if __name__ == "__main__":
    main()
