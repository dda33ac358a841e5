"""The model over one step: run in full, and to first order about a point."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from simulators.twin.estimate import Component
from simulators.twin.estimator.gaussian import Gaussian
from simulators.twin.estimator.layout import Layout
from simulators.twin.estimator.matrices import Matrix, Placement, exponential, rows_scaled
from simulators.twin.risk.normal import standard_draws
from simulators.twin.rollout import Floats

# A derivative's standard error is judged from this many draws, and it must be this many times that to count.
_PROBES, _SIGNIFICANT = 12, 3.0


class StepRun(NamedTuple):
    """Readings include their bias. With several members, each array has a column for each."""

    end: Floats  # the tracked vector at the step's end
    first: Floats  # each gauge's reading at the start
    last: Floats
    history: Floats  # what is in transit in the model's delays at the end


class Linear(NamedTuple):
    point: Floats
    run: StepRun
    transition: Matrix  # [tracked at the end, tracked at the start]
    first: Matrix  # [gauge, tracked]: the Jacobian of the readings at the start
    last: Matrix  # and that at the end, with respect to the tracked vector at the end


class StepDynamics(NamedTuple):
    """The model as it acts over one step."""

    layout: Layout
    inputs: Mapping[str, float]
    seconds: float
    history: Floats
    least_derivatives: Floats | None = (
        None  # for each of the layout's `shared_entries`; any less counts as zero
    )

    def screened(self, belief: Gaussian) -> "StepDynamics":
        """Without those derivatives by a shared constant that the errors of this belief could account for.

        At rest, a time constant has no effect, and its derivatives at the estimate are only noise. Over
        hundreds of equations that adds up to false evidence, which would take it far from its value.
        """
        layout = self.layout
        if not layout.shared_entries.size:
            return self
        spread, sections, local = belief.covariance.root(np.arange(layout.variables.stop))
        errors = Component(1.0, belief.mean[layout.variables], spread, sections=sections, local=local)
        points = np.repeat(belief.mean[:, None], _PROBES + 1, axis=1)
        points[layout.variables, 1:] = errors.drawn(standard_draws(0, 2 * _PROBES, errors.directions)[:, ::2])
        # A derivative that scales with an uncertain constant is no less real for that.
        points[layout.is_shared] = belief.mean[layout.is_shared, None]
        points = layout.bounded(points.T).T
        batch, given = layout.batch(points, self.history), layout.given(points, self.inputs)
        derivatives = layout.model.derivatives("dynamics", batch, given).values[:, layout.shared_entries]
        return self._replace(
            least_derivatives=_SIGNIFICANT * np.sqrt(((derivatives[1:] - derivatives[0]) ** 2).mean(axis=0))
        )

    def run(self, points: Floats) -> StepRun:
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
        return StepRun(end, read[:, :members], read[:, members:], later[len(layout.model.variables) :])

    def linearised(self, point: Floats) -> Linear:
        """Raises ArithmeticError if the model cannot be run from this point."""
        layout = self.layout
        run = StepRun._make(column[:, 0] for column in self.run(point[:, None]))
        if not np.isfinite(run.end.sum() + run.first.sum() + run.last.sum()):
            raise ArithmeticError("The model gives no finite value for the plant as it is estimated.")
        both = np.column_stack([point, run.end])
        batch = layout.batch(both, self.history)
        batch[len(layout.model.variables) :, 1] = run.history
        found = layout.model.derivatives("dynamics", batch, layout.given(both, self.inputs)).values
        if self.least_derivatives is not None:
            found[:, layout.shared_entries] *= (
                np.abs(found[:, layout.shared_entries]) >= self.least_derivatives
            )
        first, last = (layout.matrix(layout.readings, layout.reading_entries(values)) for values in found)
        return Linear(point, run, self._transition(layout.rate_entries(found.mean(axis=0))), first, last)

    def _transition(self, derivatives: Floats) -> Matrix:
        layout, scale = self.layout, self.layout.scale
        # A trend is the rate of its quantity.
        varying, (rows, columns, shape) = np.arange(layout.varying.stop), layout.rates
        moving = Placement(np.append(rows, varying), np.append(columns, layout.trends.start + varying), shape)
        rates = np.append(derivatives, np.ones(len(varying)))
        # Quantities of very different sizes would cost the exponential its accuracy.
        exponent = layout.matrix(moving, rates * self.seconds * scale[moving.columns] / scale[moving.rows])
        return rows_scaled(exponential(exponent) * (1 / scale), scale)
