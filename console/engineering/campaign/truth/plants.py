"""True plants: how they start, what can be done to them, and how they then run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from console.engineering.campaign.truth.integration import (
    SAME_TIME_S,
    Batch,
    System,
    integrate,
)
from console.engineering.campaign.truth.interpreter import Floats, Indices
from console.engineering.campaign.truth.program import RegisterProgram
from profiles.schema.profile import Profile

SHORTEST_STEP, LONGEST_STEP = 1e-6, 0.02  # shares of the horizon
DELAYS_REMEMBERED = 4  # times their present length, since a delay may grow


@dataclass(frozen=True)
class TruePlants:
    """One or more true plants at one moment. No method changes them."""

    at_s: float
    batch: Batch
    record_s: Floats  # the times of `batch.sources`

    def __len__(self) -> int:
        return int(self.batch.states.shape[-1])

    def take(self, which: Sequence[int] | Indices) -> "TruePlants":
        return replace(self, batch=Batch(*(np.take(part, which, axis=-1) for part in self.batch)))

    def copy(self) -> "TruePlants":
        return self.take(np.arange(len(self)))

    def beside(self, *others: "TruePlants") -> "TruePlants":
        """All must have come from the same plants, with no time passing."""
        parts = zip(self.batch, *(other.batch for other in others), strict=True)
        return replace(self, batch=Batch(*(np.concatenate(part, axis=-1) for part in parts)))

    def scheduled(self, row: int) -> Floats:
        """Where a signal's schedule has brought it, drift aside."""
        b = self.batch
        length_s = b.ends_s[row] - b.begins_s[row]
        done = np.clip((self.at_s - b.begins_s[row]) / np.maximum(length_s, SAME_TIME_S), 0, 1)
        done = np.where(self.at_s + SAME_TIME_S >= b.ends_s[row], 1.0, done)
        return np.asarray(b.after[row] + (1 - done) * (b.before[row] - b.after[row]))

    def sent(
        self, row: int, to: ArrayLike, over_s: ArrayLike = 0.0, after_s: ArrayLike = 0.0
    ) -> "TruePlants":
        """With a signal on its way to a new value: a ramp, or a step if it takes no time."""
        changed = self.copy()
        b = changed.batch
        b.before[row], b.after[row] = self.scheduled(row), to
        b.begins_s[row] = np.add(self.at_s, after_s)
        b.ends_s[row] = np.add(b.begins_s[row], over_s)
        return changed


class Course(NamedTuple):
    """A plant that diverged has NaN from then on."""

    times_s: Floats
    limits: Floats  # [time, limit, plant]
    applies: Floats
    readings: Floats  # [time, tag, plant], as perfect instruments would show them; empty unless asked for
    trips: Floats  # [time, trip, plant]: 1 while it acts
    end: TruePlants


