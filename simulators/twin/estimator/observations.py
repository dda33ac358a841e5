"""One step's readings as linear observations of the plant at the step's start."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simulators.twin.estimator.history import FilterStep
from simulators.twin.estimator.layout import Layout
from simulators.twin.estimator.linearisation import Linear
from simulators.twin.estimator.matrices import Matrix, rows_scaled
from simulators.twin.rollout import Floats

# A bound that the estimate already keeps by this many standard deviations says nothing new.
BOUND_KEPT = 1.25
# One that it falls short of by this many is as good as a plain reading.
FAR_SHORT = 30.0


class Readings(NamedTuple):
    """The mean of each gauge's samples in a step. Arrays follow `gauges`."""

    gauges: NDArray[np.intp]
    values: Floats
    when: Floats  # 0 at the step's start, 1 at its end
    variance: Floats
    censored: Floats  # 1 if the true value may be anywhere above this one, -1 if below, otherwise 0
    is_timed: NDArray[np.bool_]

    @classmethod
    def of(cls, layout: Layout, step: FilterStep) -> "Readings":
        gauges = np.array(list(step.samples), int)
        table = [
            (s.count, s.total, s.mean_s, s.last, s.noise, s.offset, s.is_timed) for s in step.samples.values()
        ]
        count, total, mean_s, last, noise, offset, is_timed = np.array(table, float).reshape(-1, 7).T
        is_switch, (low, high) = layout.is_switch[gauges], layout.ends[gauges].T
        values = np.where(is_switch, last, total / count)
        when = np.clip((mean_s - step.start_s) / step.seconds, 0, 1) if step.seconds else np.ones(len(gauges))
        # Few quantities can go below zero, so a zero is taken at its word. Its noise is then cut off on one
        # side, and has a mean of its own.
        offset = offset + noise * (values < low + noise)
        censored = (values >= high) * 1.0 - ((values <= low) & (low != 0))
        variance = noise**2 / count + offset**2
        return cls(gauges, values, np.where(is_switch, 1.0, when), variance, censored, is_timed > 0)

    def predicted(self, first: Floats, last: Floats) -> Floats:
        """Between each gauge's values at the two ends of the step."""
        return np.asarray(first[self.gauges] + (self.when * (last - first)[self.gauges].T).T)

    def jacobians(self, linear: Linear) -> tuple[Matrix, Matrix]:
        """With respect to the tracked vector at the start, and to the process noise that the step adds."""
        of_noise = rows_scaled(linear.last[self.gauges], self.when)
        return rows_scaled(linear.first[self.gauges], 1 - self.when) + of_noise @ linear.transition, of_noise


def censor(innovation: Floats, variance: Floats, predicted_variance: Floats, sides: Floats) -> float:
    """Turns each "this value or beyond" into the plain reading that gives the same mean and variance.

    Gives what must be added to the log likelihood of those plain readings to make it that of the bounds.
    """
    correction = 0.0
    for row in np.flatnonzero(sides):
        spread = math.sqrt(predicted_variance[row] + variance[row])
        short = sides[row] * innovation[row] / spread
        if short > FAR_SHORT:
            continue
        chance = math.erfc(short / math.sqrt(2)) / 2
        if short < -BOUND_KEPT:
            innovation[row], variance[row] = 0.0, 1e12 * spread**2
        else:
            hazard = math.exp(-(short**2) / 2) / math.sqrt(2 * math.pi) / chance  # the inverse Mills ratio
            narrowing = hazard * (hazard - short)
            innovation[row] = sides[row] * spread * hazard / narrowing
            variance[row] += spread**2 * (1 / narrowing - 1)
        total = predicted_variance[row] + variance[row]
        correction += math.log(chance) + (math.log(total) + innovation[row] ** 2 / total) / 2
    return correction


def lag_s(layout: Layout) -> float:
    """How far a reading may trail the plant, unless it is timed."""
    return max(layout.step_s, min(layout.profile.connection.scan, min(layout.profile.horizons_s) / 50)) / 2


def trailing(layout: Layout, behind: Floats, linear: Linear, seconds: float) -> Floats:
    """[gauge]: how far behind a lagging sensor is at the step's end, if it was this far at the start."""
    lags = seconds / lag_s(layout)
    moved = linear.run.last - linear.run.first
    return behind * math.exp(-lags) + moved * (-math.expm1(-lags) / lags if lags else 0.0)


def timing_variance(
    layout: Layout, readings: Readings, behind: Floats, linear: Linear, seconds: float
) -> Floats:
    """For how far the plant may have moved between the moment that each reading shows and its date."""
    gauges = readings.gauges
    moved = np.abs(linear.run.last - linear.run.first)[gauges]
    lagging = np.maximum(np.abs(behind), np.abs(trailing(layout, behind, linear, seconds)))[gauges]
    # A reading between the step's ends is compared with a chord, which the true path bends away from.
    bend = moved * readings.when * (1 - readings.when)
    timed = moved * layout.timed_within_s[gauges] / (seconds or math.inf) + bend
    return np.asarray(
        np.where(readings.is_timed & ~np.isnan(timed), timed, np.maximum(lagging, bend / 2)) ** 2
    )
