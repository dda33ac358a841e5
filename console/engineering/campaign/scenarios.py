"""Draws a true plant and what has just happened to it."""

import math
from dataclasses import dataclass, replace

import numpy as np

from console.engineering.campaign.labels import Envelope
from console.engineering.campaign.studies import Study
from console.engineering.campaign.truth import Course, Plant, Truth
from profiles.durations import spoken
from profiles.errors import InputError
from profiles.schema.profile import Profile
from profiles.schema.tags import Tag

# Shares of the horizon.
QUIET_FOR = (0.02, 0.2)
LONGEST_UPSET = 0.4
INPUT_LAG = 0.03

AFTER_STEP_S = 120.0
UPSET_SIZES = (1.0, 3.0)  # standard deviations
# When a troubled plant is judged, as shares of the time that it takes to reach its limit.
TROUBLE_AT, RESCUE_AT = (0.4, 1.4), (0.9, 1.3)
MOST_SCANS = 4000  # in each part of a scenario; a plant with more is read less often
MOST_TRIES = 40
# Of all scenarios: those with no upset, and those whose upset is chosen to take the plant past a limit.
CALM_SHARE, TROUBLED_SHARE = 0.25, 0.45


@dataclass(frozen=True)
class Scenario:
    """A quiet stretch, then the stretch from an event to now. Each has a row for each scan."""

    quiet: Course
    since: Course
    story: str

    @property
    def plant(self) -> Plant:
        return self.since.end


