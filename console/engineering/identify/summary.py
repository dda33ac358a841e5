"""What was learnt, and what the history does not show, for the engineer who must review it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from console.engineering.tables import table
from profiles.durations import spoken
from profiles.schema.profile import Profile
from simulators.identification.learning import Identification, Learnt
from simulators.identification.response import WAVE, rounded

# With no failure in n independent trials, the chance is under 3 / n at 95 % confidence.
RULE_OF_THREE = 3
TEST_STEP = 0.02  # of the actuator's range
FEW_MOVES = 4
ON_HELPERS = (
    " Where another instrument helps a model, this error takes its later readings as known."
    " `profile validate` gives the whole error."
)


@dataclass(frozen=True)
class IdentificationSummary:
    profile: Profile  # with the model
    found: Identification

    @property
    def horizons(self) -> int:
        return len(self.found.history) // self.found.history.horizon

    @property
    def least_risk(self) -> float:
        return min(rounded(RULE_OF_THREE / self.horizons, 1), 1.0)

    def records(self) -> Iterator[dict[str, object]]:
        for name, learnt in self.found.instruments.items():
            effects = {
                a: dict(zip(("gain", "sd"), self._effect(learnt, a), strict=True))
                for a in learnt.calibration.actuators
                if a in self.profile.actuators
            }
            yield {
                "instrument": name,
                "form": self._form(learnt),
                "noise": self.profile.instruments[name].noise,
                "held_out_rmse": learnt.scale * learnt.calibration.rmse,
                "effects": effects,
            }
        for name, why in self.found.unshown.items():
            yield {"actuator": name, "identified": False, "reason": why, "step_test": self._step_test(name)}
        yield {"horizons": self.horizons, "least_risk": self.least_risk, "remarks": list(self.remarks())}

    def text(self) -> str:
        history, instruments = self.found.history, self.profile.instruments
        horizon = spoken(history.horizon * history.step_s)
        models = [
            (
                name,
                instruments[name].unit,
                instruments[name].noise,
                f"{learnt.scale * learnt.calibration.rmse:.3g}",
                f"{learnt.scale:g}",
                self._form(learnt),
            )
            for name, learnt in self.found.instruments.items()
        ]
        actuators = [name for name in self.profile.actuators if name in self.found.sources]
        effects = [
            (name, *(self._effect_in_words(learnt, actuator) for actuator in actuators))
            for name, learnt in self.found.instruments.items()
        ]
        parts = [
            f"Learnt from {spoken(len(history) * history.step_s)} of history, in steps of"
            f" {spoken(history.step_s)}. The error is the RMSE of forecasts up to {horizon} ahead, on parts"
            " held out of the fit." + ON_HELPERS * (len(self.found.instruments) > len(self.found.outputs)),
            table(("Instrument", "Unit", "Noise", "Error", "Its own sd", "Model"), models),
            f"The change in each instrument {horizon} after a step of +1 in each actuator, ± one sd:",
            table(("Instrument", *actuators), effects),
            "\n".join(self.remarks()),
        ]
        return "\n\n".join(parts if actuators else [*parts[:2], parts[-1]])

    def remarks(self) -> Iterator[str]:
        found, profile = self.found, self.profile
        for name, why in found.unshown.items():
            yield f"{name} {why}: a move of it cannot be judged. {self._step_test(name)}"
        for name in (name for name, source in found.sources.items() if source.is_actuator):
            changes = np.abs(np.nan_to_num(found.history.changes(name)))
            if (moves := int((changes > 0.02 * changes.max()).sum())) < FEW_MOVES:
                times = "once" if moves == 1 else f"{moves} times"
                yield f"{name} moved only {times}, so its effect is barely checked. {self._step_test(name)}"
        for name, tie in found.ties.items():
            others = " and ".join(tie.weights)
            yield (
                f"{name} always moved with {others}, so the table gives the effect of {others} with {name}"
                f" following. A move that parts them by more than the history did cannot be judged."
                f" {self._step_test(name)}"
            )
        for name in found.outputs:
            structure = found.instruments[name].structure
            if structure.integrates or structure.lags[-1] > found.history.horizon / 2:
                yield (
                    f"{name} does not settle within the horizon, so a move may pass with a time to undo"
                    " it by."
                )
        for name, count in found.history.dropped.items():
            if count and name in found.instruments:
                yield (
                    f"Left out {count} readings of {name} that were spikes, frozen, or at the end of its"
                    " range."
                )
        for name in found.history.periods_s.keys() & found.instruments.keys():
            yield (
                f"{name} holds each value for {spoken(found.history.periods_s[name])}, so only its"
                " changes count."
            )
        if answered := [name for name, source in found.sources.items() if source.is_in_a_loop]:
            yield f"{', '.join(answered)} moved in answer to the readings. The fit allows for that."
        for name in (name for name, source in found.sources.items() if source.is_integral):
            yield (
                f"{name} moved as a controller's output does, so each response had to be taken for a single"
                f" lag. Make that loop's setpoint the actuator, or test it. {self._step_test(name)}"
            )
        yield (
            f"The history spans {self.horizons} horizons, which can check a risk down to about"
            f" {self.least_risk:g}."
        )
        if (risk := min(map(profile.risk, profile.envelope), default=1.0)) < self.least_risk:
            needed = spoken(RULE_OF_THREE / risk * found.history.horizon * found.history.step_s)
            yield (
                f"The profile's risk of {risk:g} therefore rests on an assumed shape of the errors."
                f" Checking it would take {needed} of history."
            )

    def _effect(self, learnt: Learnt, actuator: str) -> tuple[float, float]:
        per_unit, calibration = learnt.scale / self.found.sources[actuator].scale, learnt.calibration
        error = calibration.error.gain_errors[calibration.actuators.index(actuator)]
        return float(per_unit * learnt.responses[actuator][-1]), per_unit * error

    def _effect_in_words(self, learnt: Learnt, actuator: str) -> str:
        if actuator not in learnt.calibration.actuators:
            return "none seen"
        return "{:+.3g} ± {:.2g}".format(*self._effect(learnt, actuator))

    def _form(self, learnt: Learnt) -> str:
        structure, step_s = learnt.structure, self.found.history.step_s
        parts = [
            f"lag{'s' * (len(structure.lags) > 1)}"
            f" {', '.join(spoken(lag * step_s) for lag in structure.lags)}"
        ]
        parts *= bool(learnt.calibration.actuators)
        parts += ["integrates"] * structure.integrates
        parts += [f"{name} delayed {spoken(steps * step_s)}" for name, steps in structure.delays]
        parts += [f"helped by {name}" for name in structure.sources if name in self.profile.instruments]
        parts += ["nonlinear"] * bool(structure.curve.complexity or any(len(t) > 1 for t in structure.terms))
        if any(name.startswith(WAVE) for name in structure.sources):
            parts.append(f"repeats every {spoken(self.found.period_s or 0.0)}")
        return "; ".join(parts) or "no actuator moves it"

    def _step_test(self, name: str) -> str:
        actuator = self.profile.actuators[name]
        hold = spoken(max(self.profile.horizons_s))
        if actuator.choices:
            steps = "switch it and switch it back"
        else:
            allowed = [
                a.max_step for a in self.profile.actions.values() if a.max_step and name in a.actuators
            ]
            size = actuator.show(rounded(min([TEST_STEP * actuator.span, *allowed]), 2))
            steps = f"step it up by {size}, back, down by {size} and back"
        return (
            f"For a step test, with any loop on it in manual and the plant calm, {steps}, holding each for"
            f" {hold}. Go back at once if a limited reading uses up half of its margin."
        )
