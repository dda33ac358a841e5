"""Fits chosen parameters, leaves alone those that the data cannot settle, and scores on unseen data."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from simulators.twin.fitting.error_dynamics import ErrorDynamics, ErrorRows
from simulators.twin.fitting.experiment import Experiment
from simulators.twin.fitting.least_squares import Solution, Unknowns
from simulators.twin.fitting.model_error import ModelError, model_error
from simulators.twin.fitting.residuals import Residual, rms
from simulators.twin.rollout import Floats

# A parameter is not identified if its sd is above this share of its size, or if others can mimic its effect
# on the readings to within this share.
VAGUE = 0.5
MIMICKED = 2e-3
LEAST_ERROR = 1e-6  # of an instrument's range
# A separate recording's first samples give its first states, and are not scored.
LEAD_IN_SHARE, MAX_LEAD_IN_STEPS = 0.05, 50
# Unless the first search leaves only noise, others begin elsewhere: fewer, the more unknowns there are.
ONLY_NOISE = 1.2
MOST_STARTS, FEWEST_STARTS, STARTS_BY_UNKNOWNS = 12, 3, 150
EVALUATIONS_A_START = 40
CLEARLY_BETTER = 0.98  # of the cost

Progress = Callable[[str], None]  # told, at every run of the model, what the fit is doing


@dataclass(frozen=True)
class Fitted:
    value: float
    sd: float
    at_bound: bool


@dataclass(frozen=True)
class Fit:
    parameters: dict[str, Fitted]
    unidentified: dict[str, str]  # each with the reason
    residuals: dict[str, Residual]
    solution: Solution
    error: ModelError | None = None


class HeldOut(NamedTuple):
    rmse: float
    expected: float = 0.0  # by the error that was learnt without this part of the data


def with_error(experiments: Sequence[Experiment], fitted: Fit, progress: Progress = lambda _: None) -> Fit:
    """With the drifts and other errors that account for what the fit leaves over."""
    model, solution = experiments[0].model, fitted.solution
    noise_sd = {n: max(i.noise_sd, LEAST_ERROR * i.span) for n, i in model.profile.instruments.items()}
    noise_sd |= {name: residual.noise for name, residual in fitted.residuals.items() if residual.noise}
    rows = ErrorRows(model, tuple(n for n in fitted.parameters if n in model.profile.model.parameters))
    with np.errstate(all="ignore"):
        try:
            runs = list(map(partial(ErrorDynamics.of, rows), experiments, solution.starts, solution.errors))
            error = model_error(rows, runs, noise_sd, lambda: progress("estimating the error"))
        except np.linalg.LinAlgError:
            return fitted
    kinds = (error.drifts, error.speeds, error.gains, error.parameter_sd)
    if not np.isfinite([size for sizes in kinds for size in sizes.values()]).all():
        return fitted
    parameters = {
        name: replace(own, sd=max(own.sd, error.parameter_sd.get(name, 0.0)))
        for name, own in fitted.parameters.items()
    }
    return replace(fitted, parameters=parameters, error=error)


def fit(experiments: Sequence[Experiment], chosen: Sequence[str], progress: Progress = lambda _: None) -> Fit:
    model = experiments[0].model
    instruments = model.profile.instruments
    error_sd = {n: max(i.noise_sd, LEAST_ERROR * i.span) for n, i in instruments.items()}
    free = list(chosen)
    unidentified: dict[str, str] = {}
    rough = _best_of_several_starts(experiments, free, error_sd, progress)

    def refining() -> None:
        progress(f"refining {len(free)} of {len(chosen)} parameters")

    while True:
        # Errors that persist are not fresh evidence in every sample, and would make the fit too sure.
        residuals = _residuals(experiments, rough)
        error_sd = {
            n: max(r.rmse * r.memory**0.5, LEAST_ERROR * instruments[n].span) for n, r in residuals.items()
        }
        unknowns = Unknowns(experiments, free, rough.starts, refining)
        solution = unknowns.solve(error_sd)
        parameters, doubts = _appraise(experiments[0], free, solution)
        if not doubts:
            drifted = zip(parameters.items(), unknowns.drift_sd(solution, error_sd).tolist(), strict=False)
            parameters = {name: replace(own, sd=max(own.sd, sd)) for (name, own), sd in drifted}
            residuals = _residuals(experiments, solution, unknowns.drift_rmse(solution))
            return Fit(parameters, unidentified, residuals, solution)
        unidentified |= doubts
        free = [name for name in free if name not in doubts]
        rows = [model.variables.index(name) for name in doubts]
        for start in solution.starts:
            start[rows] = model.mean[rows]
        rough = Unknowns(experiments, free, solution.starts, refining).solve(error_sd)


def _best_of_several_starts(
    experiments: Sequence[Experiment], chosen: Sequence[str], error_sd: dict[str, float], progress: Progress
) -> Solution:
    """A search stops in the nearest minimum, which a guess of the wrong sign or size makes a poor one."""
    declared, doing = (
        [experiments[0].model.mean.copy() for _ in experiments],
        "searching from the profile's values",
    )
    unknowns = Unknowns(experiments, chosen, declared, lambda: progress(doing))
    best = unknowns.solve(error_sd)
    count = min(max(STARTS_BY_UNKNOWNS // max(len(unknowns), 1), FEWEST_STARTS), MOST_STARTS)

    def is_settled() -> bool:
        return all(r.rmse <= ONLY_NOISE * (r.noise or 0.0) for r in _residuals(experiments, best).values())

    for number, values in enumerate([] if is_settled() else unknowns.other_starts(error_sd, count), 1):
        doing = f"searching from other values, {number} of {count}"
        other = unknowns.solve(error_sd, values, EVALUATIONS_A_START)
        if other.cost < CLEARLY_BETTER * best.cost:
            best = other
            if is_settled():
                break
    return best


def score_on_the_rest(
    experiments: Sequence[Experiment],
    chosen: Sequence[str],
    share: float,
    progress: Progress = lambda _: None,
) -> dict[str, HeldOut]:
    """Each instrument's RMSE over the last `share` of each experiment, for a fit of the part before it."""
    cuts_s = [experiment.time_at(1 - share) for experiment in experiments]
    parts = [run.until(cut_s) for run, cut_s in zip(experiments, cuts_s, strict=True)]
    early = with_error(parts, fit(parts, chosen, progress), progress)
    return _held_out(experiments, early.solution.starts, cuts_s, early.error)


