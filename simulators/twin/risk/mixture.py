"""The chance of each event over all of the estimate's explanations."""

from collections.abc import Callable, Iterator, Mapping
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from simulators.twin.draws import Plants
from simulators.twin.ensemble import Ensemble
from simulators.twin.estimate import Component
from simulators.twin.risk.importance import DRAWS_IN_ROUND, RareEvents
from simulators.twin.risk.normal import Margins, SampleBatch, radius_of, standard_draws
from simulators.twin.rollout import Floats

ENOUGH_FAILURES = 24  # among the plain members, to count the chance to within a fifth
TOO_MANY_FAILURES = 4  # more than twice those that the accepted risk would give
FAILURES_AT_RISK = (
    12  # plain draws will do for a light explanation, if the smallest risk would give this many
)
# An event that no draw shows is still looked for if the margins' mean and spread put it this near, in
# standard deviations beyond the smallest risk.
LOOK_BEYOND = 1.3

MarginsOf = Callable[[Ensemble, int], Margins]  # they need be right only for the event that is given


class Effort(Enum):
    """How far a risk is worked out. Less effort errs towards too high a risk."""

    ESTIMATE = auto()  # every event's chance
    DECIDE = auto()  # only until one is seen to be too high
    SCREEN = auto()  # no search: an event that comes near counts as certain


class Risk(NamedTuple):
    chance: float
    mostly: Component | None = None  # the explanation that gives over three quarters of it

    @property
    def is_likely(self) -> bool:
        """As likely as not, unless that rests on an instrument's being wrong."""
        return self.chance >= 0.5 and not (self.mostly and self.mostly.instrument)


def risks(
    plants: Plants,
    margins: MarginsOf,
    plain: Floats,
    screen: Callable[[], Floats],
    accepted: Mapping[int, float],
    effort: Effort = Effort.ESTIMATE,
) -> dict[int, Risk]:
    """For each event that has an `accepted` risk.

    `plain` is the plain members' margin, as [event, member], and `screen` gives the widened members'.
    """
    components, own = plants.estimate.components, plants.plain_draws.component
    failing, is_hasty = plain > 0, effort is not Effort.ESTIMATE
    counts = failing.sum(axis=1).tolist()
    shares = {
        event: np.bincount(own[failing[event]]) / len(own)
        for event, risk in accepted.items()
        if counts[event] >= (ENOUGH_FAILURES if not is_hasty else decisive(risk * len(own)))
    }
    rare = [event for event in accepted if event not in shares]
    if rare and not (is_hasty and any(share.sum() > accepted[event] for event, share in shares.items())):
        for event, index, chance in _rare_chances(plants, margins, plain, screen(), rare, effort):
            shares.setdefault(event, np.zeros(len(components)))[index] = components[index].weight * chance
            if is_hasty and shares[event].sum() > accepted[event]:
                break
    found = dict.fromkeys(accepted, Risk(0.0))
    for event, share in shares.items():
        total, most = float(share.sum()), int(share.argmax())
        found[event] = Risk(min(total, 1.0), components[most] if share[most] > 0.75 * total else None)
    return found


def decisive(expected: float) -> float:
    """How many failures show that a risk is too high, if the accepted one would give the `expected`."""
    return min(ENOUGH_FAILURES, TOO_MANY_FAILURES + 2 * expected)


def _rare_chances(
    plants: Plants, margins: MarginsOf, plain: Floats, widened: Floats, events: list[int], effort: Effort
) -> Iterator[tuple[int, int, float]]:
    """Each event with each explanation under which it is not out of reach, and its chance there."""
    reach = (radius_of(plants.least_risk) + LOOK_BEYOND) / plants.widening
    for index, (own, own_widened) in enumerate(plants.members_by_component):
        far = widened[:, own_widened]
        if not far.size:
            continue
        with np.errstate(invalid="ignore"):  # a limit that does not apply has no margin
            is_near = far.mean(axis=1) + reach * far.std(axis=1) > 0
        is_near |= (far > 0).any(axis=1) | (plain[:, own] > 0).any(axis=1)
        for event in (event for event in events if is_near[event]):
            tried = (
                SampleBatch(plants.plain_draws.z[:, own], plain[:, own]),
                SampleBatch(plants.widened_draws.z[:, own_widened], far, plants.widening),
            )
            yield (
                event,
                index,
                1.0 if effort is Effort.SCREEN else _chance(plants, margins, event, index, *tried),
            )


def _chance(
    plants: Plants, margins: MarginsOf, event: int, index: int, plain: SampleBatch, widened: SampleBatch
) -> float:
    """An event's chance under one explanation."""
    seed, matters = (
        plants.model.profile.consequence.seed,
        plants.least_risk / plants.estimate.components[index].weight,
    )

    def limit_state(z: Floats) -> Margins:
        return margins(plants.under(index, z), event)

    if (count := max(round(FAILURES_AT_RISK / matters), 32)) <= DRAWS_IN_ROUND:
        failing = limit_state(standard_draws(seed, DRAWS_IN_ROUND, len(plain.z), 2)[:, :count]).failure > 0
        return float(failing[event].mean())
    return RareEvents(limit_state, plain, widened, seed).chance(event, matters)