class Truth:
    def __init__(
        self, profile: Profile, followers: Mapping[str, str] | None = None, lag_s: float = 0.0
    ) -> None:
        self.profile = profile
        self.program = program = RegisterProgram(profile, followers or {}, lag_s)
        self.horizon_s = max(profile.horizons_s)
        model = profile.model
        self._quantities = quantities = list(model.quantities.values())
        # States and constants, in the order of `model.quantities`.
        self.sd = np.array([quantity.sd for quantity in quantities])
        self._values = np.array([quantity.value for quantity in quantities])
        self._low = np.array([-np.inf if q.min is None else q.min for q in quantities])
        self._high = np.array([np.inf if q.max is None else q.max for q in quantities])
        drifts = {program.symbols[n]: getattr(q, "drift", 0.0) for n, q in model.quantities.items()}
        drifting = [register for register, drift in drifts.items() if drift]
        self._drift = np.array([drifts[register] for register in drifting]) / model.unit_s**0.5
        self._system = self._assembled(drifting)

    def _assembled(self, drifting: list[int]) -> System:
        profile, program, states = self.profile, self.program, len(self.profile.model.states)
        trips = profile.simulation.trips.values()
        settings = [(i, program.symbols[n], to) for i, trip in enumerate(trips) for n, to in trip.set.items()]
        unbounded = np.full(program.signals - len(program.constants), np.inf)
        # Step control cannot see a pulse that comes out of a delay between two of its stages.
        pulses_s = [a.pulse / 2 for a in profile.actuators.values() if a.momentary and len(program.delays)]
        return System(
            program.code,
            program.for_rates,
            np.array(program.rates, np.int64),
            program.delays,
            np.array(list(zip(program.trips, program.resets, strict=True)), np.int64).reshape(-1, 2),
            np.array([setting[:2] for setting in settings], np.int64).reshape(-1, 2),
            np.array([setting[2] for setting in settings], np.float64),
            np.array(drifting, np.int64),
            np.concatenate([self._low[states:], -unbounded]),
            np.concatenate([self._high[states:], unbounded]),
            SHORTEST_STEP * min(profile.horizons_s),
            min([LONGEST_STEP * self.horizon_s, *pulses_s]),
        )

    def start(self, deviates: Floats | None = None, tags: Mapping[str, float] | None = None) -> TruePlants:
        """At time zero, with delays at rest. `deviates` are in standard deviations: [quantity, plant]."""
        program, count = self.program, len(self.profile.model.states)
        deviates = np.zeros((len(self.sd), 1)) if deviates is None else deviates
        values = np.clip(self._values + self.sd * deviates.T, self._low, self._high).T
        settings = {name: self.profile.tags[name].start for name in program.tags} | dict(tags or {})
        signals = np.zeros((program.signals, values.shape[1]))
        signals[: len(program.constants)] = values[count:]
        for name, value in settings.items():
            signals[program.tag_rows[name]] = value
        states = np.vstack([values[:count], signals[[program.tag_rows[name] for name in program.lagged]]])
        none = np.zeros_like(signals)
        trips = np.zeros((len(program.trips), values.shape[1]))
        record = np.zeros((0, len(program.delays), values.shape[1]))
        batch = Batch(states, np.ones_like(states), signals, signals, none, none, none, none, trips, record)
        return TruePlants(0.0, batch, np.zeros(0)).copy()

    def demand(self, plants: TruePlants, tag: str) -> float:
        """What was last written to the first plant's tag, wherever its actuator has got to."""
        return float(plants.batch.after[self.program.tag_rows[tag], 0])

    def write(self, plants: TruePlants, values: Mapping[str, float]) -> TruePlants:
        """A valve ramps, a switch goes over when its time is up, and a pulse resets itself."""
        for name, value in values.items():
            row, actuator = self.program.tag_rows[name], self.profile.actuators.get(name)
            stroke_s = plants.batch.slowness[row] * (actuator.readback.within if actuator else 0.0)
            if actuator and actuator.momentary:
                plants = plants.sent(row, 1.0).sent(row, 0.0, after_s=actuator.pulse) if value else plants
            elif self.profile.tags[name].choices:
                plants = plants.sent(row, value, after_s=stroke_s)
            else:
                plants = plants.sent(row, value, over_s=stroke_s)
        return plants

    @property
    def walks(self) -> int:
        """How many states and disturbances drift."""
        return len(self._drift)

    def run(
        self, plants: TruePlants, after_s: Floats, deviates: Floats | None = None, *, read: bool = False
    ) -> Course:
        """Through these times from now, drifting while `deviates` last: [interval, walk, plant]."""
        program, system, batch = self.program, self._system, plants.copy().batch
        kicks = np.zeros((0, self.walks, len(plants)))
        if deviates is not None:
            roots = np.sqrt(np.diff(after_s))[: len(deviates), None, None]
            kicks = np.broadcast_to(deviates[: len(roots)], (len(roots), *kicks.shape[1:])) * roots
            kicks = np.ascontiguousarray(kicks * self._drift[:, None])
        registers = np.zeros((program.size, len(plants)))
        registers[list(program.literals.values())] = np.array(list(program.literals))[:, None]
        is_moving = ((batch.before != batch.after) & (batch.ends_s > plants.at_s)).any(axis=1)
        disturbed = np.concatenate([system.drifting, system.forced[:, 1]]) - program.states
        is_moving[disturbed[disturbed >= 0]] = True
        wanted = np.array([*program.limits, *program.applies, *(program.readings if read else ())], np.int64)
        times_s = plants.at_s + after_s
        out, record_s, record = integrate(
            system, batch, registers, np.flatnonzero(is_moving), times_s, kicks, wanted, plants.record_s
        )
        longest_s = np.nan_to_num(registers[program.delays[:, 1]]).max(initial=0.0)
        first = max(int(np.searchsorted(record_s, times_s[-1] - DELAYS_REMEMBERED * longest_s)) - 1, 0)
        end = TruePlants(float(times_s[-1]), batch._replace(sources=record[first:]), record_s[first:].copy())
        count = len(program.limits)
        limits, applies, readings, trips = np.split(out, [count, 2 * count, len(wanted)], axis=1)
        return Course(after_s, limits, applies, readings, trips, end)
