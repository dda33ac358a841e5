"""T5: among the moves that passed, which serves the targets best?"""

from collections.abc import Collection, Iterable, Sequence

import numpy as np

from console.records.verdicts import Eligible, Verdict
from profiles.schema.profile import Profile
from simulators.twin.rollout import Floats, Rollout, Side


def score_of(profile: Profile, miss: Floats) -> float:
    """1 when every target is held exactly, and 0.5 when they are one tolerance off on average."""
    weights = [target.weight for target in profile.targets.values()]
    if not weights:
        return 1.0
    return 1 / (1 + float(miss.sum(axis=1) @ weights) / (sum(weights) * len(miss[0])))


def excursion_of(
    profile: Profile,
    sides: Sequence[Side],
    rows: Iterable[int],
    reached: Collection[str],
    run: Rollout,
    no_action: Rollout,
) -> float:
    """The typical peak past each bound, as a share of the bound, times the seconds outside."""
    total = 0.0
    for row in rows:
        limit, _, bound = sides[row]
        own = run if limit in reached else no_action  # so that it is exactly the same for every such move
        if (own.peak[row] > 0).any():
            outside_s = np.minimum(own.outside_s[row], profile.horizon_s(limit))
            areas = np.sort(np.maximum(own.peak[row], 0.0) * outside_s)
            total += float(areas[len(areas) // 2]) / (abs(bound) or 1.0)
    return float(f"{total:.3g}")


def ranked(verdicts: Sequence[Verdict]) -> list[Verdict]:
    """The same verdicts in the same order, with a rank on each that has a score.

    Less harm beats any score, and ties go to the earlier.
    """
    places = {
        i: (v.consequence.harm if v.consequence else (0.0, True), -v.score)
        for i, v in enumerate(verdicts)
        if isinstance(v, Eligible) and v.score is not None
    }
    ranks = {i: rank for rank, i in enumerate(sorted(places, key=places.__getitem__), 1)}
    return [v.model_copy(update={"rank": ranks[i]}) if i in ranks else v for i, v in enumerate(verdicts)]
