"""Sizes the error so that forecasts of unseen data hold at every lead time, in calm hours and after moves."""

import math
from collections.abc import Mapping
from dataclasses import replace
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from profiles.schema.experience import TAIL_RISK
from simulators.identification.error import (
    SMALLEST,
    ErrorFilter,
    ErrorModel,
    Setting,
    best_of,
    bounds,
    first_guesses,
)
from simulators.identification.regression import RegressionFit
from simulators.identification.response import OWN, lagged
from simulators.twin.rollout import Floats

LEAST_GAIN_ERROR, MOST_GAIN_ERROR = 0.03, 0.3  # of the step response's peak
ONE_STEP_WEIGHT = 0.3  # the estimator must also be able to follow the readings
BAND = NormalDist().inv_cdf(0.95)
HELD = (0.905, 0.915)  # the 90 % band is scaled until it holds a share between these
FEW_HORIZONS = 8.0  # the variance grows by this over the number of horizons in the history
HEAVIEST_TAIL = 4.0
NOT_NOISE = 2.0  # times the white noise in the residuals
JUMP = 6.0  # standard deviations of the innovation


class Calibrated(NamedTuple):
    error: ErrorModel
    actuators: tuple[str, ...]  # those of its `gain_errors`, which may end with the chain's own output
    weights: Floats  # [actuator]: of the sum of moves whose sign their error takes
    move_lag: float  # over which a move's error appears
    tail: float  # see `Experience.tail`
    rmse: float  # of held-out forecasts
    jumps: int  # readings far from where the one before pointed
    largest_jump: float  # the distance that one reading in a thousand exceeds
    unexplained: Floats  # [step]: the filtered level plus wander


def calibrated(fit: RegressionFit, doubts: Mapping[str, float], least_noise: float) -> Calibrated:
    """`doubts` are the least errors of gain, for each actuator whose moves are to bring one."""
    output, residuals = fit.regression.output, fit.held_out_residuals
    responses = np.reshape([fit.step_response(name) for name in doubts], (-1, output.horizon))
    move_lag = _move_lag(responses, output.horizon)
    if doubts and OWN in fit.structure.sources:
        # Where the gains vary, one move can have a far larger effect than another, and so a larger error.
        doubts, responses = {**doubts, OWN: 0.0}, np.vstack([responses, np.ones(output.horizon)])
    actuators = tuple(doubts)
    recent = np.reshape(
        [lagged((move_lag,), output.sources[name].held, output.starts) for name in actuators],
        (-1, len(residuals)),
    )
    peaks = np.abs(responses).max(axis=1)
    least = np.hypot(list(doubts.values()), LEAST_GAIN_ERROR * peaks) + 1e-5
    weights, moves = np.copysign(peaks + least, responses.sum(axis=1)), np.diff(recent, prepend=recent[:, :1])
    setting = output.setting(fit.structure.curve)._replace(squares=moves**2, moves=weights @ moves)
    seen, later = output.seen[output.ahead], residuals[output.ahead]

    def forecasts(error: ErrorModel) -> tuple[Floats, Floats, float]:
        kalman = ErrorFilter(error, setting)
        innovations, states = kalman.run(residuals)
        errors = later - kalman.means(states, output.origins)
        variances = kalman.spreads(output.origins) + kalman.reading_variances[output.ahead]
        return errors[seen], variances[seen], kalman.innovation(innovations)

    def cost(error: ErrorModel) -> float:
        errors, variances, innovation = forecasts(error)
        return float(np.mean(errors**2 / variances + np.log(variances))) + ONE_STEP_WEIGHT * innovation

    plain = replace(fit.regression.error, gain_errors=tuple(np.maximum(least, 0.1 * peaks).tolist()))
    # A larger error of gain could only serve to let the filter chase outliers.
    limits = bounds(output.horizon, least_noise)
    limits += zip(
        np.log(least).tolist(), np.log(2 * least + MOST_GAIN_ERROR * peaks + 0.1).tolist(), strict=True
    )
    error = best_of(lambda _: cost, first_guesses(plain, residuals, output.horizon), limits, 22)
    noise, true_noise = error.noise, max(_white_noise(residuals, setting), least_noise, SMALLEST)
    if noise > NOT_NOISE * true_noise:
        # Sharp changes in the plant have passed for noise. A limit must answer for them, so the rest of the
        # error is sized as if they had not. The estimator still takes them for noise, and not for a fault.
        limits[0] = limits[0][0], math.log(true_noise)
        error = best_of(lambda _: cost, [error], limits, 22)
    error = _pruned(error, output.horizon)

    errors, variances, _ = forecasts(error)
    scores = np.abs(errors) / np.sqrt(variances)
    by = float(np.clip(1.0, *np.quantile(scores, HELD) / BAND))
    by = max(by, 0.7) * (1 + FEW_HORIZONS * output.horizon / len(residuals)) ** 0.5
    error = replace(error, noise=noise).scaled(by)
    error = replace(error, gain_errors=tuple(np.maximum(error.gain_errors, least).tolist()))
    kalman = ErrorFilter(error, setting)
    (innovations, states), slopes = kalman.run(fit.residuals), fit.structure.curve.slope(output.readings)
    forecast = fit.structure.curve.reading(fit.linear[output.ahead][seen] - errors)
    return Calibrated(
        error,
        actuators,
        weights,
        move_lag,
        tail=_tail(scores / by),
        rmse=float(np.sqrt(np.mean((output.readings[output.ahead][seen] - forecast) ** 2))),
        jumps=int((np.abs(kalman.whitened(fit.residuals)) > JUMP).sum()),
        largest_jump=float(np.quantile(np.abs(innovations * slopes)[output.seen], 0.999)),
        unexplained=states[:, 0] + states[:, 2],
    )


