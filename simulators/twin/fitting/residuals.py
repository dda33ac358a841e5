"""What a fit leaves over, parted into an instrument's noise and the model's own error."""

import math
from dataclasses import dataclass

import numpy as np

from simulators.twin.rollout import Floats

_LAGS = (1, 2, 4)  # samples over which a filtered instrument's noise may still be correlated
_LEVEL = 1.3  # noise looks no larger than this at twice the lag
_ROUNDING = 0.4  # of the readings' resolution: a little over the error of rounding alone
_BURIED = 10.0  # an error this many times the rounding is not the rounding's doing


@dataclass(frozen=True)
class Residual:
    """How an instrument's readings lie about the free run."""

    rmse: float
    noise: float | None  # the part that is new in each sample; None if the readings are too smooth to tell
    memory: float  # samples over which the rest persists
    spread: float = math.inf  # of the readings themselves
    drift: float = 0.0  # the RMSE that the model's declared drift would give

    @classmethod
    def of(cls, errors: Floats, readings: Floats, drift: float = 0.0) -> "Residual":
        rmse, spread = rms(errors), float(readings.std())
        if len(errors) < 3 or not rmse:
            return cls(rmse, None, 1.0, spread, drift)
        power = np.abs(np.fft.rfft(errors, 2 * len(errors))) ** 2
        correlation = np.fft.irfft(power)[1 : len(errors)] / (len(errors) * rmse**2)
        lasting = correlation[: np.argmax(np.append(correlation, 0) <= 0)]
        return cls(rmse, _noise(errors, readings), float(1 + 2 * lasting.sum()), spread, drift)


def rms(values: Floats) -> float:
    return float(np.sqrt(np.mean(np.square(values)))) if np.size(values) else math.nan


def _noise(errors: Floats, readings: Floats) -> float | None:
    """Second differences drop a slow error of the model, and hold six times the variance of white noise.

    They are as large at any lag if they do show noise. In an export that a historian has interpolated or
    held between stored values, they grow with the lag, or show only the rounding of its figures.
    """

    def at(lag: int) -> float:
        return rms(errors[2 * lag :] - 2 * errors[lag:-lag] + errors[: -2 * lag]) / math.sqrt(6)

    noise = next((at(lag) for lag in _LAGS if at(2 * lag) <= _LEVEL * at(lag)), None)
    resolution = np.diff(np.unique(readings).astype(float)).min(initial=math.inf)
    if noise is None or (noise < _ROUNDING * resolution and rms(errors) > _BURIED * noise):
        return None
    return min(noise, rms(errors))
