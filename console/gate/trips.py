"""What trips mean for a move. A trip earns it no credit, but what a trip does can count against it."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from console.records.codes import Code
from console.records.verdicts import Finding
from profiles.dependencies import behind_limits, sources
from profiles.durations import spoken
from profiles.schema.profile import Profile
from simulators.twin.rollout import Change, Floats, Plan


class ComingTrip(NamedTuple):
    """A trip that some members reach whether or not the move is made."""

    name: str
    forces: Mapping[str, float]  # of what it sets, only what leads to the move's limits
    times_s: tuple[float, ...]  # the soonest, the median and the latest


def armed_trips(profile: Profile, inputs: Mapping[str, float], moved: Collection[str]) -> list[int]:
    """The trips, by their place in the profile, that have not acted and that the `moved` inputs lead to.

    With nothing moved it is all that have not acted, since doing nothing answers for everything.
    """
    armed = []
    for place, trip in enumerate(profile.simulation.trips.values()):
        in_place = [inputs[name] == value for name, value in trip.set.items() if name in inputs]
        has_acted = bool(in_place) and all(in_place)
        if not has_acted and not (moved and sources(profile, [trip.when]).isdisjoint(moved)):
            armed.append(place)
    return armed


def coming_trips(
    profile: Profile,
    inputs: Mapping[str, float],
    moved: Collection[str],
    limits: Collection[str],
    trip_s: Floats,
) -> Iterator[ComingTrip]:
    """Those that the move cannot affect, and that would affect these limits. `trip_s` is with no action."""
    trips = list(profile.simulation.trips.items())
    for place in np.flatnonzero(np.isfinite(trip_s).any(axis=1)).tolist():
        if place in armed_trips(profile, inputs, ()) and place not in armed_trips(profile, inputs, moved):
            name, trip = trips[place]
            upstream = behind_limits(profile, limits)
            if forces := {target: value for target, value in trip.set.items() if target in upstream}:
                times_s = trip_s[place][np.isfinite(trip_s[place])]
                yield ComingTrip(name, forces, tuple(np.quantile(times_s, [0.0, 0.5, 1.0]).tolist()))


def check_simulable(profile: Profile, trips: Sequence[ComingTrip]) -> Iterator[Finding]:
    """A roll-out can change an input part-way, but not a state, a disturbance or a parameter."""
    for trip in trips:
        if quantities := [name for name in trip.forces if name not in profile.inputs]:
            message = (
                f"The trip {trip.name} may act in {spoken(trip.times_s[0])} and force {quantities[0]}, "
                "so the effect of this move is not known. Deal with the cause of the trip first."
            )
            yield Finding.of(Code.NOT_EVALUABLE, trip.name, message)


def trip_timings(trips: Sequence[ComingTrip]) -> dict[str, Plan]:
    """What they may force and when, by the words for it: each alone and all together, early to late."""
    timings = {}
    for group in (*([trip] for trip in trips), trips) if trips else ():
        for times_s in zip(*(trip.times_s for trip in group), strict=True):
            acting = list(zip(group, times_s, strict=True))
            words = " and ".join(f"the trip {trip.name} acts in {spoken(at_s)}" for trip, at_s in acting)
            timings[words] = tuple(Change(at_s, trip.forces) for trip, at_s in acting)
    return timings
