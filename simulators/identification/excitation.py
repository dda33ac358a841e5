"""Whether the actuators moved enough, and freely enough, to show what they do."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.ndimage import median_filter

from simulators.identification.history import GriddedHistory, filled
from simulators.identification.response import delayed, lagged, rounded
from simulators.twin.rollout import Floats

LEAST_MOVE = 0.002  # of its range
LEAST_CHANGE = 0.02  # of its largest; less is noise in its reading
STEPWISE = 0.35  # an actuator that changes in fewer steps than this share is set, not driven by a loop
SIGNIFICANT = 5.0  # standard deviations of chi-squared
TIED = 0.15  # of the range that it covered: it never kept further than this from the others
BY_AN_INTEGRAL = 0.9  # the share of an actuator's changes that is in proportion to the readings
BY_A_LOOP = 0.98  # the share of an actuator's changes that the readings account for


class Tie(NamedTuple):
    weights: Mapping[str, float]  # by the other actuators
    offset: float
    departure: float  # the largest that lasted


def has_moved(history: GriddedHistory, actuator: str, span: float) -> bool:
    changes = np.nan_to_num(history.changes(actuator))
    return bool(np.ptp(np.cumsum(changes)) > LEAST_MOVE * span)


def is_stepwise(history: GriddedHistory, actuator: str) -> bool:
    """It mostly stands still, or changes in jumps. A loop that is mostly quiet changes in smooth bursts."""
    changes = np.nan_to_num(history.changes(actuator))
    sizes, is_smooth = np.abs(changes), changes[1:] @ changes[:-1] > 0.5 * changes @ changes
    least = (1e-4 if is_smooth else LEAST_CHANGE) * sizes.max()
    return bool((sizes > least).mean() < STEPWISE or len(np.unique(filled(history.readings[actuator]))) <= 5)


def follows_the_readings(history: GriddedHistory, actuator: str, outputs: Collection[str]) -> bool:
    """It moved only as a fixed function of the readings, so cause cannot be told from effect."""
    if history.is_designed or is_stepwise(history, actuator):
        return False
    own, *readings = (filled(history.readings[name]) for name in (actuator, *outputs))
    past = [delayed(own, steps, history.starts) for steps in (1, 2, 3)]
    read = [delayed(values, steps, history.starts) for values in readings for steps in (0, 1, 2)]
    inside = (own > own.min()) & (own < own.max())  # at a stop it follows nothing
    return inside.sum() > 10 * len(read) and _explained(own[inside], *_rows(inside, past, read)) > BY_A_LOOP


def answers_the_readings(history: GriddedHistory, actuator: str, outputs: Collection[str]) -> bool:
    """Whether earlier readings tell more of its next value than its own past does (Granger's test)."""

    def past(name: str, *steps: int) -> list[Floats]:
        values = filled(history.readings[name])
        recent = [delayed(values, step, history.starts) for step in steps]
        lags = (max(history.horizon / 6, 2.0), max(history.horizon / 1.5, 4.0))
        return [*recent, *(lagged((lag,), recent[0], history.starts)[0] for lag in lags)]

    read = [values for name in outputs for values in past(name, 1, 2)]
    own, known = filled(history.readings[actuator]), past(actuator, 1, 2, 3, 4, 6)
    tried = [np.ones(len(history), bool)]
    if is_stepwise(history, actuator):  # among all steps, a person's few moves would not stand out
        tried.append(np.abs(np.diff(own, prepend=own[0])) > LEAST_CHANGE * np.abs(np.diff(own)).max())
    return not history.is_designed and any(
        (rows.sum() - len(known)) * _explained(own[rows], *_rows(rows, known, read))
        > len(read) + SIGNIFICANT * (2 * len(read)) ** 0.5
        for rows in tried
    )


def integrates_the_readings(history: GriddedHistory, actuator: str, outputs: Collection[str]) -> bool:
    """Its changes are in proportion to the readings, as an integral controller's are."""
    changes, present = (
        np.nan_to_num(history.changes(actuator)),
        [filled(history.readings[n]) for n in outputs],
    )
    return not history.is_designed and _explained(changes, [np.zeros(len(history))], present) > BY_AN_INTEGRAL


def ties(history: GriddedHistory, actuators: Sequence[str]) -> dict[str, Tie]:
    """Each actuator that always kept near a weighted sum of earlier ones, as air does with fuel."""
    found: dict[str, Tie] = {}
    values = {name: filled(history.readings[name]) for name in actuators}
    for place, name in enumerate(actuators[1:], 1):
        others = [other for other in actuators[:place] if other not in found]
        tie, room = _tie(history, values, name, others), TIED * np.ptp(values[name])
        if tie.departure < room:
            weighty = [n for n, weight in tie.weights.items() if abs(weight) * np.ptp(values[n]) > room / 3]
            found[name] = _tie(history, values, name, weighty or others)
    return found


def _tie(history: GriddedHistory, values: Mapping[str, Floats], name: str, others: Sequence[str]) -> Tie:
    columns = np.transpose([values[other] - values[other].mean() for other in others])
    rows = np.ones(len(history), bool)
    for _ in range(2):  # the second time without moments at which one had moved and another had yet to
        centred = columns[rows] - columns[rows].mean(axis=0)
        found = np.linalg.lstsq(centred, values[name][rows] - values[name][rows].mean())[0]
        weights = {other: rounded(weight) for other, weight in zip(others, found.tolist(), strict=True)}
        left = values[name] - sum(weight * values[other] for other, weight in weights.items())
        rows = np.abs(left - left.mean()) <= 4 * left.std() + 1e-9 * np.abs(left).max()
    offset = rounded(float(np.median(left)), 9)
    lasting = median_filter(left - offset, 2 * (history.horizon // 10) + 3)
    return Tie(weights, offset, float(np.abs(lasting).max()))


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
