"""The model over one step, to first order about a point."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from simulators.twin.estimator.gaussian import Gaussian
from simulators.twin.estimator.layout import Layout
from simulators.twin.rollout import Floats

# Differences are taken over this share of each spread, and never so finely that solver error would show.
NUDGE = 0.02
LEAST_NUDGE_OF_SCALE = 1e-3
MOST_NUDGE_OF_SIZE = 0.01


class Linear(NamedTuple):
    """Slopes are with respect to the tracked vector at the step's start. Readings include the bias."""

    point: Floats
    end: Floats  # the tracked vector at the step's end
    transition: Floats  # [state, tracked]
    first: Floats  # each gauge's reading at the start
    first_slopes: Floats  # [gauge, tracked]
    last: Floats
    last_slopes: Floats

    def carry(self, layout: Layout, changes: Floats) -> Floats:
        """What changes at the start have become by the end. Tracked quantities run down the first axis."""
        carried = changes.copy()
        carried[layout.states] = self.transition @ changes
        carried[layout.kicks] = 0
        return carried

    def advance(self, layout: Layout, start: Gaussian) -> Gaussian:
        covariance = self.carry(layout, self.carry(layout, start.covariance).T)
        mean = layout.bounded(self.end + self.carry(layout, start.mean - self.point))
        return Gaussian(mean, (covariance + covariance.T) / 2)


def linearise(
    layout: Layout, point: Floats, sd: Floats, inputs: Mapping[str, float], seconds: float
) -> Linear:
    """By central differences. Raises ArithmeticError if the model cannot be run from the point itself."""
    count = layout.variables.stop
    up, down = _nudged(layout, point, sd)
    batch = np.repeat(layout.batch(point[:, None]), 1 + 2 * count, axis=1)
    columns = np.arange(1, count + 1)
    batch[layout.rows, columns], batch[layout.rows, columns + count] = up, down
    results = _run(layout, batch, inputs, seconds)
    centre, above, below = results[:, :1], results[:, 1 : count + 1], results[:, count + 1 :]
    if not np.isfinite(results).all():
        if not np.isfinite(centre).all():
            raise ArithmeticError("The model gives no finite value for the plant as it is estimated.")
        # At the edge of where the equations hold, the difference is one-sided.
        has_above, has_below = np.isfinite(above).all(axis=0), np.isfinite(below).all(axis=0)
        above, up = np.where(has_above, above, centre), np.where(has_above, up, point[:count])
        below, down = np.where(has_below, below, centre), np.where(has_below, down, point[:count])
    slopes = np.zeros((len(results), layout.size))
    slopes[:, :count] = (above - below) / np.where(up > down, up - down, np.inf)

    states, gauges = count - layout.states.start, len(layout.gauges)
    first, last = slice(states, states + gauges), slice(states + gauges, None)
    if layout.drifting.size:
        slopes[layout.drifting - layout.states.start, layout.kicks] = np.eye(len(layout.drifting))
        slopes[last, layout.kicks] = slopes[first][:, layout.drifting]
        centre = centre + slopes[:, layout.kicks] @ point[layout.kicks, None]
    slopes[first, layout.biases] = slopes[last, layout.biases] = np.eye(gauges)
    end, bias = point.copy(), point[layout.biases]
    end[layout.states], end[layout.kicks] = centre[:states, 0], 0
    return Linear(
        point,
        end,
        slopes[:states],
        centre[first, 0] + bias,
        slopes[first],
        centre[last, 0] + bias,
        slopes[last],
    )


def departures(
    layout: Layout, linear: Linear, points: Floats, inputs: Mapping[str, float], seconds: float
) -> tuple[Floats, Floats, Floats]:
    """How runs from these columns differ from `linear`'s own: in the states, then in `first` and `last`.

    A run that fails is taken not to differ.
    """
    biases = points[layout.biases]
    results = _run(layout, layout.batch(points), inputs, seconds)
    results[len(linear.transition) :] += np.vstack([biases, biases])
    results -= np.concatenate([linear.end[layout.states], linear.first, linear.last])[:, None]
    results[~np.isfinite(results)] = 0
    first = slice(len(linear.transition), len(linear.transition) + len(biases))
    return results[: first.start], results[first], results[first.stop :]


def _run(layout: Layout, batch: Floats, inputs: Mapping[str, float], seconds: float) -> Floats:
    """Stacked: the states at the end, the gauges at the start, and the gauges at the end."""
    model = layout.model
    later = model.advance(batch, inputs, seconds) if seconds > 0 else batch
    readings = model.measure(np.concatenate([batch, later], axis=1), inputs)[layout.gauge_rows]
    members = batch.shape[1]
    return np.concatenate([later[layout.rows[layout.states]], readings[:, :members], readings[:, members:]])


def _nudged(layout: Layout, point: Floats, sd: Floats) -> tuple[Floats, Floats]:
    nudge = np.maximum(NUDGE * sd, LEAST_NUDGE_OF_SCALE * layout.scale)
    # A very wide prior must not stretch a difference across the model's curves.
    size = np.maximum(np.abs(point), np.abs(layout.declared))
    nudge = np.minimum(nudge, MOST_NUDGE_OF_SIZE * np.maximum(size, 0.01 * layout.scale))
    return layout.bounded(point + nudge)[layout.variables], layout.bounded(point - nudge)[layout.variables]
