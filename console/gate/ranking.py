"""T5: among the moves that passed, which serves the targets best?"""

from collections.abc import Sequence

from console.records.verdicts import Eligible, Verdict
from profiles.schema.profile import Profile
from simulators.twin.rollout import Floats


def score_of(profile: Profile, miss: Floats) -> float:
    """1 when every target is held exactly, and 0.5 when they are one tolerance off on average."""
    weights = [target.weight for target in profile.targets.values()]
    if not weights:
        return 1.0
    return 1 / (1 + float(miss.sum(axis=1) @ weights) / (sum(weights) * len(miss[0])))


def ranked(verdicts: Sequence[Verdict]) -> list[Verdict]:
    """The same verdicts in the same order, with a rank on each that has a score. Ties go to the earlier."""
    scores = {i: v.score for i, v in enumerate(verdicts) if isinstance(v, Eligible) and v.score is not None}
    ranks = {i: rank for rank, i in enumerate(sorted(scores, key=lambda i: -scores[i]), 1)}
    return [v.model_copy(update={"rank": ranks[i]}) if i in ranks else v for i, v in enumerate(verdicts)]
