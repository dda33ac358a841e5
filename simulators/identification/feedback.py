"""Gauss-Newton for a response whose chain of lags has its own output among its factors.

Linearised about one run of the chain, the response is again a linear regression, of any structure. So the
search can try changes at the usual cost, and only the structure that it takes is run and fitted in full.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from simulators.identification.regression import Regression, RegressionFit
from simulators.identification.response import OWN, ResponseSource, Structure, chain_output, fed_back
from simulators.twin.rollout import Floats

MOST_STEPS = 8
STEP_SHARES = (1.0, 0.5, 0.2, 0.05)
SETTLED = 3e-3  # a step that lowers the cost by less than this share is the last
MOST_AMPLIFIED = 100.0  # times a small lasting change in the chain's output
MOST_UNSTABLE = 0.1  # the share of the history in which a small change may grow
QUICKEST = 4.0  # the largest rate of feedback, per step
PARTS_IN_LAG, MOST_PARTS = 6, 8  # into which a step is cut for a true run


class _ChainRun(NamedTuple):
    coefficients: Floats
    own: ResponseSource  # the chain's output
    response: Floats
    slopes: Floats  # [step, lag]: the derivative of what enters each link, by that output
    gain: Floats  # the same, of the whole response
    squares: float  # of the whitened residuals


def linearised(fit: RegressionFit) -> RegressionFit:
    """About the run of a response that has no feedback yet."""
    return _about(fit, _run(fit, fit.coefficients))


def settled(fit: RegressionFit) -> RegressionFit | None:
    """With the coefficients whose true run fits best. None if that run is unstable."""
    with np.errstate(all="ignore"):
        run = _run(fit, fit.coefficients)
        for _ in range(MOST_STEPS):
            if not _is_tame(fit, run):
                return None
            fit = _about(fit, run)
            before, step = run.squares + fit.penalty(run.coefficients), fit.coefficients - run.coefficients
            tried = (_run(fit, run.coefficients + share * step) for share in STEP_SHARES)
            better = next((r for r in tried if r.squares + fit.penalty(r.coefficients) < before), None)
            if better is None or better.squares + fit.penalty(better.coefficients) > (1 - SETTLED) * before:
                break
            run = better
        else:
            fit = _about(fit, run)
    is_stable = np.mean(run.slopes.sum(axis=1) > 1) <= MOST_UNSTABLE
    return replace(fit, given=run.coefficients) if is_stable and _is_tame(fit, run) else None


def with_structure(fit: RegressionFit, structure: Structure) -> RegressionFit:
    """Fitted in full. If that is unstable, no term is dropped, and any new one has no effect."""
    if structure == fit.structure:
        return fit
    other = RegressionFit(fit.regression, structure)
    if OWN not in fit.regression.output.sources:
        return other
    if found := settled(other):
        return found
    wider = RegressionFit(fit.regression, fit.structure.with_terms(*structure.terms))
    return replace(
        wider, given=np.append(fit.coefficients, np.zeros(len(wider.coefficients) - len(fit.coefficients)))
    )


def _is_tame(fit: RegressionFit, run: _ChainRun) -> bool:
    """The feedback is neither too quick for the steps to follow, nor explosive."""
    lags, starts = fit.structure.lags, fit.regression.output.starts
    if not (np.isfinite(run.squares) and np.abs(run.slopes[:, 0]).max() < QUICKEST * lags[0]):
        return False
    return bool(np.abs(fed_back(lags, run.slopes, np.ones(len(starts)), starts)).max() < MOST_AMPLIFIED)


def _about(fit: RegressionFit, run: _ChainRun) -> RegressionFit:
    output, lags = fit.regression.output, fit.structure.lags
    output = output.linearised(run.own, lambda row: run.gain * fed_back(lags, run.slopes, row, output.starts))
    about = RegressionFit(Regression(output, fit.regression.error, fit.structure.curve), fit.structure)
    output.offset = run.response - about.predicted(run.coefficients)
    return about


def _run(fit: RegressionFit, coefficients: Floats) -> _ChainRun:
    """What enters the chain, and what acts at once, are each a cubic in the chain's output."""
    output, lags, steps = fit.regression.output, fit.structure.lags, len(fit.linear)
    entering, direct = np.zeros((4, len(lags), steps)), np.zeros((4, steps))
    sources = {**output.sources, OWN: ResponseSource.of_series(np.ones(steps))}
    for form, place in fit.places.items():
        (held, now), row, power = (
            form.product(sources, output.starts),
            coefficients[place],
            form.term.count(OWN),
        )
        entering[power, : len(form.lags)] += np.outer(row[: len(form.lags)], held)
        if form.is_direct:
            direct[power] += row[-1] * now
    now, held = chain_output(
        lags, entering, output.starts, min(math.ceil(PARTS_IN_LAG / lags[0]), MOST_PARTS)
    )
    slopes = np.ascontiguousarray((entering[1] + held * (2 * entering[2] + 3 * held * entering[3])).T)
    gain = 1 + direct[1] + now * (2 * direct[2] + 3 * now * direct[3])
    response = now + direct[0] + now * (direct[1] + now * (direct[2] + now * direct[3]))
    whitened = fit.regression.filters(fit.structure.smoothing).whitened(fit.linear - response)
    own = ResponseSource(0.0, 1.0, now, held, is_actuator=False, may_be_direct=True)
    return _ChainRun(coefficients, own, response, slopes, gain, float(whitened @ whitened))