def _white_noise(residuals: Floats, setting: Setting) -> float:
    """By the median second difference, or by how much of each change the next one takes back."""
    seen = np.isfinite(setting.noise_shares)
    changes = np.diff(residuals[seen]) / np.sqrt(setting.noise_shares[seen][1:])
    by_median = float(np.median(np.abs(np.diff(changes)))) / NormalDist().inv_cdf(0.75) / 6**0.5
    return max(by_median, math.sqrt(max(-float(np.mean(changes[1:] * changes[:-1])), 0.0)))


def _tail(scores: Floats) -> float:
    """Measured at one reading in a hundred, and carried on from there in proportion."""
    measured, stated = (NormalDist().inv_cdf(1 - chance) for chance in (0.005, TAIL_RISK))
    excess = float(np.quantile(scores, 0.99)) / measured - 1
    return round(float(np.clip(1 + excess * (stated - BAND) / (measured - BAND), 1.0, HEAVIEST_TAIL)), 2)


def _move_lag(responses: Floats, horizon: int) -> float:
    """One of a few times, so that instruments can share the states that remember moves."""
    sizes = np.maximum.accumulate(np.abs(responses).sum(axis=0))
    mean_time = float(np.sum(1 - sizes / (sizes[-1] or 1.0))) + 0.5
    choices = np.maximum(horizon / np.array([3.0, 9.0, 27.0]), 0.5)
    return float(choices[np.abs(np.log(choices / mean_time)).argmin()])


def _pruned(error: ErrorModel, horizon: int) -> ErrorModel:
    """Without the parts too small to matter, each of which would cost a state."""
    floor = 0.003 * (error.noise**2 + horizon * error.drift**2)
    if replace(error, wander_drift=0.0).matrices[2][2, 2] < floor and error.feedback < 0.1:
        error = replace(error, push_sd=0.0, swing=0.0)
    if error.matrices[2][2, 2] < floor:
        error = replace(error, push_sd=0.0, swing=0.0, wander_drift=0.0)
    return error
