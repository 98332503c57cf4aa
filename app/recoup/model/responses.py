"""Reading an HTTP response that may hold anything. Shared by the adapters."""

import json
import math
import time
from collections.abc import Callable, Mapping, Sequence
from email.utils import parsedate_to_datetime
from typing import Any

import httpx2

from recoup.core.domain.reading import Tokens
from recoup.model.exchange import Exchange, Nonsense
from recoup.model.provider import Attempt, CallResult

MAX_RESPONSE_BYTES = 1024 * 1024
_MAX_COMPLAINT_BYTES = 2000
_MAX_TOKENS = 10**9
_HINTS = {
    401: "check RECOUP_MODEL_API_KEY",
    403: "check RECOUP_MODEL_API_KEY",
    404: "check RECOUP_MODEL and RECOUP_MODEL_BASE_URL",
}

UNREACHABLE = Attempt("unreachable", "connection failed")
_NEVER_SENT = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError)


def from_broken_connection(error: BaseException) -> Attempt:
    """The SDKs raise their own error from the transport's."""
    return UNREACHABLE._replace(
        is_free=isinstance(error, _NEVER_SENT) or isinstance(error.__cause__, _NEVER_SENT)
    )


async def from_response(response: httpx2.Response, interpret: Callable[[Any], Attempt]) -> Attempt:
    body = bytearray()
    try:
        async for chunk in response.aiter_bytes():
            body += chunk
            if len(body) > MAX_RESPONSE_BYTES:
                return Attempt("nonsense", "reply too large")
        document = json.loads(body)
    except httpx2.HTTPError:
        return UNREACHABLE
    except (ValueError, RecursionError):
        return Attempt("nonsense", "not JSON")
    finally:
        await response.aclose()
    return interpret(document)


def from_reply(reply: object, exchange: Exchange, texts: Sequence[str], tokens: Tokens) -> Attempt:
    if not reply or not isinstance(reply, str):
        return Attempt("nonsense", "empty reply", tokens)
    try:
        return Attempt("ok", None, tokens, exchange.parse(reply, texts), reply=reply)
    except Nonsense as nonsense:
        return Attempt("nonsense", str(nonsense), tokens)


def from_error(response: httpx2.Response, blame: Callable[[str], str | None]) -> Attempt:
    """`blame` picks the optional parameter, if any, that an endpoint's complaint is about."""
    status = response.status_code
    detail = f"HTTP {status}"
    if status in (408, 409, 429) or status >= 500:
        wait_s = _retry_after_s(response.headers)
        result: CallResult = "rate_limited" if status == 429 else "server_error"
        # A gateway that gave up waiting says nothing of what the model behind it did.
        return Attempt(result, detail, retry_after_s=wait_s, is_free=status not in (408, 504, 524))
    if status in (400, 422):
        complaint = response.content[:_MAX_COMPLAINT_BYTES].decode(errors="replace").lower()
        if culprit := blame(complaint):
            return Attempt("unsupported", detail, unsupported=culprit, is_free=True)
    return Attempt(
        "client_error", f"{detail}: {_HINTS[status]}" if status in _HINTS else detail, is_free=True
    )


def first_named(complaint: str, parameters: Mapping[str, str]) -> str | None:
    """Looks for each key and gives its value. The first wins: some servers go on to echo the request."""
    named = [word for word in parameters if word in complaint]
    return parameters[min(named, key=complaint.index)] if named else None


def dig(document: Any, *path: str | int) -> Any:
    """None wherever the path leads nowhere: compatible servers leave out or null whatever they like."""
    try:
        for step in path:
            document = document[step]
    except (LookupError, TypeError):
        return None
    return document


def token_count(usage: Any, *path: str) -> int:
    count = dig(usage, *path)
    return count if type(count) is int and 0 <= count <= _MAX_TOKENS else 0


def reasoning_room_tokens(effort: str | None) -> int:
    """Both providers count reasoning against the output limit. None: the model chooses its own effort."""
    return {"none": 0, "minimal": 2048, "low": 2048, None: 3072}.get(effort, 16384)


def _retry_after_s(headers: httpx2.Headers) -> float | None:
    readers: tuple[tuple[str, Callable[[str], float]], ...] = (
        ("retry-after-ms", lambda value: float(value) / 1000),
        ("retry-after", float),
        ("retry-after", lambda value: parsedate_to_datetime(value).timestamp() - time.time()),
    )
    for name, read in readers:
        try:
            if math.isfinite(seconds := read(headers[name])):
                return max(seconds, 0.0)
        except (KeyError, ValueError, OverflowError):
            continue
    return None
