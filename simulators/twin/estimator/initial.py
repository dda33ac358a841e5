"""What is believed before any reading: the plant is as declared, or it was upset before anyone listened."""

from collections.abc import Mapping

import numpy as np

from simulators.twin.estimator.gaussian import Gaussian, independent
from simulators.twin.estimator.layout import Layout
from simulators.twin.rollout import Floats

# The size of an earlier upset, in declared spreads, and its prior odds.
UPSETS = ((3.0, 1e-3), (12.0, 1e-5))
AGES_IN_HORIZONS = np.array([1 / 64, 1 / 16, 1 / 4, 1, 2])
# A state has settled if a second horizon moves it by less than this share of the furthest that it has gone.
SETTLED = 0.3


def priors(layout: Layout, inputs: Mapping[str, float]) -> list[tuple[float, Gaussian]]:
    """Each with its odds. `inputs` include the watched ones, as they were first read."""
    start = layout.declared.copy()
    start[layout.inputs] = [inputs[name] for name in layout.watched]
    # Under other settings, the plant may be anywhere on its way from the declared states to their new rest.
    way = _courses(layout, start[:, None], inputs)[:, -1]
    declared = _at_rest(layout, start + way[:, 0] / 2, way / 3, inputs)
    found = [(1.0, declared)]
    for size, odds in UPSETS if layout.varying.stop else ():
        steps = np.eye(layout.size, layout.varying.stop) * (size * layout.sd[:, None])
        upset = layout.bounded(start + np.vstack([steps.T, -steps.T])).T
        ways = _courses(layout, upset, inputs) + (upset - start[:, None])[:, None]
        found.append((odds, declared.widened(ways.reshape(layout.size, -1) / np.sqrt(2 * ways.shape[1]))))
    return found


def _at_rest(layout: Layout, mean: Floats, directions: Floats, inputs: Mapping[str, float]) -> Gaussian:
    """With the declared errors and these. Every delay is at rest, and so shares the errors of its source."""
    model, mean = layout.model, layout.bounded(mean)
    given, batch = layout.given(mean[:, None], inputs), layout.batch(mean[:, None])
    rested = model.start(given, batch)[layout.rows, 0]
    mean[layout.own] = np.where(np.isfinite(rested), rested, mean[layout.own])
    rows, columns, [derivatives] = model.derivatives("at_rest", batch, given)
    is_tracked = layout.tracked_as[columns] >= 0
    sources, places = np.unique(layout.tracked_as[columns[is_tracked]], return_inverse=True)
    hidden = slice(layout.states.start + len(layout.profile.model.states), layout.states.stop)
    follows = np.zeros((hidden.stop - hidden.start, len(sources)))
    follows[rows[is_tracked], places] = derivatives[is_tracked]
    variances, of_sources = layout.sd**2, np.zeros((layout.size, len(sources)))
    variances[sources], of_sources[sources, np.arange(len(sources))] = 0, layout.sd[sources]
    directions = np.hstack([directions, of_sources])
    directions[hidden] = follows @ directions[sources]
    return independent(layout, mean, variances).widened(directions)


def _courses(layout: Layout, starts: Floats, inputs: Mapping[str, float]) -> Floats:
    """[tracked, age, start]: the states, less the declared plant's. Zero for one that never settles."""
    profile, model = layout.profile, layout.model
    stated = [name for name, tag in profile.inputs.items() if profile.tags[tag].initial is not None]
    usual = {**inputs, **{name: model.calm_inputs[name] for name in stated}}

    def course(batch: Floats, held: Mapping[str, float | Floats]) -> Floats:
        batches = [model.start(held, batch)]
        for seconds in np.diff(layout.horizon_s * AGES_IN_HORIZONS, prepend=0.0):
            batches.append(model.advance(batches[-1], held, seconds))
        return np.array(batches[1:])[:, : len(model.states)]

    moved = course(layout.batch(starts), layout.given(starts, inputs)) - course(model.mean[:, None], usual)
    has_settled = np.abs(moved[-1] - moved[-2]) < SETTLED * np.abs(moved).max(axis=0)
    courses = np.zeros((layout.size, len(moved), starts.shape[1]))
    courses[layout.states] = np.where(has_settled, moved, 0.0).swapaxes(0, 1)
    return courses
