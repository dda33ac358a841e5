"""Feeds the estimator from scans: healthy new samples, and each input from the moment that it changed."""

import math
from collections.abc import Mapping
from itertools import groupby
from operator import itemgetter

from plant_adapters.interface import Sample, Scan
from plant_adapters.readings import Reading
from profiles.rules import Values
from profiles.schema.profile import Profile
from simulators.twin.estimate import Doubt, Estimate
from simulators.twin.estimator import Estimator, Measurement
from simulators.twin.model import Model


class Estimation:
    """Its state follows from the calls made to it, in order, and from nothing else. One thread at a time."""

    def __init__(self, profile: Profile, model: Model, *, live: bool = True) -> None:
        self._profile, self._live = profile, live
        self._estimator = Estimator(model, profile.connection.scan if live else 0.0)
        self._measured = model.instruments
        self.tags = (*model.instruments, *profile.inputs.values())  # those whose readings it needs
        self._pulse_ends_s: dict[str, float] = {}
        self._used_until_s: dict[str, float] = {}
        self._unused: dict[str, Sample] = {}
        self._inputs: dict[str, float | None] = {}
        self._observed_s = -math.inf
        self.memory_s = self._estimator.memory_s
        self._recalled: list[Doubt] = []

    @property
    def fed_until_s(self) -> float:
        return self._observed_s

    def doubts(self) -> tuple[Doubt, ...]:
        return tuple(self._recalled)

    def recall(self, doubt: Doubt) -> None:
        self._recalled += [] if doubt in self._recalled else [doubt]

    def resolve(self, instrument: str, at_s: float) -> None:
        self._recalled = [d for d in self._recalled if d.instrument != instrument or d.at_s > at_s]

    def catch_up(self, now_s: float) -> None:
        """This filter takes old readings like any others."""

    def save(self) -> bytes:
        """This filter cannot be saved."""
        return b""

    def restore(self, data: bytes) -> bool:
        return False

    def feed(self, scan: Scan, readings: Mapping[str, Reading]) -> None:
        """`readings` are the tags' values and health once the scan has been taken in."""
        values = {name: reading.trusted for name, reading in readings.items()}
        latest = {sample.tag: sample for sample in scan.samples if sample.tag in readings}
        self._take_inputs(scan.at_s, values, latest)
        self._retract(readings)
        # A result is new only once: it may be read again in the same scan, or come before it can be trusted.
        self._unused |= {s.tag: s for s in scan.samples if s.is_new and s.tag in readings}
        trusted = (name for name in self._measured if values[name] is not None)
        usable = [
            name for name in trusted if name in self._unused and self._unused[name].value == values[name]
        ]
        self._observe(scan.at_s, [self._measurement(self._unused.pop(n), readings[n]) for n in usable])

    def pulse(self, actuator: str, at_s: float) -> None:
        """A momentary command was sent. It resets between scans, so the readings may never show it."""
        declared = self._profile.actuators[actuator]
        if declared.drives and self._inputs:
            self._pulse_ends_s[declared.drives] = at_s + declared.pulse
            self._inputs = {**self._inputs, declared.drives: 1.0}
            self._observe(at_s, [])

    def estimate(self, now_s: float, readings: Mapping[str, Reading]) -> Estimate:
        """Raises ArithmeticError or ValueError, with the reason, if there is none."""
        self._retract(readings)
        return self._estimator.estimate(max(now_s, self._observed_s))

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
