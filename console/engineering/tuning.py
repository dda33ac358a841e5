"""Fits a profile to recordings, and writes the figures back with the file's comments kept."""

import math
from collections.abc import Iterator, Mapping, MutableMapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomlkit

from console.engineering.editing import edit_profile
from console.engineering.tables import table
from profiles.documents import Document
from profiles.errors import InputError, nearest
from profiles.loading import checked_profile
from profiles.schema.profile import Profile
from simulators.twin.fitting.experiment import MIN_SAMPLES
from simulators.twin.fitting.fit import Fit, Fitted, HeldOut
from simulators.twin.fitting.model_error import ModelError

UNEXPLAINED_NOISES = 3  # an error this many times the noise is the model's own
# A fit is poor if its error is this many times what the noise and the declared drift account for, or if it
# is the model's own and over this share of the readings' spread.
POOR_NOISES, POOR_SHARE = 5, 0.7
FAR_IN_SDS = 5


def without_error(path: Path) -> Profile:
    """The equations as they were written, without the `[model.error]` of an earlier fit."""
    document = Document.read(path)
    table = document.table()
    if isinstance(table.get("model"), dict):
        table["model"].pop("error", None)
    return checked_profile(document, table, path.resolve().parent)


def chosen_parameters(profile: Profile, names: Sequence[str]) -> list[str]:
    """Those named, or else each parameter with an `sd`."""
    known = {**profile.model.parameters, **profile.model.disturbances}
    chosen = list(dict.fromkeys(name.strip() for listed in names for name in listed.split(",")))
    for name in chosen:
        if name not in known:
            raise InputError(
                f"'{name}' is not a parameter or disturbance of the model.{nearest(name, known)}"
            )
    chosen = chosen or [name for name, parameter in profile.model.parameters.items() if parameter.sd]
    if not chosen:
        raise InputError("No parameter has an `sd`. Name those to fit with --parameter.")
    for name in chosen:
        if known[name].min is not None and known[name].min == known[name].max:
            raise InputError(f"{name} cannot be fitted: its `min` and `max` are equal.")
    return chosen


