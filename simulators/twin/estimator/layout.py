"""What the filter tracks, in which order, and the scales that it takes from the profile."""

import math
from collections.abc import Mapping
from functools import cached_property
from itertools import accumulate, pairwise

import numpy as np
from numpy.typing import NDArray

from simulators.twin.model import Model
from simulators.twin.rollout import Floats

Flags = NDArray[np.bool_]

STEPS_IN_HORIZON = 600
LONGEST_STEP_S = 10.0
# A notable change in a quantity that has no `sd`, as a share of its size.
ASSUMED_SPREAD = 0.05
# A notable change in a reading, and the least noise that it is taken to have, as shares of its range.
GAUGE_UNIT, LEAST_NOISE = 0.01, 1e-4
# No equation is exact: each state wanders by this share of its declared spread in a horizon.
STATE_WANDER = 0.01


class Layout:
    """The tracked vector: disturbances, watched inputs, uncertain parameters, states, biases, then trends.

    The first two are `varying`, and each has a trend. With the parameters they are the `constants`, and with
    the states the `variables`. A gauge is an instrument that the model predicts or that drives it.
    """

    def __init__(self, model: Model) -> None:
        self.model = model
        self.profile = profile = model.profile
        dynamics = profile.model
        self.watched = tuple(model.watched)
        parameters = [name for name, quantity in dynamics.parameters.items() if quantity.sd > 0]
        self.names = (*dynamics.disturbances, *self.watched, *parameters, *model.states)
        self.gauges = (*model.instruments, *(profile.inputs[name] for name in self.watched))
        gauges = [profile.instruments[name] for name in self.gauges]

        counts = [len(dynamics.disturbances), len(self.watched), len(parameters), len(model.states)]
        edges = list(accumulate([*counts, len(gauges), counts[0] + counts[1]], initial=0))
        self.disturbances, self.inputs, self.parameters, self.states, self.biases, self.trends = (
            slice(*pair) for pair in pairwise(edges)
        )
        self.varying, self.constants, self.variables = (slice(0, end) for end in edges[2:5])
        self.size = edges[-1]
        column_of = {name: column for column, name in enumerate((*model.variables, *model.inputs))}
        self.columns = np.array([column_of[name] for name in self.names], int)  # of the model's Jacobians
        self.own = np.flatnonzero(self.columns < len(model.variables))  # those among `Model.variables`
        self.rows = self.columns[self.own]

        self.spans = np.array([gauge.span for gauge in gauges])
        self.noises = np.array([max(gauge.noise_sd, LEAST_NOISE * gauge.span) for gauge in gauges])
        self.ends = np.array([gauge.bounds for gauge in gauges]).reshape(-1, 2)
        self.is_switch = np.array([gauge.type != "number" for gauge in gauges], bool)
        self.timed_within_s = np.array([gauge.timed_within or np.nan for gauge in gauges])
        late_s = np.array([g.sampled_at.ago if g.sampled_at else 0.0 for g in gauges])
        self.silent_after_s = np.array([max(g.max_age, 2 * (g.period or 0)) for g in gauges]) + 2 * late_s

        self.horizon_s = max(profile.horizons_s)
        self.step_s = min(min(profile.horizons_s) / STEPS_IN_HORIZON, LONGEST_STEP_S)
        self.calm_inputs = {name: profile.tags[tag].start for name, tag in profile.inputs.items()}
        self._declare(np.array([gauge.bias for gauge in gauges]))
        self._connect()

    def _declare(self, biases: Floats) -> None:
        model, watching = self.model, slice(len(self.model.instruments), None)
        self.declared, self.sd = self._tracked(model.mean, 0.0), self._tracked(model.sd, 0.0)
        self.low, self.high = self._tracked(model.low, -math.inf), self._tracked(model.high, math.inf)
        drift_per_s = self._tracked(model.drift_per_root_s**2, 0.0)
        self.declared[self.inputs] = [self.calm_inputs[name] for name in self.watched]
        self.sd[self.inputs], self.sd[self.biases] = ASSUMED_SPREAD * self.spans[watching], biases
        drift_per_s[self.inputs] = self.noises[watching] ** 2 / self.horizon_s

        stated = np.maximum(self.sd, np.sqrt(drift_per_s * self.horizon_s))
        width = self.high - self.low
        size = np.where(self.declared != 0, np.abs(self.declared), np.where(width < math.inf, width, 1.0))
        # A notable change in each tracked quantity. Never zero.
        self.scale: Floats = np.where(stated > 0, stated, ASSUMED_SPREAD * np.where(size > 0, size, 1.0))
        self.scale[self.biases] = GAUGE_UNIT * self.spans
        self.scale[self.trends] = self.scale[self.varying] / self.horizon_s
        self.process_noise_per_s = drift_per_s  # a variance
        self.process_noise_per_s[self.states] += (STATE_WANDER * self.sd[self.states]) ** 2 / self.horizon_s

    def _connect(self) -> None:
        """What depends on what, in the plant as it is declared."""
        jacobians = self.model.jacobians(self.model.mean[:, None], self.calm_inputs)
        self._rates = jacobians.rates[0][:, self.columns]
        self.jacobian = self.reading_jacobian(jacobians.measures[0])
        self.limit_jacobian = np.zeros((len(self.profile.envelope), self.size))
        self.limit_jacobian[:, self.variables] = jacobians.limits[0][:, self.columns]
        self.reads_a_limit = ((self.jacobian != 0) & self.limit_jacobian.any(axis=0)).any(axis=1)
        # [gauge]: the first gauge that reads the same quantity, in whatever unit.
        rows, self.peer = jacobians.measures[0], np.arange(len(self.gauges))
        self.ratios, first = np.ones(len(self.gauges)), dict[bytes, int]()  # between the units of peers
        for gauge in np.flatnonzero(rows.any(axis=1)).tolist():
            self.ratios[gauge] = rows[gauge][rows[gauge] != 0][0]
            direction = np.round(rows[gauge] / self.ratios[gauge], 9) + 0.0
            self.peer[gauge] = first.setdefault(direction.tobytes(), gauge)

    @cached_property
    def informs(self) -> Flags:
        """[gauge, variable]: whether the one responds to the other, sooner or later."""
        informs, count = self.jacobian[:, self.variables] != 0, -1
        while count != (count := int(informs.sum())):
            informs = informs | (informs[:, self.states] @ np.abs(np.sign(self._rates)) > 0)
        return np.asarray(informs)

    def among_peers(self, flags: Flags) -> Flags:
        """[gauge]: whether this holds for it or for another gauge of its quantity."""
        return np.asarray(np.bincount(self.peer, flags, len(flags))[self.peer] > 0)

    def reading_jacobian(self, measures: Floats) -> Floats:
        """[gauge, tracked], from the model's own Jacobian of its instruments."""
        jacobian = np.zeros((len(self.gauges), self.size))
        jacobian[: len(measures), self.variables] = measures[:, self.columns]
        np.fill_diagonal(jacobian[len(measures) :, self.inputs], 1.0)
        np.fill_diagonal(jacobian[:, self.biases], 1.0)
        return jacobian

    def _tracked(self, by_variable: Floats, otherwise: float) -> Floats:
        values = np.full(self.size, otherwise)
        values[self.own] = by_variable[self.rows]
        return values

    def batch(self, points: Floats, history: Floats | None = None) -> Floats:
        """[tracked, member] as the model's batch, with what is in transit in its delays if that is given."""
        column = self.model.mean if history is None else np.concatenate([self.model.mean, history])
        batch = np.repeat(column[:, None], points.shape[1], axis=1)
        batch[self.rows] = points[self.own]
        return batch

    def given(self, points: Floats, inputs: Mapping[str, float]) -> Mapping[str, float | Floats]:
        """The model's inputs, with each watched one as these members have it."""
        return {**inputs, **dict(zip(self.watched, points[self.inputs], strict=True))}

    def bounded(self, tracked: Floats) -> Floats:
        bounded: Floats = np.minimum(np.maximum(tracked, self.low), self.high)
        return bounded

    def movers(self, jacobian: Floats) -> Floats:
        """[tracked, gauge]: the least change of the states that raises each gauge by one unit."""
        weighted = jacobian[:, self.states] * self.scale[self.states] ** 2
        power = (weighted * jacobian[:, self.states]).sum(axis=1)
        movers = np.zeros((self.size, len(jacobian)))
        # A gauge that they barely move would need an absurd change.
        movers[self.states] = weighted.T / np.where(power > (LEAST_NOISE * self.spans) ** 2, power, np.inf)
        return movers
