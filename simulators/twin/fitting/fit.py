"""Fits chosen parameters, leaves alone those that the data cannot settle, and scores on unseen data."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from simulators.twin.fitting.experiment import Experiment
from simulators.twin.fitting.least_squares import Solution, Unknowns
from simulators.twin.rollout import Floats

# A parameter is not identified if its sd is above this share of its size, or if others can mimic its effect
# on the readings to within this share.
VAGUE = 0.5
MIMICKED = 2e-3
LEAST_ERROR = 1e-6  # of an instrument's range
# A separate recording's first samples give its first states, and are not scored.
LEAD_IN_SHARE, MAX_LEAD_IN_STEPS = 0.05, 50


@dataclass(frozen=True)
class Fitted:
    value: float
    sd: float
    at_bound: bool


@dataclass(frozen=True)
class Residual:
    """How an instrument's readings lie about the free run."""

    rmse: float
    noise: float  # the part that is new in each sample
    memory: float  # samples over which the rest persists


@dataclass(frozen=True)
class Fit:
    parameters: dict[str, Fitted]
    unidentified: dict[str, str]  # each with the reason
    residuals: dict[str, Residual]
    solution: Solution


def fit(experiments: Sequence[Experiment], chosen: Sequence[str]) -> Fit:
    model = experiments[0].model
    instruments = model.profile.instruments
    error_sd = {n: max(i.noise_sd, LEAST_ERROR * i.span) for n, i in instruments.items()}
    free = list(chosen)
    unidentified: dict[str, str] = {}
    starts = [model.mean.copy() for _ in experiments]
    while True:
        rough = Unknowns(experiments, free, starts).solve(error_sd)
        # Errors that persist are not fresh evidence in every sample, and would make the fit too sure.
        residuals = _residuals(rough)
        error_sd = {
            n: max(r.rmse * r.memory**0.5, LEAST_ERROR * instruments[n].span) for n, r in residuals.items()
        }
        unknowns = Unknowns(experiments, free, rough.starts)
        solution = unknowns.solve(error_sd)
        parameters, doubt = _appraise(experiments[0], free, solution)
        if doubt is None:
            drifted = zip(parameters.items(), unknowns.drift_sd(solution, error_sd).tolist(), strict=False)
            parameters = {name: replace(own, sd=max(own.sd, sd)) for (name, own), sd in drifted}
            return Fit(parameters, unidentified, _residuals(solution), solution)
        name, unidentified[name] = doubt
        free.remove(name)
        starts = solution.starts
        for start in starts:
            start[model.variables.index(name)] = model.mean[model.variables.index(name)]


def score_on_the_rest(
    experiments: Sequence[Experiment], chosen: Sequence[str], share: float
) -> dict[str, float]:
    """Each instrument's RMSE over the last `share` of each experiment, for a fit of the part before it."""
    cuts_s = [experiment.time_at(1 - share) for experiment in experiments]
    early = fit([run.until(cut_s) for run, cut_s in zip(experiments, cuts_s, strict=True)], chosen)
    return _rmse_after(experiments, early.solution.starts, cuts_s)


def score_on(experiment: Experiment, fitted: Fit) -> dict[str, float]:
    """Each instrument's RMSE over a recording that was not fitted."""
    model = experiment.model
    start = model.mean.copy()
    for name, parameter in fitted.parameters.items():
        start[model.variables.index(name)] = parameter.value
    cut_s = experiment.time_at(min(LEAD_IN_SHARE, (MAX_LEAD_IN_STEPS - 1) / len(experiment.grid_s)))
    error_sd = {n: i.noise_sd or 1.0 for n, i in model.profile.instruments.items()}
    error_sd |= {
        name: residual.rmse * residual.memory**0.5 or 1.0 for name, residual in fitted.residuals.items()
    }
    starts = Unknowns([experiment.until(cut_s)], (), [start]).solve(error_sd).starts
    return _rmse_after([experiment], starts, [cut_s])


def _rmse_after(
    experiments: Sequence[Experiment], starts: Sequence[Floats], cuts_s: list[float]
) -> dict[str, float]:
    unseen: dict[str, list[float]] = {}
    for experiment, start, cut_s in zip(experiments, starts, cuts_s, strict=True):
        for name, errors in experiment.errors(start[:, None]).items():
            unseen.setdefault(name, []).extend(errors[experiment.measured[name].at_s > cut_s, 0])
    return {name: float(np.sqrt(np.mean(np.square(errors)))) for name, errors in unseen.items() if errors}


def _residuals(solution: Solution) -> dict[str, Residual]:
    names = dict.fromkeys(name for run in solution.errors for name in run)
    return {
        name: _residual(np.concatenate([run[name] for run in solution.errors if name in run]))
        for name in names
    }


def _residual(errors: Floats) -> Residual:
    rmse = float(np.sqrt(np.mean(errors**2)))
    if len(errors) < 3 or not rmse:
        return Residual(rmse, rmse, 1.0)
    # Second differences drop a slow error of the model, and hold six times the variance of white noise.
    noise = min(rmse, float(np.sqrt(np.mean(np.diff(errors, 2) ** 2) / 6)))
    power = np.abs(np.fft.rfft(errors, 2 * len(errors))) ** 2
    correlation = np.fft.irfft(power)[1 : len(errors)] / (len(errors) * rmse**2)
    lasting = correlation[: np.argmax(np.append(correlation, 0) <= 0)]
    return Residual(rmse, noise, float(1 + 2 * lasting.sum()))


def _appraise(
    experiment: Experiment, names: Sequence[str], solution: Solution
) -> tuple[dict[str, Fitted], tuple[str, str] | None]:
    """Each parameter with its sd; and the least identified one with the reason, if any is not."""
    model = experiment.model
    parameters, doubts = {}, []
    for column, name in enumerate(names):
        row = model.variables.index(name)
        value = float(solution.starts[0][row])
        size = max(abs(value), abs(model.mean[row]), model.sd[row]) or 1.0
        own, others = solution.slopes[:, column], np.delete(solution.slopes, column, axis=1)
        others = others / np.linalg.norm(others, axis=0)
        blend = np.linalg.lstsq(others, own)[0]
        whole, unique = float(np.linalg.norm(own)), float(np.linalg.norm(own - others @ blend))
        bounds = np.array([model.low[row], model.high[row]])
        parameters[name] = Fitted(value, 1 / unique, bool(np.abs(bounds - value).min() < 1e-4 * size))
        if unique * size * VAGUE < 1 or unique < MIMICKED * whole:
            rivals = [n for n in names if n != name]
            alike = [n for n, weight in zip(rivals, blend, strict=False) if abs(weight) > 0.3 * whole]
            reason = f"its effect cannot be told from that of {', '.join(alike) or 'the starting state'}"
            hidden = whole * size * VAGUE < 1
            doubts.append((unique * size, name, "the readings hardly depend on it" if hidden else reason))
    return parameters, min(doubts)[1:] if doubts else None
