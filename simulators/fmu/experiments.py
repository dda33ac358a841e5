"""Designs runs of an FMU: random steps over its inputs' ranges, shortened where they go far past a limit.

A surrogate has to be right near the limits. Fitting it also to a runaway or an empty tank would spoil that.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from profiles.errors import InputError
from profiles.expressions import Expression
from profiles.rules import evaluate
from simulators.fmu.bound import STEPS_IN_HORIZON, BoundFmu, Leg, Legs
from simulators.twin.rollout import Floats

Settings = dict[str, float]
HORIZONS_IN_A_RUN = 12
# An excess is the distance past a limit, as a share of the room inside it: -1 in the middle, 0 on the limit.
FAR_OUT, WELL_INSIDE = 0.25, -0.2
HOLDS, HOLD_ODDS = (0.15, 0.4, 1.0, 2.5), (0.15, 0.2, 0.55, 0.1)  # in horizons
SHARES = (1.0, 0.7, 0.45, 0.25, 0.1)  # of a step, tried in turn
MEASURED_INPUT_SWING = 0.1  # of its range, each way, unless it has a `normal` band
SCOUTS = 40
BISECTIONS = 6


class FmuRun(NamedTuple):
    """From rest, with a row of outputs after each step."""

    legs: Legs
    outputs: Floats  # [step, output]

    def until(self, leg: int) -> "FmuRun":
        return FmuRun(self.legs[:leg], self.outputs[: sum(own.steps for own in self.legs[:leg])])

    def inputs(self, name: str) -> Floats:
        """[step]: the value that held during it."""
        return np.repeat([leg.settings[name] for leg in self.legs], [leg.steps for leg in self.legs])


class Probe(NamedTuple):
    """A move at the end of a run, held for a horizon."""

    settings: Settings
    excess: float
    outputs: Floats


class Experiments:
    def __init__(self, fmu: BoundFmu, seed: int = 0) -> None:
        self.fmu, self._profile, self._random = fmu, fmu.profile, np.random.default_rng(seed)
        self.step_s = fmu.horizon_s / STEPS_IN_HORIZON
        self._ranges = {name: self._range(name) for name in fmu.inputs}
        self._settle(fmu.calm)
        self._rooms = {name: self._room(name) for name in self._profile.envelope}
        if self.excess(self._at_home.outputs, self.home).max() > WELL_INSIDE:
            self._settle(self._most_central())

    def run(self, begun: FmuRun | None = None, horizons: float = HORIZONS_IN_A_RUN) -> FmuRun:
        """It ends early if no step keeps it near the envelope."""
        run = begun or self._at_home
        while len(run.outputs) < horizons * STEPS_IN_HORIZON:
            now = dict(run.legs[-1].settings)
            steps = round(STEPS_IN_HORIZON * self._random.choice(HOLDS, p=HOLD_ODDS))
            goals = (self._goal(now, self.fmu.inputs), self._goal(now, self.fmu.inputs), self.home)
            tried = (
                self._between(start, goal, share)
                for start, goal in zip((now, self.home, self.home), goals, strict=True)
                for share in (SHARES if goal is not self.home else SHARES[:1])
            )
            longer = next(filter(None, (self.extended(run, settings, steps) for settings in tried)), None)
            if longer is None:
                break
            run = longer
        return run

    def extended(self, run: FmuRun, settings: Settings, steps: int) -> FmuRun | None:
        """None if that goes far out."""
        outputs = self._held(run, settings, steps)
        if self.excess(outputs, settings).max() > FAR_OUT or self._is_off_scale(outputs):
            return None
        return FmuRun((*run.legs, Leg(settings, self.step_s, steps)), np.vstack([run.outputs, outputs]))

    def again(self, run: FmuRun, settings: Settings) -> FmuRun:
        """That move once more, or as much of it as can be made, and then other steps from there."""
        now = dict(run.legs[-1].settings)
        tried = (
            self.extended(run, self._between(now, settings, s), STEPS_IN_HORIZON) for s in (1, 0.97, 0.9, 0.7)
        )
        return self.run(next(filter(None, tried), run), len(run.outputs) / STEPS_IN_HORIZON + 4)

    def stays_inside(self, run: FmuRun) -> bool:
        """Whether it is well inside every limit at its end, and for a horizon more if it is left alone."""
        settings = dict(run.legs[-1].settings)
        outputs = np.vstack([run.outputs[-1:], self._held(run, settings, STEPS_IN_HORIZON)])
        return bool(self.excess(outputs, settings).max() <= WELL_INSIDE)

    def probes(self, run: FmuRun) -> Iterator[Probe]:
        """Moves in one random direction, closing in on where a limit is first broken."""
        now = dict(run.legs[-1].settings)
        far = self._goal(
            now, [name for name in self.fmu.inputs if name in self._profile.actuators], to_end=True
        )
        inside, outside, share = 0.0, 1.0, 1.0
        for _ in range(BISECTIONS):
            settings = self._between(now, far, share)
            outputs = self._held(run, settings, STEPS_IN_HORIZON)
            yield Probe(
                settings, excess := float(self.excess(outputs, settings, to_horizons=True).max()), outputs
            )
            inside, outside = (inside, share) if excess > 0 else (share, outside)
            if inside == 1:
                return
            share = (inside + outside) / 2

    def excess(self, outputs: Floats, settings: Settings, *, to_horizons: bool = False) -> Floats:
        """[step], for the worst limit. Infinite where the FMU had stopped."""
        worst = np.full(len(outputs), -1.0)
        for name, limit in self._profile.envelope.items():
            values = self._values(limit.of, outputs, settings)
            over = -np.inf if limit.max is None else values - limit.max
            under = -np.inf if limit.min is None else limit.min - values
            own = np.maximum(over, under) / self._rooms[name]
            if limit.applies_when:
                own[self._values(limit.applies_when, outputs, settings) == 0] = -1.0
            counted = round(self._profile.horizon_s(name) / self.step_s) if to_horizons else len(own)
            worst[:counted] = np.maximum(worst, own)[:counted]
        return np.where(np.isnan(worst), np.inf, worst)

    def _values(self, term: Expression, outputs: Floats, settings: Settings) -> Floats:
        """NaN where it is unknown."""
        names = self.fmu.outputs
        if term.text in names:
            return outputs[:, names.index(term.text)]
        rows = (settings | dict(zip(names, row, strict=True)) for row in outputs.tolist())
        return np.array([evaluate(term, row) for row in rows], float)

    def _held(self, run: FmuRun, settings: Settings, steps: int) -> Floats:
        """An FMU may give up beyond a limit. Inside all of them, it leaves the move's effect unknown."""
        outputs = self.fmu.run((*self._rest, *run.legs), [Leg(settings, self.step_s, steps)])
        if np.isnan(outputs).any():
            known = np.vstack([run.outputs[-1:], outputs[~np.isnan(outputs).any(axis=1)]])
            excess = self.excess(known, settings)
            if max(excess.max(), excess[-1] + 2 * np.diff(excess, prepend=excess[0])[-1]) < WELL_INSIDE:
                raise self.fmu.refusal(settings, "inside every limit")
        return outputs

    def _is_off_scale(self, outputs: Floats) -> bool:
        """A limited instrument is beyond its range, where its readings would be left out."""
        limited = {name for limit in self._profile.envelope.values() for name in limit.of.names}
        tags = (
            (self._profile.tags[n], own)
            for n, own in zip(self.fmu.outputs, outputs.T, strict=True)
            if n in limited
        )
        return any(own.min() < tag.bounds[0] or own.max() > tag.bounds[1] for tag, own in tags)

    def _settle(self, settings: Settings) -> None:
        self.home, self._rest = settings, self.fmu.at_rest(settings)
        # One that never rests is only given time to be read.
        for steps in (STEPS_IN_HORIZON, 5):
            leg = Leg(settings, self.step_s, steps)
            self._at_home = FmuRun((leg,), outputs := self.fmu.run(self._rest, [leg]))
            spans = [self._profile.tags[name].span for name in self.fmu.outputs]
            if (np.ptp(outputs, axis=0) < 0.02 * np.array(spans)).all():
                break

    def _most_central(self) -> Settings:
        def excess_at_rest(settings: Settings) -> float:
            outputs = self.fmu.run((), [Leg(settings, self.fmu.horizon_s, 3)])
            return float(self.excess(outputs, settings)[-1])

        best, least = self.home, excess_at_rest(self.home)
        for _ in range(SCOUTS):
            settings = self._between(best, self._goal(best, self.fmu.inputs), self._random.random())
            if (excess := excess_at_rest(settings)) < least:
                best, least = settings, excess
        if least > 0 and self.excess(self._at_home.outputs, self.home).max() > 0:
            values = zip(self.fmu.outputs, self._at_home.outputs[-1].tolist(), strict=True)
            shown = ", ".join(f"{name} is {self._profile.tags[name].show(value)}" for name, value in values)
            raise InputError(
                f"No setting that was tried keeps {self.fmu.path} inside the limits."
                f" At the start, {shown:.300}."
                " Check the units and each actuator's `initial`."
            )
        return best if least <= 0 else self.home

    def _room(self, name: str) -> float:
        limit = self._profile.envelope[name]
        if limit.min is not None and limit.max is not None:
            return (limit.max - limit.min) / 2
        bound = limit.min if limit.max is None else limit.max
        usual = float(self._values(limit.of, self._at_home.outputs[-1:], self.home)[0])
        return max(
            0.02 * min(self._profile.tags[tag].span for tag in limit.of.names), abs(usual - (bound or 0.0))
        )

    def _range(self, name: str) -> tuple[float, float]:
        instrument, calm = self._profile.instruments.get(name), self.fmu.calm[name]
        if instrument is None:
            return self._profile.tags[name].bounds
        swing, (low, high) = MEASURED_INPUT_SWING * instrument.span, instrument.bounds
        return instrument.normal or (max(calm - swing, low), min(calm + swing, high))

    def _goal(self, now: Settings, names: Sequence[str], *, to_end: bool = False) -> Settings:
        """New values for one or several of these inputs. The ends of a range get more than their share."""
        random, goal, actuators = self._random, dict(now), self._profile.actuators
        # A pulse may latch, and then no response to a held value says what it does.
        names = [name for name in names if not (name in actuators and actuators[name].momentary)]
        count = 1 if random.random() < 0.4 else random.integers(min(2, len(names)), len(names) + 1)
        for place, name in enumerate(map(str, random.permutation(names)[:count])):
            (low, high), choices = self._ranges[name], self._profile.tags[name].choices
            share = random.integers(2) if to_end and not place else np.clip(random.uniform(-0.1, 1.1), 0, 1)
            goal[name] = float(random.choice(choices) if choices else low + share * (high - low))
        return goal

    def _between(self, start: Settings, goal: Settings, share: float) -> Settings:
        tags = self._profile.tags
        return {
            name: (end if share > 0.4 else start[name])
            if tags[name].choices
            else end + (1 - share) * (start[name] - end)
            for name, end in goal.items()
        }
