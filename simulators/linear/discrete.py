"""Takes a model in discrete time to continuous time, with inputs that hold between samples."""

import warnings
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.linalg import expm, logm

from profiles.errors import InputError
from simulators.linear.step_fit import fitted
from simulators.linear.systems import StateSpace, discrete_step_states

AT_ZERO = 1e-6  # a pole this small is a dead time of one sample
ROUND_OFF = 1e-12
SETTLING_TIME_CONSTANTS = 6
FEWEST_SAMPLES, MOST_SAMPLES = 30, 20_000


def continuous(sampled: StateSpace, period_s: float) -> tuple[StateSpace, ...]:
    """Exact where a continuous model has the same samples. Otherwise each step response is fitted.

    None has them if a pole is zero or negative, as where spare states make a dead time.
    """
    exact = _logarithm(sampled, period_s)
    return (exact,) if exact else tuple(_fitted_pairs(sampled, period_s))


def _logarithm(sampled: StateSpace, period_s: float) -> StateSpace | None:
    states, inputs = sampled.b.shape
    poles = np.linalg.eigvals(sampled.a)
    is_shift = np.linalg.matrix_rank(sampled.a) < states
    if is_shift or ((np.abs(poles.imag) < AT_ZERO) & (poles.real < AT_ZERO)).any():
        return None
    step = np.block([[sampled.a, sampled.b], [np.zeros((inputs, states)), np.eye(inputs)]])
    with warnings.catch_warnings(action="ignore"):
        rates = np.real(logm(step))
    if not np.allclose(expm(rates), step, rtol=1e-6, atol=1e-9 * np.abs(step).max()):
        return None
    rates[np.abs(rates) < ROUND_OFF * np.abs(step).max(axis=0)] = 0.0
    return replace(sampled, a=rates[:states, :states] / period_s, b=rates[:states, states:] / period_s)


def _fitted_pairs(sampled: StateSpace, period_s: float) -> Iterator[StateSpace]:
    sizes = np.abs(np.linalg.eigvals(sampled.a))
    if sizes.max() > 1 + AT_ZERO:
        raise InputError(
            "The model is unstable and has a pole at zero or below, so it has no form in continuous time."
            " Export it in continuous time, or with the loop that stabilises it closed."
        )
    slowest = sizes[sizes < 1 - AT_ZERO].max(initial=AT_ZERO)
    settles_in = -SETTLING_TIME_CONSTANTS / np.log(max(slowest, AT_ZERO))
    count = int(np.clip(2 * len(sizes) + settles_in, FEWEST_SAMPLES, MOST_SAMPLES))
    responses = sampled.c @ discrete_step_states(sampled.a, sampled.b, count) + sampled.d
    for row, output in enumerate(sampled.outputs):
        for column, name in enumerate(sampled.inputs):
            if (response := responses[:, row, column]).any():
                yield fitted(period_s * np.arange(count, dtype=float), response, name, output)
