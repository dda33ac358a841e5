"""Corrects a belief whose spread lies across a bend in the equations, such as a valve's stop.

Slopes from one side say nothing of the other. A valve that stays wide open shows only that its loop asks for
that much or more, but slopes from just short of the stop take it for an exact reading of the integral term.
So the belief is cut into slices, each is corrected by its own slopes, and they are merged by their fit.
"""

import numpy as np

from simulators.twin.estimator.correction import Correction, Readings, correct, update
from simulators.twin.estimator.gaussian import Gaussian, merged
from simulators.twin.estimator.history import Step
from simulators.twin.estimator.layout import Layout
from simulators.twin.estimator.linear import Linear, departures, linearise
from simulators.twin.rollout import Floats

REACH = 3  # standard deviations
CENTRES = np.arange(-REACH, REACH + 1.0)
SHARES = np.exp(-(CENTRES**2) / 1.5)
# The share of the variance that lies between the slices, about three quarters. The rest is within each.
BETWEEN = float(np.average(CENTRES**2, weights=SHARES))


def correct_across(
    layout: Layout, prior: Gaussian, linear: Linear, step: Step, readings: Readings
) -> tuple[Correction, Gaussian]:
    """The correction by the slopes that fit best, and the belief at the step's end."""
    direction = _most_bent(layout, prior, linear, step, readings)
    if direction is not None and (slices := _slices(layout, prior, direction, step, readings)):
        odds = np.log(SHARES) + [one.log_likelihood for one in slices]
        best = int(odds.argmax())
        # Readings that favour an outermost slice may point far beyond it, where no slice can follow.
        if abs(CENTRES[best]) < REACH:
            ends = [one.linear.advance(layout, one.start) for one in slices]
            correction = update(layout, prior, slices[best].linear, readings)
            return correction, merged(ends, np.exp(odds - odds[best]))
    correction = correct(layout, prior, linear, step, readings)
    return correction, correction.linear.advance(layout, correction.start)


def _most_bent(
    layout: Layout, prior: Gaussian, linear: Linear, step: Step, readings: Readings
) -> Floats | None:
    """One standard deviation of the quantity along which the slopes fail most, with what depends on it.

    None if they hold throughout, to within each reading's error.
    """
    sd = prior.sd
    directions = prior.covariance[layout.variables] / np.where(sd > 0, sd, np.inf)[layout.variables, None]
    if not (directions.size and readings.gauges.size):
        return None
    points = layout.bounded(linear.point + REACH * np.vstack([directions, -directions])).T
    moves = points - linear.point[:, None]
    errors = departures(layout, linear, points, step.inputs, step.seconds)[-1] - linear.last_slopes @ moves
    bends = (errors[readings.gauges] ** 2 / readings.variance[:, None]).max(axis=0)
    return directions[bends.argmax() % len(directions)] if bends.max() > 1 else None


def _slices(
    layout: Layout, prior: Gaussian, direction: Floats, step: Step, readings: Readings
) -> list[Correction]:
    """Each slice's correction. There are none if the model cannot be run from them all."""
    within = prior.covariance - BETWEEN * np.outer(direction, direction)
    slices = []
    for centre in CENTRES:
        part = Gaussian(prior.mean + centre * direction, within)
        try:
            linear = linearise(layout, layout.bounded(part.mean), part.sd, step.inputs, step.seconds)
        except ArithmeticError:
            return []
        slices.append(correct(layout, part, linear, step, readings))
    return slices
