"""States what was learnt as a profile's `[model]`, in the instruments' own units."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from profiles.durations import SECONDS_PER_UNIT, time_unit_for
from profiles.schema.profile import Profile
from simulators.identification.cycles import MOST_HARMONICS, wave_names
from simulators.identification.learning import Identification, Learnt
from simulators.identification.notation import SymbolTable, short, weighted_sum
from simulators.identification.response import OWN, WAVE, ResponseForm, rounded

Table = dict[str, Any]
NEGLIGIBLE = 2e-4  # a term's largest coefficient, in standard deviations
# An actuator this share of the range covered beyond that range has twice the error of gain.
DOUBLES_BEYOND = 0.15
TANGENT_BEYOND = 0.5  # a power of a chain's output goes on straight for this share of the range covered
WAVE_DRIFT = 0.03  # of its amplitude, in a cycle
LEAST_LEVEL = 0.05  # how little is known of the level before any reading, in standard deviations
LEAST_UPSET = 0.3  # the size of an upset that the estimator looks for, in standard deviations of the reading
LEAST_IMBALANCE = 0.1  # the same for a level that integrates, in a horizon


class Stated(NamedTuple):
    model: Table
    tags: Mapping[str, Table]  # the keys that each tag gains


def stated(profile: Profile, found: Identification) -> Stated:
    writer = _Writer(profile, found)
    for name, learnt in found.instruments.items():
        writer.add(name, learnt)
    writer.add_idle_actuators()
    return Stated(writer.model, writer.tags)


class _Writer:
    def __init__(self, profile: Profile, found: Identification) -> None:
        self._profile, self._found = profile, found
        horizon_s = max(profile.horizons_s)
        unit = time_unit_for(horizon_s)
        self._step = found.history.step_s / SECONDS_PER_UNIT[unit]
        self._equations: dict[str, str] = {}
        self._states: dict[str, Table] = {}
        self._disturbances: dict[str, Table] = {}
        self.model: Table = {"time_unit": unit, "equations": self._equations, "states": self._states}
        self.model["disturbances"] = self._disturbances
        self._symbol = SymbolTable(profile.tags).symbol
        self.tags: dict[str, Table] = {name: {"drives": self._symbol(name)} for name in profile.actuators}
        self._calm: dict[str, float] = {}
        usual = {
            name: actuator.start if actuator.initial is not None else self._usual(name)
            for name, actuator in profile.actuators.items()
        }
        for name, actuator in profile.actuators.items():
            weights = found.ties[name].weights if name in found.ties else {}
            followed = sum(weight * usual[other] for other, weight in weights.items())
            if weights and actuator.initial is None and not actuator.choices:
                usual[name] = float(np.clip(rounded(found.ties[name].offset + followed), *actuator.bounds))
            self.tags[name]["initial"] = actuator.setting(usual[name])
            if source := found.sources.get(name):
                self._calm[name] = (usual[name] - followed - source.centre) / source.scale
                parts = [
                    (1, self._symbol(name)),
                    *((-w, self._symbol(other)) for other, w in weights.items()),
                ]
                scaled = f"({weighted_sum([*parts, (-source.centre, '')], 12)}) / {source.scale!r}"
                self._equations[self._symbol(name, "scaled")] = scaled

    def add(self, name: str, learnt: Learnt) -> None:
        lags, error, scale = learnt.structure.lags, learnt.calibration.error, learnt.scale
        forms = {
            form: scale * row for form, row in learnt.coefficients.items() if abs(row).max() > NEGLIGIBLE
        }
        chain = [self._symbol(name, f"lag{place + 1}") for place in range(len(lags))]
        upset, at_rest = self._symbol(name, "upset"), 0.0
        # If the history has jumps, an upset may show at once. If not, a jump casts doubt on the instrument.
        may_jump = learnt.calibration.jumps > 1 or name not in self._found.outputs
        may_jump &= not self._found.history.is_designed
        self._disturbances[upset] = {"value": 0.0, "sd": short(scale * LEAST_UPSET)}
        terms = {form: self._term(form, name) for form in forms}
        for place in reversed(range(len(lags))):
            entering = [(row[place], form) for form, row in forms.items() if place < len(form.lags)]
            at_rest += sum(weight * self._calm_term(form) for weight, form in entering)
            parts = [(weight, terms[form]) for weight, form in entering]
            parts += [(1, later) for later in chain[place + 1 : place + 2]]
            # Through two lags, an upset starts smoothly, and so cannot pass for a jump.
            parts += [(1, upset)] * (not may_jump and place == min(len(lags) - 1, 1))
            rate = f"({weighted_sum([*parts, (-1, chain[place])])}) / {self._time(lags[place])}"
            self._state(chain[place], at_rest, scale * learnt.lag_spreads[place], rate)

        direct = [(row[-1], form) for form, row in forms.items() if form.is_direct]
        at_rest += sum(weight * self._calm_term(form) for weight, form in direct)
        unexplained = weighted_sum(
            (1, part) for part in [*self._error(name, learnt, forms), *[upset] * may_jump]
        )
        self._equations[self._symbol(name, "unexplained")] = unexplained
        parts = [(1, chain[0]), *((weight, terms[form]) for weight, form in direct)]
        parts.append((1, self._symbol(name, "unexplained")))
        response, curve = weighted_sum(parts), learnt.structure.curve
        if is_curved := curve.bend or curve.flattening:
            linear, bent = self._symbol(name, "linear"), self._symbol(name, "bent")
            self._equations[linear] = response
            self._equations[bent], response = curve.equations((linear, bent), scale)
        centre = rounded(learnt.centre + curve.knee * scale * bool(is_curved), 10)
        self._equations[self._symbol(name)] = f"{centre!r} + {response}"
        self.tags[name] = {"measures": self._symbol(name), "noise": short(scale * error.noise)}
        if period_s := self._found.history.periods_s.get(name):
            self.tags[name]["period"] = f"{rounded(period_s, 4):g}s"
        if source := self._found.sources.get(name):
            offset = weighted_sum([(1, self._symbol(name, "unexplained")), (-scale * source.centre, "")])
            self._equations[self._symbol(name, "scaled")] = f"({offset}) / {rounded(scale * source.scale)!r}"

    def add_idle_actuators(self) -> None:
        """One that was shown to affect nothing still drives a state, or T4 would take it as not modelled."""
        acting = {
            name for learnt in self._found.instruments.values() for name in learnt.calibration.actuators
        }
        for name in (name for name in self._calm if name not in acting):
            self._recent(name, self._found.history.horizon / 3)
        for name in (name for name in self._found.ties if name not in self._calm):
            past, actuator = self._symbol(name, "past"), self._profile.actuators[name]
            rate = f"({self._symbol(name)} - {past}) / {self._time(self._found.history.horizon / 3)}"
            self._state(past, self._usual(name), 0.01 * actuator.span, rate)

    def _error(self, name: str, learnt: Learnt, forms: Mapping[ResponseForm, Any]) -> list[str]:
        """Adds the error's states, and gives those that a reading shows."""
        calibration, scale = learnt.calibration, learnt.scale
        error, horizon = calibration.error, self._found.history.horizon
        level, gain, wander, push = (self._symbol(name, p) for p in ("level", "gain_error", "wander", "push"))
        ramps = [(row[len(form.lags)], form) for form, row in forms.items() if form.integrates]
        parts = [(weight / (horizon * self._step), self._term(form, name)) for weight, form in ramps]
        if ramps:
            imbalance = self._symbol(name, "imbalance")
            self._disturbances[imbalance] = {"value": 0.0, "sd": short(scale * LEAST_IMBALANCE)}
            parts.append((1, f"{imbalance} / {self._time(horizon)}"))
        if calibration.actuators:
            moves = self._symbol(name, "moves")
            self._equations[moves] = self._moves(name, learnt)
            parts.append((1, f"{gain} * {moves} / {self._time(calibration.move_lag)}"))
            self._state(gain, 0.0, 1.0, f"-{gain} / {self._time(error.gain_lag)}", error.gain_drift)
        shown = calibration.unexplained
        usual = 0.0 if learnt.structure.integrates else float(np.mean(shown))
        spread = 1.0 if learnt.structure.integrates else max(float(np.std(shown)), LEAST_LEVEL)
        self._state(level, scale * usual, scale * spread, weighted_sum(parts), scale * error.drift)
        if not (error.wander_drift or error.push_sd):
            return [level]
        spreads = scale * np.sqrt(error.matrices[2].diagonal())
        pulls = weighted_sum([*[(1, push)] * bool(error.push_sd), (-1, wander)])
        rate = f"({pulls}) / {self._time(error.wander_lag)}"
        self._state(wander, 0.0, min(spreads[2], 2 * scale), rate, scale * error.wander_drift)
        if error.push_sd:
            rate = (
                f"({weighted_sum([(-1, push), (-error.feedback, wander)], 3)}) / {self._time(error.push_lag)}"
            )
            self._state(push, 0.0, spreads[3], rate, scale * error.push_drift)
        return [level, wander]

    def _moves(self, name: str, learnt: Learnt) -> str:
        """The error that recent moves bring for a gain error of 1: a root sum of squares, with a sign."""
        calibration, tiny = learnt.calibration, short(1e-10 * learnt.scale**2)
        recent = [self._recent(actuator, calibration.move_lag, name) for actuator in calibration.actuators]
        sizes = [short(learnt.scale * size) for size in calibration.error.gain_errors]
        if len(recent) == 1:
            return f"{sizes[0]!r} * {recent[0]}"
        way = self._symbol(name, "direction")
        self._equations[way] = weighted_sum(
            zip((learnt.scale * calibration.weights).tolist(), recent, strict=True)
        )
        squares = " + ".join(f"({size!r} * {move})**2" for size, move in zip(sizes, recent, strict=True))
        return f"{way} * sqrt(({squares} + {tiny}) / ({way}**2 + {tiny}))"

    def _recent(self, actuator: str, lag: float, instrument: str = "") -> str:
        """How far it has lately moved. That counts for more beyond the range that the history covered."""
        horizon, tag = self._found.history.horizon, instrument if actuator == OWN else actuator
        past, move = (self._symbol(tag, f"{part}{round(horizon / lag)}") for part in ("past", "move"))
        if actuator == OWN:
            scaled, covered = self._own_power(tag, 1), self._found.instruments[tag].own_covered
        else:
            scaled, covered = self._symbol(tag, "scaled"), self._found.sources[tag].covered
        low, high = map(rounded, covered)
        self._state(past, self._calm.get(actuator, 0.0), 0.1, f"({scaled} - {past}) / {self._time(lag)}")
        beyond = f"abs({scaled} - clip({scaled}, {low!r}, {high!r})) / {short(DOUBLES_BEYOND * (high - low))}"
        # A move of two tied actuators passes through a large departure between its writes.
        is_tied = actuator in self._found.ties
        self._equations[move] = f"({scaled} - {past})" + f" * (1 + {beyond})" * (not is_tied)
        return move

    def _term(self, form: ResponseForm, instrument: str) -> str:
        """A product is taken no further than the history went, so beyond it the model is linear."""
        if form.term and form.term[0].startswith(WAVE):
            return self._wave(form.term[0])
        factors, stems = [], []
        for name, delay in zip(form.term, form.delays, strict=True):
            if name != OWN:
                factor = self._symbol(name, "scaled")
                factor = f"delay({factor}, {self._time(delay)})" if delay else factor
                low, high = map(rounded, self._found.sources[name].covered)
                factors.append(f"clip({factor}, {low!r}, {high!r})" if len(form.term) > 1 else factor)
                stems.append(self._symbol(name))
        if power := form.term.count(OWN):
            factors.append(self._own_power(instrument, power))
            stems.append(factors[-1])
        if len(factors) < 2:
            return "".join(factors)
        text = " * ".join(factors)
        name = self._symbol(text, stem="_by_".join(stems))
        self._equations[name] = text
        return name

    def _wave(self, name: str) -> str:
        """Each harmonic is an oscillator, whose phase the estimator finds from the readings."""
        harmonic = next(count for count in range(1, MOST_HARMONICS + 1) if name in wave_names(count))
        cosine, sine = (self._symbol(each, stem=each.strip()) for each in wave_names(harmonic))
        steps = (self._found.period_s or 0.0) / self._found.history.step_s
        speed = 2 * math.pi * harmonic / (steps * self._step)
        for state, rate in (
            (cosine, weighted_sum([(-speed, sine)], 7)),
            (sine, weighted_sum([(speed, cosine)], 7)),
        ):
            self._state(state, 0.0, 0.5**0.5, rate, WAVE_DRIFT / steps**0.5)
        return cosine if name == wave_names(harmonic)[0] else sine

    def _own_power(self, instrument: str, power: int) -> str:
        """Beyond the history it follows its tangent and then levels off, so the feedback cannot run away."""
        learnt, first = self._found.instruments[instrument], self._symbol(instrument, "power1")
        low, high = learnt.own_covered
        ends = (rounded(end + way * TANGENT_BEYOND * (high - low), 3) for end, way in ((low, -1), (high, 1)))
        own = f"{self._symbol(instrument, 'lag1')} / {learnt.scale!r}"
        self._equations[first] = f"clip({own}, {', '.join(map(repr, ends))})"
        if power > 1:
            seen = f"clip({first}, {rounded(low, 3)!r}, {rounded(high, 3)!r})"
            tangent = weighted_sum([(power, first), (1 - power, seen)])
            self._equations[self._symbol(instrument, f"power{power}")] = (
                f"{seen}{'**2' * (power > 2)} * ({tangent})"
            )
        return self._symbol(instrument, f"power{power}")

    def _calm_term(self, form: ResponseForm) -> float:
        return math.prod(self._calm.get(name, 0.0) for name in form.term)

    def _usual(self, name: str) -> float:
        actuator, values = self._profile.actuators[name], self._found.history.readings[name]
        if not len(values := values[~np.isnan(values)]):
            return actuator.start
        if actuator.choices:
            return max(actuator.choices, key=lambda choice: (values == choice).sum())
        source = self._found.sources.get(name)
        usual = source.centre if source and not source.is_tied else np.median(values)
        return float(np.clip(usual, *actuator.bounds))

    def _state(self, name: str, value: float, sd: float, rate: str, drift_in_step: float = 0.0) -> None:
        drift = {"drift": short(drift_in_step / self._step**0.5)} if drift_in_step else {}
        self._states[name] = {"value": rounded(value), "sd": short(sd), **drift, "rate": rate}

    def _time(self, steps: float) -> float:
        return rounded(steps * self._step)
