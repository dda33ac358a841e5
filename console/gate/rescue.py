"""Which members fail a limit: those that are outside it at some time, unless that is part of a rescue."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from profiles.durations import spoken
from profiles.schema.profile import Profile
from simulators.twin.rollout import Floats, Rollout, Side

# Two runs take different steps, so equal peaks differ by the solver's error. As a share of the excess:
NO_WORSE_WITHIN = 1e-3
# An excursion is no longer than another if it differs by less than this share of it, and one scan.
NO_LONGER_WITHIN = 0.02
# No valve moves at once, so a rescue first drifts a little further out. A limit with no `recover_within`
# would block them all, so there it may, by this share of the standard deviation of where the plant is now.
UNSEEN_RISE = 0.1

Flags = NDArray[np.bool_]


def no_worse(peak: Floats, than: Floats) -> Flags:
    """With `than` at or below zero, this means inside."""
    allowed: Floats = np.maximum(than, 0.0) * (1 + NO_WORSE_WITHIN)
    return peak <= allowed


def no_worse_than_no_action(profile: Profile, run: Rollout, no_action: Rollout) -> Flags:
    """The test for a safe state, and for a move that stops part-way or is undone: [side, member]."""
    return no_worse(run.peak, no_action.peak) & ~_prolonged(profile, run, no_action)


def _prolonged(profile: Profile, run: Rollout, no_action: Rollout) -> Flags:
    allowed_s = no_action.outside_s * (1 + NO_LONGER_WITHIN) + profile.connection.scan
    # A run that diverged with no action was cut short, so it sets no mark.
    return np.asarray((run.outside_s > allowed_s) & ~no_action.failed)


class RescueRule:
    """`start` is the plain members' excess now, and `trips` are the places of the trips that count."""

    def __init__(self, profile: Profile, sides: Sequence[Side], start: Floats, trips: Sequence[int]) -> None:
        self._profile, self._trips = profile, list(trips)
        self._within_s = np.array(
            [[profile.envelope[side.limit].recover_within or -np.inf] for side in sides]
        )
        spreads = [[row[row > 0].std() if (row > 0).any() else 0.0] for row in start]
        self._rise = np.where(self._within_s > 0, 0.0, UNSEEN_RISE * np.array(spreads))

    def rescued(self, run: Rollout, no_action: Rollout) -> Flags:
        """[side, member]. It has a meaning only for a member that is outside at some time."""
        start = np.where(run.start > 0, run.start + self._rise, 0.0)
        returns = no_worse(run.peak, start) & np.isfinite(run.back_s)
        left_s = np.where(run.peak > 0, run.left_s, 0.0)
        recovers = no_worse(run.peak, no_action.peak) & (run.back_s <= left_s + self._within_s)
        trip_s = run.trip_s[self._trips]
        # A plant that is past a trip's setting already may only come straight back.
        recovers &= ~np.isfinite(trip_s).any(axis=0)
        returns &= ~(np.isfinite(trip_s) & (trip_s > 0)).any(axis=0)
        return np.asarray((returns | recovers) & ~_prolonged(self._profile, run, no_action))

    def objection(self, run: Rollout, no_action: Rollout, row: int, failing: Flags) -> str:
        """Why most of the `failing` members are no rescue; empty if no action stays inside."""
        failing = failing & (no_action.peak[row] > 0)
        if not failing.any():
            return ""
        for place in self._trips:
            if np.isfinite(run.trip_s[place, failing]).mean() >= 0.5:
                trip = list(self._profile.simulation.trips)[place]
                return f"It runs through the trip {trip}, so it is no rescue."
        if _prolonged(self._profile, run, no_action)[row, failing].mean() >= 0.5:
            moved, unmoved = (spoken(float(np.median(r.outside_s[row, failing]))) for r in (run, no_action))
            return f"It stays outside for {moved}, against {unmoved} with no action."
        if (within_s := self._within_s[row, 0]) > 0:
            return f"A rescue must be no worse than no action, and back within {spoken(within_s)}."
        return ""
