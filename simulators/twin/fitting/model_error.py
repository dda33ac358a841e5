"""Estimates each drift, and the errors of speed and gain, from what a fit leaves over.

The variances are those that make the readings likeliest under a Kalman filter. The disturbance smoother gives
the likelihood's gradient by all of them in one pass (Koopman and Shephard, Biometrika 79, 1992), and MacKay's
fixed-point rule turns that into a step. They are then widened until forecasts over the horizon hold.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from simulators.twin.fitting.error_dynamics import ErrorDynamics, ErrorRows
from simulators.twin.rollout import Floats

ROUNDS, SETTLED = 30, 0.03
# An error that was not declared must earn this much, and a declared drift counts as this many observations.
PRICE, DECLARED_WORTH = 2.0, 1.0
NARROWS_AFTER = 30  # horizons of recording. A calm test shows little of how far a plant can stray
LARGEST_SHARE = 0.7  # the standard deviation of an error of speed or gain
LEAST_SHARE, LEAST_EFFECT = (
    0.02,
    0.5,
)  # a smaller one is left out, as is one that fits fewer readings than this
BAND, HELD, MOST_WIDENING = NormalDist().inv_cdf(0.95), 0.91, 9.0


@dataclass(frozen=True)
class ModelError:
    drifts: dict[str, float]  # those that change, per root of the model's unit of time
    speeds: dict[str, float]
    gains: dict[str, float]
    lasts_s: float
    free_run: dict[str, float]  # by instrument: the RMSE that all this would give a free run
    parameter_sd: dict[str, float] = field(default_factory=dict)  # how far it could have misled each


class _Filtered(NamedTuple):
    means: Floats  # [step, row], after its readings
    covariances: Floats
    gains: list[Floats]
    precisions: list[Floats]  # of the innovations
    innovations: list[Floats]


def model_error(
    rows: ErrorRows, runs: Sequence[ErrorDynamics], noise_sd: Mapping[str, float], on_step: Callable[[], None]
) -> ModelError:
    model, (variables, speeds, gains, biases) = rows.model, rows.parts
    noises = np.array([noise_sd[name] for name in model.instruments]) ** 2
    declared, most = np.zeros(biases.stop), np.full(biases.stop, np.inf)
    declared[variables], most[speeds.start :] = model.drift_per_root_s[rows.columns] ** 2, LARGEST_SHARE**2
    is_free = np.asarray(np.concatenate([run.weights for run in runs]).any(axis=0))
    is_free[len(rows.speeds) : len(model.states)] = False  # a delay's hidden states
    is_long = sum(len(run.weights) / run.ahead for run in runs) >= NARROWS_AFTER
    least = declared * ~(is_free & is_long)

    def evidence(variances: Floats) -> Floats:
        on_step()
        return np.asarray(np.sum([_evidence(run, _filtered(run, variances, noises)) for run in runs], axis=0))

    # Each starts large enough to be seen.
    information = evidence(declared)[1]
    is_free &= information > 0
    enough = sum(len(run.weights) for run in runs) / np.where(is_free, information, np.inf)
    variances = np.where(declared > 0, declared, np.minimum(enough, 0.1 * most))
    for _ in range(ROUNDS):
        asked, effect = evidence(variances) * variances
        prior = np.where(declared > 0, DECLARED_WORTH, PRICE)
        later = np.clip((variances * asked + prior * declared) / (effect + prior), least, most)
        changes = np.abs(later - variances) / np.maximum(variances, 1e-300) * np.minimum(effect, 1)
        variances = later
        if changes.max() < SETTLED:
            break
    is_shown = effect > LEAST_EFFECT
    is_shown[speeds.start :] &= variances[speeds.start :] > LEAST_SHARE**2
    variances = np.where(is_shown, variances, declared)
    for _ in range(2):
        widening = min(_shortfall(runs, variances, noises) ** 2, MOST_WIDENING**0.5)
        variances = np.where(is_shown, np.minimum(widening * variances, most), variances)

    sd, root_s = np.sqrt(variances), model.profile.model.unit_s**0.5
    spreads = np.concatenate([_free_run(run, variances) for run in runs]).mean(axis=0) ** 0.5
    return ModelError(
        {
            n: float(root_s * sd[row])
            for row, n in enumerate(rows.variables)
            if not 0.8 <= _ratio(sd, declared, row) <= 1.2
        },
        {name: x for name, x in zip(rows.speeds, sd[speeds].tolist(), strict=True) if x},
        {name: x for name, x in zip(rows.gains, sd[gains].tolist(), strict=True) if x},
        rows.lasts_s,
        dict(zip(model.instruments, spreads.tolist(), strict=True)),
        _parameter_sd(rows, runs, variances, noises),
    )


def _parameter_sd(
    rows: ErrorRows, runs: Sequence[ErrorDynamics], variances: Floats, noises: Floats
) -> dict[str, float]:
    """The RMS distance from each fitted value, by a filter that allows for the error and estimates it too."""
    own = [rows.variables.index(name) for name in rows.parameters]
    sizes = np.maximum(rows.model.sd, np.abs(rows.model.mean))[rows.columns][own]
    prior = np.where(sizes > 0, sizes, 1.0) ** 2
    information, weighed = np.diag((1 - len(runs)) / prior), np.zeros(len(own))
    for run in runs:
        first = run.first.copy()
        first[own] = prior
        found = _filtered(run._replace(first=first), variances, noises)
        precision = np.linalg.inv(found.covariances[-1][np.ix_(own, own)])
        information, weighed = information + precision, weighed + precision @ found.means[-1, own]
    covariance = np.linalg.inv(information)
    distances = np.sqrt(np.abs(covariance.diagonal()) + (covariance @ weighed) ** 2)
    return dict(zip(rows.parameters, distances.tolist(), strict=True))


def _ratio(sd: Floats, declared: Floats, row: int) -> float:
    return float(sd[row] / declared[row] ** 0.5) if declared[row] else 1.0 + bool(sd[row])


def _filtered(run: ErrorDynamics, variances: Floats, noises: Floats) -> _Filtered:
    steps, size = run.weights.shape
    found = _Filtered(np.zeros((steps, size)), np.zeros((steps, size, size)), [], [], [])
    mean, covariance, seen = np.zeros(size), np.diag(run.first), np.isfinite(run.residuals)
    for step, (transition, entering) in enumerate(zip(run.transitions, run.weights * variances, strict=True)):
        mean, covariance = transition @ mean, transition @ covariance @ transition.T
        covariance.flat[:: size + 1] += entering
        shown = run.shown[step, seen[step]]
        shared, innovation = covariance @ shown.T, run.residuals[step, seen[step]] - shown @ mean
        precision = np.linalg.inv(shown @ shared + np.diag(noises[seen[step]]))
        gain = shared @ precision
        mean, covariance = mean + gain @ innovation, covariance - gain @ shared.T
        found.means[step], found.covariances[step] = mean, (covariance := (covariance + covariance.T) / 2)
        found.gains.append(gain)
        found.precisions.append(precision)
        found.innovations.append(innovation)
    return found


def _evidence(run: ErrorDynamics, found: _Filtered) -> Floats:
    """[asked or information, row]. The gradient of twice the log-likelihood is the first less the second."""
    steps, size = run.weights.shape
    pull, information, totals = np.zeros(size), np.zeros((size, size)), np.zeros((2, size))
    for step in reversed(range(steps)):
        shown = run.shown[step, np.isfinite(run.residuals[step])]
        kept, weighed = np.eye(size) - found.gains[step] @ shown, shown.T @ found.precisions[step]
        pull = weighed @ found.innovations[step] + kept.T @ pull
        information = weighed @ shown + kept.T @ information @ kept
        totals += run.weights[step] * np.array([pull**2, information.diagonal()])
        transition = run.transitions[step]
        pull, information = transition.T @ pull, transition.T @ information @ transition
    return totals


def _shortfall(runs: Sequence[ErrorDynamics], variances: Floats, noises: Floats) -> float:
    """How many times too narrow the 90 % band is over the horizon, on the worst instrument. At least 1."""
    scores = [np.full((1, len(noises)), np.nan)]
    for run in runs:
        means, covariances = _filtered(run, variances, noises)[:2]
        for lead in range(1, min(run.ahead, len(run.weights) // 2) + 1):
            transitions, shown = run.transitions[lead:], run.shown[lead:]
            means = np.einsum("kij,kj->ki", transitions, means[:-1])
            covariances = transitions @ covariances[:-1] @ transitions.transpose(0, 2, 1)
            covariances += (run.weights[lead:] * variances)[..., None] * np.eye(len(variances))
            errors = run.residuals[lead:] - np.einsum("kij,kj->ki", shown, means)
            scores.append(np.abs(errors) / np.sqrt((shown @ covariances * shown).sum(axis=2) + noises))
    columns = (column[np.isfinite(column)] for column in np.concatenate(scores).T)
    return max([1.0, *(float(np.quantile(column, HELD)) / BAND for column in columns if len(column))])


def _free_run(run: ErrorDynamics, variances: Floats) -> Floats:
    """[step, instrument]: variances, from a start that is known."""
    blind = run._replace(residuals=run.residuals * np.nan, first=run.first * 0)
    covariances = _filtered(blind, variances, np.ones(run.shown.shape[1])).covariances
    return np.asarray((run.shown @ covariances * run.shown).sum(axis=2))
