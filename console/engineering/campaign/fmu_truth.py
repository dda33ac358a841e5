"""An FMU as a campaign's true plant. It replaces the equations, and the rest is as for any truth."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import cast

import numpy as np

from console.engineering.campaign.truth.interpreter import Floats, Indices
from console.engineering.campaign.truth.plants import Course, TruePlants, Truth
from profiles.schema.profile import Profile
from simulators.fmu.bound import BoundFmu, Leg, Legs
from simulators.plant.fmu_plant import without_dynamics

INSTANT_S = 1e-3  # trips are looked at only after a step
NO_EFFECT = 1e-4  # of the largest effect that any input has on the same output


@dataclass(frozen=True)
class FmuPlants(TruePlants):
    pasts: tuple[Legs, ...]  # what has been done to each

    def take(self, which: Sequence[int] | Indices) -> "FmuPlants":
        return replace(cast(FmuPlants, super().take(which)), pasts=tuple(self.pasts[n] for n in which))

    def beside(self, *others: TruePlants) -> "FmuPlants":
        pasts = tuple(past for plants in (self, *others) for past in cast(FmuPlants, plants).pasts)
        return replace(cast(FmuPlants, super().beside(*others)), pasts=pasts)


class FmuTruth(Truth):
    """It has no drift and no uncertain constant. The profile's trips are noticed, but do not act on it."""

    def __init__(self, profile: Profile, path: Path) -> None:
        self._fmu = fmu = BoundFmu(path, profile)
        held, _ = without_dynamics(fmu, _paths)
        super().__init__(held)
        self._input_columns = [list(held.tags).index(name) for name in fmu.inputs]

    def start(self, deviates: Floats | None = None, tags: Mapping[str, float] | None = None) -> TruePlants:
        plants = super().start(deviates, tags)
        settings = {name: (tags or {}).get(name, calm) for name, calm in self._fmu.calm.items()}
        return FmuPlants(plants.at_s, plants.batch, plants.record_s, ((Leg(settings, 0.0),),) * len(plants))

    def run(
        self, plants: TruePlants, after_s: Floats, deviates: Floats | None = None, *, read: bool = False
    ) -> Course:
        scheduled, done = super().run(plants, after_s, read=True), dict[str, tuple[Course, Legs]]()
        members = []
        for member, past in enumerate(cast(FmuPlants, plants).pasts):
            readings = scheduled.readings[..., member]
            # Most of a campaign's plants differ only in their drift, so here they are the same.
            if (key := f"{past}{readings[:, self._input_columns].tobytes().hex()}") not in done:
                done[key] = self._one(plants.take([member]), past, after_s, readings)
            members.append(done[key])
        limits, applies, readings, trips = (
            np.concatenate([course[part] for course, _ in members], axis=-1) for part in (1, 2, 3, 4)
        )
        end = scheduled.end
        pasts = tuple(past for _, past in members)
        return Course(
            after_s, limits, applies, readings, trips, FmuPlants(end.at_s, end.batch, end.record_s, pasts)
        )

    def _one(self, plant: TruePlants, past: Legs, after_s: Floats, tags: Floats) -> tuple[Course, Legs]:
        """`tags` are [time, tag]. Every moment is then given to the interpreter as a plant of its own."""
        settings = [
            dict(zip(self._fmu.inputs, row, strict=True)) for row in tags[:, self._input_columns].tolist()
        ]
        legs = [Leg(settings[0], 0.0), *map(Leg, settings, np.diff(after_s).tolist())]
        moments = plant.take([0] * len(after_s))
        batch = moments.batch
        batch.states[:], batch.acting[:] = self._fmu.run(past, legs).T, 0.0
        for name, column in zip(self._fmu.inputs, self._input_columns, strict=True):
            batch.before[self.program.tag_rows[name]] = batch.after[self.program.tag_rows[name]] = tags[
                :, column
            ]
        shown = super().run(moments, np.array([0.0, INSTANT_S]), read=True)
        limits, applies, readings = (
            part[0].T[..., None] for part in (shown.limits, shown.applies, shown.readings)
        )
        trips = np.maximum.accumulate(shown.trips[1].T)[..., None]
        merged = (
            Leg(held, sum(leg.step_s * leg.steps for leg in group))
            for held, group in groupby((*past, *legs), lambda leg: leg.settings)
        )
        return Course(after_s, limits, applies, readings, trips, plant), tuple(merged)


def _paths(fmu: BoundFmu) -> list[list[str]]:
    """For each output, the inputs that move it: from calm, or with all of the others moved too."""
    tags = fmu.profile.tags
    moved = {}
    for name, calm in fmu.calm.items():
        far = max(tags[name].bounds, key=lambda end: abs(end - calm))
        moved[name] = far if tags[name].choices else calm + 0.3 * (far - calm)

    def outputs(settings: Mapping[str, float]) -> Floats:
        return fmu.run((), [Leg(fmu.calm, 0.0), Leg(settings, fmu.horizon_s / 20, 40)])

    calm_run, moved_run = outputs(fmu.calm), outputs(moved)
    gaps = [
        (
            outputs(fmu.calm | {name: moved[name]}) - calm_run,
            outputs(moved | {name: fmu.calm[name]}) - moved_run,
        )
        for name in fmu.inputs
    ]
    effects = np.nan_to_num(np.abs(gaps)).max(axis=(1, 2))  # [input, output]
    # An input that seems to do nothing may act only further out, so it is taken to reach everything.
    reaches = effects > NO_EFFECT * effects.max(axis=0)
    reaches |= ~reaches.any(axis=1, keepdims=True)
    return [[name for name, does in zip(fmu.inputs, own, strict=True) if does] for own in reaches.T]
