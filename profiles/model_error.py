"""Turns `[model.error]` into ordinary states and equations, so that nothing else need know of it."""

import math
import re
from collections.abc import Collection, Mapping
from typing import Any

from profiles.errors import nearest

SPEED_ERROR = "{}_speed_error"


def with_error(
    table: dict[str, Any], lasts: float, speed: Mapping[str, float], gain: Mapping[str, tuple[float, float]]
) -> dict[str, Any]:
    """`table` is `[model]`, with each expression as text. `gain` holds an sd and the input's usual value."""
    states = {name: dict(state) for name, state in table["states"].items()}
    equations = dict(table["equations"])
    taken = {*states, *equations, *table["parameters"], *table["disturbances"]}

    def add_error(name: str, sd: float) -> str:
        drift = sd * math.sqrt(2 / lasts)
        states[_free(name, taken)] = {"value": 0.0, "sd": sd, "drift": drift, "rate": f"-{name} / {lasts!r}"}
        return name

    for name, (sd, usual) in gain.items():
        found, effective, past = re.compile(rf"(?<![\w.]){name}\b"), f"{name}_effective", f"{name}_past"
        texts = (*equations.values(), *(state["rate"] for state in states.values()))
        if name in taken or not any(map(found.search, texts)):
            raise ValueError(f"`error.gain` names {name}, which is no input that the equations read.")
        equations = {key: found.sub(effective, text) for key, text in equations.items()}
        for state in states.values():
            state["rate"] = found.sub(effective, state["rate"])
        states[_free(past, taken)] = {"value": usual, "rate": f"({name} - {past}) / {lasts!r}"}
        error = add_error(f"{name}_gain_error", sd)
        equations[_free(effective, taken)] = f"{name} + {error} * ({name} - {past})"
    for name, sd in speed.items():
        if name not in table["states"]:
            raise ValueError(
                f"`error.speed` names {name}, which is no state.{nearest(name, table['states'])}"
            )
        states[name]["rate"] = f"({states[name]['rate']}) * exp({add_error(SPEED_ERROR.format(name), sd)})"
    return {**table, "states": states, "equations": equations}


def _free(name: str, taken: Collection[str]) -> str:
    if name in taken:
        raise ValueError(f"`error` needs the name {name}, which the model already has. Rename that.")
    return name
