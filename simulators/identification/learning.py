"""From a history to a response and an error for each instrument that a limit or target names."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from profiles.durations import spoken
from profiles.errors import InputError
from profiles.schema.profile import Profile
from simulators.identification.calibration import Calibrated, calibrated
from simulators.identification.cycles import periods_s, waves
from simulators.identification.error import ErrorModel
from simulators.identification.excitation import (
    LEAST_MOVE,
    Tie,
    ties,
)
from simulators.identification.gains import (
    NEGLIGIBLE,
    NEGLIGIBLE_IF_DESIGNED,
    gain_doubts,
    unproven,
    without_negligible,
)
from simulators.identification.history import GriddedHistory, filled
from simulators.identification.output import Output
from simulators.identification.regression import Regression, RegressionFit
from simulators.identification.response import OWN, ResponseForm, ResponseSource, Structure, lagged
from simulators.identification.search import Search, refitted, rough_fit
from simulators.identification.sources import (
    LEAST_READINGS,
    actuator_source,
    centre_and_scale,
    check_amount,
    departure_source,
    helper_source,
    unshown_actuators,
    while_actuators_are_known,
)
from simulators.twin.rollout import Floats

LEAST_NOISE = 1e-4  # of the instrument's range
MOST_HELPERS = 4
SET_ASIDE = 4.0  # an effect under this many times a negligible one is left out of the search
HELPS = 0.93  # an instrument is modelled too if it leaves at most this share of another's error


class Learnt(NamedTuple):
    """One instrument's model, in standardised units."""

    centre: float
    scale: float
    structure: Structure
    coefficients: Mapping[ResponseForm, Floats]
    lag_spreads: Floats  # [lag]: the standard deviation of each state over the history
    own_covered: tuple[float, float]  # the range of the chain's output, if that is a factor of any term
    responses: Mapping[str, Floats]  # by source, to a unit step: [lead]
    calibration: Calibrated
    unproven: Mapping[str, float]  # actuators with no clear effect, each with the doubt about that


@dataclass(frozen=True)
class Identification:
    history: GriddedHistory
    sources: Mapping[str, ResponseSource]
    instruments: Mapping[str, Learnt]  # those that only help to forecast the others come first
    outputs: tuple[str, ...]
    unshown: Mapping[str, str]  # actuators whose effect the history does not show, with the reason
    ties: Mapping[str, Tie]  # actuators that always moved with others
    period_s: float | None  # of the cycle whose waves are among the sources


def learn(
    profile: Profile, history: GriddedHistory, outputs: Sequence[str], progress: Callable[[str], None]
) -> Identification:
    """Raises InputError, saying what is missing, if the history will not do."""
    check_amount(history, outputs)
    unshown = unshown_actuators(profile, history, outputs)
    history = while_actuators_are_known(history, [name for name in profile.actuators if name not in unshown])
    check_amount(history, outputs)
    if profile.actuators and unshown.keys() == profile.actuators.keys():
        reasons = "; ".join(f"{name} {why}" for name, why in unshown.items())
        raise InputError(
            f"The history shows the effect of no actuator: {reasons}. Record a step test of each."
        )
    sources = {
        name: actuator_source(history, name, outputs) for name in profile.actuators if name not in unshown
    }
    tied = {} if history.is_designed else ties(history, list(sources))
    for name, tie in tied.items():
        sources[name] = departure_source(name, tie, sources)
    # With no departure, all of the effect goes to the others. The tie is then the only edge to a move.
    for name in (name for name in tied if tied[name].departure < LEAST_MOVE * profile.actuators[name].span):
        del sources[name]
    learner = _Learner(profile, history, outputs, progress)
    firsts = {name: learner.first_fit(name, sources) for name in outputs}
    period_s = None if history.is_designed else learner.period_s(sources, firsts)
    sources |= waves(history, period_s) if period_s else {}
    helpers = {
        name: learner.learnt(name, sources, learner.first_fit(name, sources))
        for name in learner.helpers(sources, firsts)
    }
    sources |= {
        name: helper_source(learnt.calibration.unexplained, learnt.unproven)
        for name, learnt in helpers.items()
    }
    found = {name: learner.learnt(name, sources, first) for name, first in firsts.items()}
    used = {source for learnt in found.values() for source in learnt.structure.sources}
    helpers = {name: learnt for name, learnt in helpers.items() if name in used}
    return Identification(history, sources, helpers | found, tuple(outputs), unshown, tied, period_s)


First = tuple[ErrorModel, Structure]


