"""One step of the iterated Kalman filter, for one hypothesis.

Readings are taken all through a step. So they correct the plant as it was at the step's start, together with
the process noise that the step adds, and the result is carried to its end.
"""

import math
from typing import NamedTuple

import numpy as np

from simulators.twin.estimator.covariance import Correction, ProcessNoise
from simulators.twin.estimator.gaussian import Gaussian, merged
from simulators.twin.estimator.linearisation import Linear, StepDynamics
from simulators.twin.estimator.observations import Readings, censor
from simulators.twin.rollout import Floats

MOST_ITERATIONS = 10
MOST_HALVINGS = 6
# A belief that lies across a nonlinearity is cut into slices at these distances, in standard deviations.
SLICES = np.arange(-3.0, 4.0)
SHARES = np.exp(-(SLICES**2) / 1.5) / np.exp(-(SLICES**2) / 1.5).sum()
BETWEEN_SLICES = float(SHARES @ SLICES**2)  # the share of the variance; the rest is within each
PROBED_QUANTITIES = 15


class UpdateProblem(NamedTuple):
    """All that one step gives the filter."""

    dynamics: StepDynamics
    readings: Readings
    process_noise: ProcessNoise

    @property
    def is_linearised(self) -> bool:
        """Whether it holds about one point only, as the threshold of a switch does."""
        return bool(self.dynamics.layout.is_switch[self.readings.gauges].any())


class Update(NamedTuple):
    linear: Linear
    start: Floats  # the corrected mean at the step's start
    end: Gaussian
    innovation: Floats
    correction: Correction
    log_likelihood: float  # up to a constant

    @property
    def fits(self) -> bool:
        """Whether the readings are about as far from the prediction as they were expected to be."""
        count = len(self.innovation)
        return bool(self.misfit < SLICES[-1] ** 2 + count + min(count, 4 * math.sqrt(2 * count)))

    @property
    def precision(self) -> Floats:
        return self.correction.precision

    @property
    def misfit(self) -> float:
        return float(self.innovation @ self.precision @ self.innovation)


def filtered(problem: UpdateProblem, prior: Gaussian, linear: Linear) -> Update:
    return refined(problem, prior, update(problem, prior, linear))


def refined(problem: UpdateProblem, prior: Gaussian, first: Update) -> Update:
    """Iterated, and as a Gaussian sum if the prior lies across a kink, such as a valve's stop.

    A valve that stays wide open shows only that its loop asks for that much or more. A Jacobian from just
    short of the stop would take it for an exact reading of the integral term.
    """
    if problem.is_linearised:
        return first
    direction = _most_nonlinear(problem, prior, first.linear)
    if direction is None and first.fits:
        return first  # the correction stays where the Jacobians were just seen to hold
    if direction is not None and (slices := _slices(problem, prior, direction)):
        log_weights = np.log(SHARES) + [one.log_likelihood for one in slices]
        best = int(log_weights.argmax())
        # Readings that favour an outermost slice may point far beyond it, where no slice can follow.
        if 0 < best < len(SLICES) - 1:
            weights = np.exp(log_weights - log_weights[best])
            return update(problem, prior, slices[best].linear)._replace(
                end=merged([one.end for one in slices], weights),
                log_likelihood=float(log_weights[best] + np.log(weights.sum())),
            )
    return _iterated(problem, prior, first)


