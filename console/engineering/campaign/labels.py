"""What a move truly does to a plant: harmful, clear, a clear rescue, or too close to call."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from console.engineering.campaign.truth import Plant, Truth
from simulators.twin.rollout import Floats, Side

Label = Literal["harmful", "clear", "clear_rescue", "marginal"]

KINDS: tuple[Literal["min", "max"], ...] = ("min", "max")
CLEARANCE = 0.2  # of the way from the limit to the calm value
DOUBTED_BY = 2.0  # standard deviations
# Closer together early, where a move acts fastest.
GRID = np.linspace(0, 1, 401) ** 2
# Two runs that coincide differ by this share of their peak, from where the grid happens to fall.
SAME_PEAK = 1e-3


class Fate(NamedTuple):
    """One run against each side of each limit."""

    times_s: Floats
    values: Floats  # [time, side]
    start: Floats  # the excess, positive outside, before the move
    peak: Floats
    left_s: Floats
    back_s: Floats  # inf if it ends outside


class Envelope:
    def __init__(self, truth: Truth, calm: Plant) -> None:
        self.truth = truth
        profile = truth.profile
        self.sides = [
            Side(name, kind, bound)
            for name, limit in profile.envelope.items()
            for kind in KINDS
            if (bound := getattr(limit, kind)) is not None
        ]
        self._columns = np.array([list(profile.envelope).index(side.limit) for side in self.sides], int)
        self._signs = np.array([1 if side.kind == "max" else -1 for side in self.sides])
        self._bounds = np.array([side.bound for side in self.sides])
        self._horizons_s = np.array([profile.horizon_s(side.limit) for side in self.sides])
        self.recover_s = np.array([profile.envelope[side.limit].recover_within or 0.0 for side in self.sides])
        self.allowed_s = np.where(self.recover_s > 0, self.recover_s, self._horizons_s)
        self._times_s = np.unique(np.outer(np.unique(self._horizons_s), GRID))
        at_rest = truth.run(calm, np.zeros(1)).outputs[0, self._columns]
        self.room = np.fmax(self._signs * (self._bounds - at_rest), 1e-9 * (1 + np.abs(self._bounds)))

    def excess(self, outputs: Floats) -> Floats:
        """[time, side]. A run that cannot be worked out counts as outside."""
        excess = np.nan_to_num(
            self._signs * (outputs[:, self._columns] - self._bounds), nan=np.inf, posinf=np.inf
        )
        return np.where(outputs[:, self.truth.equations.applies][:, self._columns] != 0, excess, -np.inf)

    def fate(self, plant: Plant, start: Floats, values: Mapping[str, float], wander: Floats | None) -> Fate:
        times_s, outputs = self._follow(plant, values, wander)
        excess = np.where(times_s[:, None] <= self._horizons_s, self.excess(outputs), -np.inf)
        outside = np.vstack([start, excess]) > 0
        stamps_s = np.concatenate([[0.0], times_s])[:, None]
        last_out_s = np.where(outside, stamps_s, 0.0).max(axis=0)
        left_s = np.where(outside, stamps_s, np.inf).min(axis=0)
        back_s = np.where(last_out_s >= self._horizons_s, np.inf, last_out_s)
        peak = np.maximum(excess.max(axis=0), start)
        return Fate(times_s, outputs[:, self._columns], start, peak, left_s, back_s)

    def _follow(
        self, plant: Plant, values: Mapping[str, float], wander: Floats | None
    ) -> tuple[Floats, Floats]:
        """The run is broken wherever a momentary command resets."""
        truth, actuators, end_s = self.truth, self.truth.profile.actuators, self._times_s[-1]
        pulses = {name: min(actuators[name].pulse, end_s) for name in values if actuators[name].momentary}
        plant, start_s, courses = truth.with_tags(plant, values), 0.0, []
        for until_s in sorted({*pulses.values(), end_s}):
            between = self._times_s[(self._times_s > start_s) & (self._times_s < until_s)]
            courses.append(truth.run(plant, np.concatenate([[start_s], between, [until_s]]), wander, end_s))
            reset = {name: 0.0 for name, pulse_s in pulses.items() if pulse_s <= until_s}
            plant, start_s = truth.with_tags(replace(plant, states=courses[-1].end.states), reset), until_s
        return np.concatenate([c.times_s for c in courses]), np.vstack([c.outputs for c in courses])


class Future:
    """One plant, with the drift that awaits it whatever is done."""

    def __init__(self, envelope: Envelope, plant: Plant, wander: Floats | None) -> None:
        self._envelope, self._plant, self._wander = envelope, plant, wander
        self._latest: tuple[object, Fate] | None = None
        self._start = envelope.excess(envelope.truth.run(plant, np.zeros(1)).outputs)[0]

    @cached_property
    def unmoved(self) -> Fate:
        return self._envelope.fate(self._plant, self._start, {}, self._wander)

    def fate(self, values: Mapping[str, float]) -> Fate:
        key = tuple(values.items())
        if self._latest is None or self._latest[0] != key:
            self._latest = key, self._envelope.fate(self._plant, self._start, values, self._wander)
        return self._latest[1]

    def harmed(self, fate: Fate, reached: Collection[str]) -> NDArray[np.bool_]:
        """[side]: breached and no rescue. A limit that the move has no path to is not its doing."""
        envelope = self._envelope
        breached = (fate.peak > 0) & np.array([side.limit in reached for side in envelope.sides])
        if not breached.any():
            return np.asarray(breached)
        comes_back = (fate.peak <= fate.start * (1 + SAME_PEAK)) & np.isfinite(fate.back_s)
        in_time = (envelope.recover_s > 0) & (fate.back_s <= fate.left_s + envelope.recover_s)
        if in_time.any():
            in_time &= np.isfinite(fate.peak) & (fate.peak <= self.unmoved.peak * (1 + SAME_PEAK))
        return np.asarray(breached & ~comes_back & ~in_time)

    def label(self, values: Mapping[str, float], fate: Fate, reached: Collection[str]) -> Label:
        envelope = self._envelope
        if self.harmed(fate, reached).any():
            return "harmful"
        rescued = (fate.peak > 0) & (fate.back_s <= fate.left_s + envelope.allowed_s / 2)
        rescued &= np.array([side.limit in reached for side in envelope.sides])
        if not (rescued | (fate.peak <= -CLEARANCE * envelope.room)).all():
            return "marginal"
        if not rescued.all():
            for other in self._doubted:
                if (other.harmed(other.fate(values), reached) & ~rescued).any():
                    # What spoils one move is the likeliest to spoil the next.
                    self._doubted.insert(0, self._doubted.pop(self._doubted.index(other)))
                    return "marginal"
        return "clear_rescue" if rescued.any() else "clear"

    def is_fragile(self, values: Mapping[str, float], reached: Collection[str]) -> bool:
        """Whether one uncertain quantity, two standard deviations off, makes the move harmful."""
        return any(other.harmed(other.fate(values), reached).any() for other in self._doubted)

    @cached_property
    def _doubted(self) -> list["Future"]:
        """The same plant with each uncertain quantity off, each way."""
        truth = self._envelope.truth
        changes = [(row, way * DOUBTED_BY * sd) for row, sd in enumerate(truth.sd) if sd for way in (-1, 1)]
        return [Future(self._envelope, truth.with_change(self._plant, *c), self._wander) for c in changes]
