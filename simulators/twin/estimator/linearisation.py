"""The model over one step: run in full, and to first order about a point."""

from collections.abc import Callable, Mapping
from functools import cache
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits  # type: ignore[import-untyped, unused-ignore]

from simulators.twin.estimator.layout import Layout
from simulators.twin.rollout import Floats


@cache
def _matrix_exponential() -> Callable[[Floats], Floats]:
    from scipy.linalg import expm  # slow to import

    # On matrices this small, BLAS threads only wait for each other, a hundred times over on a busy machine.
    threadpool_limits(1, user_api="blas")
    return expm  # type: ignore[no-any-return]


class Run(NamedTuple):
    """Readings include their bias. With several members, each array has a column for each."""

    end: Floats  # the tracked vector at the step's end
    first: Floats  # each gauge's reading at the start
    last: Floats
    history: Floats  # what is in transit in the model's delays at the end


class Linear(NamedTuple):
    point: Floats
    run: Run
    transition: Floats  # [tracked at the end, tracked at the start]
    first: Floats  # [gauge, tracked]: the Jacobian of the readings at the start
    last: Floats  # and that at the end, with respect to the tracked vector at the end


class Dynamics(NamedTuple):
    """The model as it acts over one step."""

    layout: Layout
    inputs: Mapping[str, float]
    seconds: float
    history: Floats

    def run(self, points: Floats) -> Run:
        """From each column. A member that the model cannot run comes back as NaN."""
        layout, members = self.layout, points.shape[1]
        batch, end = layout.batch(points, self.history), points.copy()
        later = batch
        if self.seconds > 0:
            trends = points[layout.trends]
            moving = {layout.names[row]: trends[row] for row in np.flatnonzero(trends.any(axis=1))}
            later = layout.model.advance(
                batch, layout.given(points, self.inputs), self.seconds, trends=moving
            )
            end[layout.own] = later[layout.rows]
            end[layout.inputs] += self.seconds * trends[layout.inputs]
        both = np.concatenate([points, end], axis=1)
        measured = layout.model.measure(
            np.concatenate([batch, later], axis=1), layout.given(both, self.inputs)
        )
        read = np.concatenate([measured, both[layout.inputs]]) + both[layout.biases]
        return Run(end, read[:, :members], read[:, members:], later[len(layout.model.variables) :])

    def linearised(self, point: Floats) -> Linear:
        """Raises ArithmeticError if the model cannot be run from this point."""
        layout = self.layout
        run = Run._make(column[:, 0] for column in self.run(point[:, None]))
        if not np.isfinite(run.end.sum() + run.first.sum() + run.last.sum()):
            raise ArithmeticError("The model gives no finite value for the plant as it is estimated.")
        both = np.column_stack([point, run.end])
        batch = layout.batch(both, self.history)
        batch[len(layout.model.variables) :, 1] = run.history
        jacobians = layout.model.jacobians(batch, layout.given(both, self.inputs))
        first, last = (layout.reading_jacobian(measures) for measures in jacobians.measures)
        return Linear(point, run, self._transition(jacobians.rates.mean(axis=0)), first, last)

    def _transition(self, rates: Floats) -> Floats:
        layout, transition = self.layout, np.eye(self.layout.size)
        if self.seconds > 0:
            exponent = np.zeros((layout.variables.stop,) * 2)
            exponent[layout.states] = rates[:, layout.columns] * self.seconds
            # Quantities of very different sizes would cost the exponential its accuracy.
            scale = layout.scale[layout.variables]
            ratios = scale / scale[:, None]
            transition[layout.variables, layout.variables] = _matrix_exponential()(exponent * ratios) / ratios
            transition[:, layout.trends] += transition[:, layout.varying] * (self.seconds / 2)
            transition[layout.varying, layout.trends] *= 2
        return transition
