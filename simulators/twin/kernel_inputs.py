"""Members, inputs and forcing, as the arrays that `solver.job` describes."""

import math
from typing import TYPE_CHECKING

import numpy as np

from simulators.twin.launcher import Start
from simulators.twin.rollout import Floats, Forcing, Values
from simulators.twin.solver.job import KEEP

if TYPE_CHECKING:
    from simulators.twin.model import Model


def present(
    model: "Model", batch: Floats, inputs: Values, forcing: Forcing | None = None
) -> tuple[Start, list[float]]:
    """The members as the kernel takes them, and the inputs that its first line writes."""
    values = [inputs.get(name, math.nan) for name in model.inputs]
    shared = [value for value in values if not isinstance(value, np.ndarray)]
    if forcing is None and len(shared) == len(values):
        return model.launcher.start(batch), shared
    forcing, count, written = forcing or Forcing(), len(values), [KEEP] * len(values)
    offsets, limits = 3 * count + len(model.launcher.ramps), list(model.profile.envelope)
    rows = np.zeros((offsets + len(limits), np.shape(batch)[-1]))
    rows[count : 2 * count] = math.inf
    for i, (name, value) in enumerate(zip(model.inputs, values, strict=True)):
        rows[i] = value
        if name in forcing.pulses:
            rows[count + i] = forcing.pulses[name]
        if name in forcing.strokes and name in model.stroke_s:
            rows[2 * count + i] = takes_s = model.stroke_s[name] * np.maximum(forcing.strokes[name], 0.0)
            if name in forcing.under_way:
                (origin, elapsed_s), written[i] = forcing.under_way[name], float(value)
                left_s = np.maximum(takes_s - elapsed_s, 0.0)
                rows[i] = value + (origin - value) * left_s / np.where(left_s > 0, takes_s, 1.0)
                rows[3 * count + model.launcher.ramp_numbers[name]] = left_s
    for name, trend in forcing.trends.items():
        if name not in model.watched and name not in model.profile.model.disturbances:
            raise ValueError(f"Only a disturbance or a watched input can have a trend, not {name}.")
        rows[3 * count + model.launcher.ramp_numbers[name]] = trend
    for name, offset in forcing.offsets.items():
        rows[offsets + limits.index(name)] = offset
    return model.launcher.start(batch, forcing.history, rows), written


def schedule_of(times_s: Floats, inputs: Floats, columns: int) -> Floats:
    """Each row of `inputs` holds from the time before until its own."""
    times_s, inputs = np.asarray(times_s, float), np.asarray(inputs, float)
    if inputs.shape != (len(times_s), columns):
        raise ValueError(f"The inputs must be [time, input], not {inputs.shape}.")
    lengths_s = np.diff(times_s, prepend=0.0)
    if not (np.isfinite(lengths_s) & (lengths_s >= 0)).all():
        raise ValueError("The times must rise from 0.")
    is_new = np.append(True, (inputs[1:] != inputs[:-1]).any(axis=1))[: len(times_s)]
    return np.ascontiguousarray(np.column_stack([times_s, is_new, inputs]))
