"""What the filter tracks, in which order, and the scales that it takes from the profile."""

import math
from collections.abc import Mapping
from functools import cached_property
from itertools import accumulate, pairwise

import numpy as np
from numpy.typing import NDArray

from simulators.twin.estimator.matrices import EVERY, Matrix, Placement, Selection
from simulators.twin.estimator.sections import LARGEST_WHOLE, Sections, Window, split
from simulators.twin.model import Model
from simulators.twin.rollout import Floats

Flags = NDArray[np.bool_]

STEPS_IN_HORIZON = 600
LONGEST_STEP_S = 10.0
# A large plant takes longer steps, so that it can keep up: a second for so many quantities times gauges.
ENTRIES_IN_A_SECOND, FEWEST_STEPS_IN_HORIZON = 1e6, 100
# A notable change in a quantity that has no `sd`, as a share of its size.
ASSUMED_SPREAD = 0.05
# A notable change in a reading, and the least noise that it is taken to have, as shares of its range.
GAUGE_UNIT, LEAST_NOISE = 0.01, 1e-4
# No equation is exact: each state wanders by this share of its declared spread in a horizon.
STATE_WANDER = 0.01
SHARED_BY = 90  # a constant in more rates and readings than this is `shared`: see `Dynamics.screened`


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
        self.tracked_as = np.full(len(column_of), -1)  # [column]: its place here, if it is tracked
        self.tracked_as[self.columns] = np.arange(len(self.columns))

        self.spans = np.array([gauge.span for gauge in gauges])
        self.noises = np.array([max(gauge.noise_sd, LEAST_NOISE * gauge.span) for gauge in gauges])
        self.ends = np.array([gauge.bounds for gauge in gauges]).reshape(-1, 2)
        self.is_switch = np.array([gauge.type != "number" for gauge in gauges], bool)
        self.timed_within_s = np.array([gauge.timed_within or np.nan for gauge in gauges])
        late_s = np.array([g.sampled_at.ago if g.sampled_at else 0.0 for g in gauges])
        self.silent_after_s = np.array([max(g.max_age, 2 * (g.period or 0)) for g in gauges]) + 2 * late_s

        self.horizon_s = max(profile.horizons_s)
        shortest_s, affordable_s = min(profile.horizons_s), self.size * len(gauges) / ENTRIES_IN_A_SECOND
        affordable_s = min(affordable_s, shortest_s / FEWEST_STEPS_IN_HORIZON) * (self.size > LARGEST_WHOLE)
        self.step_s = min(max(shortest_s / STEPS_IN_HORIZON, affordable_s), LONGEST_STEP_S)
        self._declare(np.array([gauge.bias for gauge in gauges]))
        self._connect()
        self.sections, self.windows = self._split()

    def _declare(self, biases: Floats) -> None:
        model, watching = self.model, slice(len(self.model.instruments), None)
        self.declared, self.sd = self._tracked(model.mean, 0.0), self._tracked(model.sd, 0.0)
        self.low, self.high = self._tracked(model.low, -math.inf), self._tracked(model.high, math.inf)
        drift_per_s = self._tracked(model.drift_per_root_s**2, 0.0)
        self.declared[self.inputs] = [model.calm_inputs[name] for name in self.watched]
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
        model, states, gauges = self.model, len(self.model.states), len(self.gauges)
        rows, columns, [values] = model.derivatives("dynamics", model.mean[:, None], model.calm_inputs)
        tracked = self.tracked_as[columns]
        self._of_rates, self._of_measures = (
            np.flatnonzero((tracked >= 0) & is_own) for is_own in (rows < states, rows >= states)
        )
        self.rates = Placement(
            rows[self._of_rates] + self.states.start, tracked[self._of_rates], (self.size,) * 2
        )
        # Each gauge also reads its own bias, and one that drives an input reads that.
        every, own = np.arange(self.size), np.arange(gauges)
        self.readings = Placement(
            np.concatenate([rows[self._of_measures] - states, own[len(model.instruments) :], own]),
            np.concatenate([tracked[self._of_measures], every[self.inputs], every[self.biases]]),
            (gauges, self.size),
        )
        self.is_shared = np.bincount(tracked[tracked >= 0], minlength=self.size) > SHARED_BY
        self.is_shared[self.constants.stop :] = False
        self.shared_entries = np.flatnonzero((tracked >= 0) & self.is_shared[tracked])
        self._declared_rates, self.jacobian = (
            self.rate_entries(values),
            self.readings.dense(self.reading_entries(values)),
        )
        limits = model.derivatives("limits", model.mean[:, None], model.calm_inputs)
        self.limit_jacobian = np.zeros((len(self.profile.envelope), self.size))
        self.limit_jacobian[:, self.variables] = limits.dense(len(self.limit_jacobian), len(self.tracked_as))[
            0, :, self.columns
        ].T
        self.reads_a_limit = ((self.jacobian != 0) & self.limit_jacobian.any(axis=0)).any(axis=1)
        # [gauge]: the first gauge that reads the same quantity, in whatever unit.
        self.peer, first = own.copy(), dict[bytes, int]()
        self.ratios = np.ones(gauges)  # between the units of peers
        entries = np.flatnonzero((rows >= states) & (values != 0))
        for part in np.split(entries, np.flatnonzero(np.diff(rows[entries])) + 1) if entries.size else ():
            gauge = int(rows[part[0]]) - states
            self.ratios[gauge] = values[part[0]]
            direction = np.round(values[part] / values[part[0]], 9)
            key = np.append(columns[part][direction != 0], direction[direction != 0])
            self.peer[gauge] = first.setdefault(key.tobytes(), gauge)

    def _split(self) -> tuple[Sections | None, list[Window]]:
        if self.size <= LARGEST_WHOLE:
            return None, [Window(EVERY, np.ones(self.size, bool))]
        every = np.arange(self.size)
        rows = np.concatenate([self.rates.rows, self.biases.start + self.readings.rows, every[self.varying]])
        columns = np.concatenate([self.rates.columns, self.readings.columns, every[self.trends]])
        reads = Placement(rows, columns, self.rates.shape).sparse(np.ones(len(rows)))
        constants = [
            *np.column_stack([every[self.varying], every[self.trends]]),
            *every[self.parameters, None],
        ]
        return split(reads, self.scale, constants, np.isin(every, self.readings.columns))

    def rate_entries(self, derivatives: Floats) -> Floats:
        """The values for `rates`, from those of the model's derivatives."""
        return derivatives[self._of_rates]

    def reading_entries(self, derivatives: Floats) -> Floats:
        """Likewise for `readings`."""
        entries = np.ones(len(self.readings.rows))
        entries[: len(self._of_measures)] = derivatives[self._of_measures]
        return entries

    def matrix(self, placement: Placement, values: Floats) -> Matrix:
        return placement.sparse(values) if self.sections else placement.dense(values)

    @cached_property
    def informs(self) -> Flags:
        """[gauge, variable]: whether the one responds to the other, sooner or later."""
        from scipy.sparse.csgraph import dijkstra  # slow to import

        reads = self.rates.sparse(1.0 * (self._declared_rates != 0))
        reads.eliminate_zeros()
        informs = np.zeros(self.jacobian.shape, bool)
        for gauge, derivatives in enumerate(self.jacobian):
            informs[gauge] = np.isfinite(dijkstra(reads, indices=np.flatnonzero(derivatives), min_only=True))
        return informs[:, self.variables]

    def among_peers(self, flags: Flags) -> Flags:
        """[gauge]: whether this holds for it or for another gauge of its quantity."""
        return np.asarray(np.bincount(self.peer, flags, len(flags))[self.peer] > 0)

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

    def movers(self, derivatives: Floats, gauges: Selection = EVERY, rows: Selection = EVERY) -> Floats:
        """[row, gauge]: the least change of the states that raises each gauge by one unit.

        `derivatives` is their part of a Jacobian: [gauge, row].
        """
        weights = np.zeros(self.size)
        weights[self.states] = self.scale[self.states] ** 2
        weighted = derivatives * weights[rows]
        power = (weighted * derivatives).sum(axis=1)
        # A gauge that they barely move would need an absurd change.
        return np.asarray(
            weighted.T / np.where(power > (LEAST_NOISE * self.spans[gauges]) ** 2, power, np.inf)
        )
