"""The hidden truth: the equations with their own parameters, disturbances that wander, and the trips."""

import math
from collections.abc import Collection, Mapping

import numpy as np

from profiles.expressions import Expression
from profiles.rules import holds
from profiles.schema.profile import Profile
from simulators.plant.calm import calm_values
from simulators.plant.controls import Controls
from simulators.twin.model import Model
from simulators.twin.rollout import Floats


class Process:
    """A name is a model quantity, a tag that measures nothing in the model, or the input that one drives."""

    def __init__(
        self, model: Model, start: Mapping[str, float], spread: float | None, random: np.random.Generator
    ) -> None:
        self._model = model
        self._profile = profile = model.profile
        self._random = random
        tags = {profile.inputs.get(name, name): value for name, value in start.items()}
        self.controls = Controls(profile, tags)
        self._outside = {
            name: tags.get(name, instrument.start)
            for name, instrument in profile.instruments.items()
            if instrument.drives or not instrument.measures
        }
        self._mirrors = _mirrors(profile)
        self._show_positions()
        self._rows = {name: row for row, name in enumerate(model.variables)}
        given = {name: value for name, value in start.items() if name in self._rows}
        self.batch = model.with_history(calm_values(model, self.inputs, given, spread, random))
        self._centres = self.batch[:, 0].copy()
        wandering = (
            name for name, disturbance in profile.model.disturbances.items() if disturbance.drift > 0
        )
        self._wanderers = np.array([self._rows[name] for name in wandering], int)
        places = {name: place for place, name in enumerate(profile.instruments)}
        self._outside_places = np.array([places[name] for name in self._outside], int)
        self._measured_places = np.array([places[name] for name in model.instruments], int)

    @property
    def values(self) -> Floats:
        """[variable, 1]: the batch without its delays' history."""
        return self.batch[: len(self._rows)]

    @property
    def inputs(self) -> dict[str, float]:
        actual, outside = self.controls.actual, self._outside
        return {
            name: actual[tag] if tag in actual else outside[tag] for name, tag in self._profile.inputs.items()
        }

    def get(self, name: str) -> float:
        if name in self._profile.model.quantities:
            return float(self.batch[self._rows[name], 0])
        tag = self._profile.inputs.get(name, name)
        return self._outside[tag] if tag in self._outside else self.controls.actual[tag]

    def set(self, name: str, value: float) -> None:
        tag = self._profile.inputs.get(name, name)
        if name in self._profile.model.quantities:
            self.batch[self._rows[name], 0] = self._centres[self._rows[name]] = value
        elif tag in self._outside:
            self._outside[tag] = value
        else:
            self.controls.force(tag, value)

    def move_actuators(self, now_s: float, stuck: Collection[str]) -> None:
        self.controls.move(now_s, stuck)
        self._show_positions()

    def _show_positions(self) -> None:
        for instrument, actuator in self._mirrors.items():
            self._outside[instrument] = self.controls.actual[actuator]

    def to_put_back(self, name: str) -> float | None:
        """The value to return to after forcing this. States go on from there, and actuators stay put."""
        profile = self._profile
        stays = name in profile.model.states or profile.inputs.get(name, name) in profile.actuators
        return None if stays else self.get(name)

    def symbols(self) -> dict[str, float]:
        return {name: float(row[0]) for name, row in self._model.evaluate(self.batch, self.inputs).items()}

    def are_true(self, *conditions: Expression) -> list[bool]:
        symbols = self._model.evaluate(self.batch, self.inputs) if conditions else {}
        return [holds(c, {name: float(symbols[name][0]) for name in c.names}) is True for c in conditions]

    def readings(self) -> Floats:
        """What perfect instruments would show, in the profile's order."""
        true = np.empty(len(self._profile.instruments))
        true[self._outside_places] = list(self._outside.values())
        true[self._measured_places] = self._model.measure(self.batch, self.inputs)[:, 0]
        return true

    def advance(self, seconds: float) -> None:
        self.batch = self._model.advance(self.batch, self.inputs, seconds)

    def wander(self, seconds: float) -> None:
        rows, model = self._wanderers, self._model
        if not rows.size:
            return
        # A pure random walk would leave any calm plant in the end, so each is drawn slowly back.
        kept = math.exp(-seconds / (2 * self._profile.consequence.horizon))
        centres = self._centres[rows]
        kicks = self._random.standard_normal(rows.size) * model.drift_per_root_s[rows] * math.sqrt(seconds)
        moved = centres + kept * (self.batch[rows, 0] - centres) + kicks
        # A fault may have put the centre beyond the declared bounds.
        low, high = np.minimum(model.low[rows], centres), np.maximum(model.high[rows], centres)
        self.batch[rows, 0] = np.minimum(np.maximum(moved, low), high)


def _mirrors(profile: Profile) -> dict[str, str]:
    """Instruments outside the model that read an actuator's own node or its read-back, with that actuator."""
    owners = {
        at: name for name, a in profile.actuators.items() for at in (a.address, a.readback_address) if at
    }
    return {
        name: owners[i.address]
        for name, i in profile.instruments.items()
        if i.address in owners and not i.measures
    }


class Trips:
    def __init__(self, profile: Profile, process: Process) -> None:
        self._profile = profile
        self._process = process
        self.acting: list[str] = []
        self._before: dict[str, float | None] = {}  # what each forced name goes back to

    def scan(self) -> None:
        """Let each trip act or reset, as its conditions say."""
        trips = self._profile.simulation.trips
        awaited = {
            n: c for n, trip in trips.items() if (c := trip.resets_when if n in self.acting else trip.when)
        }
        for name, has_come in zip(awaited, self._process.are_true(*awaited.values()), strict=True):
            if has_come and name in self.acting:
                self._release(name)
            elif has_come:
                self._act(name)
        self.hold()

    def press(self, name: str) -> None:
        """By its button, whatever its condition says."""
        self._act(name)
        self.hold()

    def _act(self, name: str) -> None:
        self.acting.append(name)
        forced = self._profile.simulation.trips[name].set
        self._before = {target: self._process.to_put_back(target) for target in forced} | self._before

    def hold(self) -> None:
        for target, value in self._forced().items():
            self._process.set(target, value)

    def _release(self, name: str) -> None:
        self.acting.remove(name)
        for target in self._before.keys() - self._forced().keys():
            if (value := self._before.pop(target)) is not None:
                self._process.set(target, value)

    def _forced(self) -> dict[str, float]:
        trips = self._profile.simulation.trips
        return {target: value for name in self.acting for target, value in trips[name].set.items()}
