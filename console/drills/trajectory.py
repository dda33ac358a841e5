"""The drill's plant, which keeps a record of what was true."""

import copy
import math
from collections.abc import Sequence
from typing import NamedTuple, Self

from console.drills.moves import is_between
from console.drills.scenario import DrillScenario
from profiles.documents import DocumentError, Problem
from profiles.rules import holds
from profiles.schema.simulation import Fault, Story
from profiles.stories import start_values
from simulators.plant.plant import ROUNDING_S, PlantState, SimulatedPlant
from simulators.plant.stories import run_to_opening

MOMENTS = 600


class TrueSample(NamedTuple):
    at_s: float  # from the opening
    true: dict[str, float]  # by tag
    shown: dict[str, float]  # the tags that were given out as good
    limits: dict[str, float]
    targets: dict[str, float]
    outside: frozenset[str]
    tripped: tuple[str, ...]
    faults: tuple[Fault, ...]


class Intervention(NamedTuple):
    """An instructor's change, kept so that the courses compared with the trainee's meet it too."""

    at_s: float
    fault: Fault
    clears: bool


class SavedPlant(NamedTuple):
    state: PlantState
    at_s: float
    moments: int
    interventions: int


class DrillPlant(SimulatedPlant):
    """It stands at the drill's opening, and stops at its end."""

    def __init__(self, scenario: DrillScenario, replayed: Sequence[Intervention] = ()) -> None:
        drill, profile = scenario.drill, scenario.profile
        early = [planned.fault for planned in scenario.faults if planned.after == "start"]
        super().__init__(
            scenario.true_model, seed=scenario.seed, faults=early, start=start_values(profile, drill.start)
        )
        self.moments: list[TrueSample] = []
        self.interventions: list[Intervention] = []
        self._replayed, self._lasts_s, self._opened_s = list(replayed), drill.lasts, 0.0
        self._every_s = profile.connection.scan * math.ceil(drill.lasts / MOMENTS / profile.connection.scan)
        run_to_opening(
            self, Story.model_construct(opens_after=drill.opens_after, opens_when=drill.opens_when)
        )
        if drill.opens_when and not holds(drill.opens_when, self.truth()):
            problem = Problem(("opens_when",), f"With seed {scenario.seed} this never comes true.")
            raise DocumentError(scenario.file.document, [problem])
        self._opened_s = self.elapsed_s
        self._note()
        for planned in scenario.faults:
            if planned.after == "opening":
                self.schedule(planned.fault)

    @property
    def at_s(self) -> float:
        return self.elapsed_s - self._opened_s

    @property
    def is_over(self) -> bool:
        """Its time is up, or a trip has acted that nobody can reset."""
        trips = self.profile.simulation.trips
        is_down = bool(self.moments) and any(not trips[n].resets_when for n in self.moments[-1].tripped)
        return is_down or self.at_s >= self._lasts_s - ROUNDING_S

    @property
    def waiting(self) -> list[tuple[float, Fault]]:
        """The faults still to come, each with the earliest time at which it can."""
        return [(fault.at - self._opened_s, fault) for fault in self._state.schedule.waiting]

    def schedule(self, fault: Fault) -> None:
        """Its `at` counts from now."""
        self.inject(fault.model_copy(update={"at": self.elapsed_s + fault.at}))

    def intervene(self, fault: Fault, *, clears: bool) -> None:
        if clears:
            self.clear(fault)
        else:
            self.schedule(fault)
        self.interventions.append(Intervention(self.at_s, fault, clears))

    def press_trip(self, name: str) -> None:
        self._state.trips.press(name)
        self._move_actuators()
        self._note()

    def advance(self, seconds: float) -> None:
        if not self.moments:
            super().advance(seconds)
            return
        until_s = self.at_s + seconds
        while self.at_s < until_s - ROUNDING_S and not self.is_over:
            due_s = min(self.moments[-1].at_s + self._every_s, self._lasts_s)
            super().advance(max(min(until_s, due_s) - self.at_s, 2 * ROUNDING_S))
            if self.at_s >= due_s - ROUNDING_S:
                self._replay()
                self._note()

    def run_out(self) -> None:
        """To the end, with nobody's hands on it."""
        self.advance(self._lasts_s)

    def copy(self) -> Self:
        twin = copy.copy(self)
        twin._state, twin.moments = self.save(), list(self.moments)
        return twin

    def snapshot(self) -> SavedPlant:
        return SavedPlant(self.save(), self.at_s, len(self.moments), len(self.interventions))

    def go_back(self, saved: SavedPlant) -> None:
        self.restore(saved.state)
        del self.moments[saved.moments :], self.interventions[saved.interventions :]

    def let_clock_run(self, seconds: float) -> None:
        """Time passes for a station, and none for the plant."""
        self._rewound_s += seconds

    def _replay(self) -> None:
        while self._replayed and self._replayed[0].at_s <= self.at_s:
            _, fault, clears = self._replayed.pop(0)
            if not clears:
                self.schedule(fault)
            for own in (*self.faults, *self._state.schedule.waiting) if clears else ():
                if (own.kind, own.target, own.value) == (fault.kind, fault.target, fault.value):
                    self.clear(own)

    def _note(self) -> None:
        truth, (limits, targets) = self.truth(), self.goals()
        outside = frozenset(
            name
            for name, limit in self.profile.envelope.items()
            if (limit.applies_when is None or holds(limit.applies_when, truth) is not False)
            and not is_between(limits[name], limit.min, limit.max)
        )
        true = {tag: truth[tag] for tag in self.profile.tags}
        shown = {tag: signal.value for tag, signal in self.signals().items() if signal.status == "good"}
        self.moments.append(
            TrueSample(self.at_s, true, shown, limits, targets, outside, self.tripped, self.faults)
        )
