"""Linear time-invariant systems in continuous time. Times are seconds."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import expm

from simulators.twin.rollout import Floats


@dataclass(frozen=True)
class StateSpace:
    """dx/dt = A x + B u and y = C x + D u, in departures from the operating point, after a dead time."""

    a: Floats
    b: Floats
    c: Floats
    d: Floats
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    dead_time_s: float = 0.0
    misfit: float = 0.0  # the RMS gap to the response that it was fitted to, as a share of its peak

    def step_states(self, step_s: float, count: int) -> Floats:
        """[time, state, input], from time zero, after a unit step in each input. Without the dead time."""
        states, inputs = self.b.shape
        step = expm(np.block([[self.a, self.b], [np.zeros((inputs, states + inputs))]]) * step_s)
        return discrete_step_states(step[:states, :states], step[:states, states:], count)

    def step_responses(self, step_s: float, count: int) -> Floats:
        """[time, output, input]. Without the dead time."""
        return np.asarray(self.c @ self.step_states(step_s, count) + self.d)

    @property
    def growth_per_s(self) -> float:
        """Above zero for an unstable system."""
        return float(np.linalg.eigvals(self.a).real.max(initial=-np.inf))


class LinearModel(NamedTuple):
    """Each output is its value at the operating point, plus what each part adds."""

    parts: tuple[StateSpace, ...]
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    operating_point: Mapping[str, float]  # by tag; step responses come with none


def discrete_step_states(a: Floats, b: Floats, count: int) -> Floats:
    states = np.zeros((count, *b.shape))
    with np.errstate(over="ignore", invalid="ignore"):
        for k in range(1, count):
            states[k] = a @ states[k - 1] + b
    return states
