"""Starts a plant on a story, and makes one up for a profile that has none."""

from collections.abc import Iterator, Mapping
from itertools import chain, islice

import numpy as np

from profiles.rules import holds
from profiles.schema.dynamics import Quantity
from profiles.schema.profile import Profile
from profiles.schema.simulation import Fault, Story
from profiles.stories import start_values
from simulators.plant.plant import SimulatedPlant
from simulators.twin.model import Model

MOST_SCANS_BEFORE_OPENING = 10_000
UPSETS_IN_SDS = (1, 1.5, 2, 3, 5)
MOVES_IN_SHARES = (0.25, 0.5, 0.75, 1)  # of the way to either end of the range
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


def improvise(model: Model, seed: int) -> Story:
    """The mildest upset that raises a hazard with a known cause and then breaks a limit.

    Failing that, one that only raises a hazard; and failing that, a calm plant.
    """
    profile, plant = model.profile, SimulatedPlant(model, seed=seed)
    upsets = chain(_steps(profile.model.disturbances), _moves(profile), _steps(profile.model.parameters))
    mildest = None
    for upset in islice(upsets, MOST_UPSETS if profile.hazards else 0):
        story, breaks_a_limit = _outcome(plant, upset)
        if story and breaks_a_limit:
            return story
        mildest = mildest or story
    return mildest or Story(situation="The plant is calm.")


def _steps(quantities: Mapping[str, Quantity]) -> Iterator[Fault]:
    for size in UPSETS_IN_SDS:
        for name, quantity in quantities.items():
            for value in (quantity.value - size * quantity.sd, quantity.value + size * quantity.sd):
                keeps_sign = value * quantity.value > 0 or quantity.value == 0
                low = value if quantity.min is None else quantity.min
                high = value if quantity.max is None else quantity.max
                if quantity.sd > 0 and keeps_sign and low <= value <= high:
                    yield Fault(kind="change", target=name, value=value)


def _moves(profile: Profile) -> Iterator[Fault]:
    """Someone has left an actuator in the wrong place."""
    for share in MOVES_IN_SHARES:
        for name, tag in profile.actuators.items():
            for end in tag.bounds if tag.drives and not tag.choices else ():
                if end != tag.start:
                    yield Fault(
                        kind="change", target=name, value=round(tag.start + share * (end - tag.start), 6)
                    )


def _outcome(plant: SimulatedPlant, upset: Fault) -> tuple[Story | None, bool]:
    """The story of this upset, if it raises a hazard, and whether it breaks a limit."""
    model, profile, calm = plant.model, plant.profile, plant.save()
    plant.inject(upset)
    inputs, values, tags = plant.inputs, plant.values, plant.truth()
    plant.restore(calm)
    step_s = min(profile.consequence.horizon, MOST_SCANS_BEFORE_OPENING * profile.connection.scan) / LOOKS
    times_s = step_s * np.arange(1.0, LOOKS + 1)
    path = model.simulate(values, times_s, np.tile(model.held(inputs), (LOOKS, 1)))[:, :, 0].T
    limits = model.goals(path, inputs)[0]
    breaks = any(
        (limits[n] > bound if kind == "max" else limits[n] < bound).any() for n, kind, bound in model.sides
    )
    for at_s, readings in zip(times_s, model.measure(path, inputs).T.tolist(), strict=True):
        if found := _diagnosis(profile, tags | dict(zip(model.instruments, readings, strict=True))):
            # One look later, so that noise does not hide the hazard at the first screen.
            return _story(profile, upset, *found, at_s + step_s), breaks
    return None, breaks


def _story(profile: Profile, upset: Fault, hazard: str, response: str, opens_after_s: float) -> Story:
    # The hazard must still show once its instrument is lost.
    spare = (
        name for name in profile.actions[response].evidence if name not in profile.hazards[hazard].when.names
    )
    told = {
        "situation": f"Upset: {hazard:.60}.",
        "opens_after": f"{opens_after_s:.3f}s",
        "faults": [upset],
        "loses": next(spare, None),
    }
    return Story.model_validate(told)


def _diagnosis(profile: Profile, readings: dict[str, float]) -> tuple[str, str] | None:
    """An active hazard, and the first response to a cause of it that holds."""
    for name, hazard in profile.hazards.items():
        if holds(hazard.when, readings):
            for cause in hazard.causes.values():
                if cause.responses and holds(cause.when, readings):
                    return name, cause.responses[0]
    return None
