"""Fits a dead time and a few lags to a step response, by separable least squares.

The response is a weighted sum of the states of a chain of first- and second-order lags, of the step itself,
and of its integral. The weights are linear, so the search is only over the dead time and the poles.
"""

import math
from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares

from simulators.linear.systems import StateSpace
from simulators.twin.rollout import Floats

MOST_LAGS, MOST_POINTS = 10, 400
CLOSE_ENOUGH = 0.002  # the RMS error, as a share of the peak, below which no lag is added
STILL_RISING = 0.01  # of the peak, over the last tenth: a response that may be integrating
SETTLES_IN_THE_RECORD = 0.5  # a time constant, in lengths of the record
DECISIVE = 20.0  # a difference in the information criterion
SLOWEST, QUICKEST = 10.0, 0.1  # lags, in lengths of the record and in its shortest interval


class _Shape(NamedTuple):
    """Time is in lengths of the record."""

    dead_time: float
    poles: Floats  # logarithms: a time and a damping for each pair, and then perhaps one time constant
    integrates: bool
    is_direct: bool

    def chain(self) -> tuple[Floats, Floats]:
        """A and B. Each section is fed by the one before, and the integral by the step."""
        values, order = np.exp(self.poles), len(self.poles)
        ab = np.zeros((order + self.integrates, order + self.integrates + 1))
        source = -1
        for row in range(0, order, 2):
            rate = 1 / values[row]
            if row + 1 < order:
                ab[row, row + 1] = rate
                ab[row + 1, [row, row + 1, source]] = -rate, -2 * values[row + 1] * rate, rate
            else:
                ab[row, [row, source]] = -rate, rate
            source = row
        ab[order:, -1] = 1.0
        return ab[:, :-1], ab[:, -1:]

    def columns(self, times: Floats) -> Floats:
        """[time, state], and then the direct part."""
        order, since = len(self.poles), np.maximum(times - self.dead_time, 0.0)[:, None]
        a, b = self.chain()
        # The slightly unequal scaling parts equal poles, which have no modes of their own.
        poles, modes = np.linalg.eig(a[:order, :order] * (1 + 1e-7 * np.arange(order))[:, None])
        weights = np.linalg.lstsq(modes, b[:order, 0])[0] / poles
        lags = ((np.expm1(since * poles) * weights) @ modes.T).real
        direct = times[:, None] >= self.dead_time
        return np.hstack([lags, *[since] * self.integrates, *[direct] * self.is_direct])

    @property
    def size(self) -> int:
        return 2 * len(self.poles) + self.integrates + self.is_direct + bool(self.dead_time)


def fitted(times_s: Floats, response: Floats, input_name: str, output: str) -> StateSpace:
    """`response` is the output's change after a step of +1 at time zero. It must not be all zero."""
    rows = np.unique(np.rint(np.linspace(0, 1, MOST_POINTS) ** 2 * (len(times_s) - 1)).astype(int))
    rows = rows if len(times_s) > MOST_POINTS else np.arange(len(times_s))
    length_s, peak = float(times_s[-1]), float(np.abs(response).max())
    shape = _LagSearch(times_s[rows] / length_s, response[rows] / peak).best()
    columns = shape.columns(times_s / length_s)
    weights = np.asarray(np.linalg.lstsq(columns, response, 1e-7)[0], float)
    (a, b), states = shape.chain(), len(weights) - shape.is_direct
    return StateSpace(
        a / length_s,
        b / length_s,
        weights[None, :states],
        np.full((1, 1), weights[states:].sum()),
        (input_name,),
        (output,),
        shape.dead_time * length_s,
        misfit=float(np.sqrt(np.mean((columns @ weights - response) ** 2))) / peak,
    )


