"""When a rough roll-out, which costs under half as much, shows all that an exact one would."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from console.gate.rescue import Flags
from simulators.twin.ensemble import Ensemble
from simulators.twin.rollout import Rollout

Excuse = Callable[[Rollout, Rollout], Flags]  # given no action too, who may be outside: [side, member]


def excusable(run: Rollout, excuse: Excuse) -> Flags:
    """[side, member]: it is outside, and would be excused if no action were bad enough."""
    endless = np.full_like(run.peak, np.inf)
    return np.asarray(excuse(run, replace(run, peak=endless, outside_s=endless)) & (run.peak > 0))


def is_far_inside(ensemble: Ensemble, run: Rollout, rows: Sequence[int]) -> bool:
    """So far inside these sides that wider draws are likely to be inside too."""
    peak = run.peak[rows]
    highest = (peak + ensemble.doubt(run)[rows]).max(axis=1)
    with np.errstate(invalid="ignore"):  # a limit that does not apply has no margin
        return not (highest + np.ptp(peak, axis=1) > 0).any()


def is_settled(
    ensemble: Ensemble, rough: Rollout, rows: Sequence[int], excuse: Excuse, *, one_will_do: bool = False
) -> bool:
    """Whether every member is well inside each of these sides, or well outside with no hope of excuse.

    If `one_will_do`, so is a side that every member fails in that way, whatever the others show.
    """
    if rough.failed.any():
        return False
    peak = rough.peak[rows]
    is_sure, is_outside = abs(peak) > ensemble.doubt(rough)[rows], peak > 0
    if is_outside.any():
        back_s = np.where(np.isfinite(rough.back_s), 0.0, np.inf)  # when it is back is known too roughly
        is_sure &= ~excusable(replace(rough, back_s=back_s), excuse)[rows]
    return bool(is_sure.all() or (one_will_do and (is_sure & is_outside).all(axis=1).any()))
