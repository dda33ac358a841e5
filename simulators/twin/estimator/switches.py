"""Boolean and enumerated instruments. They have no slope, so they are matched by trying plants."""

import numpy as np

from simulators.twin.draws import standard_draws
from simulators.twin.estimator.gaussian import Gaussian, square_root
from simulators.twin.estimator.history import Step
from simulators.twin.estimator.layout import Layout
from simulators.twin.estimator.trust import unexplained

TRIALS = 256
FEWEST_MATCHES = 4
WIDENINGS = (0.0, 0.03, 0.3, 1.0, 5.0)  # shares of each scale, tried in turn
STRAIN_IF_WIDENED, STRAIN_IF_UNMATCHED = 0.3, 0.6


def heed(
    layout: Layout, plant: Gaussian, step: Step, earlier: frozenset[str], complaints: dict[str, float]
) -> tuple[Gaussian, frozenset[str]]:
    """The belief made to agree with the switches, and those that contradicted it. Adds to `complaints`.

    Only a second contradiction reopens anything, since a switch may be a little early or late.
    """
    contradicted = _contradicted(layout, plant, step)
    for name, value in contradicted.items():
        strain = STRAIN_IF_UNMATCHED if name in earlier else 0.0
        for widening in WIDENINGS if name in earlier else WIDENINGS[:1]:
            variances = (widening * layout.scale) ** 2
            variances[layout.variables.stop :] = 0
            found = _matched(layout, plant.loosened(variances), step, name, value)
            if found is not None:
                plant, strain = found, STRAIN_IF_WIDENED if widening > 0.1 else 0.0
                break
        complaints[unexplained(layout, name)] = strain
    return plant, frozenset(contradicted) | earlier.difference(step.samples)


def _contradicted(layout: Layout, belief: Gaussian, step: Step) -> dict[str, float]:
    """The switches whose latest reading is not what the mean gives. One that agrees says nothing new."""
    read = {name: samples[-1].value for name, samples in step.samples.items() if name not in layout.gauges}
    if not read:
        return {}
    model = layout.model
    expected = model.measure(layout.batch(belief.mean[:, None]), step.inputs)[:, 0]
    return {
        name: value
        for name, value in read.items()
        if abs(expected[model.instruments.index(name)] - value) > 0.5
    }


def _matched(layout: Layout, belief: Gaussian, step: Step, switch: str, value: float) -> Gaussian | None:
    """The part of the belief that gives this reading, or None if hardly any does."""
    root, draws = square_root(belief.covariance), standard_draws(0, TRIALS, layout.size)
    trials = layout.bounded(belief.mean + (root @ draws).T).T
    readings = layout.model.measure(layout.batch(trials), step.inputs)[layout.model.instruments.index(switch)]
    matches = np.abs(readings - value) <= 0.5
    if matches.sum() < FEWEST_MATCHES:
        return None
    direction = draws[:, matches].mean(axis=1)
    direction /= max(float(np.linalg.norm(direction)), 1e-12)
    along, change = direction @ draws[:, matches], root @ direction
    narrowing = 1 - min(max(float(along.var()), 0.1), 1.0)
    mean = layout.bounded(belief.mean + change * along.mean())
    return Gaussian(mean, belief.covariance - narrowing * np.outer(change, change))
