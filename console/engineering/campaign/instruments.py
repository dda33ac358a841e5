"""All that the gate is given of a scenario: its instruments' noisy readings."""

from collections.abc import Iterator

import numpy as np

from console.engineering.campaign.scenarios import Scenario, Scenarios
from console.engineering.campaign.studies import Study
from console.engineering.campaign.truth import Course
from plant_adapters.interface import Quality, Sample, Scan
from profiles.errors import InputError
from simulators.plant.sensors import Sensors
from simulators.twin.rollout import Floats

SHIFT = 0.1


class Readout:
    """`story` tells of the instrument that the study spoils when the event comes, if any."""

    def __init__(
        self, scenarios: Scenarios, scenario: Scenario, study: Study, random: np.random.Generator
    ) -> None:
        self._profile = profile = scenarios.truth.profile
        self._equations, self._scenario, self._random = scenarios.truth.equations, scenario, random
        self._errors = scenarios.errors
        self._rows = {name: row for row, name in enumerate(profile.instruments)}
        self._spoiled, self._fault, self._shift, self.story = "", "", 0.0, ""
        if study not in (Study.SHIFT, Study.FAILURE):
            return
        gauges = [name for name in self._equations.measured if not profile.instruments[name].choices]
        if not gauges:
            raise InputError(f"The {study} study needs an instrument with `measures`, and there is none.")
        self._spoiled = name = str(random.choice(gauges))
        instrument = profile.instruments[name]
        if study is Study.SHIFT:
            reading = self._true(scenario.since)[0, self._rows[name]]
            self._shift = SHIFT * random.choice([-1, 1]) * random.choice([instrument.span, reading])
            self.story = f"{name} shifted by {instrument.show(self._shift)}"
        else:
            self._fault = "froze" if instrument.frozen_after and random.random() < 0.5 else "went bad"
            self.story = f"{name} {self._fault}"

    def scans(self) -> Iterator[Scan]:
        quiet, since = self._scenario.quiet, self._scenario.since
        before, after = self._true(quiet), self._true(since)[1:]
        if self._shift:
            after[:, self._rows[self._spoiled]] += self._shift
        sensors = Sensors(self._profile, before[0], self._errors, self._random)
        event_s = float(quiet.times_s[-1])
        stamps_s: dict[str, float] = {}
        last_good = 0.0
        for course, true, start_s in ((quiet, before, 0.0), (since, after, event_s)):
            tags = zip(self._equations.tags, course.end.tags.tolist(), strict=True)
            settings = [(name, value) for name, value in tags if name in self._profile.actuators]
            for at_s, row in zip((start_s + course.times_s[-len(true) :]).tolist(), true, strict=True):
                samples = [Sample(name, value, at_s) for name, value in settings]
                for name, (value, stamp_s, _, sampled_s) in sensors.scan(row, at_s).items():
                    is_new, stamps_s[name] = stamps_s.get(name) != stamp_s, stamp_s
                    sample = Sample(name, value, at_s, Quality.GOOD, is_new, sampled_s)
                    if name == self._spoiled and at_s <= event_s:
                        last_good = value
                    elif name == self._spoiled and self._fault:
                        bad = sample._replace(value=None, quality=Quality.BAD)
                        sample = sample._replace(value=last_good) if self._fault == "froze" else bad
                    samples.append(sample)
                yield Scan(at_s, samples)

    def _true(self, course: Course) -> Floats:
        """[scan, instrument], with any noise beyond what the profile declares."""
        equations, instruments = self._equations, self._profile.instruments
        true = np.empty((len(course.times_s), len(instruments)))
        for name, value in zip(equations.tags, course.end.tags, strict=True):
            if name in instruments:
                true[:, self._rows[name]] = value
        extra = np.sqrt(self._errors**2 - 1) * np.array([instruments[n].noise_sd for n in equations.measured])
        readings = course.outputs[:, equations.readings]
        noise = extra * self._random.standard_normal(readings.shape)
        true[:, [self._rows[name] for name in equations.measured]] = readings + noise
        return true
