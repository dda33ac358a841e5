"""How an error in the equations spreads along one recording: the model, linearised about its fitted run.

The tracked vector is the states, disturbances and fitted parameters, an error of speed for each declared
state, an error of gain for each continuous actuator, and the instruments' biases.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import expm
from scipy.signal import lfilter

from simulators.twin.fitting.experiment import Experiment
from simulators.twin.model import Model
from simulators.twin.rollout import Floats

STEPS_IN_HORIZON, FEWEST_STEPS, MOST_STEPS = 8, 40, 1000
MOST_ENTRIES = 30_000_000  # of the transitions
LASTS_IN_HORIZONS = 2.0  # an error of speed or gain is forgotten in this long


@dataclass(frozen=True)
class ErrorRows:
    model: Model
    parameters: tuple[str, ...]  # those that were fitted

    @property
    def variables(self) -> tuple[str, ...]:
        return (*self.model.states, *self.model.profile.model.disturbances, *self.parameters)

    @property
    def columns(self) -> list[int]:
        return list(map(self.model.variables.index, self.variables))

    @property
    def speeds(self) -> tuple[str, ...]:
        return tuple(self.model.profile.model.states)

    @property
    def gains(self) -> tuple[str, ...]:
        actuators = self.model.profile.actuators.values()
        return tuple(actuator.drives for actuator in actuators if actuator.drives and not actuator.choices)

    @property
    def parts(self) -> list[slice]:
        """Of the variables, speeds, gains and biases."""
        edges = np.cumsum([0, *map(len, (self.variables, self.speeds, self.gains, self.model.instruments))])
        return [slice(edges[part], edges[part + 1]) for part in range(4)]

    @property
    def lasts_s(self) -> float:
        return LASTS_IN_HORIZONS * self.model.longest_s


class ErrorDynamics(NamedTuple):
    transitions: Floats  # [step, row, row], into that step
    shown: Floats  # [step, instrument, row]
    residuals: Floats  # [step, instrument]; NaN where there is no reading
    weights: Floats  # [step, row]: the variance that enters, for a variance of 1 in that row's error
    first: Floats  # [row]: the declared variance
    ahead: int  # steps in a horizon

    @classmethod
    def of(
        cls, rows: ErrorRows, run: Experiment, start: Floats, errors: dict[str, Floats]
    ) -> "ErrorDynamics":
        """`errors` are the run's, by instrument."""
        model, columns = run.model, rows.columns
        variables, speeds, gains, biases = rows.parts
        length_s, size = run.grid_s[-1] - run.grid_s[0], biases.stop
        count = np.clip(STEPS_IN_HORIZON * length_s / model.longest_s, FEWEST_STEPS, MOST_STEPS)
        count = min(count, max(MOST_ENTRIES / size**2, FEWEST_STEPS))
        wanted_s = np.linspace(run.grid_s[0], run.grid_s[-1], int(count) + 1)
        ends = np.unique(np.searchsorted(run.grid_s, wanted_s).clip(0, len(run.grid_s) - 1))
        steps_s, middles = np.diff(run.grid_s[ends]), (ends[1:] + ends[:-1]) // 2
        path = run.run(start[:, None], function="")[:, : len(model.variables), 0]
        at_end, midway = (
            model.jacobians(path[at].T, dict(zip(model.inputs, run.inputs[at].T, strict=True)))
            for at in (ends, middles)
        )
        changes = np.zeros((len(steps_s), size, size))  # rates, times the step
        changes[:, : len(model.states), variables] = midway.rates[..., columns] * steps_s[:, None, None]
        declared = np.arange(len(rows.speeds))
        changes[:, declared, declared + speeds.start] = np.diff(path[ends][:, declared], axis=0)
        for row, name in enumerate(rows.gains, gains.start):
            column = model.inputs.index(name)
            moved = np.diff(_recent_area(run, column, rows.lasts_s)[ends])
            changes[:, : len(model.states), row] = (
                midway.rates[..., len(model.variables) + column] * moved[:, None]
            )
        fading = np.arange(speeds.start, gains.stop)
        changes[:, fading, fading] = -steps_s[:, None] / rows.lasts_s

        decays = np.maximum(-2 * changes.diagonal(axis1=1, axis2=2), 1e-9)
        weights = np.zeros((len(ends), size))
        weights[1:, variables] = (steps_s[:, None] * -np.expm1(-decays) / decays)[:, variables]
        weights[0, fading], weights[1:, fading] = 1.0, -np.expm1(-decays[:, fading])
        first = np.zeros(size)
        first[variables] = model.sd[columns] ** 2
        known = [rows.variables.index(name) for name in (*run.followed, *rows.parameters)]
        weights[:, known], first[known] = 0.0, 0.0
        first[biases] = [model.profile.instruments[name].bias ** 2 for name in model.instruments]
        shown = np.zeros((len(ends), len(model.instruments), size))
        shown[..., variables], shown[..., biases] = (
            at_end.measures[..., columns],
            np.eye(len(model.instruments)),
        )
        transitions = np.concatenate([np.eye(size)[None], expm(changes)])
        ahead = max(round(model.longest_s / steps_s.mean()), 1)
        return cls(transitions, shown, _residuals(run, errors, run.grid_s[ends]), weights, first, ahead)


def _recent_area(run: Experiment, column: int, lasts_s: float) -> Floats:
    """[time]: the integral of an input less its own past, which is that past's rise times its lag."""
    even_s = np.linspace(run.grid_s[0], run.grid_s[-1], 4 * len(run.grid_s))
    values = run.inputs[np.searchsorted(run.grid_s, even_s, "right") - 1, column] - run.inputs[0, column]
    kept = np.exp((even_s[0] - even_s[1]) / lasts_s)
    return np.asarray(lasts_s * np.interp(run.grid_s, even_s, lfilter([0, 1 - kept], [1, -kept], values)))


def _residuals(run: Experiment, errors: dict[str, Floats], times_s: Floats) -> Floats:
    """Each instrument's last sample in each step."""
    found = np.full((len(times_s), len(run.model.instruments)), np.nan)
    for name, (at_s, _) in run.measured.items():
        last = np.searchsorted(at_s, times_s, "right") - 1
        is_new = np.diff(last, prepend=-1) > 0
        if not run.model.profile.instruments[name].choices:
            found[is_new, run.model.instruments.index(name)] = -errors[name][last[is_new]]
    return found
