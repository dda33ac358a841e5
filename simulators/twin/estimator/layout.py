"""What the filter tracks, in which order, and the scales that it takes from the profile."""

import math

import numpy as np

from profiles.schema.tags import Instrument
from simulators.twin.model import Model
from simulators.twin.rollout import Floats

STEPS_IN_HORIZON = 600
LONGEST_STEP_S = 10.0
MOST_STEPS_REMEMBERED = 1500
# What stands in for the `sd` of a quantity declared exact, as a share of its size, if readings contradict it.
ASSUMED_SPREAD = 0.05
NUDGE = 1e-3
LEAST_NOISE = 1e-4  # of the range


def least_noise(gauge: Instrument) -> float:
    return max(gauge.noise_sd, LEAST_NOISE * gauge.span)


class Layout:
    """The tracked vector: disturbances, uncertain parameters, states, each gauge's bias, then `kicks`.

    The first two are its `constants`. A kick is what a state with `drift` gains in the step being taken.
    A gauge is a numeric instrument; any other is a switch.
    """

    def __init__(self, model: Model) -> None:
        self.model = model
        profile, dynamics = model.profile, model.profile.model
        row_of = {name: row for row, name in enumerate(model.variables)}
        parameters = [name for name, quantity in dynamics.parameters.items() if quantity.sd > 0]
        states = [n for n in row_of if n not in dynamics.parameters and n not in dynamics.disturbances]
        self.names = (*dynamics.disturbances, *parameters, *states)
        self.rows = np.array([row_of[name] for name in self.names], int)
        self.gauges = tuple(n for n in model.instruments if profile.instruments[n].type == "number")
        self.gauge_rows = np.array([model.instruments.index(name) for name in self.gauges], int)
        gauges = [profile.instruments[name] for name in self.gauges]

        drifts = model.drift_per_root_s[self.rows] ** 2
        self.drifting = np.array(
            [row for row, n in enumerate(self.names) if drifts[row] and n in states], int
        )
        self.size = len(self.names) + len(gauges) + len(self.drifting)
        self.disturbances = slice(0, len(dynamics.disturbances))
        self.constants = slice(0, len(self.names) - len(states))
        self.states = slice(self.constants.stop, len(self.names))
        self.variables = slice(0, len(self.names))
        self.biases = slice(len(self.names), len(self.names) + len(gauges))
        self.kicks = slice(self.biases.stop, self.size)

        none = np.zeros(self.size - len(self.names))
        self.declared = np.concatenate([model.mean[self.rows], none])
        self.sd = np.concatenate([model.sd[self.rows], none])
        self.sd[self.biases] = [gauge.bias for gauge in gauges]
        self.drift_per_s = np.concatenate([drifts, none])  # a variance
        self.low = np.concatenate([model.low[self.rows], none - np.inf])
        self.high = np.concatenate([model.high[self.rows], none + np.inf])
        self.spans = np.array([gauge.span for gauge in gauges])
        self.noises = np.array([least_noise(gauge) for gauge in gauges])
        self.ends = np.array([gauge.bounds for gauge in gauges]).reshape(-1, 2)
        self.silent_after_s = np.array(
            [
                max(g.max_age, 2 * (g.period or 0)) + (2 * g.sampled_at.ago if g.sampled_at else 0)
                for g in gauges
            ]
        )

        horizons = profile.horizons_s
        self.horizon_s = max(horizons)
        self.step_s = min(min(horizons) / STEPS_IN_HORIZON, LONGEST_STEP_S)
        self.timed_within_s = {row: g.timed_within for row, g in enumerate(gauges) if g.timed_within}
        # Any other reading may trail the plant, so this much lag is allowed for.
        self.lag_s = max(self.step_s / 2, min(profile.connection.scan / 2, min(horizons) / 100))
        self.memory_s = max(
            min(2 * self.horizon_s, MOST_STEPS_REMEMBERED * max(self.step_s, profile.connection.scan)),
            *(2 * self.silent_after_s).tolist(),
            *(2 * gauge.frozen_after for gauge in gauges if gauge.frozen_after),
            60.0,
        )
        self.scale = self._scales()
        self.calm_inputs = {name: profile.tags[tag].start for name, tag in profile.inputs.items()}
        read, limits = self._seen_at_once()
        shown, limited = np.abs(read) > 0, np.abs(limits) > 0
        self.reads = shown[:, self.disturbances]  # [gauge, disturbance]
        self.reads_a_limit = np.asarray((shown & limited.any(axis=0)).any(axis=1))  # [gauge]
        self.peers = np.array([[a.measures == b.measures for b in gauges] for a in gauges], bool)
        # [limit, gauge]: how far the one is off for each unit that the states behind the other are.
        self.leverage = limits @ self.movers(read, self.states)

    def _seen_at_once(self) -> tuple[Floats, Floats]:
        """[gauge, tracked] and [limit, tracked]: how the one changes with the other, with no delay."""
        batch = self.batch(self.nudged(self.declared, self.size))
        limits = list(self.model.goals(batch, self.calm_inputs)[0].values())
        values = np.vstack([self.model.measure(batch, self.calm_inputs)[self.gauge_rows], *limits])
        slopes = np.nan_to_num((values[:, :-1] - values[:, -1:]) / (NUDGE * self.scale), posinf=0, neginf=0)
        return slopes[: len(self.gauges)], slopes[len(self.gauges) :]

    def nudged(self, point: Floats, count: int) -> Floats:
        """A column with each of the first quantities raised by a `NUDGE` of its scale, then the point."""
        nudges = NUDGE * self.scale[:, None] * np.eye(self.size, count + 1)
        nudges[:, -1] = 0
        return point[:, None] + nudges

    def _scales(self) -> Floats:
        """A notable change in each tracked quantity. Never zero."""
        stated = np.maximum(self.sd, np.sqrt(self.drift_per_s * self.horizon_s))
        width = self.high - self.low
        size = np.where(self.declared != 0, np.abs(self.declared), np.where(width < math.inf, width, 1.0))
        size[self.biases] = self.spans
        return np.where(stated > 0, stated, ASSUMED_SPREAD * np.where(size > 0, size, 1.0))

    def batch(self, tracked: Floats) -> Floats:
        """Columns of tracked values as the model's [variable, member]."""
        batch = np.repeat(self.model.mean[:, None], tracked.shape[1], axis=1)
        batch[self.rows] = tracked[self.variables]
        return batch

    def bounded(self, tracked: Floats) -> Floats:
        bounded: Floats = np.minimum(np.maximum(tracked, self.low), self.high)
        return bounded

    def movers(self, slopes: Floats, among: slice) -> Floats:
        """[tracked, gauge]: the least change, among these quantities, that raises each gauge by one unit."""
        weighted = slopes[:, among] * self.scale[among] ** 2
        power = (weighted * slopes[:, among]).sum(axis=1)
        movers = np.zeros((self.size, len(slopes)))
        # A gauge that they barely move would need an absurd change.
        movers[among] = weighted.T / np.where(power > (1e-4 * self.spans) ** 2, power, np.inf)
        return movers
