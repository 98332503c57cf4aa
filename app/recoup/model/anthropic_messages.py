"""Anthropic's Messages API."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import anthropic
import httpx2
import orjson
from anthropic.types import MessageParam, TextBlockParam
from anthropic.types.message_create_params import MessageCreateParamsNonStreaming as Request

from recoup.core.domain.reading import Tokens
from recoup.model import responses
from recoup.model.endpoint import find_endpoint, http_client
from recoup.model.exchange import Exchange
from recoup.model.prompt import Prompt
from recoup.model.provider import Attempt, Unsupported
from recoup.model.responses import dig, token_count
from recoup.runtime.settings import Settings


class AnthropicMessages:
    def __init__(self, model: str, settings: Settings, prompt: Prompt) -> None:
        endpoint = find_endpoint(settings, "ANTHROPIC")
        self._model = model
        self._prompt, self._exchange = prompt, prompt.exchange
        self._reasoning = settings.model_reasoning
        self._client = anthropic.AsyncAnthropic(
            base_url=endpoint.url.removesuffix("/messages").removesuffix("/v1"),
            api_key=endpoint.key or "unused",  # given none, the SDK would search the environment and the disk
            max_retries=0,
            open_telemetry=False,
            http_client=http_client(endpoint, settings.model_concurrency),
        )
        credentials = self._client.auth_headers
        self._headers: dict[str, str | anthropic.Omit] = {
            **dict.fromkeys(endpoint.withheld_headers, anthropic.omit),
            **(credentials if endpoint.key else dict.fromkeys(credentials, anthropic.omit)),
            "Content-Type": "application/json",
        }

    async def attempt(self, texts: Sequence[str], unsupported: Unsupported) -> Attempt:
        request = self._request(texts, unsupported)
        try:
            # post() rather than create(): the reply is read within a bound, and in whatever shape it has.
            response = await self._client.post(
                "/v1/messages",
                content=orjson.dumps(request),
                options={"headers": self._headers},
                cast_to=httpx2.Response,
                stream=True,
            )
        except anthropic.APIStatusError as error:
            return responses.from_error(error.response, partial(self._blame, request))
        except (anthropic.APIConnectionError, httpx2.HTTPError) as error:
            return responses.from_broken_connection(error)
        return await responses.from_response(response, partial(_interpret, self._exchange, texts))

    def output_limit(self, texts: Sequence[str], unsupported: Unsupported) -> int:
        return self._request(texts, unsupported)["max_tokens"]

    async def aclose(self) -> None:
        await self._client.close()

    def _request(self, texts: Sequence[str], unsupported: Unsupported) -> Request:
        example_reply: TextBlockParam = {"type": "text", "text": self._prompt.example_reply}
        if "cache_control" not in unsupported:
            example_reply["cache_control"] = {"type": "ephemeral"}  # the fixed prefix ends here
        example: list[MessageParam] = [
            {"role": "user", "content": self._prompt.example_question},
            {"role": "assistant", "content": [example_reply]},
        ]
        request: Request = {
            "model": self._model,
            "system": self._prompt.instructions,
            "messages": [
                *(example if self._prompt.example_reply else ()),
                {"role": "user", "content": self._exchange.question(texts)},
            ],
            "output_config": {"format": {"type": "json_schema", "schema": self._exchange.schema}},
            "max_tokens": self._exchange.output_limit_tokens(texts),
        }
        self._set_reasoning(request, unsupported)
        if dig(request, "thinking", "type") != "disabled":
            request["max_tokens"] += responses.reasoning_room_tokens(request["output_config"].get("effort"))
        return request

    def _set_reasoning(self, request: Request, unsupported: Unsupported) -> None:
        if self._reasoning == "lowest":
            # Some models take only the first of these, and some only the second.
            if "thinking" not in unsupported:
                request["thinking"] = {"type": "disabled"}
            if "effort" not in unsupported:
                request["output_config"]["effort"] = "low"
        elif self._reasoning == "none":
            request["thinking"] = {"type": "disabled"}
        elif self._reasoning != "default":
            request["thinking"] = {"type": "adaptive"}
            request["output_config"]["effort"] = "low" if self._reasoning == "minimal" else self._reasoning

    def _blame(self, request: Request, complaint: str) -> str | None:
        sent = {"cache_control": dig(request, "messages", 1, "content", 0, "cache_control")}
        # An effort that the user chose is never changed for them.
        if self._reasoning == "lowest":
            sent |= {"thinking": request.get("thinking"), "effort": request["output_config"].get("effort")}
        return responses.first_named(complaint, {name: name for name, value in sent.items() if value})


def _interpret(exchange: Exchange, texts: Sequence[str], message: Any) -> Attempt:
    usage = dig(message, "usage")
    cached = token_count(usage, "cache_read_input_tokens")
    tokens = Tokens(
        # input_tokens leaves out whatever was read from the cache or written to it.
        input=token_count(usage, "input_tokens") + token_count(usage, "cache_creation_input_tokens") + cached,
        output=token_count(usage, "output_tokens"),
        cached=cached,
        reasoning=token_count(usage, "output_tokens_details", "thinking_tokens"),
    )
    match dig(message, "stop_reason"):
        case "refusal":
            return Attempt("refused", "refused", tokens)
        case "max_tokens" | "model_context_window_exceeded":
            return Attempt("cut_off", "cut off", tokens)
        case "schema_enforcement_failed":
            return Attempt("nonsense", "schema not followed", tokens)
    return responses.from_reply(_text(dig(message, "content")), exchange, texts, tokens)


def _text(blocks: Any) -> str:
    parts = (dig(block, "text") for block in blocks) if isinstance(blocks, list) else ()
    return "".join(part for part in parts if isinstance(part, str))
