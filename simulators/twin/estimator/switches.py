"""Boolean and enumerated instruments. They have no Jacobian, so their thresholds are found by trial."""

import numpy as np
from numpy.typing import NDArray

from simulators.twin.estimator.layout import GAUGE_UNIT, Flags, Layout
from simulators.twin.estimator.linearisation import Linear, StepDynamics
from simulators.twin.estimator.matrices import with_row
from simulators.twin.estimator.observations import Readings
from simulators.twin.rollout import Floats

DISTANCES = np.geomspace(1e-3, 1e3, 25)  # in each quantity's scale
HALVINGS = 8
SWITCHING_ERROR = 0.02  # of the scale of what it reads: a switch may be a little early or late


def thresholds(dynamics: StepDynamics, linear: Linear, readings: Readings) -> tuple[Linear, Readings]:
    """Each switch that contradicts the prediction, as a censored reading of the way past its threshold.

    One that agrees says nothing new, and is left out.
    """
    layout = dynamics.layout
    is_switch = layout.is_switch[readings.gauges]
    if not is_switch.any():
        return linear, readings
    differs = is_switch & (np.abs(readings.values - linear.run.last[readings.gauges]) > 0.5)
    values, variance, censored = readings.values.copy(), readings.variance.copy(), readings.censored.copy()
    jacobian = linear.last
    at_end = dynamics._replace(seconds=0.0, history=linear.run.history)
    for row in np.flatnonzero(differs):
        gauge = readings.gauges[row]
        normal = _normal(layout, at_end, linear.run.end, gauge, values[row])
        # One scale of what the switch reads counts as one unit of a gauge.
        unit = GAUGE_UNIT * layout.spans[gauge]
        distance = unit / float(np.linalg.norm(normal * layout.scale)) if normal.any() else 1.0
        jacobian = with_row(jacobian, gauge, normal * distance)
        values[row], censored[row] = linear.run.last[gauge] + distance, 1.0
        variance[row] = (SWITCHING_ERROR * unit) ** 2
    changed = readings._replace(values=values, variance=variance, censored=censored)
    return linear._replace(last=jacobian), Readings._make(column[differs | ~is_switch] for column in changed)


def _normal(layout: Layout, at_end: StepDynamics, point: Floats, gauge: int, value: float) -> Floats:
    """The plane `normal @ change = 1`, through where each quantity alone would give this reading."""

    def matches(rows: NDArray[np.intp], changes: Floats) -> Flags:
        points = np.repeat(point[:, None], changes.size, axis=1)
        points[rows.ravel(), np.arange(changes.size)] += (changes * layout.scale[rows]).ravel()
        return np.asarray(np.abs(at_end.run(points).last[gauge] - value) <= 0.5).reshape(changes.shape)

    trials = np.column_stack([DISTANCES, -DISTANCES]).ravel()
    read = layout.readings.columns[layout.readings.rows == gauge]
    read = read[read < layout.variables.stop]
    every, changes = np.meshgrid(read, trials, indexing="ij")
    found = matches(every, changes)
    rows, far = read[found.any(axis=1)], trials[found[found.any(axis=1)].argmax(axis=1)]
    near = np.zeros(len(rows))
    for _ in range(HALVINGS if rows.size else 0):
        middle = (near + far) / 2
        is_past = matches(rows, middle)
        near, far = np.where(is_past, near, middle), np.where(is_past, middle, far)
    normal = np.zeros(layout.size)
    normal[rows] = 1 / (far * layout.scale[rows])
    return normal
