"""What is believed before the readings have had their say."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from simulators.twin.estimator import courses
from simulators.twin.estimator.correction import Readings, update
from simulators.twin.estimator.gaussian import Gaussian
from simulators.twin.estimator.layout import NUDGE, Layout
from simulators.twin.estimator.linear import Linear
from simulators.twin.rollout import Floats

FAR_FROM_DECLARED, LARGEST_UPSET = 2.0, 12.0  # standard deviations


def declared(layout: Layout, inputs: Mapping[str, float]) -> Gaussian:
    """What the profile alone says. Delays start at rest, so they share the errors of their sources."""
    nudges = np.diag(NUDGE * layout.sd)
    nudges *= np.where(layout.declared + nudges.diagonal() > layout.high, -1, 1)
    # Under other settings, the plant may be anywhere on its way from the declared states to their new rest.
    way = courses.way_to_rest(layout, inputs)
    points = (layout.declared + way / 2)[:, None] + np.column_stack([0 * way, NUDGE * way / 3, nudges])
    rested = layout.model.start(inputs, layout.batch(points))[layout.rows]
    points[layout.variables] = np.where(np.isfinite(rested), rested, points[layout.variables])
    root = (points[:, 1:] - points[:, :1]) / NUDGE
    return Gaussian(layout.bounded(points[:, 0]), root @ root.T)


def open_to_first_readings(
    layout: Layout,
    prior: Gaussian,
    linear: Linear,
    readings: Readings,
    unheard: NDArray[np.bool_],
    inputs: Mapping[str, float],
) -> Gaussian:
    """A declared start is only a guess, even with no `sd`: a first reading far from it is believed."""
    predicted, slopes = readings.predicted(linear)
    surprise = readings.values - predicted
    expected = ((slopes @ prior.covariance) * slopes).sum(axis=1) + readings.variance
    is_far = unheard[readings.gauges] & (surprise**2 > FAR_FROM_DECLARED**2 * expected)
    if is_far.any() and layout.disturbances.stop:
        upset = _upset_behind(layout, prior.mean, readings.gauges[is_far], readings.values[is_far], inputs)
        prior = Gaussian(layout.bounded(prior.mean + upset / 2), prior.covariance).widened(upset[:, None] / 2)
    sizes = np.where(unheard[readings.gauges] & (surprise**2 > 9 * expected), 10 * surprise, 0.0)
    if sizes.any():
        # The states that no gauge shows will have moved along with those that one does.
        read = update(layout, prior, linear, readings).start.mean[layout.disturbances]
        disturbances = np.where(layout.reads.any(axis=0), read, layout.declared[layout.disturbances])
        prior = prior.widened(courses.ways_after_upsets(layout, disturbances, inputs))
    by_states = layout.movers(linear.last_slopes, layout.states)
    movers = np.where(
        by_states.any(axis=0), by_states, layout.movers(linear.last_slopes, layout.disturbances)
    )
    return prior.widened(movers[:, readings.gauges] * sizes)


def open_states(
    layout: Layout, prior: Gaussian, linear: Linear, readings: Readings, believed: NDArray[np.bool_]
) -> Gaussian:
    """Lets the states behind these gauges go wherever their readings say."""
    sizes = np.where(believed[readings.gauges], 10 * (readings.values - readings.predicted(linear)[0]), 0.0)
    return prior.widened(layout.movers(linear.last_slopes, layout.states)[:, readings.gauges] * sizes)


def open_disturbances(
    layout: Layout, prior: Gaussian, linear: Linear, readings: Readings, jumped: NDArray[np.bool_]
) -> Gaussian:
    """Several gauges jumping at once mean an upset, so those that show a disturbance are believed first.

    It may have taken the plant past a stop, where the slopes from before say nothing of the others.
    """
    sizes = np.where(jumped[readings.gauges], readings.values - readings.predicted(linear)[0], 0.0)
    return prior.widened(layout.movers(linear.first_slopes, layout.disturbances)[:, readings.gauges] * sizes)


def _upset_behind(
    layout: Layout, mean: Floats, gauges: NDArray[np.intp], values: Floats, inputs: Mapping[str, float]
) -> Floats:
    """The least change of the disturbances that would have brought the plant to these readings."""
    model, among, upset = layout.model, layout.disturbances, np.zeros(layout.size)
    rested = model.advance(layout.batch(layout.nudged(mean, among.stop)), inputs, layout.horizon_s)
    shown = model.measure(rested, inputs)[layout.gauge_rows[gauges]] / layout.spans[gauges, None]
    if np.isfinite(shown).all():
        effects = (shown[:, :-1] - shown[:, -1:]) / NUDGE
        missing = values / layout.spans[gauges] - shown[:, -1]
        spreads = effects.T @ np.linalg.solve(effects @ effects.T + 1e-5 * np.eye(len(gauges)), missing)
        if (size := float(np.linalg.norm(spreads))) > FAR_FROM_DECLARED:
            upset[among] = spreads * min(1.0, LARGEST_UPSET / size) * layout.scale[among]
    return upset
