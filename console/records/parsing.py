"""Reads a proposer's JSON so that whatever is wrong with it reaches T0 and can be journalled.

Strict JSON has no NaN and no repeated key. Each is kept as a marker object, which no field accepts.
"""

import json
import math
from typing import Any

MAX_RECORD_CHARACTERS = 262_144
MAX_DEPTH = 32

NOT_FINITE = "$not_finite"
REPEATED = "$repeated"


def parse_json(text: str, max_characters: int = MAX_RECORD_CHARACTERS) -> Any:
    """The value, fit to store as strict JSON. Raises ValueError, with a sentence, if it is not JSON."""
    if len(text) > max_characters:
        raise ValueError(f"The record is longer than the limit of {max_characters} characters.")
    try:
        return storable(json.loads(text, object_pairs_hook=_fields, parse_int=_integer))
    except json.JSONDecodeError as error:
        raise ValueError(
            f"This is not JSON: {error.msg} (line {error.lineno}, column {error.colno})."
        ) from None
    except RecursionError:
        raise _too_deep() from None


def storable(value: Any, depth: int = 0) -> Any:
    """A copy that strict JSON and UTF-8 can hold, and that is judged as the original is."""
    if depth > MAX_DEPTH:
        raise _too_deep()
    if isinstance(value, str):
        return value if value.isascii() else value.encode(errors="backslashreplace").decode()
    if isinstance(value, float) and not math.isfinite(value):
        return {NOT_FINITE: json.dumps(value)}
    if isinstance(value, dict):
        return {storable(key): storable(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [storable(item, depth + 1) for item in value]
    return value


def _too_deep() -> ValueError:
    return ValueError(f"The record nests more than {MAX_DEPTH} deep.")


def _integer(digits: str) -> int | float:
    return int(digits) if len(digits) < 19 else float(digits)


def _fields(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    values: dict[str, list[Any]] = {}
    for key, value in pairs:
        values.setdefault(key, []).append(value)
    return {key: given[0] if len(given) == 1 else {REPEATED: given} for key, given in values.items()}
