"""The routes, and what every request passes through."""

import logging
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler

from recoup.board.access import HEADERS
from recoup.board.context import BOARD, REVISION, Board
from recoup.board.forms import USER
from recoup.board.pages import api, memos, overview, packet, queue, upload
from recoup.board.problems import Problem, missing, refused
from recoup.board.render import page
from recoup.board.view.database import ViewDamaged
from recoup.core.errors import Refusal

log = logging.getLogger(__name__)

_MAX_FORM_BYTES = 256 * 1024
_REF = "{ref:[0-9a-f]{24}}"


async def _healthz(_: web.Request) -> web.Response:
    return web.Response(text="ok\n")


async def _readyz(request: web.Request) -> web.Response:
    status = request.app[BOARD].link.status
    return web.Response(text="ready\n") if status == "live" else web.Response(status=503, text=f"{status}\n")


async def _revision(request: web.Request) -> web.Response:
    return web.Response(text=request.app[BOARD].revision)


ROUTES: list[web.AbstractRouteDef] = [
    web.get("/", queue.show),
    web.get("/export.{format:xlsx|csv}", queue.export),
    web.get(f"/packets/{_REF}", packet.show),
    web.get(f"/packets/{_REF}/source", packet.source),
    web.post(f"/packets/{_REF}/reviews", packet.review),
    web.get("/memos", memos.index),
    web.get(f"/memos/{_REF}", memos.show),
    web.post(f"/memos/{_REF}/verdicts", memos.verdict),
    web.get("/overview", overview.show),
    web.get("/quality", overview.memo_quality),
    web.get("/upload", upload.show),
    web.post("/upload", upload.receive),
    web.get("/upload/{token}", upload.preview),
    web.post("/upload/{token}/publish", upload.publish),
    web.get("/api/decisions", api.decisions),
    web.post("/api/reviews", api.reviews),
    web.get("/revision", _revision),
    web.get("/healthz", _healthz),
    web.get("/readyz", _readyz),
    web.static("/static", Path(__file__).with_name("static")),
]


def make_app(board: Board) -> web.Application:
    app = web.Application(middlewares=[_guard], client_max_size=_MAX_FORM_BYTES)
    app[BOARD] = board
    app.add_routes(ROUTES)
    app.on_response_prepare.append(_add_headers)
    return app


@web.middleware
async def _guard(request: web.Request, handler: Handler) -> web.StreamResponse:
    board = request.app[BOARD]
    try:
        request[USER] = board.access.admit(request)
    except Problem as problem:
        # Not a page, which would tell a stranger about the broker.
        return (
            api.error(problem)
            if _is_api(request)
            else web.Response(status=problem.status, text=f"{problem}\n")
        )
    request[REVISION] = board.revision
    try:
        return await handler(request)
    except ConnectionError:
        raise
    except Exception as error:
        failure = _as_problem(error)
    if _is_api(request):
        return api.error(failure)
    return await page(request, "problem.html", http_status=failure.status, problem=failure)


def _is_api(request: web.Request) -> bool:
    return request.path.startswith("/api/")


def _as_problem(error: Exception) -> Problem:
    match error:
        case Problem():
            return error
        case Refusal():
            return refused(error)
        case ViewDamaged():
            return Problem(503, "unavailable", "the board is rebuilding its view; try again shortly")
        case web.HTTPRequestEntityTooLarge():
            return Problem(413, "too_large", "the request is too large")
        case web.HTTPNotFound():
            return missing("page")
        case web.HTTPException():
            return Problem(error.status, error.reason.lower().replace(" ", "_"), error.reason.lower())
        case web.RequestPayloadError():
            return Problem(400, "bad_request", "the request's body could not be read")
    log.error("a request failed", exc_info=error)
    return Problem(500, "internal_error", "internal error; the board's log says where")


async def _add_headers(request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(HEADERS)
    response.headers["Cache-Control"] = "no-cache" if request.path.startswith("/static/") else "no-store"
