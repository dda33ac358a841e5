"""All that the gate is given of a scenario: its instruments' late, noisy and perhaps faulty readings."""

import math
from collections.abc import Iterator

import numpy as np
from scipy.signal import lfilter

from console.engineering.campaign.truth.interpreter import Floats
from console.engineering.campaign.truth.plants import Truth
from console.engineering.campaign.truth.scenarios import Scenario
from plant_adapters.interface import Quality, Sample, Scan
from profiles.schema.tags import Instrument

# In scans. With the sensor's own lag, a reading that comes over a link trails the plant by up to one.
SENSOR_LAG, LONGEST_LINK_DELAY = 0.25, 0.75
DROP_OUT = slice(5, 20)  # the scans after a shift that are bad


class Readout:
    """Half of all plants are read over a link, and the rest from a file."""

    def __init__(self, truth: Truth, scenario: Scenario, random: np.random.Generator) -> None:
        self._truth, self._profile, self._scenario = truth, truth.profile, scenario
        self._seed = int(random.integers(2**63))
        self.is_live = bool(random.random() < 0.5)
        self._link_delay = random.uniform(0, LONGEST_LINK_DELAY) * self.is_live
        first, *rest = stretches = scenario.stretches
        self._scan_s = float(first.times_s[1])
        # What happens as a stretch begins shows first in the scan after it.
        self._true = np.concatenate([first.readings, *(course.readings[1:] for course in rest)])[..., 0]
        self._times_s: list[float] = (self._scan_s * np.arange(len(self._true))).tolist()
        self._lengths = [len(course.times_s) - (course is not first) for course in stretches]
        self._pulses_s = {
            name: self._times_s[sum(self._lengths[:-1]) - 1]
            for name, actuator in self._profile.actuators.items()
            if actuator.momentary and rest and rest[-1].readings[0, list(self._profile.tags).index(name), 0]
        }

    def scans(self) -> Iterator[tuple[Scan, list[str]]]:
        """Each scan, with the momentary commands that the station itself sends just after it."""
        random = np.random.default_rng(self._seed)
        columns = [
            self._instrument(name, self._true[:, row], random)
            if name in self._profile.instruments
            else self._demands(name, row)
            for row, name in enumerate(self._profile.tags)
        ]
        for count, (at_s, *samples) in enumerate(zip(self._times_s, *columns, strict=True)):
            pulses = [name for name, sent_s in self._pulses_s.items() if self.is_live and sent_s == at_s]
            yield Scan(at_s, samples, heartbeat=float(count)), pulses

    def _demands(self, name: str, row: int) -> list[Sample]:
        """An actuator's node holds what was written, however far the valve has got."""
        demands = [self._truth.demand(course.end, name) for course in self._scenario.stretches]
        values = np.repeat(demands, self._lengths)
        if name in self._pulses_s:
            values = self._true[:, row].copy()
            values[-self._lengths[-1]] = 1.0  # however short, it is seen once
        return [Sample(name, *sample) for sample in zip(values.tolist(), self._times_s, strict=True)]

    def _instrument(self, name: str, true: Floats, random: np.random.Generator) -> list[Sample]:
        instrument, onset = self._profile.instruments[name], sum(self._lengths[: self._scenario.quiet])
        values = true.copy() if instrument.choices else self._sensed(instrument, true, random)
        for fault in (fault for fault in self._scenario.faults if fault.instrument == name):
            match fault.kind:
                case "shifted":
                    values[onset:] += fault.size
                case "spiked":
                    values[-1] += fault.size
                case "froze":
                    values[onset:] = values[onset - 1]
                case "went bad":
                    values[onset:] = np.nan
                case "dropped out":
                    values[onset:][DROP_OUT] = np.nan
        shown = zip(self._times_s, values.clip(*instrument.bounds).tolist(), strict=True)
        samples = [
            Sample(name, None, at_s, Quality.BAD)
            if math.isnan(value)
            else Sample(name, value, at_s, sampled_s=at_s if instrument.timed_within else None)
            for at_s, value in shown
        ]
        return self._analysed(instrument, samples) if instrument.period or instrument.sampled_at else samples

    def _sensed(self, instrument: Instrument, true: Floats, random: np.random.Generator) -> Floats:
        scans, lag_s = np.arange(len(true)), self._profile.simulation.sensor_lag
        lag = SENSOR_LAG if lag_s is None else lag_s / self._scan_s
        if instrument.timed_within:
            true = np.interp(scans - instrument.timed_within / self._scan_s, scans, true)
        elif instrument.measures:
            kept = math.exp(-1 / lag) if lag else 0.0
            true = true[0] + lfilter([1 - kept], [1, -kept], true - true[0])
            true = np.interp(scans - self._link_delay, scans, true)
        noise = instrument.noise_sd * random.standard_normal(len(true))
        return np.asarray(true + self._scenario.errors * (instrument.bias * random.normal() + noise))

    def _analysed(self, instrument: Instrument, samples: list[Sample]) -> list[Sample]:
        """A sample is taken each period and shown once analysed. The first stands for those before it."""
        late_s = instrument.sampled_at.ago if instrument.sampled_at else 0.0
        period, late = (round(s / self._scan_s) for s in (instrument.period or late_s, late_s))
        results = []
        for count, at_s in enumerate(self._times_s):
            age = count % max(period, 1)
            taken = count - age - late
            sampled_s = taken * self._scan_s if late else None
            results.append(samples[max(taken, 0)]._replace(at_s=at_s, is_new=not age, sampled_s=sampled_s))
        return results
