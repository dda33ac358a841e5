"""A reading at the end of its range says only that the value is there or beyond."""

import numpy as np

from simulators.twin.estimator.correction import Readings
from simulators.twin.estimator.gaussian import Gaussian
from simulators.twin.estimator.layout import Layout
from simulators.twin.estimator.linear import Linear
from simulators.twin.rollout import Floats

BEYOND_RANGE = 0.03  # how far past its end a saturated gauge's value may be, as a share of its range


def open_ended(layout: Layout, pinned: Floats) -> Floats:
    """`pinned` without the gauges that read zero: few quantities can go below that."""
    return np.where((pinned < 0) & (layout.ends[:, 0] == 0), 0.0, pinned)


def usable(layout: Layout, readings: Readings, linear: Linear) -> tuple[Readings, Floats | None]:
    """The readings that say something new, and how far each gauge has just run to reach an open end."""
    if not readings.pinned.any():
        return readings, None
    predicted, pinned = readings.predicted(linear)[0], np.zeros(len(layout.gauges))
    pinned[readings.gauges] = readings.pinned
    pinned = open_ended(layout, pinned)
    is_open, is_pinned = pinned[readings.gauges] != 0, readings.pinned != 0
    short = readings.pinned * (readings.values - predicted) / readings.noise
    pinned[readings.gauges] *= np.where(short > 5, np.abs(readings.values - predicted), 0.0)
    # Noise that is cut off on one side has a mean of its own, which is no evidence of anything.
    readings = readings._replace(
        values=np.where(is_pinned & (np.abs(short) < 1.5), predicted, readings.values)
    )
    informs = ~is_pinned | (short > np.where(is_open, 1.5, -3))
    return Readings._make(column[informs] for column in readings), pinned


def past_the_end(layout: Layout, plant: Gaussian, linear: Linear, overshoot: Floats | None) -> Gaussian:
    """A disturbance that leapt to the end of its gauge's range is unlikely to have stopped just there."""
    if overshoot is None or not overshoot.any():
        return plant
    further = layout.movers(linear.first_slopes, layout.disturbances) * overshoot / 2
    return Gaussian(layout.bounded(plant.mean + further.sum(axis=1) / 2), plant.covariance).widened(further)
