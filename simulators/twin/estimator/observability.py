"""Finds the limits whose quantity no instrument has shown for so long that the estimate is only a guess."""

from collections.abc import Collection, Iterator

import numpy as np

from profiles.durations import spoken
from simulators.twin.estimate import Unobserved
from simulators.twin.estimator.bank import Bank
from simulators.twin.estimator.jumps import Jumps
from simulators.twin.estimator.layout import Layout
from simulators.twin.rollout import Floats

# A gauge is dead after this many horizons, or this many steps or scans if those are over sooner.
DEAD_AFTER_HORIZONS, DEAD_AFTER_STEPS = 2, 1500
# Other gauges stand in for a dead one if they hold its quantity to this share of the declared spread.
INFERRED = 0.5


def dead_after_s(layout: Layout) -> Floats:
    """[gauge]"""
    step_s = max(layout.step_s, layout.profile.connection.scan)
    usual_s = min(DEAD_AFTER_HORIZONS * layout.horizon_s, DEAD_AFTER_STEPS * step_s)
    return np.asarray(np.maximum(usual_s, 2 * layout.silent_after_s))


def unobserved(
    layout: Layout, jumps: Jumps, bank: Bank, now_s: float, frozen: Collection[str]
) -> Iterator[Unobserved]:
    silent_s, profile = now_s - bank.last_read_s, layout.profile
    is_live = silent_s <= layout.silent_after_s
    why: dict[int, str] = {}
    for gauge in (layout.gauges.index(name) for name in frozen):
        if jumps.is_controlled[gauge] and not layout.among_peers(is_live)[gauge]:
            title = profile.title(layout.gauges[gauge])
            words = f"{title} is frozen, and a loop that acts on it may be driving the plant anywhere."
            why |= dict.fromkeys(np.flatnonzero(jumps.leverage[:, gauge]).tolist(), words)

    if (is_dead := (silent_s > dead_after_s(layout)) & ~layout.is_switch).any():
        reads, informs = layout.jacobian[:, layout.variables] != 0, layout.informs
        is_wide = (bank.hypotheses[0].belief.sd > INFERRED * layout.scale)[layout.variables]
        is_unread = reads[is_dead].any(axis=0) & ~reads[~is_dead].any(axis=0)
        is_blind = informs[is_dead].any(axis=0) & ~informs[~is_dead].any(axis=0) | is_unread & is_wide
        is_blind[layout.parameters] = False
        for limit, behind in enumerate(is_blind & (layout.limit_jacobian[:, layout.variables] != 0)):
            if behind.any():
                closeness = is_dead * (informs[:, behind].sum(axis=1) + 2 * reads[:, behind].sum(axis=1))
                gauge = int(closeness.argmax())
                when = f"in the last {spoken(dead_after_s(layout)[gauge])}"
                title = profile.title(layout.gauges[gauge])
                why[limit] = f"{title} has given no good value {when}, and no other instrument shows as much."
    for limit, name in enumerate(profile.envelope):
        if limit in why:
            yield Unobserved(name, why[limit])
