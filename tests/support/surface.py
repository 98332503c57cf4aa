"""The names that users see: commands, options, and the fields and values in schemas/."""

import json

import click

from recoup.cli.main import recoup
from tests.support.packets import ROOT

SCHEMAS = {
    path.name.removesuffix(".schema.json"): json.loads(path.read_text())
    for path in sorted((ROOT / "schemas").glob("*.schema.json"))
}


def commands(command=recoup, path="recoup"):
    """The command and all below it, as ("recoup register set", command)."""
    yield path, command
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield from commands(command.get_command(context, name), f"{path} {name}")


def subschemas(schema):
    if isinstance(schema, dict):
        yield schema
        for keyword, value in schema.items():
            yield from subschemas(list(value.values()) if keyword in ("properties", "$defs") else value)
    elif isinstance(schema, list):
        for each in schema:
            yield from subschemas(each)


def field_names(schema):
    return {name for each in subschemas(schema) for name in each.get("properties", ())}


def fixed_values(schema):
    values = (value for each in subschemas(schema) for value in (*each.get("enum", ()), each.get("const")))
    return {value for value in values if isinstance(value, str)}