class Scenarios:
    def __init__(self, profile: Profile, study: Study) -> None:
        self._profile, self._study = profile, study
        lag_s = INPUT_LAG * profile.consequence.horizon if study is Study.STRUCTURE else 0.0
        self.truth = truth = Truth(profile, lag_s)
        self.errors = 2.0 if study is Study.DOUBLED else 1.0
        self._scan_s = max(profile.connection.scan, LONGEST_UPSET * truth.horizon_s / MOST_SCANS)
        self._settling_s = self._time_to_rest()
        self.envelope = Envelope(truth, self._settled(truth.declared()))
        self._disturbances = [row for row in range(len(profile.model.disturbances)) if truth.sd[row]]
        self._parameters = [
            row for row in range(len(profile.model.disturbances), len(truth.sd)) if truth.sd[row]
        ]
        self._watched = [name for name, instrument in profile.instruments.items() if instrument.drives]
        if study is Study.STEP and not self._parameters:
            raise InputError("The step study needs a parameter with an `sd`, and the profile has none.")

    def draw(self, random: np.random.Generator) -> Scenario:
        quiet = self._quiet(random)
        if self._study in (Study.STEP, Study.SHIFT):
            plant, story = self._step(random, quiet.end) if self._study is Study.STEP else (quiet.end, "Calm")
            return Scenario(quiet, self._scans(random, plant, AFTER_STEP_S), story)
        kind = 1.0 if self._study is Study.RESCUE else random.random()
        for tries in range(MOST_TRIES * (kind > CALM_SHARE)):
            plant, story = self._upset(random, quiet.end)
            wants_trouble = kind > 1 - TROUBLED_SHARE and tries < MOST_TRIES - 5
            if seconds := self._time_to_look(random, plant, wants_trouble=wants_trouble):
                since = self._scans(random, plant, seconds)
                if self._is_possible(since):
                    return Scenario(quiet, since, f"{story}, {spoken(since.times_s[-1])} ago")
        return Scenario(quiet, self._scans(random, quiet.end, 0.05 * self.truth.horizon_s), "Calm")

    def _time_to_rest(self) -> float:
        """Zero for a plant that never rests, such as a batch: that one starts from its declared states."""
        truth, seconds = self.truth, 2 * self.truth.horizon_s
        course = truth.run(truth.declared(), np.array([0, seconds, 1.5 * seconds]))
        spans = [self._profile.instruments[name].span for name in truth.equations.measured]
        _, earlier, later = course.outputs[:, truth.equations.readings]
        return seconds if (np.abs(later - earlier) < 0.01 * np.array(spans)).all() else 0.0

    def _settled(self, plant: Plant) -> Plant:
        return self.truth.run(plant, np.array([0, self._settling_s])).end if self._settling_s else plant

    def _quiet(self, random: np.random.Generator) -> Course:
        """A plant that has been running inside its envelope, at its usual settings or others."""
        truth = self.truth
        for tries in range(MOST_TRIES):
            constants = truth.values + self.errors * truth.sd * random.standard_normal(len(truth.sd))
            plant = truth.declared(constants)
            if random.random() < 0.5 and tries < MOST_TRIES / 2:
                plant = truth.with_tags(plant, self._earlier_move(random, plant))
            if self._study is Study.STRUCTURE:
                plant = replace(plant, speeds=2 ** random.uniform(-1, 1, len(plant.speeds)))
            quiet = self._scans(random, self._settled(plant), random.uniform(*QUIET_FOR) * truth.horizon_s)
            is_calm = (self.envelope.excess(quiet.outputs) <= 0).all() and not self._tripped(quiet).any()
            if is_calm and self._is_possible(quiet):
                return quiet
        raise InputError(
            f"None of {MOST_TRIES} plants drawn from the profile stays inside its envelope when left alone. "
            "Check the tags' `initial` values and the model with `plantgate profile lint`."
        )

    def _scans(self, random: np.random.Generator, plant: Plant, seconds: float) -> Course:
        times_s = self._scan_s * np.arange(max(int(seconds / self._scan_s), 1) + 1, dtype=np.float64)
        return self.truth.run(plant, times_s, self.errors * self.truth.wander(random, times_s[-1]))

    def _is_possible(self, course: Course) -> bool:
        """A normal draw can make a flow or a level negative, which no plant does."""
        equations = self.truth.equations
        for name, values in zip(equations.measured, course.outputs[:, equations.readings].T, strict=True):
            low, high = self._profile.instruments[name].bounds
            if low == 0 and values.min() < -0.001 * high:
                return False
        return bool(np.isfinite(course.outputs).all())

    def _tripped(self, course: Course) -> np.typing.NDArray[np.bool_]:
        return np.asarray((course.outputs[:, self.truth.equations.trips] != 0).any(axis=1))

    def _time_to_look(self, random: np.random.Generator, plant: Plant, *, wants_trouble: bool) -> float:
        """When after the upset the moves are judged: before any trip would act. Zero if no time suits."""
        soonest_s, latest_s = 2 * self._scan_s, max(LONGEST_UPSET * self.truth.horizon_s, 3 * self._scan_s)
        course = self.truth.run(plant, np.concatenate([[0], np.geomspace(self._scan_s, latest_s, 200)]))
        before_trip_s = course.times_s[np.cumsum(self._tripped(course)) == 0].max(initial=0.0)
        if wants_trouble:
            is_rescue, recovers = self._study is Study.RESCUE, self.envelope.recover_s > 0
            sides = recovers if is_rescue and recovers.any() else slice(None)
            outside_s = course.times_s[(self.envelope.excess(course.outputs)[:, sides] > 0).any(axis=1)]
            if not outside_s.size:
                return 0.0
            early, late = outside_s[0] * np.array(RESCUE_AT if is_rescue else TROUBLE_AT)
            soonest_s, latest_s = max(early, soonest_s), max(late, 2 * soonest_s)
        else:
            soonest_s = max(soonest_s, 0.005 * self.truth.horizon_s)
        latest_s = min(latest_s, before_trip_s)
        return math.exp(random.uniform(*np.log([soonest_s, latest_s]))) if latest_s > soonest_s else 0.0

    def _upset(self, random: np.random.Generator, plant: Plant) -> tuple[Plant, str]:
        """One or two at once: a step in a disturbance, a change that we only watch, or someone's move."""
        truth, told = self.truth, []
        odds = np.array([3.0 * bool(self._disturbances), 1.0 * bool(self._watched), 1.0])
        for kind in random.choice(3, size=random.integers(1, 3), p=odds / odds.sum()):
            if kind == 0:
                size = random.choice([-1, 1]) * random.uniform(*UPSET_SIZES)
                plant, words = self._changed(plant, int(random.choice(self._disturbances)), size)
            else:
                name = str(random.choice(self._watched)) if kind == 1 else ""
                values = {name: _any_value(random, self._profile.tags[name])} if name else {}
                values = values or self._earlier_move(random, plant)
                words = ", ".join(f"{n} went to {self._profile.tags[n].show(v)}" for n, v in values.items())
                plant = truth.with_tags(plant, values)
            told.append(words)
        return plant, " and ".join(filter(None, told)) or "Nothing changed"

    def _step(self, random: np.random.Generator, plant: Plant) -> tuple[Plant, str]:
        plant, words = self._changed(plant, int(random.choice(self._parameters)), random.choice([-2, 2]))
        return plant, f"{words}, {spoken(AFTER_STEP_S)} ago"

    def _changed(self, plant: Plant, row: int, spreads: float) -> tuple[Plant, str]:
        changed = self.truth.with_change(plant, row, spreads * self.truth.sd[row])
        name = self.truth.equations.constants[row]
        return changed, f"{name} went from {plant.constants[row]:.4g} to {changed.constants[row]:.4g}"

    def _earlier_move(self, random: np.random.Generator, plant: Plant) -> dict[str, float]:
        actions = list(self._profile.actions.values())
        action, values = actions[random.integers(len(actions))], {}
        for name in action.actuators:
            actuator, now = self._profile.actuators[name], plant.tags[self.truth.equations.tags.index(name)]
            furthest = action.max_step or 0.4 * actuator.span
            moved = float(np.clip(now + random.uniform(-furthest, furthest), *actuator.bounds))
            if not actuator.momentary:
                values[name] = _any_value(random, actuator) if actuator.choices else moved
        return values


def _any_value(random: np.random.Generator, tag: Tag) -> float:
    return float(random.choice(tag.choices) if tag.choices else random.uniform(*tag.bounds))
