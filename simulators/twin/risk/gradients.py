"""Gradients by finite differences, at a cost that stops growing with the number of directions."""

import numpy as np
from numpy.typing import NDArray

from simulators.twin.risk.normal import LimitState
from simulators.twin.rollout import Floats

HUGE = 1e30  # stands for infinity, so that differences stay numbers
ALL_UP_TO = 192  # with more directions than this, groups of neighbours are screened first
GROUPS = 96
SHARE_KEPT = 0.97  # of the variance that the screening finds
MOST_KEPT = 768


def gradients(margins: LimitState, event: int, at: Floats, *, central: bool) -> Floats:
    """[signal, direction], for steps of one standard deviation. The first signal is the failure margin.

    Central differences also find a jump that lies just behind the point.
    """

    def differences(steps: Floats) -> Floats:
        tried = margins(np.hstack([at - steps if central else at, at + steps]))
        values = np.vstack([tried.failure[event], tried.signals(event)])
        before, after = np.hsplit(np.clip(np.nan_to_num(values), -HUGE, HUGE), 2 if central else [1])
        return np.asarray(after - before)

    chosen = np.arange(len(at))
    if len(at) > ALL_UP_TO:
        group = chosen * GROUPS // len(at)
        signs = np.random.default_rng(0).choice([-1.0, 1.0], len(at)) * np.sqrt(GROUPS / len(at))
        effects = differences(signs[:, None] * (group[:, None] == np.arange(GROUPS)))
        chosen = _weightiest(effects, group)
    steps = np.zeros((len(at), len(chosen)))
    steps[chosen, np.arange(len(chosen))] = 1.0
    measured = differences(steps)
    found = np.zeros((len(measured), len(at)))
    found[:, chosen] = measured
    return found


def _weightiest(effects: Floats, group: NDArray[np.intp]) -> NDArray[np.intp]:
    """The directions of the groups that matter most. `effects` is [signal, group]."""
    squares = effects**2
    shares = (squares / np.maximum(squares.sum(axis=1, keepdims=True), 1e-300)).sum(axis=0)
    order = np.argsort(-shares, kind="stable")
    needed = np.searchsorted(np.cumsum(shares[order]), SHARE_KEPT * shares.sum()) + 1
    return np.concatenate([np.flatnonzero(group == each) for each in order[:needed]])[:MOST_KEPT]
