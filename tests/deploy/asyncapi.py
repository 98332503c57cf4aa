"""Checks records as a reader of topics/asyncapi.json would."""

import json

from jsonschema import Draft202012Validator

from tests.support.packets import ROOT

ASYNCAPI = json.loads((ROOT / "topics" / "asyncapi.json").read_text())
PUBLIC = [name for name, channel in ASYNCAPI["channels"].items() if not channel.get("x-internal")]


def schema_file(part):
    return (ROOT / "topics" / part["$ref"]).resolve(strict=True) if "$ref" in part else None


def messages_that_fit(topic, value, headers=()):
    """The names of the channel's messages that describe this record."""
    messages = ASYNCAPI["channels"][topic]["messages"]
    return [name for name, message in messages.items() if _fits(message, value, headers)]


def _fits(message, value, headers):
    if "headers" in message and not _valid(message["headers"], {k: v.decode() for k, v in headers}):
        return False
    is_json = value.lstrip().startswith(b"{")
    if message["contentType"] == "application/json":
        return is_json and _valid(message["payload"], json.loads(value))
    return message["contentType"] != "text/plain" or not is_json


def _valid(part, value):
    schema = json.loads(schema_file(part).read_text())
    return Draft202012Validator(schema, format_checker=Draft202012Validator.FORMAT_CHECKER).is_valid(value)
