"""Reads a state-space model from JSON."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from profiles.documents import read_text
from profiles.durations import SECONDS_PER_UNIT
from profiles.errors import InputError, nearest
from simulators.linear.discrete import continuous
from simulators.linear.systems import LinearModel, StateSpace
from simulators.twin.rollout import Floats

MAX_BYTES, MAX_STATES, MAX_COEFFICIENTS = 20_000_000, 1000, 25_000
LARGEST = 1e30
MEANINGS = {
    "A": "the state matrix",
    "B": "the input matrix",
    "C": "the output matrix",
    "inputs": "the tags of B's columns",
    "outputs": "the tags of C's rows",
    "u0": "the inputs at the operating point",
    "y0": "the outputs at the operating point",
    "time_unit": 'such as "s" or "min"',
    "dt": "the sample time in that unit, or null for continuous time",
}


def read_state_space(path: Path) -> LinearModel:
    text = read_text(path, MAX_BYTES)
    try:
        return _model(json.loads(text))
    except json.JSONDecodeError as error:
        raise InputError(f"{path}:{error.lineno}: This is not valid JSON: {error.msg}.") from None
    except (RecursionError, ValueError, OverflowError):
        raise InputError(f"{path}: It nests too deeply, or holds numbers too large to work with.") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _model(given: Any) -> LinearModel:
    if not isinstance(given, dict):
        raise InputError(f"A state-space model is an object with the keys D, {', '.join(MEANINGS)}.")
    if missing := [f"`{key}` ({meaning})" for key, meaning in MEANINGS.items() if key not in given]:
        raise InputError(f"It lacks {', '.join(missing)}.")
    if given.get("E"):
        raise InputError("It has a descriptor matrix `E`. Export the model in explicit form.")
    if delays := [key for key in given if "delay" in key.casefold() and _numbers(given, key).any()]:
        raise InputError(
            f"`{delays[0]:.40}` cannot be read. Absorb delays into states, or export step responses."
        )
    inputs, outputs = _tags(given, "inputs"), _tags(given, "outputs")
    states = len(given["A"]) if isinstance(given["A"], list) else 1
    if states > MAX_STATES:
        raise InputError(f"It has {states:,} states, and the limit is {MAX_STATES:,}. Reduce the model.")
    unit = str(given["time_unit"]).casefold()
    if unit not in SECONDS_PER_UNIT:
        raise InputError(f"`time_unit` cannot be '{unit:.40}'.{nearest(unit, ('s', 'min', 'h', 'd'))}")
    sizes = {"state": states, "input": len(inputs), "output": len(outputs)}
    a, b, c = (
        _matrix(given, key, sizes, *axes)
        for key, axes in {"A": ("state", "state"), "B": ("state", "input"), "C": ("output", "state")}.items()
    )
    has_d = given.get("D") not in (None, 0, [])
    d = _matrix(given, "D", sizes, "output", "input") if has_d else np.zeros((len(outputs), len(inputs)))
    unit_s, period = SECONDS_PER_UNIT[unit], given["dt"]
    if period is None:
        parts: tuple[StateSpace, ...] = (StateSpace(a / unit_s, b / unit_s, c, d, inputs, outputs),)
    elif type(period) in (int, float) and 0 < period < LARGEST:
        parts = continuous(StateSpace(a, b, c, d, inputs, outputs), period * unit_s)
    else:
        raise InputError(
            f"`dt` is {period!r:.40}. Give a sample time above zero, or null for continuous time."
        )
    if (count := sum(np.count_nonzero(m) for p in parts for m in (p.a, p.b, p.c))) > MAX_COEFFICIENTS:
        raise InputError(
            f"In continuous time it has {count:,} coefficients that are not zero, and the limit is"
            f" {MAX_COEFFICIENTS:,}. Reduce the model, or export it in modal form."
        )
    return LinearModel(parts, inputs, outputs, _point(given, "u0", inputs) | _point(given, "y0", outputs))


def _tags(given: dict[str, Any], key: str) -> tuple[str, ...]:
    names = [given[key]] if isinstance(given[key], str) else given[key]
    if not (names and isinstance(names, list) and all(isinstance(name, str) for name in names)):
        raise InputError(f"`{key}` must be a list of tags' names.")
    if len(set(names)) < len(names):
        raise InputError(f"`{key}` names a tag twice.")
    return tuple(names)


def _numbers(given: dict[str, Any], key: str) -> Floats:
    cells = np.array(given[key], object)
    if cells.ndim > 2 or any(isinstance(cell, list) for cell in cells.flat):
        raise InputError(f"`{key}` must be rows of numbers, all of one length.")
    for cell in cells.flat:
        if type(cell) not in (int, float) or not abs(cell) < LARGEST:
            raise InputError(
                f"`{key}` holds {json.dumps(cell):.40}, which is not a finite number of usable size."
            )
    return cells.astype(float)


def _matrix(given: dict[str, Any], key: str, sizes: dict[str, int], row: str, column: str) -> Floats:
    """MATLAB writes one row or one column as a flat list, and one number bare."""
    numbers, shape = _numbers(given, key), (sizes[row], sizes[column])
    is_flat = numbers.ndim < 2 and min(shape) <= 1 and numbers.size == shape[0] * shape[1]
    if numbers.shape != shape and not is_flat:
        raise InputError(
            f"`{key}` is {' by '.join(map(str, np.atleast_2d(numbers).shape))}. With a row for each {row} and"
            f" a column for each {column}, it must be {shape[0]} by {shape[1]}."
        )
    return numbers.reshape(shape)


def _point(given: dict[str, Any], key: str, tags: tuple[str, ...]) -> dict[str, float]:
    if isinstance(given[key], dict) and given[key].keys() == set(tags):
        given = {key: [given[key][name] for name in tags]}
    if (values := _numbers(given, key)).size != len(tags):
        raise InputError(
            f"`{key}` has {values.size} numbers, and needs one for each of {', '.join(tags):.200}."
        )
    return dict(zip(tags, values.ravel().tolist(), strict=True))
