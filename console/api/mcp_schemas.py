"""Tool arguments in the forms that agent hosts can handle.

Hosts refuse a whole tool list for one keyword that they do not know, and llama.cpp cannot turn a long length
limit into a grammar. So a tool's schema gives only the shape of its arguments. The station checks the rest.
"""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from console.records.parsing import parse_json

Schema = dict[str, Any]

_KEPT = ("type", "description", "enum", "required")
# What hosts and models send for an optional argument that they mean to leave out.
_BLANKS = (None, "", "null")


def plain_schema(schema: Schema, definitions: Mapping[str, Schema]) -> Schema:
    """Pydantic's schema with references written out, one type for each value, and no constraints."""
    if "$ref" in schema:
        schema = definitions[schema["$ref"].rpartition("/")[2]] | schema
    if "anyOf" in schema:
        (only,) = (each for each in schema["anyOf"] if each.get("type") != "null")
        return plain_schema(only | {key: schema[key] for key in _KEPT if key in schema}, definitions)
    plain = {key: schema[key] for key in _KEPT if key in schema}
    if "items" in schema:
        plain["items"] = plain_schema(schema["items"], definitions)
    if "properties" in schema:
        plain["properties"] = {
            name: plain_schema(each, definitions) for name, each in schema["properties"].items()
        }
    return plain


def as_meant(value: Any, schema: Schema) -> Any:
    """Reads what was sent as JSON text in place of another type, and drops blank optional arguments.

    Anything else that is wrong is left as it is, for the check that says how to repair it.
    """
    if isinstance(value, str) and schema.get("type", "string") != "string":
        with suppress(ValueError):
            value = parse_json(value)
    if isinstance(value, list):
        return [as_meant(item, schema.get("items", {})) for item in value]
    if isinstance(value, dict):
        known, required = schema.get("properties", {}), schema.get("required", ())
        return {
            name: as_meant(item, known.get(name, {}))
            for name, item in value.items()
            if item not in _BLANKS or name not in known or name in required
        }
    return value
