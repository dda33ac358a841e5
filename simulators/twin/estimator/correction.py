"""One step's readings, and the correction that they make to the plant as it was at the step's start."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simulators.twin.estimator.gaussian import Gaussian
from simulators.twin.estimator.history import Step
from simulators.twin.estimator.layout import Layout
from simulators.twin.estimator.linear import Linear, linearise
from simulators.twin.rollout import Floats

MOST_ITERATIONS = 12
# A correction below this share of each quantity's scale leaves the slopes as they were.
SETTLED = 0.05
MOST_HALVINGS = 6


class Readings(NamedTuple):
    """The mean of each gauge's samples in a step. Arrays follow `gauges`."""

    gauges: NDArray[np.intp]
    values: Floats
    when: Floats  # 0 at the step's start, 1 at its end
    variance: Floats
    noise: Floats  # of a single sample
    pinned: Floats  # 1 if a sample is at the top of the range, -1 at the bottom, otherwise 0

    def predicted(self, linear: Linear) -> tuple[Floats, Floats]:
        """The values that the model gives, and their slopes."""
        first, slopes = linear.first[self.gauges], linear.first_slopes[self.gauges]
        return (
            first + self.when * (linear.last[self.gauges] - first),
            slopes + self.when[:, None] * (linear.last_slopes[self.gauges] - slopes),
        )


class Correction(NamedTuple):
    linear: Linear
    start: Gaussian
    slopes: Floats  # [reading, tracked]
    surprise: Floats  # each reading less its prediction
    precision: Floats  # the inverse of the surprise's covariance
    gain: Floats

    @property
    def log_likelihood(self) -> float:
        """Of the readings under the prior, up to a constant."""
        misfit = self.surprise @ self.precision @ self.surprise
        return float(np.linalg.slogdet(self.precision).logabsdet - misfit) / 2


def readings_of(layout: Layout, step: Step) -> Readings:
    gauges, table = [], []
    for gauge, name in enumerate(layout.gauges):
        if samples := step.samples.get(name):
            values, times, noises, offsets, *_ = zip(*samples, strict=True)
            count, noise, offset = len(samples), noises[-1], offsets[-1]
            when = (sum(times) / count - step.start_s) / step.seconds if step.seconds else 1.0
            low, high = layout.ends[gauge]
            pinned = int(max(values) >= high) - int(min(values) <= low)
            gauges.append(gauge)
            table.append(
                (
                    sum(values) / count,
                    min(max(when, 0), 1),
                    noise**2 / count + offset**2,
                    noise + offset,
                    pinned,
                )
            )
    return Readings(np.array(gauges, int), *np.array(table).reshape(-1, 5).T)


def correct(layout: Layout, prior: Gaussian, linear: Linear, step: Step, readings: Readings) -> Correction:
    """Gauss-Newton: the slopes are taken again at each better guess, so a poor prior leaves no trace."""
    correction = update(layout, prior, linear, readings)
    for iteration in range(MOST_ITERATIONS):
        move = correction.start.mean - correction.linear.point
        if not _is_far(layout, correction.linear.point, move):
            break
        closer = _downhill(layout, correction, step, readings, move * (1.0 if iteration < 4 else 0.5))
        if closer is None:
            break
        correction = update(layout, prior, closer, readings)
    return correction


def _is_far(layout: Layout, point: Floats, move: Floats) -> bool:
    # Under a very wide prior, a quantity's own size is the better guide to how curved the model is.
    near = SETTLED * np.minimum(layout.scale, np.abs(point) + 1e-3 * layout.scale + np.abs(layout.declared))
    near[layout.constants] = SETTLED * layout.scale[layout.constants]
    return bool((np.abs(move) > near)[layout.variables].any())


def _downhill(
    layout: Layout, last: Correction, step: Step, readings: Readings, move: Floats
) -> Linear | None:
    """The model about a point along this move that it can run from, and that does not overshoot wildly."""
    misfit = _misfit(readings, last.linear)
    for _ in range(MOST_HALVINGS):
        try:
            linear = linearise(layout, last.linear.point + move, last.start.sd, step.inputs, step.seconds)
        except ArithmeticError:
            pass
        else:
            if _misfit(readings, linear) <= 2 * misfit + 25 * len(readings.gauges):
                return linear
        move = move / 3
    return None


def _misfit(readings: Readings, linear: Linear) -> float:
    return float(((readings.values - readings.predicted(linear)[0]) ** 2 / readings.variance).sum())


def update(layout: Layout, prior: Gaussian, linear: Linear, readings: Readings) -> Correction:
    predicted, slopes = readings.predicted(linear)
    surprise = readings.values - predicted - slopes @ (prior.mean - linear.point)
    shared = prior.covariance @ slopes.T
    spread = slopes @ shared
    # Two gauges on one barely known quantity would otherwise make this singular.
    variance = readings.variance + 1e-10 * np.abs(spread.diagonal())
    precision = np.asarray(np.linalg.inv(spread + np.diag(variance)), float)
    gain = shared @ precision
    # Joseph's form, which stays positive when a precise reading meets a wide prior.
    kept = prior.covariance - gain @ shared.T
    covariance = kept + (gain * variance - kept @ slopes.T) @ gain.T
    mean = Gaussian(prior.mean + gain @ surprise, covariance).mean_within(layout)
    return Correction(linear, Gaussian(mean, covariance), slopes, surprise, precision, gain)
