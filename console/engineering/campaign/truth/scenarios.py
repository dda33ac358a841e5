"""Draws a true plant and what has just happened to it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from console.engineering.campaign.studies import Study
from console.engineering.campaign.truth import upsets
from console.engineering.campaign.truth.envelope import Envelope
from console.engineering.campaign.truth.interpreter import Floats
from console.engineering.campaign.truth.plants import Course, TruePlants, Truth
from console.engineering.campaign.truth.upsets import InstrumentFault, Upset
from profiles.durations import spoken
from profiles.errors import InputError
from profiles.schema.profile import Profile

# Shares of the horizon.
QUIET_FOR, AWAY_FOR = (0.02, 0.2), (0.3, 1.5)
LONGEST_UPSET, LONGEST_FAULT, SHORTEST_RAMP = 0.4, 5.0, 0.05
INPUT_LAG = 0.03

AFTER_STEP_S, SHIFT = 120.0, 0.1
# When a troubled plant is judged, as shares of the time that it takes to reach its limit.
TROUBLE_AT, RESCUE_AT = (0.4, 1.4), (0.9, 1.3)
# No judge can allow for an upset that nothing has shown yet. So a step has moved a healthy instrument by this
# many standard deviations of its noise, for so many scans, and a ramp by twice as many. A ramp has also gone
# that much further than its disturbance would drift.
SHOWN_BY, SHOWN_FOR = 5.0, 3
SHORTEST_FAULT_SCANS = 40
MOST_SCANS = 4000  # in each part of a scenario; a plant with more is read less often
MOST_TRIES = 40
# Of all scenarios: those with no upset, and those whose upset is chosen to take the plant past a limit.
CALM_SHARE, TROUBLED_SHARE = 0.25, 0.45


@dataclass(frozen=True)
class Scenario:
    """Stretches of time with a row for each scan. Any faults begin after the first, `quiet` ones."""

    stretches: tuple[Course, ...]
    quiet: int = 1
    story: str = "Calm"
    errors: float = 1.0  # how many times larger than declared its drift, bias and noise are
    faults: Sequence[InstrumentFault] = ()
    ramps: Mapping[int, float] = field(default_factory=dict)  # each ramping signal's change in a second

    @property
    def plant(self) -> TruePlants:
        return self.stretches[-1].end


class Scenarios:
    """`truth` takes the place of the profile's equations."""

    def __init__(
        self,
        profile: Profile,
        study: Study,
        followers: Mapping[str, str] | None = None,
        truth: Truth | None = None,
    ) -> None:
        lag_s = INPUT_LAG * profile.consequence.horizon if study is Study.STRUCTURE else 0.0
        self.truth = truth = truth or Truth(profile, followers, lag_s)
        self._profile, self._study = truth.profile, study
        self._errors = 2.0 if study is Study.DOUBLED else 1.0
        self._scan_s = max(profile.connection.scan, LONGEST_UPSET * truth.horizon_s / MOST_SCANS)
        self._settling_s = self._time_to_rest()
        self.envelope = Envelope(truth, self._settled(truth.start()))
        self._parameters = [name for name, parameter in profile.model.parameters.items() if parameter.sd]
        if study is Study.STEP and not self._parameters:
            raise InputError("The step study needs a parameter with an `sd`, and the profile has none.")
        if study in (Study.SHIFT, Study.FAILURE, Study.FAULTS) and not upsets.gauges(truth):
            raise InputError(f"The {study} study needs an instrument with `measures`, and there is none.")

    def draw(self, random: np.random.Generator) -> Scenario:
        quiet = self._quiet(random)
        scenario = Scenario(quiet, len(quiet), errors=self._errors)
        if self._study is Study.STEP:
            step = upsets.change_of(self.truth, str(random.choice(self._parameters)), random.choice([-2, 2]))
            return self._upset(random, scenario, [step], AFTER_STEP_S)
        if self._study in (Study.SHIFT, Study.FAILURE, Study.FAULTS):
            scenario = self._spoiled(random, scenario)
        kind = {Study.RESCUE: 1.0, Study.SHIFT: 0.0}.get(self._study, random.random())
        for tries in range(MOST_TRIES * (kind > CALM_SHARE)):
            drawn = upsets.draw_upsets(self.truth, scenario.plant, random)
            wants_trouble = kind > 1 - TROUBLED_SHARE and tries < MOST_TRIES - 5
            if seconds := self._time_to_look(random, scenario, drawn, wants_trouble=wants_trouble):
                upset = self._upset(random, scenario, drawn, seconds)
                if self._is_possible(upset.stretches[-1]):
                    return upset
        return scenario

    def _time_to_rest(self) -> float:
        """Zero for a plant that never rests, such as a batch: it starts from its declared states."""
        truth, seconds = self.truth, 2 * self.truth.horizon_s
        deviates = np.random.default_rng(0).standard_normal((len(truth.sd), 1)) / 2
        deviates[: len(self._profile.model.states)] = 0
        course = truth.run(truth.start(deviates), np.array([0, seconds, 1.5 * seconds]), read=True)
        _, earlier, later = course.readings[..., 0]
        spans = np.array([tag.span for tag in self._profile.tags.values()])
        return seconds if (np.abs(later - earlier) < 0.001 * spans).all() else 0.0

    def _settled(self, plant: TruePlants) -> TruePlants:
        return self.truth.run(plant, np.array([0, self._settling_s])).end if self._settling_s else plant

    def _quiet(self, random: np.random.Generator) -> tuple[Course, ...]:
        """A plant that has been running inside its envelope, at its usual settings or others.

        One that never rests may have been taken far from where it started, and its settings then put back.
        """
        truth, actuators = self.truth, self._profile.actuators
        for tries in range(MOST_TRIES):
            deviates = self._errors * random.standard_normal((len(truth.sd), 1))
            deviates[: len(self._profile.model.states)] *= not self._settling_s
            is_usual = random.random() < 0.5 or tries >= MOST_TRIES / 2
            earlier = {} if is_usual else upsets.any_move(truth, truth.start(), random)
            earlier = {name: value for name, value in earlier.items() if not actuators[name].momentary}
            plant = truth.start(deviates, earlier)
            batch = plant.batch
            batch.slowness[:] = random.uniform(-0.25, 1.25, batch.slowness.shape).clip(0, 1)
            if self._study is Study.STRUCTURE:
                batch.speeds[:] = 2 ** random.uniform(-1, 1, batch.speeds.shape)
            plant, quiet = self._settled(plant), []
            if earlier and not self._settling_s and random.random() < 0.7:
                quiet.append(self._scans(random, plant, random.uniform(*AWAY_FOR) * truth.horizon_s))
                plant = truth.write(quiet[0].end, {name: actuators[name].start for name in earlier})
            quiet.append(self._scans(random, plant, random.uniform(*QUIET_FOR) * truth.horizon_s))
            if all((self.envelope.excess(part) <= 0).all() and self._is_possible(part) for part in quiet):
                return tuple(quiet)
        raise InputError(
            f"None of {MOST_TRIES} plants drawn from the profile stays inside its envelope when left alone. "
            "Check the tags' `initial` values and the model with `plantgate profile lint`."
        )

    def _scans(self, random: np.random.Generator, plant: TruePlants, seconds: float) -> Course:
        """A pulse that ends between two scans is given a time of its own, which is then left out."""
        scans_s = self._scan_s * np.arange(np.clip(int(seconds / self._scan_s), 1, MOST_SCANS) + 1.0)
        ends_s = (plant.batch.ends_s[:, 0] - plant.at_s).clip(0, scans_s[-1])
        times_s = np.union1d(scans_s, ends_s[np.abs(ends_s[:, None] - scans_s).min(axis=1) > 1e-4])
        drift = self._errors * random.standard_normal((len(times_s), self.truth.walks, 1))
        course = self.truth.run(plant, times_s, drift, read=True)
        return Course._make([*(part[np.isin(times_s, scans_s)] for part in course[:-1]), course.end])

    def _is_possible(self, course: Course) -> bool:
        """No trip has acted. A normal draw can make a flow or a level negative, which no plant does."""
        low, high = np.array([tag.bounds for tag in self._profile.tags.values()]).T
        is_negative = (low == 0) & (course.readings[..., 0].min(axis=0) < -0.001 * high)
        is_finite = np.isfinite(course.readings).all() and np.isfinite(course.limits).all()
        return bool(is_finite and not is_negative.any() and not course.trips.any())

    def _spoiled(self, random: np.random.Generator, quiet: Scenario) -> Scenario:
        truth, tags = self.truth, self._profile.tags
        readings = dict(zip(tags, quiet.stretches[-1].readings[-1, :, 0].tolist(), strict=True))
        for _ in range(MOST_TRIES):
            name, plant = str(random.choice(upsets.gauges(truth))), quiet.plant
            shortest_s = SHORTEST_FAULT_SCANS * self._scan_s
            longest_s = max(LONGEST_FAULT * truth.horizon_s, shortest_s)
            seconds = math.exp(random.uniform(*np.log([shortest_s, longest_s])))
            if self._study is Study.SHIFT:
                size = SHIFT * random.choice([-1, 1]) * random.choice([tags[name].span, readings[name]])
                faults, seconds = (
                    [InstrumentFault(name, "shifted", size, name in truth.program.looped)],
                    AFTER_STEP_S,
                )
            elif self._study is Study.FAILURE:
                faults = [upsets.draw_failure(truth, name, random)]
            else:
                faults = upsets.draw_faults(truth, random)
            for fault in (fault for fault in faults if fault.misleads_loop):
                loss, offset = truth.program.sensor_rows(fault.instrument)
                plant = plant.sent(loss, fault.kind == "froze")
                plant = plant.sent(offset, fault.size or readings[fault.instrument])
            since = self._scans(random, plant, seconds)
            # On a plant that is lost already, every move is harmful and no judge is put to the test.
            is_lost = self._study is not Study.SHIFT and (self.envelope.excess(since)[-1] > 0).any()
            if self._is_possible(since) and not is_lost:
                told = " and ".join(fault.words(tags[fault.instrument]) for fault in faults)
                story = f"{told}, then {spoken(since.times_s[-1])} passed"
                return replace(quiet, stretches=(*quiet.stretches, since), story=story, faults=faults)
        return quiet

    def _upset(
        self, random: np.random.Generator, scenario: Scenario, drawn: Sequence[Upset], seconds: float
    ) -> Scenario:
        since = self._scans(random, self._applied(scenario.plant, drawn), seconds)
        ramps = {
            upset.row: upset.change / upset.over_s
            for upset in drawn
            if upset.over_s and upset.row is not None
        }
        story = f"{' and '.join(upset.words for upset in drawn)}, {spoken(since.times_s[-1])} ago"
        story = f"{scenario.story}; {story}" if scenario.faults else story
        return replace(scenario, stretches=(*scenario.stretches, since), story=story, ramps=ramps)

    def _applied(self, plant: TruePlants, drawn: Sequence[Upset]) -> TruePlants:
        for upset in drawn:
            plant = upset.applied(self.truth, plant)
        return plant

    def _time_to_look(
        self, random: np.random.Generator, scenario: Scenario, drawn: list[Upset], *, wants_trouble: bool
    ) -> float:
        """When after the upsets the moves are judged: once they show, and before any trip. Zero if never."""
        horizon_s, plant = self.truth.horizon_s, scenario.plant
        latest_s = max(LONGEST_UPSET * horizon_s, 2 * SHOWN_FOR * self._scan_s)
        without = [self._applied(plant, [other for other in drawn if other is not upset]) for upset in drawn]
        times_s = np.concatenate([[0], np.geomspace(self._scan_s, latest_s, 120)])
        course = self.truth.run(self._applied(plant, drawn).beside(*without), times_s, read=True)
        effects = np.abs(course.readings[..., 1:] - course.readings[..., :1])
        shown_s = [self._shown_s(scenario, upset, times_s, effects[..., i]) for i, upset in enumerate(drawn)]
        soonest_s = max(shown_s) + SHOWN_FOR * self._scan_s
        if wants_trouble:
            is_rescue, recovers = self._study is Study.RESCUE, self.envelope.recover_s[:, 0] > 0
            sides = recovers if is_rescue and recovers.any() else slice(None)
            outside_s = times_s[(self.envelope.excess(course)[:, sides, 0] > 0).any(axis=1)]
            if not outside_s.size:
                return 0.0
            early, late = outside_s[0] * np.array(RESCUE_AT if is_rescue else TROUBLE_AT)
            soonest_s, latest_s = max(early, soonest_s), max(late, 2 * SHOWN_FOR * self._scan_s)
        latest_s = min(latest_s, times_s[~course.trips[..., 0].any(axis=1).cumsum().astype(bool)].max())
        return math.exp(random.uniform(*np.log([soonest_s, latest_s]))) if latest_s > soonest_s else 0.0

    def _shown_s(self, scenario: Scenario, upset: Upset, times_s: Floats, effects: Floats) -> float:
        """When a healthy instrument has first shown this upset. `effects` are [time, tag]."""
        if upset.row is None:
            return 0.0
        spoiled, shown_s = {fault.instrument for fault in scenario.faults}, math.inf
        for row, (name, instrument) in enumerate(self._profile.instruments.items()):
            least = SHOWN_BY * self._errors * instrument.noise_sd * (2 if upset.over_s else 1)
            late_s = (instrument.period or 0.0) + (
                instrument.sampled_at.ago if instrument.sampled_at else 0.0
            )
            if name not in spoiled:
                shown_s = min(shown_s, times_s[effects[:, row] > least].min(initial=math.inf) + late_s)
        if upset.over_s:
            model = self._profile.model
            drift = self._errors * list(model.disturbances.values())[upset.row].drift / model.unit_s**0.5
            outruns_s = (SHOWN_BY * drift * upset.over_s / upset.change) ** 2
            shown_s = max(shown_s, outruns_s, SHORTEST_RAMP * self.truth.horizon_s)
        return shown_s
