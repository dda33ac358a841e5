"""What a response leaves unexplained, as a function of lead time and of the moves.

There are three parts besides the instrument's noise. The level is a random walk. The wander corrects itself,
and may be smooth or swing. And each move shifts the level by its size times an error of gain, which is
forgotten again, so that no run of good forecasts makes the next move certain.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from operator import itemgetter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import expm
from scipy.optimize import minimize

from simulators.identification import kernels
from simulators.identification.history import Flags
from simulators.twin.rollout import Floats

SMALLEST, LARGEST = 1e-4, 10.0  # standard deviations, in those of the reading
SLOWEST_WANDER = 100.0  # in horizons: as good as never, for a level that integrates its push
_NUDGE = 1e-5


@dataclass(frozen=True)
class ErrorModel:
    """Time is in steps, and sizes are in standard deviations of the reading."""

    noise: float
    drift: float  # of the level, in a step
    wander_drift: float
    push_sd: float
    wander_lag: float
    push_lag: float
    swing: float  # radians a step
    gain_lag: float
    gain_errors: tuple[float, ...] = ()  # for each actuator, per standard deviation of a move

    @property
    def push_drift(self) -> float:
        return self.push_sd * math.sqrt(2 / self.push_lag)

    @property
    def gain_drift(self) -> float:
        return math.sqrt(2 / self.gain_lag)

    @property
    def feedback(self) -> float:
        """How hard the wander acts back on the push, which is what makes it swing."""
        return self.swing**2 * self.wander_lag * self.push_lag

    @cached_property
    def matrices(self) -> tuple[Floats, Floats, Floats]:
        """A step's transition and process noise, and the covariance at rest."""
        a, b, c = 1 / self.wander_lag, 1 / self.push_lag, self.feedback / self.push_lag
        first, second = self.wander_drift**2, self.push_drift**2
        # The Lyapunov equation of the wander and the push.
        wander, both, push = np.linalg.solve(
            [[2 * a, -2 * a, 0], [c, a + b, -a], [0, 2 * c, 2 * b]], [first, 0.0, second]
        )
        transition, at_rest = np.diag([1.0, math.exp(-1 / self.gain_lag), 0, 0]), np.diag([0.0, 1, 0, 0])
        transition[2:, 2:], at_rest[2:, 2:] = expm([[-a, a], [-c, -b]]), [[wander, both], [both, push]]
        noise = at_rest - transition @ at_rest @ transition.T
        noise[0, 0], at_rest[0, 0] = self.drift**2, kernels.UNKNOWN_LEVEL
        return transition, noise, at_rest

    def scaled(self, by: float) -> "ErrorModel":
        sizes = {name: by * getattr(self, name) for name in ("noise", "drift", "wander_drift", "push_sd")}
        return replace(self, **sizes, gain_errors=tuple(by * error for error in self.gain_errors))

    def logarithms(self) -> Floats:
        sizes = (self.noise, self.drift, self.wander_drift, self.push_sd)
        times = (self.wander_lag, self.push_lag, self.swing, self.gain_lag)
        return np.log(np.maximum([*sizes, *times, *self.gain_errors], 1e-12))

    @classmethod
    def of(cls, logarithms: Floats) -> "ErrorModel":
        noise, drift, wander, push, wander_lag, push_lag, swing, gain_lag, *gains = np.exp(
            logarithms
        ).tolist()
        return cls(noise, drift, wander, push, wander_lag, push_lag, swing, gain_lag, tuple(gains))


class Setting(NamedTuple):
    """What a filter needs to know of the history, besides the readings."""

    starts: Flags
    noise_shares: Floats  # [step]: times the noise's variance; infinite where there is no reading
    squares: Floats  # [actuator, step]: of the part of recent moves that acts in each step
    moves: Floats  # [step]: a weighted sum of those parts, for its sign
    horizon: int


