"""The true plant, integrated by SciPy's LSODA."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.integrate import ODEintWarning, odeint

from console.engineering.campaign.equations import PADE_AT_REST, Equations
from profiles.schema.profile import Profile
from simulators.twin.rollout import Floats

TOLERANCE = 1e-5
MOST_STEPS = 20_000  # between two output times
WANDER_KNOTS = 8


@dataclass(frozen=True)
class Plant:
    """One true plant at one moment."""

    states: Floats
    constants: Floats  # follows `Equations.constants`
    tags: Floats  # follows `Equations.tags`
    speeds: Floats  # how much faster than its equation each state moves


class Course(NamedTuple):
    """Where the solver failed, everything is NaN."""

    times_s: Floats
    outputs: Floats  # [time, output], as `Equations` lays them out
    end: Plant


class Truth:
    def __init__(self, profile: Profile, input_lag_s: float = 0.0) -> None:
        self.profile = profile
        self.equations = equations = Equations(profile, input_lag_s)
        constants = [profile.model.quantities[name] for name in equations.constants]
        self.values = np.array([quantity.value for quantity in constants])
        self.sd = np.array([quantity.sd for quantity in constants])
        self._low = np.array([-np.inf if quantity.min is None else quantity.min for quantity in constants])
        self._high = np.array([np.inf if quantity.max is None else quantity.max for quantity in constants])
        self._drift = np.array([getattr(q, "drift", 0.0) for q in constants]) / profile.model.unit_s**0.5
        self.horizon_s = max(profile.horizons_s)

    def declared(self, constants: Floats | None = None, tags: Mapping[str, float] | None = None) -> Plant:
        """The profile's starting values, with its delays at rest."""
        equations, states = self.equations, [state.value for state in self.profile.model.states.values()]
        start = np.array([(tags or {}).get(n, self.profile.tags[n].start) for n in equations.tags])
        known = np.concatenate([states, start[equations.lagged]])
        sources = np.zeros(equations.sources.stop - equations.sources.start)
        constants = self.values if constants is None else self.bounded(constants)
        # Each round settles one more level of delays that feed delays.
        for _ in range(len(sources) + 1):
            delays = np.outer(sources, PADE_AT_REST).ravel()
            plant = Plant(np.concatenate([known, delays]), constants, start, np.ones(len(states)))
            sources = self.run(plant, np.zeros(1)).outputs[0, equations.sources]
        return plant

    def bounded(self, constants: Floats) -> Floats:
        return np.clip(constants, self._low, self._high)

    def with_tags(self, plant: Plant, values: Mapping[str, float]) -> Plant:
        tags = plant.tags.copy()
        tags[[self.equations.tags.index(name) for name in values]] = list(values.values())
        return replace(plant, tags=tags)

    def with_change(self, plant: Plant, row: int, change: float) -> Plant:
        constants = plant.constants.copy()
        constants[row] += change
        return replace(plant, constants=self.bounded(constants))

    def wander(self, random: np.random.Generator, seconds: float) -> Floats:
        """[knot, constant]: how far each disturbance has drifted, at even times from now to then."""
        kicks = random.standard_normal((WANDER_KNOTS, len(self._drift))) * self._drift
        return np.vstack([0 * self._drift, np.cumsum(kicks, axis=0) * (seconds / WANDER_KNOTS) ** 0.5])

    def run(self, plant: Plant, times_s: Floats, wander: Floats | None = None, over_s: float = 0.0) -> Course:
        """From the first of these times. `wander` was drawn for `over_s`, by default until the last."""
        table = self.bounded(plant.constants + (np.zeros((2, 1)) if wander is None else wander))
        knot_s = float(over_s or times_s[-1] or 1.0) / (len(table) - 1)
        given = (table, knot_s, plant.tags, plant.speeds)
        states = self._integrate(plant.states, times_s, given)
        knots = np.arange(len(table))
        constants = np.array([np.interp(times_s[-1] / knot_s, knots, column) for column in table.T])
        end = replace(plant, states=states[-1], constants=constants)
        return Course(times_s, self.equations.outputs(states, times_s, *given), end)

    def _integrate(self, start: Floats, times_s: Floats, given: tuple[object, ...]) -> Floats:
        if len(times_s) == 1 or not len(start):
            return np.tile(start, (len(times_s), 1))
        tolerances = {"rtol": TOLERANCE, "atol": TOLERANCE * np.maximum(np.abs(start), 0.1)}
        with warnings.catch_warnings(action="error", category=ODEintWarning):
            try:
                solved = odeint(
                    self.equations.state_rates, start, times_s, given, mxstep=MOST_STEPS, **tolerances
                )
            except ODEintWarning:
                return np.full((len(times_s), len(start)), np.nan)
        return np.asarray(solved)
