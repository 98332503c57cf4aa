"""The topics in AsyncAPI. `python -m recoup.contracts.asyncapi` rewrites topics/asyncapi.json."""

import argparse
import json
from importlib.metadata import version
from pathlib import Path
from typing import Any

from recoup.kafka.catalogue import Opaque, Topic, declared_topics
from recoup.runtime.bundled import bundled
from recoup.runtime.settings import Settings

_Object = dict[str, Any]

_DEFAULTS = Settings()
_KAFKA_BINDING = {"bindingVersion": "0.5.0"}
_ACTIONS = {"in": "receive", "out": "send"}
_PRIVATE = Opaque(name="record", summary="The workers' own format, which any release may change.")


def _schema(name: str) -> _Object:
    return {"$ref": f"../schemas/{name}.schema.json"}


def _messages(topic: Topic) -> _Object:
    messages = {name: {"contentType": "application/json", "payload": _schema(name)} for name in topic.schemas}
    if opaque := _PRIVATE if topic.direction == "internal" else topic.opaque:
        headers = {"headers": _schema(opaque.headers)} if opaque.headers else {}
        messages[opaque.name] = {"summary": opaque.summary, "contentType": opaque.content_type, **headers}
    return messages


def generate() -> _Object:
    topics = declared_topics()
    return {
        "asyncapi": "3.0.0",
        "info": {
            "title": "recoup",
            "version": version("recoup"),
            "description": "Decides supplier warranty recovery packets. Values are plain bytes, with no "
            "envelope. Delivery is at least once, and outputs may gain fields.",
        },
        "servers": {"default": {"host": _DEFAULTS.broker, "protocol": "kafka", "title": "RECOUP_BROKER"}},
        "channels": {name: _channel(name, topic) for name, topic in topics.items()},
        "operations": {
            f"{action}-{name}": {"action": action, "channel": {"$ref": f"#/channels/{name}"}}
            for name, topic in topics.items()
            if (action := _ACTIONS.get(topic.direction))
        },
    }


def _channel(name: str, topic: Topic) -> _Object:
    is_internal = topic.direction == "internal"
    warning = "Internal: only recoup reads or writes it. " if is_internal else ""
    settings = {**topic.exactly, **topic.at_least}
    binding = {
        "partitions": topic.partitions or _DEFAULTS.partitions,
        "topicConfiguration": settings | {"cleanup.policy": str(settings["cleanup.policy"]).split(",")},
    }
    return {
        "address": f"{{prefix}}.{name}",
        "description": f"{warning}{topic.value}. Key: {topic.key}.",
        **({"x-internal": True} if is_internal else {}),
        "x-acls": {"read": topic.read_by, "write": topic.written_by},
        "parameters": {"prefix": {"description": "RECOUP_TOPIC_PREFIX", "default": _DEFAULTS.topic_prefix}},
        "messages": _messages(topic),
        "bindings": {"kafka": binding | _KAFKA_BINDING},
    }


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m recoup.contracts.asyncapi", description="Write the document."
    )
    parser.add_argument("file", nargs="?", type=Path, default=bundled("topics", "asyncapi.json"))
    file: Path = parser.parse_args().file
    file.write_text(json.dumps(generate(), indent=2) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
