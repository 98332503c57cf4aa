"""Reads what a browser sent."""

from collections.abc import Mapping
from contextlib import closing
from typing import NamedTuple
from urllib.parse import quote, unquote

from aiohttp import web
from aiohttp.http import HttpProcessingError

from recoup.board.problems import Problem
from recoup.core.domain.packet import MAX_NAME_CHARS
from recoup.intake.tables.options import File

USER: web.RequestKey[str | None] = web.RequestKey("user")
_NAME_COOKIE = "recoup_name"
_YEAR_S = 365 * 24 * 3600


class Form(NamedTuple):
    fields: dict[str, str]
    files: dict[str, File]


async def read_form(request: web.Request) -> Form:
    """Raises Problem."""
    form = Form({}, {})
    try:
        for name, value in (await request.post()).items():
            if isinstance(value, web.FileField):
                with closing(value.file):
                    form.files[name] = File(_clean(value.filename)[:MAX_NAME_CHARS], value.file.read())
            elif isinstance(value, str):
                form.fields[name] = _clean(value).replace("\r\n", "\n")  # browsers send CRLF for any line end
    except (ValueError, LookupError, RuntimeError, AssertionError, HttpProcessingError):
        raise Problem(400, "invalid_form", "the form could not be read") from None
    return form


def whole_number(values: Mapping[str, str], name: str) -> int | None:
    """None if it is absent or blank. Raises Problem."""
    text = values.get(name, "").strip()
    if text and not (text.isascii() and text.isdigit() and len(text) < 16):
        raise Problem(422, "invalid_field", f"{name} must be a whole number")
    return int(text) if text else None


def user_of(request: web.Request) -> str | None:
    """Whom the proxy signed in; None if there is no sign-in."""
    return request.get(USER)


def remembered_name(request: web.Request) -> str:
    return unquote(request.cookies.get(_NAME_COOKIE, ""))[:MAX_NAME_CHARS]


def remember_name(response: web.Response, name: str) -> web.Response:
    """Only to fill in the next form. It proves nothing."""
    response.set_cookie(_NAME_COOKIE, quote(name, safe=""), max_age=_YEAR_S, httponly=True, samesite="Strict")
    return response


def _clean(text: str) -> str:
    """Without the lone surrogates that stand for undecodable bytes."""
    return text.encode(errors="replace").decode()