@dataclass(frozen=True)
class Tuning:
    profile: Profile
    fit: Fit
    held_out: Mapping[str, HeldOut]  # by instrument
    held_out_of: str
    sets_noise: bool = True  # not if only some parameters were asked for

    @property
    def poor(self) -> dict[str, str]:
        """The instruments that the fitted model does not follow, each with a sentence that says so."""
        found = {}
        for name, residual in self.fit.residuals.items():
            noise, (held_out, learnt) = self._noise(name), self.held_out.get(name, HeldOut(0.0))
            declared = math.hypot(max(noise, self.profile.instruments[name].noise_sd), residual.drift)
            # An error that is written into the profile is accounted for, if it foretold the held-out data.
            worst, expected = (
                (held_out, max(declared, learnt)) if self.error else (max(residual.rmse, held_out), declared)
            )
            if self.profile.instruments[name].choices:
                continue
            if not math.isfinite(held_out):
                found[name] = f"The model of {name} diverges on the held-out data."
            elif worst > POOR_NOISES * expected:
                found[name] = (
                    f"The {'held-out' if worst == held_out else 'fitted'} error of {name} is {worst:.2g},"
                    f" where its noise and the model's `drift` account for {expected:.2g}."
                )
            elif residual.rmse > max(POOR_SHARE * residual.spread, UNEXPLAINED_NOISES * noise, 2 * declared):
                found[name] = f"The model explains little of how {name} moves."
        return found

    @property
    def error(self) -> ModelError | None:
        return self.fit.error if self.sets_noise else None

    def _error_rows(self) -> list[tuple[str, str, float, float]]:
        """A name, the kind of error, and its size as declared and as estimated."""
        if not self.error:
            return []
        quantities = self.profile.model.quantities
        kinds = {"drift": self.error.drifts, "speed": self.error.speeds, "gain": self.error.gains}
        return [
            (name, kind, getattr(quantities.get(name), kind, 0.0), _short(size))
            for kind, sizes in kinds.items()
            for name, size in sizes.items()
        ]

    def records(self) -> Iterator[dict[str, object]]:
        for name, fitted in self.fit.parameters.items():
            yield {"parameter": name, "identified": True, **vars(fitted)}
        for name, reason in self.fit.unidentified.items():
            yield {"parameter": name, "identified": False, "reason": reason}
        for name, kind, _, size in self._error_rows():
            yield {"error_of": name, kind: size}
        for name, residual in self.fit.residuals.items():
            held_out = self.held_out.get(name, HeldOut(math.nan)).rmse
            figures = {"noise": self._noise(name), "rmse": residual.rmse}
            yield {
                "instrument": name,
                **figures,
                "held_out_rmse": held_out if math.isfinite(held_out) else None,
                "poor": name in self.poor,
            }

    def text(self) -> str:
        quantities, instruments = self.profile.model.quantities, self.profile.instruments
        found = {name: [f"{x:.12g}" for x in _rounded(f)] for name, f in self.fit.parameters.items()}
        found |= {name: ["not identified", ""] for name in self.fit.unidentified}
        parameters = [(name, f"{quantities[name].value:g}", *cells) for name, cells in found.items()]
        errors = [
            (n, instruments[n].unit, f"{self._noise(n):.2g}", f"{r.rmse:.3g}", _score(self.held_out.get(n)))
            for n, r in self.fit.residuals.items()
        ]
        return "\n\n".join(
            (
                table(("Parameter", "Was", "Fitted", "sd"), parameters),
                table(("Instrument", "Unit", "Noise", "RMSE, fitted", "RMSE, held out"), errors),
                *[
                    table(("Error of", "Kind", "Was", "Estimated"), rows)
                    for rows in [self._error_rows()]
                    if rows
                ],
                "\n".join((f"Held out: {self.held_out_of}.", *self.remarks())),
            )
        )

    def remarks(self) -> Iterator[str]:
        if not self.fit.solution.converged:
            yield "The search had not settled when it stopped. Write these values and fit again."
        for name, reason in self.fit.unidentified.items():
            yield f"{name} cannot be identified: {reason}. The rest are fitted with it as declared."
        for name in (name for name, fitted in self.fit.parameters.items() if fitted.at_bound):
            yield f"{name} ended on its `min` or `max`. Check that bound, and the equations."
        for name, fitted in self.fit.parameters.items():
            declared = self.profile.model.quantities[name]
            if declared.sd and abs(fitted.value - declared.value) > FAR_IN_SDS * math.hypot(
                declared.sd, fitted.sd
            ):
                yield (
                    f"{name} moved by over {FAR_IN_SDS} times its `sd`. If its old value was no mere guess,"
                    " the fit may be making up for an error in the equations."
                )
        for name, residual in self.fit.residuals.items():
            if residual.noise is None and not self.profile.instruments[name].choices:
                yield (
                    f"The readings of {name} are too smooth to show its noise, as in an interpolated export."
                    " Its `noise` stays as declared; check that figure against raw samples."
                )
            held_out = self.held_out.get(name, HeldOut(0.0)).rmse
            if (worst := max(residual.rmse, held_out)) > UNEXPLAINED_NOISES * self._noise(name):
                allowed = (
                    "The estimated error allows for that, with wider bands that block more moves."
                    if self.error and name not in self.poor
                    else "Without that or a larger `drift`, T4 may say MODEL_UNTRUSTED."
                )
                yield (
                    f"Warning: the model misses {name} by more than its noise. The"
                    f" {'held-out' if worst == held_out else 'fitted'} error is {worst:.2g} and the noise"
                    f" {self._noise(name):.2g}. Add what the equations leave out. {allowed}"
                )

    def _noise(self, name: str) -> float:
        return self.fit.residuals[name].noise or self.profile.instruments[name].noise_sd

    def write(self, path: Path) -> None:
        edit_profile(path, self._edited)

    def _edited(self, text: str) -> str:
        document: Any = tomlkit.parse(text)
        model = self.profile.model
        for name, fitted in self.fit.parameters.items():
            value, sd = _rounded(fitted)
            low, high = model.quantities[name].min, model.quantities[name].max
            value = min(max(value, -math.inf if low is None else low), math.inf if high is None else high)
            if name in model.parameters:
                _set(document["model"]["parameters"], name, value=value, sd=sd)
            else:
                # A disturbance's `sd` says how far it strays from day to day, which one fit cannot show.
                _set(document["model"]["disturbances"], name, value=value)
        for name, residual in self.fit.residuals.items() if self.sets_noise else ():
            samples = sum(len(run.get(name, ())) for run in self.fit.solution.errors)
            if residual.noise and samples >= MIN_SAMPLES and not self.profile.instruments[name].choices:
                document["instruments"][name]["noise"] = float(f"{residual.noise:.2g}")
        if self.error:
            self._set_error(document["model"], self.error)
        return tomlkit.dumps(document)

    def _set_error(self, model: Any, error: ModelError) -> None:
        for name, drift in error.drifts.items():
            group = model.setdefault("states" if name in self.profile.model.states else "disturbances", {})
            # A state that a model function adds has no line of its own yet.
            known = (
                {}
                if name in self.profile.model.states
                else {"value": self.profile.model.quantities[name].value}
            )
            _set(group, name, **({} if isinstance(group.get(name), Mapping) else known), drift=_short(drift))
        model.pop("error", None)
        if error.speeds or error.gains:
            usual = {name: self.profile.tags[tag].start for name, tag in self.profile.inputs.items()}
            speed = (f"{tomlkit.key(name).as_string()} = {_short(sd)}" for name, sd in error.speeds.items())
            gain = (
                f"{tomlkit.key(name).as_string()} = {{ sd = {_short(sd)}, usual = {usual[name]} }}"
                for name, sd in error.gains.items()
            )
            lasts = error.lasts_s / self.profile.model.unit_s
            model["error"] = tomlkit.value(
                f"{{ lasts = {lasts:g}, speed = {{ {', '.join(speed)} }}, gain = {{ {', '.join(gain)} }} }}"
            )


def _score(score: HeldOut | None) -> str:
    return "no samples" if score is None else f"{score.rmse:.3g}" if math.isfinite(score.rmse) else "diverged"


def _short(size: float) -> float:
    return float(f"{size:.2g}")


def _rounded(fitted: Fitted) -> tuple[float, float]:
    """The value to the second figure of its sd."""
    return round(fitted.value, 1 - math.floor(math.log10(fitted.sd))), float(f"{fitted.sd:.2g}")


def _set(group: MutableMapping[str, Any], name: str, **figures: float) -> None:
    if isinstance(group.get(name), Mapping):
        group[name].update(figures)
    else:
        group[name] = tomlkit.value("{ " + ", ".join(f"{key} = {x!r}" for key, x in figures.items()) + " }")
