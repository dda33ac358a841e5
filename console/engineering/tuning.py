"""Fits a profile to recordings, and writes the figures back with the file's comments kept."""

import math
from collections.abc import Iterator, Mapping, MutableMapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomlkit

from console.engineering.editing import edit_profile
from console.engineering.markdown import table
from profiles.errors import InputError, nearest
from profiles.schema.profile import Profile
from simulators.twin.fitting.experiment import MIN_SAMPLES
from simulators.twin.fitting.fit import Fit, Fitted

UNEXPLAINED_NOISES = 3  # an error this many times the noise is the model's own
# A fit is poor if its error is this many times what the noise and the declared drift account for, or if it
# is the model's own and over this share of the readings' spread.
POOR_NOISES, POOR_SHARE = 5, 0.7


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
    held_out: Mapping[str, float]  # RMSE by instrument
    held_out_of: str
    sets_noise: bool = True  # not if only some parameters were asked for

    @property
    def poor(self) -> dict[str, str]:
        """The instruments that the fitted model does not follow, each with a sentence that says so."""
        found = {}
        for name, residual in self.fit.residuals.items():
            noise, held_out = self._noise(name), self.held_out.get(name, 0.0)
            expected = math.hypot(max(noise, self.profile.instruments[name].noise_sd), residual.drift)
            if self.profile.instruments[name].choices:
                continue
            if not math.isfinite(held_out):
                found[name] = f"The model of {name} diverges on the held-out data."
            elif (worst := max(residual.rmse, held_out)) > POOR_NOISES * expected:
                found[name] = (
                    f"The {'held-out' if worst == held_out else 'fitted'} error of {name} is {worst:.2g},"
                    f" where its noise and the model's `drift` account for {expected:.2g}."
                )
            elif residual.rmse > max(POOR_SHARE * residual.spread, UNEXPLAINED_NOISES * noise, 2 * expected):
                found[name] = f"The model explains little of how {name} moves."
        return found

    @property
    def drift_factor(self) -> float:
        """The factor on every `drift` that accounts for the error. A calm test never narrows one."""
        needed = [1.0]
        for name, residual in self.fit.residuals.items():
            error = max(residual.rmse, self.held_out.get(name, 0.0))
            if (
                residual.drift
                and error > UNEXPLAINED_NOISES / 2 * self._noise(name)
                and name not in self.poor
            ):
                needed.append(math.sqrt(error**2 - self._noise(name) ** 2) / residual.drift)
        # More than that is not this instrument's drift: the declared ones hardly reach it.
        return max(float(f"{factor:.2g}") for factor in needed if factor <= 2 * POOR_NOISES)

    def records(self) -> Iterator[dict[str, object]]:
        for name, fitted in self.fit.parameters.items():
            yield {"parameter": name, "identified": True, **vars(fitted)}
        for name, reason in self.fit.unidentified.items():
            yield {"parameter": name, "identified": False, "reason": reason}
        for name, residual in self.fit.residuals.items():
            held_out = self.held_out.get(name, math.nan)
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
        if self.drift_factor > 1:
            yield f"The error needs {self.drift_factor:g} times the declared `drift`" + (
                ", which --write sets." if self.sets_noise else ". Fit without --parameter to set that."
            )
        for name, residual in self.fit.residuals.items():
            if residual.noise is None and not self.profile.instruments[name].choices:
                yield (
                    f"The readings of {name} are too smooth to show its noise, as in an interpolated export."
                    " Its `noise` stays as declared; check that figure against raw samples."
                )
            if max(residual.rmse, self.held_out.get(name, 0.0)) > UNEXPLAINED_NOISES * self._noise(name):
                yield (
                    f"The model misses {name} by more than its noise. Add what it leaves out, or allow for"
                    " that with a `drift` on its states; without either, T4 may say MODEL_UNTRUSTED."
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
        for group in ("states", "disturbances") if self.sets_noise and self.drift_factor > 1 else ():
            for name, quantity in document["model"].get(group, {}).items():
                if drift := getattr(model, group)[name].drift:
                    quantity["drift"] = float(f"{drift * self.drift_factor:.2g}")
        return tomlkit.dumps(document)


def _score(rmse: float | None) -> str:
    return "no samples" if rmse is None else f"{rmse:.3g}" if math.isfinite(rmse) else "diverged"


def _rounded(fitted: Fitted) -> tuple[float, float]:
    """The value to the second figure of its sd."""
    return round(fitted.value, 1 - math.floor(math.log10(fitted.sd))), float(f"{fitted.sd:.2g}")


def _set(group: MutableMapping[str, Any], name: str, **figures: float) -> None:
    if isinstance(group[name], Mapping):
        group[name].update(figures)
    else:
        group[name] = tomlkit.value("{ " + ", ".join(f"{key} = {x!r}" for key, x in figures.items()) + " }")
