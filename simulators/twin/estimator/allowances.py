"""Errors that the equations leave out: doubtful inputs, changes at unknown moments, and sensors that lag."""

import math
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from simulators.twin.estimator.correction import Readings
from simulators.twin.estimator.history import Step
from simulators.twin.estimator.layout import Layout
from simulators.twin.estimator.linear import Linear, departures
from simulators.twin.rollout import Floats

LATE_ONSET = 3**-0.5  # the root mean square of a moment that is equally likely anywhere in the step


def input_errors(layout: Layout, linear: Linear, step: Step) -> tuple[Floats, Floats]:
    """What doubtful inputs may do: directions for the tracked vector, and a variance for each gauge."""
    directions, variance = np.zeros((layout.size, len(step.doubts))), np.zeros(len(layout.gauges))
    for column, doubt in enumerate(step.doubts):
        changes = departures(layout, linear, linear.point[:, None], doubt.inputs, step.seconds)
        states, at_once, by_end = (change[:, 0] for change in changes)
        directions[layout.states, column] = doubt.weight * states
        variance += at_once**2 + (doubt.weight * (by_end - at_once)) ** 2
    return directions, variance


def onset_errors(
    layout: Layout, linear: Linear, step: Step, readings: Readings, jumped: NDArray[np.bool_]
) -> tuple[Floats, Floats]:
    """As `input_errors`, for a disturbance that a gauge shows to have jumped at some moment in the step.

    The filter puts the change at the step's start. Without this allowance, the other gauges would seem to
    contradict a change that came near its end, and the gauge that showed it would take the blame.
    """
    predicted, slopes = readings.predicted(linear)
    rows, shown = (layout.reads[readings.gauges] & jumped[readings.gauges, None]).nonzero()
    shown = shown + layout.disturbances.start
    sizes = np.nan_to_num((readings.values - predicted)[rows] / slopes[rows, shown], posinf=0.0, neginf=0.0)
    # Each change is run in full, since it may take the plant past a stop that the slopes know nothing of.
    points = layout.bounded(linear.point + np.eye(layout.size)[shown] * sizes[:, None]).T
    states, first, last = departures(layout, linear, points, step.inputs, step.seconds)
    directions = np.zeros((layout.size, len(rows)))
    directions[layout.states] = LATE_ONSET * states
    return directions, ((LATE_ONSET * (last - first)) ** 2).sum(axis=1)


def progress(
    layout: Layout, mean: Floats, inputs: Mapping[str, float], seconds: float, timed_slopes: Floats
) -> Floats:
    """[tracked, 1]: how far the states move in this time, but for those that a timed gauge reads."""
    now, moved = layout.batch(mean[:, None]), np.zeros((layout.size, 1))
    moved[layout.variables] = (layout.model.advance(now, inputs, seconds) - now)[layout.rows]
    moved[timed_slopes.any(axis=0)] = 0
    return np.nan_to_num(moved, posinf=0.0, neginf=0.0)


def trailing(layout: Layout, shown: Floats, linear: Linear, seconds: float) -> Floats:
    """How far behind its true value a lagging sensor would be at the step's end."""
    lags = seconds / layout.lag_s
    behind = np.where(np.isnan(shown), 0.0, linear.first - shown) * math.exp(-lags)
    return behind + (linear.last - linear.first) * (-math.expm1(-lags) / lags if lags else 0.0)


def lag_error(layout: Layout, shown: Floats, linear: Linear, step: Step) -> Floats:
    """[gauge]: how far the plant may have moved between the moment that a reading shows and its date."""
    error: Floats = np.fmax(
        np.abs(linear.first - shown), np.abs(trailing(layout, shown, linear, step.seconds))
    )
    for gauge, within_s in layout.timed_within_s.items():
        samples = step.samples.get(layout.gauges[gauge])
        if samples and step.seconds and all(sample.is_timed for sample in samples):
            # A reading between the step's ends is compared with a chord, which the true path bends away from.
            shares = np.clip([(sample.taken_s - step.start_s) / step.seconds for sample in samples], 0, 1)
            doubt = within_s / step.seconds + (shares * (1 - shares)).mean()
            error[gauge] = doubt * abs(linear.last[gauge] - linear.first[gauge])
    return error
