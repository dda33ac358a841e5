"""The chance of each event over all of the estimate's explanations."""

from collections.abc import Callable, Collection
from functools import partial
from typing import NamedTuple

import numpy as np

from simulators.twin.draws import Draws, Plants
from simulators.twin.ensemble import Ensemble
from simulators.twin.estimate import Component
from simulators.twin.risk.importance import RareEvents
from simulators.twin.risk.normal import Batch, Margins, radius_of
from simulators.twin.rollout import Floats

ENOUGH_FAILURES = 24  # among the plain members, to count the chance to within a fifth
# An event that no draw shows is still looked for if the margins' mean and spread put it this near, in
# standard deviations beyond the smallest risk.
LOOK_BEYOND = 1.3


class Risk(NamedTuple):
    chance: float
    mostly: Component | None = None  # the explanation that gives over three quarters of it

    @property
    def is_likely(self) -> bool:
        """As likely as not, unless that rests on an instrument's being wrong."""
        return self.chance >= 0.5 and not (self.mostly and self.mostly.instrument)


def risks(
    plants: Plants, margins: Callable[[Ensemble], Margins], plain: Floats, events: Collection[int]
) -> dict[int, Risk]:
    """`plain` is the failure margin of the plain members, as [event, member]."""
    components, own = plants.estimate.components, plants.plain_draws.component
    failing = plain > 0
    counts = failing.sum(axis=1).tolist()
    rare = [event for event in events if counts[event] < ENOUGH_FAILURES]
    shares = _rare_shares(plants, margins, plain, rare) if rare else {}
    for event in set(events).difference(rare):
        shares[event] = np.bincount(own[failing[event]]) / len(own)
    found = dict.fromkeys(events, Risk(0.0))
    for event, share in shares.items():
        total, most = float(share.sum()), int(share.argmax())
        found[event] = Risk(min(total, 1.0), components[most] if share[most] > 0.75 * total else None)
    return found


def _rare_shares(
    plants: Plants, margins: Callable[[Ensemble], Margins], plain: Floats, events: list[int]
) -> dict[int, Floats]:
    """For each event that is not out of reach, what each explanation adds to its chance."""
    components, seed = plants.estimate.components, plants.model.profile.consequence.seed
    widened = margins(plants.widened).failure
    reach = (radius_of(plants.least_risk) + LOOK_BEYOND) / plants.widening
    shares: dict[int, Floats] = {}

    def of_component(index: int, z: Floats) -> Margins:
        return margins(plants.ensemble(Draws(np.full(z.shape[1], index), z)))

    for index, component in enumerate(components):
        own, own_widened = plants.plain_draws.component == index, plants.widened_draws.component == index
        if not own_widened.any():
            continue
        far = widened[:, own_widened]
        with np.errstate(invalid="ignore"):  # a limit that does not apply has no margin
            is_near = far.mean(axis=1) + reach * far.std(axis=1) > 0
        is_near |= (far > 0).any(axis=1) | (plain[:, own] > 0).any(axis=1)
        if near := [event for event in events if is_near[event]]:
            sampler = RareEvents(
                partial(of_component, index),
                Batch(plants.plain_draws.z[:, own], plain[:, own]),
                Batch(plants.widened_draws.z[:, own_widened], far, plants.widening),
                seed,
            )
            for event in near:
                chance = sampler.chance(event, min(plants.least_risk / component.weight, 1.0))
                shares.setdefault(event, np.zeros(len(components)))[index] = component.weight * chance
    return shares
