"""Feeds the estimator from scans: healthy new samples, and each input from the moment that it changed."""

import json
import math
from collections.abc import Mapping
from itertools import groupby
from operator import itemgetter

from plant_adapters.interface import Sample, Scan
from plant_adapters.readings import Reading
from profiles.dependencies import read_directly
from profiles.rules import Values
from profiles.schema.profile import Profile
from simulators.twin.estimate import Doubt, Estimate
from simulators.twin.estimator import Estimator, Measurement, storage
from simulators.twin.model import Model

# The keys of a tag that say nothing of how its values are to be read.
_WORDS = {"description", "normal", "column", "writable_when"}

JUST_BEFORE_S = 1e-4


class Estimation:
    """Its state follows from the calls made to it, in order, and from nothing else. One thread at a time."""

    def __init__(self, profile: Profile, model: Model, *, live: bool = True) -> None:
        self._profile, self._model, self._live = profile, model, live
        self._link_scan_s = profile.connection.scan if live else 0.0
        self._estimator = Estimator(model, self._link_scan_s)
        self._gauges = self._estimator.layout.gauges
        # A learnt model reads an input directly only if the history showed its effect in the same sample.
        self._direct = read_directly(profile) if profile.experience else set()
        self.tags = (*model.instruments, *profile.inputs.values())  # those whose readings it needs
        self.memory_s = self._estimator.memory_s  # how far back a new one should start
        self.fed_until_s = -math.inf
        self._used_until_s: dict[str, float] = {}
        self._unused: dict[str, tuple[float | None, float, float | None]] = {}  # value, arrival, sampling
        self._inputs: dict[str, float | None] = {}

    def feed(self, scan: Scan, readings: Mapping[str, Reading]) -> None:
        """`readings` are the tags' values and health once the scan has been taken in."""
        values = {name: readings[name].trusted for name in self.tags}
        self._take_inputs(scan.at_s, values, {s.tag: s for s in scan.samples if s.tag in values})
        self._retract(readings)
        # A result is new only once: it may be read again in the same scan, or come before it can be trusted.
        new = (sample for sample in scan.samples if sample.is_new and sample.tag in values)
        self._unused |= {sample.tag: (sample.value, sample.at_s, sample.sampled_s) for sample in new}
        trusted = (name for name in self._gauges if values[name] is not None)
        usable = [name for name in trusted if name in self._unused and self._unused[name][0] == values[name]]
        self._observe(scan.at_s, [self._measurement(name, *self._unused.pop(name)) for name in usable])

    def catch_up(self, now_s: float) -> None:
        """Call it before feeding old scans. The further they are from `now_s`, the more they are averaged."""
        self._estimator.catch_up(now_s)

    def pulse(self, actuator: str, at_s: float) -> None:
        """A momentary command was sent. It resets between scans, so the readings may never show it."""
        if drives := self._profile.actuators[actuator].drives:
            self._estimator.pulse(drives, at_s)

    def doubts(self) -> tuple[Doubt, ...]:
        """The open ones, oldest first. One that evidence has ended is no longer among them."""
        return self._estimator.doubts()

    def recall(self, doubt: Doubt) -> None:
        """A doubt from before. It counts once, even if the scans that are fed hold the same jump."""
        self._estimator.recall(doubt)

    def resolve(self, instrument: str, at_s: float) -> None:
        """A person has checked this instrument, which ends the doubts raised about it until then."""
        self._estimator.resolve(instrument, at_s)

    def estimate(self, now_s: float, readings: Mapping[str, Reading]) -> Estimate:
        """Raises ArithmeticError or ValueError, with the reason, if there is none."""
        frozen = [name for name in self._gauges if readings[name].problem == "INSTRUMENT_FROZEN"]
        return self._estimator.estimate(now_s, frozen)

    def save(self) -> bytes:
        own = self.fed_until_s, self._used_until_s, self._unused, self._inputs
        return storage.dumps((self._estimator.state(), *own), self._key())

    def restore(self, data: bytes) -> bool:
        """Go on from what was saved, with the scans after `fed_until_s`.

        False, with nothing changed, if it is damaged or was saved for another model, tags or code.
        """
        if (stored := storage.loads(data, self._key())) is None:
            return False
        state, self.fed_until_s, self._used_until_s, self._unused, self._inputs = stored
        self._estimator = Estimator(self._model, self._link_scan_s, state)
        return True

    def _key(self) -> str:
        """All that the estimator's state depends on."""
        profile = self._profile
        tags = {name: profile.tags[name].model_dump(mode="json", exclude=_WORDS) for name in self.tags}
        limits = [limit.model_dump(mode="json", include={"of"}) for limit in profile.envelope.values()]
        timing = profile.horizons_s, profile.connection.scan, self._live
        return json.dumps(
            [profile.model.model_dump(mode="json"), self._model.variables, tags, limits, timing]
        )

    def _take_inputs(self, at_s: float, values: Values, latest: Mapping[str, Sample]) -> None:
        """Tell the estimator of each change of input, at the time that it happened."""
        changes = [
            (
                (min(latest[tag].at_s, at_s) if tag in latest and tag not in self._gauges else at_s)
                - JUST_BEFORE_S * (name in self._direct),
                name,
                values[tag],
            )
            for name, tag in self._profile.inputs.items()
            if name not in self._inputs or self._inputs[name] != values[tag]
        ]
        if not self._inputs:
            self._inputs = {name: value for _, name, value in changes}
            return
        for changed_s, together in groupby(sorted(changes), key=itemgetter(0)):
            self._inputs = self._inputs | {name: value for _, name, value in together}
            if changed_s < at_s:
                self._observe(changed_s, [])

    def _observe(self, at_s: float, measurements: list[Measurement]) -> None:
        self.fed_until_s = max(at_s, self.fed_until_s)
        self._estimator.observe(self.fed_until_s, self._inputs, measurements)

    def _measurement(
        self, name: str, value: float | None, at_s: float, sampled_s: float | None
    ) -> Measurement:
        self._used_until_s[name] = at_s
        late = self._profile.instruments[name].sampled_at
        taken_s = at_s - (late.ago if late else 0.0) if sampled_s is None else min(sampled_s, at_s)
        is_timed = sampled_s is not None or not self._live  # a file's rows have their own times
        return Measurement(name, value or 0.0, taken_s, is_timed)

    def _retract(self, readings: Mapping[str, Reading]) -> None:
        """Take back samples that were used before their instrument was found out."""
        for name, used_s in list(self._used_until_s.items()):
            reading = readings[name]
            if reading.problem and reading.since_s is not None and reading.since_s < used_s:
                self._estimator.retract(name, reading.since_s)
                del self._used_until_s[name]
