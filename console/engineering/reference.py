"""The profile's JSON Schema for editors, and the manual's tables of keys, from the one source."""

import json
from collections.abc import Iterator
from typing import Any

from console.engineering.tables import table
from profiles.durations import spoken
from profiles.expressions import MAX_CHARACTERS
from profiles.schema.profile import Profile

Schema = dict[str, Any]

_TYPES = {"string": "text", "integer": "whole number", "boolean": "true or false", "number": "number"}


def profile_schema() -> Schema:
    schema = Profile.model_json_schema()
    definitions = schema["$defs"]
    for section in (schema, *definitions.values()):
        for name, field in section.get("properties", {}).items():
            section["properties"][name] = written = _as_toml(field)
            if "$ref" in written:  # pydantic leaves out a description that repeats the section's own
                written.setdefault("description", _referred(definitions, written)["description"])
    # What the loader accepts beyond the plain sections: a bare number, and part of a traced state.
    model = definitions["Dynamics"]
    for group in ("parameters", "disturbances"):
        named = model["properties"][group]
        named["additionalProperties"] = {"anyOf": [named["additionalProperties"], {"type": "number"}]}
    whole = {"required": definitions["State"]["required"]}
    model["if"] = {"required": ["function"]}
    model["else"] = {"properties": {"states": {"additionalProperties": whole}}}
    definitions["State"]["x-required"] = definitions["State"].pop("required")
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}


def _as_toml(field: Schema) -> Schema:
    """TOML has no null, a duration's default is written with its unit, and a number is an expression."""
    field = {key: value for key, value in field.items() if key != "title" and value is not None}
    options = [option for option in field.pop("anyOf", ()) if option.get("type") != "null"]
    field |= options[0] if len(options) == 1 else {"anyOf": options} if options else {}
    if "$ref" in field:
        field.pop("default", None)
    if "examples" in field and "default" in field:
        field["default"] = spoken(field["default"]).replace(" ", "")
    for key in ("items", "additionalProperties"):
        if isinstance(field.get(key), dict):
            field[key] = _as_toml(field[key])
    if "prefixItems" in field:
        field["prefixItems"] = [_as_toml(item) for item in field["prefixItems"]]
    if field.get("maxLength") == MAX_CHARACTERS:
        field["type"] = ["string", "number"]
    return field


def key_tables() -> str:
    schema = profile_schema()
    return "\n\n".join(_tables(schema["$defs"], schema, "")) + "\n"


def _tables(definitions: Schema, section: Schema, path: str) -> Iterator[str]:
    required = section.get("required") or section.get("x-required", ())
    fields = section["properties"]
    rows = [
        (f"`{name}`", _kind(field), "required" if name in required else _default(field), field["description"])
        for name, field in fields.items()
    ]
    yield f"### `{path}`" if path else "### Top level"
    yield section["description"].partition(" Get one")[0]
    yield table(("Key", "Type", "Default", "Meaning"), rows, padded=False)
    for name, field in fields.items():
        named = field.get("additionalProperties", {})
        inner = named.get("anyOf", [named])[0] or field.get("items") or field
        if "$ref" in inner:
            own = f"{path}.{name}{'.NAME' if named else '[]' if 'items' in field else ''}".lstrip(".")
            yield from _tables(definitions, _referred(definitions, inner), own)


def _referred(definitions: Schema, field: Schema) -> Any:
    return definitions[field["$ref"].rpartition("/")[2]]


def _default(field: Schema) -> str:
    default = field.get("default", "")
    return "" if default in ("", [], {}) else f"`{json.dumps(default)}`"


def _kind(field: Schema) -> str:
    if "enum" in field or "const" in field:
        return ", ".join(f"`{json.dumps(choice)}`" for choice in field.get("enum") or [field["const"]])
    if "examples" in field:
        return "duration"
    if field.get("maxLength") == MAX_CHARACTERS:
        return "expression"
    if field.get("type") == "array":
        return "pair" if "prefixItems" in field else "list"
    return "value" if "anyOf" in field else _TYPES.get(field.get("type", ""), "table")