def score_on(experiment: Experiment, fitted: Fit) -> dict[str, HeldOut]:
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
    return _held_out([experiment], starts, [cut_s], fitted.error)


def _held_out(
    experiments: Sequence[Experiment], starts: Sequence[Floats], cuts_s: list[float], error: ModelError | None
) -> dict[str, HeldOut]:
    unseen: dict[str, list[float]] = {}
    for experiment, start, cut_s in zip(experiments, starts, cuts_s, strict=True):
        for name, errors in experiment.errors(start[:, None]).items():
            unseen.setdefault(name, []).extend(errors[experiment.measured[name].at_s > cut_s, 0])
    expected = error.free_run if error else {}
    return {n: HeldOut(rms(np.array(errors)), expected.get(n, 0.0)) for n, errors in unseen.items() if errors}


def _residuals(
    experiments: Sequence[Experiment], solution: Solution, drifts: dict[str, float] | None = None
) -> dict[str, Residual]:
    return {
        name: Residual.of(
            np.concatenate([run[name] for run in solution.errors if name in run]),
            np.concatenate([run.measured[name].values for run in experiments if name in run.measured]),
            (drifts or {}).get(name, 0.0),
        )
        for name in dict.fromkeys(name for run in solution.errors for name in run)
    }


def _appraise(
    experiment: Experiment, names: Sequence[str], solution: Solution
) -> tuple[dict[str, Fitted], dict[str, str]]:
    """Each parameter with its sd, and those that are not identified, with the reason.

    The least identified is set aside first, since that may settle the others.
    """
    model, names = experiment.model, list(names)
    # The triangular factor has the Jacobian's lengths and angles, in far fewer rows.
    jacobian = np.asarray(np.linalg.qr(solution.jacobian, "r")) if names else solution.jacobian
    unidentified: dict[str, str] = {}
    while True:
        parameters, doubts = {}, []
        for column, name in enumerate(names):
            row = model.variables.index(name)
            value = float(solution.starts[0][row])
            size = max(abs(value), abs(model.mean[row]), model.sd[row]) or 1.0
            own, others = jacobian[:, column], np.delete(jacobian, column, axis=1)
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
        if not doubts:
            return parameters, unidentified
        _, name, unidentified[name] = min(doubts)
        jacobian = np.delete(jacobian, names.index(name), axis=1)
        names.remove(name)
