"""Finite differences, for what has no exact derivative because it is the result of a whole simulation."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from simulators.twin.risk.normal import LimitState
from simulators.twin.rollout import Floats

HUGE = 1e30  # stands for infinity, so that differences stay numbers
ALL_UP_TO = 192  # with more directions than this, groups of neighbours are screened first
GROUPS = 96
SHARE_KEPT = 0.97  # of the variance that the screening finds
MOST_KEPT = 768


def differences(
    function: Callable[[Floats], Floats], at: Floats, steps: Floats, *, central: bool = False
) -> Floats:
    """[..., step]: what each column of `steps` changes. The function is given all the points as one batch.

    A `central` difference runs from one step before the point to one step after it.
    """
    values = function(np.hstack([at - steps if central else at, at + steps]))
    before, after = np.split(values, 2 if central else [1], axis=-1)
    with np.errstate(invalid="ignore"):
        return np.asarray(after - before)


def single_steps(rows: int, chosen: NDArray[np.intp], sizes: Floats | float = 1.0) -> Floats:
    """[row, step]: each moves one of the chosen rows."""
    steps = np.zeros((rows, len(chosen)))
    steps[chosen, np.arange(len(chosen))] = sizes
    return steps


def gradients(margins: LimitState, event: int, at: Floats, *, central: bool) -> Floats:
    """[signal, direction], for steps of one standard deviation. The first signal is the failure margin.

    Central differences also find a jump that lies just behind the point. The cost stops growing with the
    number of directions.
    """

    def signals(z: Floats) -> Floats:
        tried = margins(z)
        values = np.vstack([tried.failure[event], tried.signals(event)])
        return np.asarray(np.clip(np.nan_to_num(values), -HUGE, HUGE))

    chosen = np.arange(len(at))
    if len(at) > ALL_UP_TO:
        group = chosen * GROUPS // len(at)
        signs = np.random.default_rng(0).choice([-1.0, 1.0], len(at)) * np.sqrt(GROUPS / len(at))
        effects = differences(
            signals, at, signs[:, None] * (group[:, None] == np.arange(GROUPS)), central=central
        )
        chosen = _weightiest(effects, group)
    measured = differences(signals, at, single_steps(len(at), chosen), central=central)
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