@dataclass(frozen=True)
class _Learner:
    profile: Profile
    history: GriddedHistory
    outputs: Sequence[str]
    progress: Callable[[str], None]

    def first_fit(self, name: str, sources: Mapping[str, ResponseSource]) -> First:
        self.progress(f"Fitting {name}")
        fit = refitted(rough_fit(self._output(name, sources).excerpt), self._least_noise(name))
        return fit.regression.error, fit.structure

    def period_s(self, sources: Mapping[str, ResponseSource], firsts: Mapping[str, First]) -> float | None:
        """Of the cycle that best helps to forecast any of these, if one does."""
        shares: dict[float, float] = {}
        for name, (error, structure) in firsts.items():
            plain = RegressionFit(Regression(self._output(name, sources), error), structure)
            for period_s in periods_s(self.history, plain.residuals):
                more = dict(waves(self.history, period_s))
                regression = Regression(self._output(name, {**sources, **more}), error)
                left = RegressionFit(regression, structure.with_terms(*zip(more))).held_out_error(
                    one_step=False
                )
                share = left / plain.held_out_error(one_step=False)
                shares[period_s] = min(share, shares.get(period_s, 1.0))
        return min((each for each in shares if shares[each] < HELPS), key=shares.__getitem__, default=None)

    def helpers(self, sources: Mapping[str, ResponseSource], firsts: Mapping[str, First]) -> list[str]:
        """The other instruments that would best help to forecast these."""
        self.progress("Trying the other instruments")
        others = {
            name: helper_source(rough_fit(self._output(name, sources)).residuals, {})
            for name, instrument in self.profile.instruments.items()
            if name not in firsts and not instrument.choices and self._is_lively(name)
        }
        chosen: dict[str, float] = {}
        for name, (error, structure) in firsts.items():
            regression = Regression(self._output(name, {**sources, **others}), error)
            left = RegressionFit(regression, structure).held_out_error(one_step=False)
            for _ in range(2):
                tried = {other: structure.with_terms((other,)) for other in others}
                errors = {
                    other: RegressionFit(regression, wider).held_out_error(one_step=False)
                    for other, wider in tried.items()
                    if other not in structure.sources
                }
                if not errors or errors[best := min(errors, key=errors.__getitem__)] > HELPS * left:
                    break
                chosen[best] = chosen.get(best, 0.0) + 1 - errors[best] / left
                structure, left = tried[best], errors[best]
        return sorted(chosen, key=lambda name: -chosen[name])[:MOST_HELPERS]

    def learnt(self, name: str, sources: Mapping[str, ResponseSource], first: First) -> Learnt:
        self.progress(f"Choosing a model of {name}")
        least_noise, (error, structure) = self._least_noise(name), first
        fit = RegressionFit(Regression(self._output(name, sources), error), structure)
        negligible = NEGLIGIBLE_IF_DESIGNED if self.history.is_designed else NEGLIGIBLE
        fit, *rivals = Search(fit, least_noise, is_helper=name not in self.outputs).run(
            SET_ASIDE * negligible
        )
        self.progress(f"Measuring the error of {name}")
        doubts = gain_doubts(fit, rivals)
        if OWN in fit.structure.sources:
            # An input and its product with the chain's output can stand in for each other. Their sum is sure.
            regression = Regression(self._output(name, sources), fit.regression.error, fit.structure.curve)
            plain = gain_doubts(RegressionFit(regression, fit.structure.without_feedback), rivals)
            doubts = {actuator: min(doubt, plain[actuator]) for actuator, doubt in doubts.items()}
        unclear = unproven(fit, doubts)
        if name in self.outputs:
            fit = without_negligible(fit, unclear, negligible)
        # A helper hands such doubts on to the instruments that it helps, which can tell whether they matter.
        kept = fit.structure.sources if name in self.outputs else doubts.keys() - unclear.keys()
        doubts = {actuator: doubt for actuator, doubt in doubts.items() if actuator in kept}
        return Learnt(
            *centre_and_scale(self.history.readings[name]),
            fit.structure,
            {form: fit.coefficients[place] for form, place in fit.places.items()},
            _lag_spreads(fit),
            fit.regression.output.sources[OWN].covered if OWN in fit.structure.sources else (0.0, 0.0),
            {source: fit.step_response(source) for source in fit.structure.sources},
            calibrated(fit, doubts, least_noise),
            unclear,
        )

    def _output(self, name: str, sources: Mapping[str, ResponseSource]) -> Output:
        history, (centre, scale) = self.history, centre_and_scale(self.history.readings[name])
        output = Output((history.readings[name] - centre) / scale, sources, history.starts, history.horizon)
        if len(output.origins) < LEAST_READINGS / 3:
            length = spoken(history.horizon * history.step_s)
            raise InputError(f"The history of {name} is too broken up. It needs stretches of over {length}.")
        return output

    def _is_lively(self, name: str) -> bool:
        readings = self.history.readings[name]
        return bool(np.isnan(readings).mean() < 0.3 and len(np.unique(filled(readings))) > 5)

    def _least_noise(self, name: str) -> float:
        """Rounding to the signal's finest step is noise too."""
        levels = np.unique(filled(self.history.readings[name]))
        least = max(LEAST_NOISE * self.profile.instruments[name].span, np.diff(levels).min() / 12**0.5)
        return float(least / centre_and_scale(self.history.readings[name])[1])


def _lag_spreads(fit: RegressionFit) -> Floats:
    output, lags = fit.regression.output, fit.structure.lags
    entering = np.zeros((len(lags), len(output.starts)))
    for form, place in fit.places.items():
        if form.lags:
            held = form.product(output.sources, output.starts)[0]
            entering[: len(form.lags)] += np.outer(fit.coefficients[place][: len(form.lags)], held)
    state, spreads = np.zeros(len(output.starts)), []
    for lag, own in zip(lags[::-1], entering[::-1], strict=True):
        state = lagged((lag,), state + own, output.starts)[0]
        spreads.append(state.std())
    return np.array(spreads[::-1])
