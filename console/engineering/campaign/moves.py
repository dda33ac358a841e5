"""Chooses the moves to judge on a true plant, crowding them round the edge of harm."""

from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from console.engineering.campaign.truth.labels import TRUE, Future, Runs
from console.records.snapshot import Move
from profiles.schema.profile import Profile

BISECTIONS = 4


class Tried(NamedTuple):
    move: Move
    runs: Runs
    wait_s: float | None = None


def along_a_line(
    profile: Profile, future: Future, action: str, now: Mapping[str, float], random: np.random.Generator
) -> Iterator[Tried]:
    """Two moves in one direction, then more on either side of where harm begins, if it does."""
    far, share = far_end(profile, action, now, random), 1.0
    harm = {0.0: future.is_harmed_unmoved(now)}
    for count in range(2 + BISECTIONS):
        values = part_way(profile, now, far, share)
        runs = future.runs(values)
        harm[share] = bool(runs.harmed[:, TRUE].any())
        yield Tried(Move(action=action, values=values), runs)
        edges = [pair for pair in pairwise(sorted(harm)) if harm[pair[0]] != harm[pair[1]]]
        if count and not edges:
            return
        near, beyond = edges[random.integers(len(edges))] if edges else (0.0, 1.0)
        share = near + random.uniform(0.25, 0.75) * (beyond - near)


def part_way(
    profile: Profile, now: Mapping[str, float], far: Mapping[str, float], share: float
) -> dict[str, float]:
    return {
        name: end if profile.actuators[name].choices else end + (1 - share) * (now[name] - end)
        for name, end in far.items()
    }


def far_end(
    profile: Profile, action: str, now: Mapping[str, float], random: np.random.Generator
) -> dict[str, float]:
    """Half of the lines stay within the step that the action allows."""
    step = (profile.actions[action].max_step if random.random() < 0.5 else None) or np.inf
    far = {}
    for name, position in now.items():
        actuator = profile.actuators[name]
        ends = np.clip([position - step, position + step], *actuator.bounds).tolist()
        if actuator.choices:
            far[name] = 1.0 if actuator.momentary else float(random.choice(actuator.choices))
        elif len(now) > 1:
            far[name] = random.uniform(*ends)
        else:
            far[name] = float(random.choice([end for end in ends if end != position] or ends))
    return far
