"""Where the states may have gone before anyone listened, if the plant has not been running as declared."""

from collections.abc import Mapping

import numpy as np

from simulators.twin.estimator.layout import Layout
from simulators.twin.rollout import Floats

AGES_IN_HORIZONS = np.array([1 / 256, 1 / 64, 1 / 16, 1 / 4, 1, 2])
# A state has settled if a second horizon moves it by less than this share of the furthest that it has gone.
SETTLED = 0.3


def way_to_rest(layout: Layout, inputs: Mapping[str, float]) -> Floats:
    """How far these inputs move each state's resting place from where the tags' `initial` values put it."""
    if _usual(layout, inputs) == inputs:
        return np.zeros(layout.size)
    return _departures(layout, layout.declared[:, None], inputs)[:, -1, 0]


def ways_after_upsets(layout: Layout, disturbances: Floats, inputs: Mapping[str, float]) -> Floats:
    """[tracked, direction]: how the states move together, after a while under disturbances near these."""
    steps = np.eye(layout.size, layout.constants.stop) * layout.sd[:, None]
    start = layout.declared.copy()
    start[layout.disturbances] = disturbances
    starts = layout.bounded(start + np.vstack([0 * start, steps.T, -steps.T])).T
    ways = _departures(layout, starts, inputs)
    ways[..., 1:] = (ways[..., 1:] - ways[..., :1]) / np.sqrt(2)
    return ways.reshape(layout.size, -1)


def _departures(layout: Layout, starts: Floats, inputs: Mapping[str, float]) -> Floats:
    """[tracked, age, start]: the states, less the declared plant's. Zero for one that never settles."""
    model, times_s = layout.model, layout.horizon_s * AGES_IN_HORIZONS

    def course(points: Floats, held: Mapping[str, float]) -> Floats:
        batch, schedule = model.start(held, layout.batch(points)), np.array([model.held(held)] * len(times_s))
        return model.simulate(batch, times_s, schedule, tolerance=1e-4)[:, layout.rows[layout.states]]

    moved = course(starts, inputs) - course(layout.declared[:, None], _usual(layout, inputs))
    has_settled = np.abs(moved[-1] - moved[-2]) < SETTLED * np.abs(moved).max(axis=0)
    departures = np.zeros((layout.size, len(times_s), starts.shape[1]))
    departures[layout.states] = np.where(has_settled, moved, 0.0).swapaxes(0, 1)
    return departures


def _usual(layout: Layout, inputs: Mapping[str, float]) -> dict[str, float]:
    profile = layout.model.profile
    stated = [name for name, tag in profile.inputs.items() if profile.tags[tag].initial is not None]
    return {**inputs, **{name: layout.calm_inputs[name] for name in stated}}
