"""Whether the actuators moved enough, and freely enough, to show what they do."""

from collections.abc import Collection, Iterable

import numpy as np

from simulators.identification.history import History, filled
from simulators.identification.response import delayed, lagged
from simulators.twin.rollout import Floats

LEAST_MOVE = 0.002  # of its range
STEPWISE = 0.35  # an actuator that changes in fewer steps than this share is set, not driven by a loop
SIGNIFICANT = 7.0  # standard deviations of chi-squared
BY_A_LOOP = 0.98  # the share of an actuator's changes that the readings account for


def has_moved(history: History, actuator: str, span: float) -> bool:
    changes = np.nan_to_num(history.changes(actuator))
    return bool(np.ptp(np.cumsum(changes)) > LEAST_MOVE * span)


def is_stepwise(history: History, actuator: str) -> bool:
    changes = np.abs(np.nan_to_num(history.changes(actuator)))
    levels = np.unique(filled(history.readings[actuator]))
    return bool((changes > 0.02 * changes.max()).mean() < STEPWISE or len(levels) <= 5)


def follows_the_readings(history: History, actuator: str, outputs: Collection[str]) -> bool:
    """It moved only as a fixed function of the readings, so cause cannot be told from effect."""
    if is_stepwise(history, actuator):
        return False
    own, *readings = (filled(history.readings[name]) for name in (actuator, *outputs))
    past = [delayed(own, steps, history.starts) for steps in (1, 2, 3)]
    read = [delayed(values, steps, history.starts) for values in readings for steps in (0, 1, 2)]
    inside = (own > own.min()) & (own < own.max())  # at a stop it follows nothing
    return inside.sum() > 10 * len(read) and _explained(own[inside], *_rows(inside, past, read)) > BY_A_LOOP


def answers_the_readings(history: History, actuator: str, outputs: Collection[str]) -> bool:
    """Whether earlier readings tell more of its next value than its own past does (Granger's test)."""

    def past(name: str, *steps: int) -> list[Floats]:
        values = filled(history.readings[name])
        recent = [delayed(values, step, history.starts) for step in steps]
        lags = (max(history.horizon / 6, 2.0), max(history.horizon / 1.5, 4.0))
        return [*recent, *(lagged((lag,), recent[0], history.starts)[0] for lag in lags)]

    read = [values for name in outputs for values in past(name, 1, 2)]
    share = _explained(filled(history.readings[actuator]), past(actuator, 1, 2, 3, 4, 6), read)
    return bool(len(history) * share > len(read) + SIGNIFICANT * (2 * len(read)) ** 0.5)


def _rows(rows: np.typing.NDArray[np.bool_], *groups: Iterable[Floats]) -> list[list[Floats]]:
    return [[values[rows] for values in group] for group in groups]


def _explained(target: Floats, known: list[Floats], further: list[Floats]) -> float:
    """The share of what the `known` series leave unexplained that the `further` ones account for."""
    left = []
    for series in (known, [*known, *further]):
        columns = np.transpose([(values - values.mean()) / (values.std() or 1.0) for values in series])
        centred = target - target.mean()
        left.append(float(np.sum((centred - columns @ np.linalg.lstsq(columns, centred)[0]) ** 2)))
    return 1 - left[1] / left[0] if left[0] > 1e-12 * len(target) * target.var() else 0.0
