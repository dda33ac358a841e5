"""Jumps that the equations cannot make, but that are known to be the plant's and not a gauge's fault."""

from collections import Counter

import numpy as np
from numpy.typing import NDArray

from simulators.twin.estimator.correction import Readings
from simulators.twin.estimator.gaussian import Gaussian
from simulators.twin.estimator.history import Step
from simulators.twin.estimator.layout import Layout
from simulators.twin.estimator.linear import Linear
from simulators.twin.estimator.suspects import GAUGE_UNIT
from simulators.twin.rollout import Floats

LOOK_AHEAD_IN_STEPS = 10


def sizes(layout: Layout, step: Step, readings: Readings, linear: Linear) -> Floats:
    """[gauge]: how far from its prediction each one landed whose own samples jumped, or else zero."""
    found = np.zeros(len(layout.gauges))
    if step.seconds and any(s.jumped for samples in step.samples.values() for s in samples):
        jumped = [any(s.jumped for s in step.samples[layout.gauges[gauge]]) for gauge in readings.gauges]
        found[readings.gauges] = np.where(jumped, readings.values - readings.predicted(linear)[0], 0.0)
    return found


def jumps(
    layout: Layout, sizes: Floats, readings: Readings, linear: Linear, prior: Gaussian
) -> NDArray[np.int_]:
    """[gauge]: 1 or -1 for one that jumped well away from its prediction, by the way that it went."""
    ways = np.zeros(len(layout.gauges), int)
    if sizes.any():
        slopes, read = readings.predicted(linear)[1], readings.gauges
        spreads = np.sqrt(((slopes @ prior.covariance) * slopes).sum(axis=1) + readings.noise**2)
        is_far = np.abs(sizes[read]) > GAUGE_UNIT * layout.spans[read] + 6 * spreads
        ways[read[is_far]] = np.sign(sizes[read[is_far]])
    return ways


def witnessed(layout: Layout, ways: NDArray[np.int_]) -> str | None:
    """A gauge of a state that jumped together with a second gauge of the same quantity."""
    instruments = layout.model.profile.instruments
    moved = {
        name: (instruments[name].measures, int(way))
        for name, way, reads in zip(layout.gauges, ways, layout.reads, strict=True)
        if way and not reads.any()
    }
    witnesses = Counter(moved.values())
    return next((name for name, jump in moved.items() if witnesses[jump] > 1), None)


def early(
    layout: Layout, step: Step, readings: Readings, linear: Linear, ways: NDArray[np.int_]
) -> NDArray[np.bool_]:
    """[gauge]: those that jumped to where the model is about to be, as a valve quicker than declared does."""
    model, inputs = layout.model, step.doubts[-1].inputs if step.doubts else step.inputs
    ahead = model.advance(layout.batch(linear.point[:, None]), inputs, LOOK_AHEAD_IN_STEPS * layout.step_s)
    soon = model.measure(ahead, inputs)[layout.gauge_rows, 0] + linear.point[layout.biases]
    beyond = ways[readings.gauges] * (readings.values - soon[readings.gauges])
    arrived = np.zeros(len(ways), bool)
    arrived[readings.gauges] = beyond < GAUGE_UNIT * layout.spans[readings.gauges]
    # Where a limit is at stake, a plant quicker than its model must still be learnt or distrusted.
    return np.asarray(arrived & (ways != 0) & ~layout.reads_a_limit)
