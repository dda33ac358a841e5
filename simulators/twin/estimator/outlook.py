"""Turns the filter's belief into an estimate that is safe to roll out.

It is widened for changes suspected but not proven, for saturated gauges, to a floor, and for drift to come.
"""

import numpy as np

from simulators.twin.estimate import Estimate
from simulators.twin.estimator.filter import Belief
from simulators.twin.estimator.gaussian import Gaussian, square_root
from simulators.twin.estimator.layout import NUDGE, Layout
from simulators.twin.estimator.leaps import offsets
from simulators.twin.estimator.saturation import BEYOND_RANGE, open_ended
from simulators.twin.rollout import Floats

FLOOR = 0.03  # of each declared spread
# A spread that only says "unknown" would give an absurd floor, so none moves a gauge by more than this
# many times its noise, or this share of its range.
HIGHEST_FLOOR_IN_NOISES = 10
HIGHEST_FLOOR_OF_RANGE = 0.01


class Outlook:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._highest_floor = np.minimum(
            HIGHEST_FLOOR_IN_NOISES * layout.noises, HIGHEST_FLOOR_OF_RANGE * layout.spans
        )
        self._drift = _drift_ahead(layout)

    def estimate(self, belief: Belief, now_s: float, untrusted: str | None) -> Estimate:
        layout = self._layout
        plant = belief.plant.widened(belief.suspects.unproven())
        if not np.isfinite(plant.mean).all() or not np.isfinite(plant.covariance).all():
            raise ArithmeticError("The model gives no finite value for the plant as it is read.")
        if belief.pinned.any():
            beyond = BEYOND_RANGE * layout.spans * open_ended(layout, belief.pinned)
            plant = plant.widened(layout.movers(belief.slopes, layout.variables) * beyond)
        plant = self._floored(plant, belief, now_s)
        covariance = (plant.covariance + self._drift)[layout.variables, layout.variables]

        spread = np.zeros((len(layout.model.variables), len(layout.rows)))
        spread[layout.rows] = square_root(covariance)
        doubts = tuple(offsets(layout, belief.leaps))
        for title in dict.fromkeys(layout.model.profile.title(doubt.instrument) for doubt in doubts):
            if untrusted and not untrusted.startswith(title):
                untrusted += f" {title} jumped earlier, which may be the cause."
        return Estimate.gaussian(layout.batch(plant.mean[:, None])[:, 0], spread, untrusted, doubts)

    def _floored(self, plant: Gaussian, belief: Belief, now_s: float) -> Gaussian:
        """The constants' floor leaves out what a single scan rules out: calm has earned none of that.

        The states keep all of theirs, as it is the only allowance for a `bias` that was not declared.
        """
        layout, constants = self._layout, self._layout.constants
        effect = (np.abs(belief.slopes) / self._highest_floor[:, None]).max(axis=0, initial=1e-300)
        missing = np.maximum(np.minimum(FLOOR * layout.sd, 1 / effect) ** 2 - plant.covariance.diagonal(), 0)
        heard = (now_s - belief.heard_s <= layout.silent_after_s) & (belief.pinned == 0)
        sd, floor = np.sqrt(missing[constants]), np.diag(missing)
        shown = belief.slopes[heard, constants] * sd / layout.noises[heard, None]
        floor[constants, constants] = sd[:, None] * np.linalg.inv(shown.T @ shown + np.eye(len(sd))) * sd
        return Gaussian(plant.mean, plant.covariance + floor)


def _drift_ahead(layout: Layout) -> Floats:
    """The covariance that stands in for drift over the horizon, since roll-outs have none."""
    lasting_s, pushes = np.full(layout.size, layout.horizon_s), np.zeros((layout.size, len(layout.drifting)))
    if layout.drifting.size:
        rates = layout.model.rates(
            layout.batch(layout.nudged(layout.declared, layout.size)), layout.calm_inputs
        )
        rates = rates[layout.rows[layout.drifting]]
        effects = np.nan_to_num(rates[:, :-1] - rates[:, -1:], posinf=0, neginf=0) / NUDGE  # of one scale
        decay = np.maximum(-(effects / layout.scale)[:, layout.drifting].diagonal(), 1e-3 / layout.horizon_s)
        lasting_s[layout.drifting] = np.minimum(0.5 / decay, layout.horizon_s)
        # A stable state forgets a wider start, so the constants that act on it hold it out there instead.
        # The ridge keeps each within its declared spread, however feebly it acts.
        needed = decay * np.sqrt((layout.drift_per_s * lasting_s)[layout.drifting])
        levers = effects[:, layout.constants] / needed[:, None]
        shifts = np.linalg.solve(levers @ levers.T + np.eye(len(levers)) / 4, levers).T
        pushes[layout.constants] = shifts * layout.scale[layout.constants, None]
    return np.asarray(np.diag(layout.drift_per_s * lasting_s) + pushes @ pushes.T)
