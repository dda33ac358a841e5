"""Boolean and enumerated instruments. They have no slope, so they are matched by trying plants."""

import numpy as np

from simulators.twin.draws import standard_draws
from simulators.twin.estimator.gaussian import Gaussian, square_root
from simulators.twin.estimator.history import Step
from simulators.twin.estimator.layout import Layout

TRIALS = 256
FEWEST_MATCHES = 4


def contradicted(layout: Layout, belief: Gaussian, step: Step) -> dict[str, float]:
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


def matched(layout: Layout, belief: Gaussian, step: Step, switch: str, value: float) -> Gaussian | None:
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
