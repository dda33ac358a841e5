"""Starts a plant on a story, and makes one up for a profile that has none."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from profiles.rules import holds
from profiles.schema.profile import Profile
from profiles.schema.simulation import Fault
from profiles.schema.story import Story
from profiles.stories import start_values
from simulators.plant.plant import SimulatedPlant
from simulators.twin.model import Model
from simulators.twin.rollout import Floats

MOST_SCANS_BEFORE_OPENING = 10_000
UPSETS_IN_SDS = (1, 1.5, 2, 3, 5)
MOST_UPSETS = 200
LOOKS = 100


def plant_for(model: Model, story: Story, seed: int) -> SimulatedPlant:
    return SimulatedPlant(
        model, seed=seed, faults=story.faults, start=start_values(model.profile, story.start)
    )


def run_to_opening(plant: SimulatedPlant, story: Story) -> None:
    plant.advance(story.opens_after)
    for _ in range(MOST_SCANS_BEFORE_OPENING):
        if story.opens_when is None or holds(story.opens_when, plant.truth()):
            return
        plant.advance(plant.profile.connection.scan)


class _Alarm(NamedTuple):
    hazard: str
    response: str
    at_s: float


def improvise(model: Model, seed: int) -> Story:
    """The mildest upset that raises a hazard with a known cause and then breaks a limit.

    Failing that, one that only raises a hazard; and failing that, a calm plant.
    """
    profile, plant = model.profile, SimulatedPlant(model, seed=seed)
    upsets = list(islice(_upsets(profile), MOST_UPSETS))
    alarms, breaks = _outcomes(plant, upsets) if upsets else ({}, set())
    if not alarms:
        return Story(situation="The plant is calm.")
    chosen = min(alarms, key=lambda member: (member not in breaks, member))
    alarm, hazard = alarms[chosen], profile.hazards[alarms[chosen].hazard]
    # The hazard must still show once this instrument is lost.
    spare = [name for name in profile.actions[alarm.response].evidence if name not in hazard.when.names]
    return Story(faults=(upsets[chosen],), loses=next(iter(spare), None)).model_copy(
        update={"situation": f"Upset: {hazard.description or alarm.hazard}.", "opens_after": alarm.at_s}
    )


def _upsets(profile: Profile) -> Iterator[Fault]:
    """Steps in the uncertain quantities: disturbances before parameters, and small before large."""
    for quantities in (profile.model.disturbances, profile.model.parameters):
        for size in UPSETS_IN_SDS:
            for name, quantity in quantities.items():
                for value in (quantity.value - size * quantity.sd, quantity.value + size * quantity.sd):
                    keeps_sign = value * quantity.value > 0 or quantity.value == 0
                    low = value if quantity.min is None else quantity.min
                    high = value if quantity.max is None else quantity.max
                    if quantity.sd > 0 and keeps_sign and low <= value <= high:
                        yield Fault(kind="change", target=name, value=value)


def _outcomes(plant: SimulatedPlant, upsets: list[Fault]) -> tuple[dict[int, _Alarm], set[int]]:
    """By upset: its first alarm, and whether it breaks a limit."""
    model, profile, inputs, calm = plant.model, plant.profile, plant.inputs, plant.truth()
    batch: Floats = np.repeat(plant.values, len(upsets), axis=1)
    for member, upset in enumerate(upsets):
        batch[model.variables.index(str(upset.target)), member] = upset.value
    step_s = min(profile.consequence.horizon, MOST_SCANS_BEFORE_OPENING * profile.connection.scan) / LOOKS
    alarms: dict[int, _Alarm] = {}
    breaks: set[int] = set()
    for look in range(1, LOOKS + 1):
        batch = model.advance(batch, inputs, step_s)
        limits = model.goals(batch, inputs)[0]
        for limit, kind, bound in model.sides:
            breaks.update(
                np.flatnonzero(limits[limit] > bound if kind == "max" else limits[limit] < bound).tolist()
            )
        for member, readings in enumerate(model.measure(batch, inputs).T.tolist()):
            if member not in alarms:
                found = _diagnosis(profile, calm | dict(zip(model.instruments, readings, strict=True)))
                # One look later, so that noise does not hide the hazard at the first screen.
                alarms |= {member: _Alarm(*found, (look + 1) * step_s)} if found else {}
    return alarms, breaks


def _diagnosis(profile: Profile, readings: dict[str, float]) -> tuple[str, str] | None:
    """An active hazard, and the first response to a cause of it that holds."""
    for name, hazard in profile.hazards.items():
        if holds(hazard.when, readings):
            for cause in hazard.causes.values():
                if cause.responses and holds(cause.when, readings):
                    return name, cause.responses[0]
    return None