class ErrorFilter:
    """The Kalman filter of one error model. Its gains serve any series with the same readings missing."""

    def __init__(self, error: ErrorModel, setting: Setting) -> None:
        self._setting, (self._transition, self._noise, at_rest) = setting, error.matrices
        # The estimator adds each state's own drift at the end of a step, so that is how it will see readings.
        decays = -2 * np.log(np.clip(np.abs(self._transition.diagonal()), 1e-30, 1 - 1e-9))
        drifts = np.square([error.drift, error.gain_drift, error.wander_drift, error.push_drift])
        stepwise = np.diag(drifts * -np.expm1(-decays) / decays)
        self._moves = np.zeros(len(setting.starts))
        if error.gain_errors:
            # The errors of moves made together never cancel. Those of a move and its reversal do.
            sizes = np.sqrt(np.square(error.gain_errors) @ setting.squares)
            self._moves = np.copysign(sizes, setting.moves)
        self.reading_variances = error.noise**2 * setting.noise_shares
        self._gains, self.variances, self._covariances = kernels.kalman_gains(
            self._transition, stepwise, at_rest, self._moves, self.reading_variances, setting.starts
        )
        self._weights = self.variances**-0.5

    def run(self, values: Floats) -> tuple[Floats, Floats]:
        """The innovations, and the states: [step, state]."""
        return kernels.filtered(self._transition, self._moves, self._gains, values, self._setting.starts)

    def whitened(self, values: Floats) -> Floats:
        """Innovations in their own standard deviations; zero where there is no reading."""
        return np.asarray(self.run(values)[0] * self._weights)

    def whitened_rows(self, rows: Floats) -> Floats:
        """The same for [series, step], if the error model has no gain errors."""
        return kernels.whitened_rows(self._transition, self._gains, self._weights, rows, self._setting.starts)

    def innovation(self, innovations: Floats) -> float:
        """Twice the negative log-likelihood, for each reading."""
        seen = np.isfinite(self.variances)
        return float(np.mean(innovations[seen] ** 2 / self.variances[seen] + np.log(self.variances[seen])))

    def means(self, states: Floats, origins: NDArray[np.intp]) -> Floats:
        return kernels.means_ahead(self._transition, self._moves, states, origins, self._setting.horizon)

    def spreads(self, origins: NDArray[np.intp]) -> Floats:
        """[origin, lead]: variances, without the reading's noise."""
        return kernels.variances_ahead(
            self._transition, self._noise, self._moves, self._covariances, origins, self._setting.horizon
        )


def bounds(horizon: int, least_noise: float) -> list[tuple[float, float]]:
    """For the logarithms, without those of the gain errors."""
    lag, size = (1.0, SLOWEST_WANDER * horizon), (SMALLEST / 10, LARGEST)
    push = size[0], SLOWEST_WANDER * LARGEST
    pairs = [
        (max(least_noise, SMALLEST), LARGEST),
        size,
        size,
        push,
        (1.0, SLOWEST_WANDER * horizon),
        lag,
        (0.01 / horizon, 1.0),
    ]
    pairs.append((max(horizon / 4, 1.0), 2.0 * horizon))
    return [(math.log(low), math.log(max(low, high))) for low, high in pairs]


Cost = Callable[[ErrorModel], float]


def first_guesses(error: ErrorModel, residuals: Floats, horizon: int) -> list[ErrorModel]:
    """This one, and another if the residuals have a period, as a daily load gives them."""
    power = np.abs(np.fft.rfft(np.diff(residuals))) ** 2
    swings = 2 * np.pi * np.fft.rfftfreq(len(residuals) - 1)
    repeats = (np.arange(len(power)) >= 8) & (swings < 1)
    variances = np.where(repeats, 2 * power / (len(residuals) * (swings + 1e-9)) ** 2, 0)
    peak = int(variances.argmax())
    if not variances[peak] or variances[peak - 1 : peak + 2].sum() < 0.25 * variances.sum():
        return [error]
    swing, lag = float(swings[peak]), 8.0 * horizon
    # What the swing leaves over half of its period is taken as noise at first.
    half = round(np.pi / swing)
    left = float(np.std(np.diff(residuals[half:] + residuals[:-half]))) + SMALLEST
    push_sd = math.sqrt(variances[peak]) * swing * lag
    return [
        error,
        ErrorModel(left, left / 10, left / 10, push_sd, lag, lag, swing, error.gain_lag, error.gain_errors),
    ]


def best_of(
    cost_near: Callable[[ErrorModel], Cost],
    starts: list[ErrorModel],
    limits: list[tuple[float, float]],
    rounds: int,
) -> ErrorModel:
    return min((_minimised(cost_near, start, limits, rounds) for start in starts), key=itemgetter(1))[0]


def _minimised(
    cost_near: Callable[[ErrorModel], Cost], start: ErrorModel, limits: list[tuple[float, float]], rounds: int
) -> tuple[ErrorModel, float]:
    """`cost_near` may refit the response first. At its best, that refit adds nothing to the gradient."""

    def with_gradient(point: Floats) -> tuple[float, Floats]:
        cost = cost_near(error := ErrorModel.of(point))
        value = cost(error)
        nudged = np.array([cost(ErrorModel.of(other)) for other in point + _NUDGE * np.eye(len(point))])
        if not np.isfinite(value + nudged.sum()):
            return 1e6, np.zeros(len(point))
        return value, (nudged - value) / _NUDGE

    first = np.clip(start.logarithms(), *np.transpose(limits))
    options = {"maxfun": rounds, "maxiter": rounds, "ftol": 3e-6, "gtol": 2e-4}
    with np.errstate(all="ignore"):
        found = minimize(with_gradient, first, jac=True, method="L-BFGS-B", bounds=limits, options=options)
    return ErrorModel.of(found.x), float(found.fun)
