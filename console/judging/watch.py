"""Turns the stream of scans into snapshots: health, the estimate, hazards and travel."""

import math
from collections.abc import Iterable, Mapping
from itertools import groupby
from operator import itemgetter

from console.judging.conditions import ConditionTracker
from console.judging.travel import TravelLog
from console.records.snapshot import HazardState, Move, Snapshot
from plant_adapters.health import HealthMonitor
from plant_adapters.interface import Sample, Scan
from plant_adapters.readings import Reading
from profiles.references import rules_of
from profiles.rules import Values
from profiles.schema.profile import Profile
from simulators.twin.estimator import Estimator, Measurement
from simulators.twin.model import Model


class Watch:
    """Not thread-safe: one owner feeds it and takes its snapshots."""

    def __init__(self, profile: Profile, model: Model, *, live: bool = True) -> None:
        self._profile, self._live = profile, live
        self.health = HealthMonitor(profile, live=live)
        self._estimator = Estimator(model, profile.connection.scan if live else 0.0)
        self._travel = TravelLog(profile)
        self._hazards = {
            name: (
                ConditionTracker(hazard),
                {c: ConditionTracker(cause) for c, cause in hazard.causes.items()},
            )
            for name, hazard in profile.hazards.items()
        }
        self.hazards = {name: HazardState(active=None) for name in profile.hazards}  # as last seen
        self._measured = model.instruments
        self._pulse_ends_s: dict[str, float] = {}
        self._used_until_s: dict[str, float] = {}
        self._unused: dict[str, Sample] = {}
        self._inputs: dict[str, float | None] = {}
        self._observed_s = -math.inf
        self.tags = tuple(
            dict.fromkeys(
                (
                    *(name for _, rule in rules_of(profile) for name in rule.names),
                    *(name for action in profile.actions.values() for name in action.evidence),
                    *model.instruments,
                    *profile.inputs.values(),
                    *profile.actuators,
                )
            )
        )

    def feed(self, scan: Scan) -> None:
        self.health.update(scan)
        readings = {name: self.health.reading(name, scan.at_s) for name in self.tags}
        values = {name: reading.trusted for name, reading in readings.items()}
        latest = {sample.tag: sample for sample in scan.samples if sample.tag in readings}
        self._follow_hazards(scan.at_s, values)
        for name in self._profile.actuators:
            if name in latest and (value := values[name]) is not None:
                self._travel.record(name, latest[name].at_s, value)
        self._take_inputs(scan.at_s, values, latest)
        self._retract(readings)
        # A result is new only once: it may be read again in the same scan, or come before it can be trusted.
        self._unused |= {s.tag: s for s in scan.samples if s.is_new and s.tag in readings}
        trusted = (name for name in self._measured if values[name] is not None)
        usable = [
            name for name in trusted if name in self._unused and self._unused[name].value == values[name]
        ]
        self._observe(scan.at_s, [self._measurement(self._unused.pop(n), readings[n]) for n in usable])

    def remember(self, actuator: str, at_s: float, value: float) -> None:
        """Where an actuator stood before this watch began."""
        self._travel.record(actuator, at_s, value)

    def remember_hazard(self, name: str) -> None:
        """A hazard that was active before this watch began."""
        if name in self._hazards:
            self._hazards[name][0].was_active = True

    def pulse(self, actuator: str, at_s: float) -> None:
        """A momentary command was sent. It resets between scans, so the readings may never show it."""
        declared = self._profile.actuators[actuator]
        if declared.drives and self._inputs:
            self._pulse_ends_s[declared.drives] = at_s + declared.pulse
            self._inputs = {**self._inputs, declared.drives: 1.0}
            self._observe(at_s, [])

    def snapshot(
        self,
        now_s: float,
        *,
        also: Iterable[str] = (),
        held: Mapping[str, float] | None = None,
        astray: Mapping[str, float] | None = None,
        failed_moves: Iterable[Move] = (),
        synthetic: bool = False,
    ) -> Snapshot:
        names = (*self.tags, *(name for name in also if name in self._profile.tags))
        readings = {name: self.health.reading(name, now_s) for name in names}
        values = {name: reading.trusted for name, reading in readings.items()}
        self._follow_hazards(now_s, values)
        self._retract(readings)
        try:
            estimate, no_estimate = self._estimator.estimate(max(now_s, self._observed_s)), ""
        except (ArithmeticError, ValueError) as error:
            estimate, no_estimate = None, str(error)
        return Snapshot(
            at_s=now_s,
            readings=readings,
            hazards=self.hazards,
            estimate=estimate,
            no_estimate=no_estimate,
            origins=self._travel.origins(now_s),
            held=dict(held or {}),
            astray=dict(astray or {}),
            failed_moves=tuple(failed_moves),
            synthetic=synthetic,
        )

    def _follow_hazards(self, at_s: float, values: Values) -> None:
        for name, (hazard, trackers) in self._hazards.items():
            active, last = hazard.update(at_s, values), self.hazards[name]
            causes = {cause: tracker.update(at_s, values) for cause, tracker in trackers.items()}
            if (active, causes, hazard.was_active) != (last.active, last.causes, last.was_active):
                state = HazardState(active=active, causes=causes, was_active=hazard.was_active)
                self.hazards = {**self.hazards, name: state}

    def _take_inputs(self, at_s: float, values: Values, latest: Mapping[str, Sample]) -> None:
        """Tell the estimator of each change of input, at the time that it happened."""
        changes = []
        for name, tag in self._profile.inputs.items():
            value, changed_s = values[tag], latest[tag].at_s if tag in latest else at_s
            if name in self._pulse_ends_s:
                if at_s < self._pulse_ends_s[name]:
                    continue
                value, changed_s = 0.0, self._pulse_ends_s.pop(name)
            if name not in self._inputs or self._inputs[name] != value:
                changes.append((min(changed_s, at_s), name, value))
        if not self._inputs:
            self._inputs = {name: value for _, name, value in changes}
            return
        for changed_s, together in groupby(sorted(changes), key=itemgetter(0)):
            self._inputs = self._inputs | {name: value for _, name, value in together}
            if changed_s < at_s:
                self._observe(changed_s, [])

    def _observe(self, at_s: float, measurements: list[Measurement]) -> None:
        self._observed_s = max(at_s, self._observed_s)
        self._estimator.observe(self._observed_s, self._inputs, measurements)

    def _measurement(self, sample: Sample, reading: Reading) -> Measurement:
        self._used_until_s[sample.tag] = sample.at_s
        late = self._profile.instruments[sample.tag].sampled_at
        usual_s = sample.at_s - (late.ago if late else 0.0)
        taken_s = usual_s if sample.sampled_s is None else min(sample.sampled_s, sample.at_s)
        is_timed = sample.sampled_s is not None or not self._live  # a file's rows have their own times
        return Measurement(sample.tag, reading.value or 0.0, taken_s, is_timed)

    def _retract(self, readings: Mapping[str, Reading]) -> None:
        """Take back samples that were used before their instrument was found out."""
        for name, used_s in list(self._used_until_s.items()):
            reading = readings[name]
            if reading.problem and reading.since_s is not None and reading.since_s < used_s:
                self._estimator.retract(name, reading.since_s)
                del self._used_until_s[name]