class _LagSearch:
    def __init__(self, times: Floats, response: Floats) -> None:
        self._times, self._response = times, response
        self._interval = float(np.diff(times).min())
        self._noise = float(np.median(np.abs(np.diff(response, 3)))) / 3
        first = int(np.argmax(np.abs(response) > max(4 * self._noise, 1e-9)))
        self._dead_time = float(times[max(first - 1, 0)])
        self._latest = float(times[np.argmax(np.abs(response) > 0.2)])
        self._is_direct = bool(times[0] == 0 and first == 0 and response[0])
        late = np.interp([0.9, 1.0], times, response)
        self._may_integrate = abs(late[1] - late[0]) > STILL_RISING

    def best(self) -> _Shape:
        """A lag far longer than the record reads like an integrator, and noise like a faint one."""
        settling = self._best_of_kind(integrates=False)
        if not self._may_integrate:
            return settling
        ramping = self._best_of_kind(integrates=True)
        slowest = -1 / np.linalg.eigvals(settling.chain()[0]).real.max(initial=-np.inf)
        is_as_close = self._error(ramping) <= max(CLOSE_ENOUGH, 1.1 * self._error(settling))
        if slowest > 1 and is_as_close and len(ramping.poles) < len(settling.poles):
            return ramping
        lead = self._criterion(settling) - self._criterion(ramping)
        return ramping if lead > DECISIVE * (slowest < SETTLES_IN_THE_RECORD) else settling

    def _best_of_kind(self, *, integrates: bool) -> _Shape:
        """By the Bayesian information criterion, with lags added until two in a row earn nothing."""
        # A response that jumps does so between two samples.
        dead_time = 0.0 if self._is_direct else self._dead_time + (not integrates) * self._interval / 2
        best = last = self._refined(
            _Shape(dead_time, np.empty(0), integrates, self._is_direct or not integrates)
        )
        for order in count(1):
            is_close = self._error(best) <= CLOSE_ENOUGH
            if is_close or order > min(MOST_LAGS, len(best.poles) + 2, len(self._times) // 2 - 1):
                break
            last = min(map(self._refined, self._guesses(last, order)), key=self._criterion)
            best = min(best, last, key=self._criterion)
        return best

    def _guesses(self, last: _Shape, order: int) -> Iterator[_Shape]:
        last = last._replace(is_direct=self._is_direct)
        times = np.geomspace(self._interval, 0.5, 16)
        if order % 2:
            options = [np.append(last.poles, math.log(time)) for time in times]
        else:
            options = [
                np.append(last.poles[:-1], np.log([time, damping]))
                for time in times
                for damping in (0.15, 0.5, 1.2, 3.0)
            ]
        # Equal lags make a fresh start, where adding one to the last fit would stay in its local minimum.
        equal = [np.log([time, 1.05] * order)[:order] for time in times]
        for dead_time in {last.dead_time, 0.0 if self._is_direct else self._dead_time}:
            yield min((last._replace(dead_time=dead_time, poles=p) for p in options), key=self._error)
        if order > 1:
            dead_time = 0.0 if self._is_direct else self._dead_time / 2
            yield min((last._replace(dead_time=dead_time, poles=p) for p in equal), key=self._error)

    def _refined(self, shape: _Shape) -> _Shape:
        def of(point: Floats) -> _Shape:
            return shape._replace(dead_time=float(point[0]) * (not self._is_direct), poles=point[1:])

        ends = [(QUICKEST * self._interval, SLOWEST), (0.005, 100.0)] * MOST_LAGS
        low, high = np.vstack([(0.0, self._latest + 1e-9), np.log(ends)[: len(shape.poles)]]).T
        start = np.clip([shape.dead_time, *shape.poles], low, high)
        scales = [0.05, *[1.0] * len(shape.poles)]
        found = least_squares(
            lambda point: self._errors(of(point)), start, bounds=(low, high), x_scale=scales, max_nfev=30
        )
        # A dead time costs several states, so it must earn its place.
        options = [
            of(found.x)._replace(dead_time=0.0),
            *[of(found.x)] * bool(found.x[0] > self._interval / 100),
        ]
        return min(options, key=self._criterion)

    def _errors(self, shape: _Shape) -> Floats:
        columns = shape.columns(self._times)
        return np.asarray(columns @ np.linalg.lstsq(columns, self._response, 1e-7)[0] - self._response)

    def _error(self, shape: _Shape) -> float:
        return float(np.sqrt(np.mean(self._errors(shape) ** 2)))

    def _criterion(self, shape: _Shape) -> float:
        points = len(self._times)
        return 2 * points * math.log(max(self._error(shape), CLOSE_ENOUGH / 10)) + shape.size * math.log(
            points
        )
