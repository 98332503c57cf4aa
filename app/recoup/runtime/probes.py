"""A service's HTTP side: /metrics, /healthz and /readyz, and nothing else."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Protocol

from aiohttp import web

from recoup.core.errors import SetupError
from recoup.runtime.metrics import CONTENT_TYPE, Metrics
from recoup.runtime.settings import Settings


class Health(Protocol):
    @property
    def ready(self) -> bool: ...

    @property
    def stall(self) -> str | None: ...

    def update_gauges(self) -> None: ...


class Probes:
    """Answers from the moment the process starts; `health` is set once there is a stream to ask about."""

    def __init__(self, metrics: Metrics) -> None:
        self._metrics = metrics
        self.health: Health | None = None
        self.waiting_for: Callable[[], str | None] = lambda: None  # what only someone else can end

    async def metrics(self, _: web.Request) -> web.Response:
        if self.health:
            self.health.update_gauges()
        return web.Response(body=self._metrics.render(), headers={"Content-Type": CONTENT_TYPE})

    async def healthz(self, _: web.Request) -> web.Response:
        if self.health and self.health.stall:
            return web.Response(status=503, text=f"stalled: {self.health.stall}\n")
        return web.Response(text=self._wait() or "ok\n")

    async def readyz(self, _: web.Request) -> web.Response:
        if self.health and self.health.ready:
            return web.Response(text="ready\n")
        return web.Response(status=503, text=self._wait() or "recovering\n")

    def _wait(self) -> str | None:
        cause = self.waiting_for()
        return cause and f"waiting: {cause}\n"


@asynccontextmanager
async def serve(
    probes: Probes, settings: Settings, port_name: str = "RECOUP_HTTP_PORT"
) -> AsyncIterator[None]:
    app = web.Application()
    app.add_routes(
        [
            web.get("/metrics", probes.metrics),
            web.get("/healthz", probes.healthz),
            web.get("/readyz", probes.readyz),
        ]
    )
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, settings.http_host, settings.http_port).start()
        except OSError as error:
            address = f"{settings.http_host}:{settings.http_port}"
            raise SetupError(
                f"RECOUP_HTTP_HOST and {port_name}: cannot listen on {address} ({error.strerror})"
            ) from None
        yield
    finally:
        await runner.cleanup()