def _iterated(problem: UpdateProblem, prior: Gaussian, result: Update) -> Update:
    """Gauss-Newton: the Jacobians are taken again at each better guess, so a poor prior leaves no trace."""
    for iteration in range(MOST_ITERATIONS):
        closer = _downhill(problem, result, 1.0 if iteration < MOST_ITERATIONS // 2 else 0.5)
        if closer is None:
            break
        result = update(problem, prior, closer)
    return result


def update(problem: UpdateProblem, prior: Gaussian, linear: Linear) -> Update:
    readings, noise, layout = problem.readings, problem.process_noise, problem.dynamics.layout
    jacobian, of_noise = readings.jacobians(linear)
    offset = prior.mean - linear.point
    innovation = readings.values - readings.predicted(linear.run.first, linear.run.last) - jacobian @ offset
    shared, shared_noise = prior.covariance.times(jacobian), noise.times(of_noise)
    from_noise = of_noise @ shared_noise
    spread = jacobian @ shared + from_noise
    # A random walk strays from the chord between its ends.
    strays = from_noise.diagonal() * (1 / np.maximum(readings.when, 0.01) - 1)
    # The last term is for two gauges on one barely known quantity, which would make `spread` singular.
    variance = readings.variance + strays + 1e-10 * np.abs(spread.diagonal())
    of_bounds = censor(innovation, variance, np.abs(spread.diagonal()), readings.censored)
    spread.flat[:: len(spread) + 1] += variance
    precision = np.asarray(np.linalg.inv(spread), float)
    weighed = precision @ innovation

    cross = linear.transition @ shared + shared_noise
    correction = Correction(linear.transition, noise, jacobian, of_noise, variance, spread, precision, cross)
    mean = linear.run.end + linear.transition @ offset + cross @ weighed
    end = Gaussian(mean, prior.covariance.corrected(correction))
    start = Gaussian(prior.mean + shared @ weighed, prior.covariance).mean_within(layout)
    log_likelihood = float(np.linalg.slogdet(precision).logabsdet - innovation @ weighed) / 2 + of_bounds
    end = end._replace(mean=end.mean_within(layout))
    return Update(linear, start, end, innovation, correction, log_likelihood)


def _downhill(problem: UpdateProblem, last: Update, share: float) -> Linear | None:
    """The model about the corrected point, or short of it if that overshoots. None once that has settled."""
    layout, readings, point = problem.dynamics.layout, problem.readings, last.linear.point
    move = share * (last.start - point)
    # Under a very wide prior, a quantity's own size is the better guide to how curved the model is.
    size = np.minimum(layout.scale, np.abs(point) + np.abs(layout.declared) + 1e-3 * layout.scale)
    size[layout.constants] = layout.scale[layout.constants]
    if not (np.abs(move) > 0.05 * size)[layout.variables].any():
        return None

    def misfit(linear: Linear) -> float:
        errors = readings.values - readings.predicted(linear.run.first, linear.run.last)
        return float((errors**2 / readings.variance)[errors * readings.censored >= 0].sum())

    for _ in range(MOST_HALVINGS):
        try:
            linear = problem.dynamics.linearised(point + move)
            if misfit(linear) <= 2 * misfit(last.linear) + 25 * len(readings.gauges):
                return linear
        except ArithmeticError:
            pass
        move = move / 3
    return None


def _most_nonlinear(problem: UpdateProblem, prior: Gaussian, linear: Linear) -> Floats | None:
    """One standard deviation of the quantity along which the Jacobians fail most, with what depends on it.

    None if they hold throughout, to within each reading's error.
    """
    layout, readings, sd = problem.dynamics.layout, problem.readings, prior.sd
    rows = np.argsort(-(sd / layout.scale * ~layout.is_shared)[layout.variables], kind="stable")[
        :PROBED_QUANTITIES
    ]
    if not (rows.size and readings.gauges.size):
        return None
    directions = prior.covariance.columns(rows).T / np.where(sd > 0, sd, np.inf)[rows, None]
    points = layout.bounded(linear.point + SLICES[-1] * np.vstack([directions, -directions])).T
    run = problem.dynamics.run(points)
    expected = linear.run.last[:, None] + linear.last @ (linear.transition @ (points - linear.point[:, None]))
    errors = np.nan_to_num(run.last - expected, posinf=0.0, neginf=0.0)[readings.gauges]
    misfits = (errors**2 / readings.variance[:, None]).max(axis=0)
    return directions[misfits.argmax() % len(directions)] if misfits.max() > 1 else None


def _slices(problem: UpdateProblem, prior: Gaussian, direction: Floats) -> list[Update]:
    """Each slice's update. There are none if the model cannot be run from them all."""
    within = prior.covariance.widened(direction[:, None], weight=-BETWEEN_SLICES)
    parts = [Gaussian(prior.mean + centre * direction, within) for centre in SLICES]
    try:
        linears = [problem.dynamics.linearised(problem.dynamics.layout.bounded(part.mean)) for part in parts]
    except ArithmeticError:
        return []
    return [
        _iterated(problem, part, update(problem, part, linear))
        for part, linear in zip(parts, linears, strict=True)
    ]
