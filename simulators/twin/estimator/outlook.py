"""Turns the filter's belief into an estimate that is safe to roll out. It is wider in four ways."""

import numpy as np

from simulators.twin.estimate import Estimate
from simulators.twin.estimator.filter import Belief
from simulators.twin.estimator.gaussian import square_root
from simulators.twin.estimator.layout import Layout
from simulators.twin.estimator.saturation import BEYOND_RANGE, open_ended
from simulators.twin.rollout import Floats

FLOOR = 0.03  # of each declared spread
# A spread that only says "unknown" would give an absurd floor, so none moves a gauge by more than this
# many times its noise, or this share of its range.
HIGHEST_FLOOR_IN_NOISES = 10
HIGHEST_FLOOR_OF_RANGE = 0.01
# A random walk's mean over a time has 0.58 of its final spread, and its extreme has all of it.
DRIFT_SHARE = 0.8


class Outlook:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._highest_floor = np.minimum(
            HIGHEST_FLOOR_IN_NOISES * layout.noises, HIGHEST_FLOOR_OF_RANGE * layout.spans
        )
        self._drift = DRIFT_SHARE**2 * layout.drift_per_s * _lasting_s(layout)

    def estimate(self, belief: Belief, untrusted: str | None) -> Estimate:
        layout = self._layout
        plant = belief.plant.widened(belief.suspects.unproven())
        if not np.isfinite(plant.mean).all() or not np.isfinite(plant.covariance).all():
            raise ArithmeticError("The model gives no finite value for the plant as it is read.")
        if belief.pinned.any():
            beyond = BEYOND_RANGE * layout.spans * open_ended(layout, belief.pinned)
            plant = plant.widened(layout.movers(belief.slopes, layout.variables) * beyond)
        effect = (np.abs(belief.slopes) / self._highest_floor[:, None]).max(axis=0, initial=1e-300)
        floor = np.minimum(FLOOR * layout.sd, 1 / effect)
        plant = plant.loosened(np.maximum(floor**2 - plant.covariance.diagonal(), 0) + self._drift)

        spread = np.zeros((len(layout.model.variables), len(layout.rows)))
        spread[layout.rows] = square_root(plant.covariance[layout.variables, layout.variables])
        return Estimate(layout.batch(plant.mean[:, None])[:, 0], spread, untrusted)


def _lasting_s(layout: Layout) -> Floats:
    """For how long each quantity's drift builds up. Roll-outs have none, so it goes into the start."""
    lasting_s = np.full(layout.size, layout.horizon_s)
    drifting = layout.drifting
    if drifting.size:
        nudges = np.diag(1e-3 * layout.scale)[:, drifting]
        points = layout.declared[:, None] + np.hstack([nudges, np.zeros((layout.size, 1))])
        rates = layout.model.rates(layout.batch(points), layout.calm_inputs)[layout.rows[drifting]]
        decay = (rates[:, -1] - rates.diagonal()) / nudges[drifting].diagonal()
        lasting_s[drifting] = 1 / np.fmax(2 * decay, 1 / layout.horizon_s)
    return lasting_s
