"""Jumps in the only gauge of a quantity, which the equations cannot make and nothing has confirmed.

If a loop acts on that gauge, it brings the reading back whether the plant jumped or the gauge did. The
readings then fit again, and only this memory is left of a fault that may have moved the plant for good.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simulators.twin.estimate import Offset
from simulators.twin.estimator.history import Step
from simulators.twin.estimator.layout import Layout
from simulators.twin.rollout import Floats

# A jump that the estimate still takes for a bias after this many steps needs no remembering.
PLAIN_AFTER_STEPS = 20
UNDONE = 0.25  # a jump back that leaves less than this share cancels the first


class Leap(NamedTuple):
    size: float
    at_s: float


Leaps = Mapping[int, Leap]  # by gauge


def remembered(layout: Layout, leaps: Leaps, step: Step, biases: Floats, silent: NDArray[np.bool_]) -> Leaps:
    """Without those that a gauge's bias accounts for, or whose gauge was taken out of service on its own."""
    is_attended = bool(step.samples) or len(layout.gauges) == 1
    return {
        gauge: leap
        for gauge, leap in leaps.items()
        if not (silent[gauge] and is_attended)
        and not (
            biases[gauge] / leap.size > 1 - UNDONE
            and step.end_s - leap.at_s > PLAIN_AFTER_STEPS * layout.step_s
        )
    }


def with_jumps(leaps: Leaps, jumps: Floats, unexplained: NDArray[np.bool_], at_s: float) -> Leaps:
    """`jumps` are each gauge's surprise in this step, or zero if it did not jump."""
    leaps = dict(leaps)
    for gauge in jumps.nonzero()[0].tolist():
        if unexplained[gauge] or gauge in leaps:
            before = leaps.pop(gauge, Leap(0.0, at_s)).size
            if abs(size := before + float(jumps[gauge])) > UNDONE * abs(before):
                leaps[gauge] = Leap(size, at_s)
    return leaps


def offsets(layout: Layout, leaps: Leaps) -> Iterator[Offset]:
    for gauge, leap in leaps.items():
        for limit, leverage in zip(layout.model.profile.envelope, layout.leverage[:, gauge], strict=True):
            if leverage:
                yield Offset(limit, -leap.size * float(leverage), layout.gauges[gauge], leap.size)
