"""One explanation of all the readings so far, and how a set of them is kept small."""

import math
from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from simulators.twin.estimate import Doubt
from simulators.twin.estimator.change_detection import Detector
from simulators.twin.estimator.gaussian import Gaussian, merged, merging_cost
from simulators.twin.estimator.layout import Layout
from simulators.twin.rollout import Floats

MOST_HYPOTHESES = 5
LEAST_WEIGHT = 1e-7
# Two hypotheses are one if merging loses less information than this, for each unit of the lesser's weight.
ALIKE = 0.5


class Hypothesis(NamedTuple):
    log_weight: float
    belief: Gaussian
    detector: Detector  # the further changes that may have happened
    history: Floats  # what is in transit in the model's delays
    shown: Floats  # [gauge]: the predicted reading, as a lagging sensor would show it
    adaptive_noise: Floats  # [tracked]: process noise for a change that may still be going on, per step
    # [2, tracked]: recent changes, as shares of what is tolerated; then the jumps that two gauges agreed on.
    misfit: Floats
    jumps: tuple[Doubt, ...] = ()  # of readings that nothing else vouches for
    last_change: int = -1  # its place among the `Changes`, if it has had one
    spike: int | None = None  # the gauge, if a spike has been split off since
    steps_unchanged: int = 0  # since either


def weights_of(hypotheses: Sequence[Hypothesis]) -> Floats:
    log_weights = np.array([one.log_weight for one in hypotheses])
    weights: Floats = np.exp(log_weights - log_weights.max())
    return np.asarray(weights / weights.sum())


def pruned(
    layout: Layout, hypotheses: list[Hypothesis], least: float = LEAST_WEIGHT
) -> tuple[Hypothesis, ...]:
    """The likeliest first. Those that are alike are merged, and then the nearest until few are left."""
    if len(hypotheses) == 1:
        return (hypotheses[0]._replace(log_weight=0.0),)
    kept = [
        one._replace(log_weight=math.log(weight))
        for one, weight in zip(hypotheses, weights_of(hypotheses), strict=True)
        if weight > least
    ]
    while len(kept) > 1:
        kept.sort(key=lambda one: -one.log_weight)
        weights, features = np.exp([one.log_weight for one in kept]), [_features(layout, one) for one in kept]
        costs = {
            (a, b): merging_cost(layout, (kept[a].belief, kept[b].belief), weights[[a, b]])
            for a, b in combinations(range(len(kept)), 2)
            if features[a] == features[b]
        }
        is_crowded = len(kept) > MOST_HYPOTHESES
        costs = {pair: cost for pair, cost in costs.items() if is_crowded or cost < ALIKE * weights[pair[1]]}
        if costs:
            a, b = min(costs, key=costs.__getitem__)
            kept[a] = _merged(kept[a], kept[b], weights[[a, b]])
            del kept[b]
        elif is_crowded:
            kept.pop()
        else:
            break
    return tuple(kept)


def _features(layout: Layout, hypothesis: Hypothesis) -> object:
    """What must not be lost in an average: its doubts, and which quantities have a trend."""
    return {jump[:2] for jump in hypothesis.jumps}, (hypothesis.belief.mean[layout.trends] != 0).tolist()


def _merged(heavier: Hypothesis, lighter: Hypothesis, weights: Floats) -> Hypothesis:
    shares = weights / weights.sum()
    return heavier._replace(
        log_weight=math.log(weights.sum()),
        belief=merged((heavier.belief, lighter.belief), weights),
        adaptive_noise=shares @ (heavier.adaptive_noise, lighter.adaptive_noise),
        misfit=shares[0] * heavier.misfit + shares[1] * lighter.misfit,
    )
