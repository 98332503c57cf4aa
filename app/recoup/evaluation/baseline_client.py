"""Calls the user's model for the baseline. The product's adapters can only ask about findings."""

import asyncio
import json
from functools import partial
from typing import Any, NamedTuple

import httpx2

from recoup.core.domain.reading import Tokens
from recoup.evaluation.baseline import REPLY_SCHEMA
from recoup.model import responses
from recoup.model.endpoint import find_endpoint, http_client
from recoup.model.exchange import encodable
from recoup.model.responses import dig, token_count
from recoup.runtime.settings import Settings

_ANSWER_TOKENS = 400  # five fields, one of them a whole claim line
_RETRY_WAITS_S = (0.25, 0.5, 1.0)


class Said(NamedTuple):
    reply: str = ""
    tokens: Tokens = Tokens()
    problem: str | None = None


class BaselineClient:
    def __init__(self, settings: Settings, instructions: str) -> None:
        self._settings, self._instructions = settings, instructions
        self._anthropic = settings.model_provider == "anthropic"
        effort = "none" if settings.model_reasoning == "lowest" else settings.model_reasoning
        self._optional: dict[str, object]  # each is left out once the endpoint complains of it
        if self._anthropic:
            endpoint = find_endpoint(settings, "ANTHROPIC", "https://api.anthropic.com")
            self._url = endpoint.url.removesuffix("/messages").removesuffix("/v1") + "/v1/messages"
            self._headers = {"anthropic-version": "2023-06-01"}
            self._headers |= {"x-api-key": endpoint.key} if endpoint.key else {}
            self._optional = {"thinking": {"type": "disabled" if effort == "none" else "adaptive"}}
        else:
            endpoint = find_endpoint(settings, "OPENAI", "https://api.openai.com/v1")
            self._url = endpoint.url.removesuffix("/chat/completions") + "/chat/completions"
            self._headers = {"Authorization": f"Bearer {endpoint.key}"} if endpoint.key else {}
            self._optional = {"temperature": 0, "reasoning_effort": effort}
        if effort == "default":
            self._optional.pop("thinking" if self._anthropic else "reasoning_effort")
        self._effort = effort
        self._client = http_client(endpoint, settings.model_concurrency)

    async def ask(self, question: str) -> Said:
        """Never raises: a failure is an answer that scores nothing."""
        try:
            async with asyncio.timeout(self._settings.model_timeout_s):
                return await self._ask(question)
        except TimeoutError:
            return Said(problem="timeout")
        except httpx2.HTTPError:
            return Said(problem="connection failed")
        except (ValueError, RecursionError):
            return Said(problem="not JSON")

    async def aclose(self) -> None:
        await self._client.aclose()

    async def _ask(self, question: str) -> Said:
        waits_s = iter(_RETRY_WAITS_S)
        while True:
            sent = {name: name for name in self._optional}
            request = self._request(question)
            async with self._client.stream(
                "POST", self._url, json=request, headers=self._headers
            ) as response:
                if response.is_success:
                    return await self._read(response)
                await response.aread()
            failure = responses.from_error(response, partial(responses.first_named, parameters=sent))
            if failure.unsupported:
                self._optional.pop(failure.unsupported, None)
            elif failure.result != "client_error" and (wait_s := next(waits_s, None)):
                await asyncio.sleep(wait_s + (failure.retry_after_s or 0))
            else:
                return Said(problem=failure.detail)

    async def _read(self, response: httpx2.Response) -> Said:
        body = bytearray()
        async for chunk in response.aiter_bytes():
            body += chunk
            if len(body) > responses.MAX_RESPONSE_BYTES:
                return Said(problem="reply too large")
        return (_from_message if self._anthropic else _from_completion)(json.loads(body))

    def _request(self, question: str) -> dict[str, object]:
        effort = self._effort if self._optional.keys() - {"temperature"} else None
        limit = _ANSWER_TOKENS + responses.reasoning_room_tokens(effort)
        asked = {"role": "user", "content": question}
        request = {"model": self._settings.model, **self._optional}
        if self._anthropic:
            return request | {
                "system": self._instructions,
                "messages": [asked],
                "output_config": {"format": {"type": "json_schema", "schema": REPLY_SCHEMA}},
                "max_tokens": limit,
            }
        schema = {"name": "decision", "strict": True, "schema": REPLY_SCHEMA}
        return request | {
            "messages": [{"role": "system", "content": self._instructions}, asked],
            "response_format": {"type": "json_schema", "json_schema": schema},
            "max_completion_tokens": limit,
        }


def _from_completion(completion: Any) -> Said:
    usage, choice = dig(completion, "usage"), dig(completion, "choices", 0)
    tokens = Tokens(
        token_count(usage, "prompt_tokens"),
        token_count(usage, "completion_tokens"),
        token_count(usage, "prompt_tokens_details", "cached_tokens"),
        token_count(usage, "completion_tokens_details", "reasoning_tokens"),
    )
    return _said([dig(choice, "message", "content")], tokens, dig(choice, "finish_reason") == "length")


def _from_message(message: Any) -> Said:
    usage, blocks = dig(message, "usage"), dig(message, "content")
    cached = token_count(usage, "cache_read_input_tokens")
    tokens = Tokens(
        token_count(usage, "input_tokens") + token_count(usage, "cache_creation_input_tokens") + cached,
        token_count(usage, "output_tokens"),
        cached,
        token_count(usage, "output_tokens_details", "thinking_tokens"),
    )
    parts = [dig(block, "text") for block in blocks] if isinstance(blocks, list) else []
    return _said(parts, tokens, dig(message, "stop_reason") == "max_tokens")


def _said(parts: list[object], tokens: Tokens, cut_off: bool) -> Said:
    reply = encodable("".join(part for part in parts if isinstance(part, str)))
    return Said(reply, tokens, "cut off" if cut_off else None if reply else "empty reply")
