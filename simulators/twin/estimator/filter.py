"""Takes one hypothesis through one step of history."""

import math
from typing import NamedTuple

import numpy as np

from simulators.twin.estimator import kalman, observations, switches, trust
from simulators.twin.estimator.change_detection import Detector
from simulators.twin.estimator.changes import Changes
from simulators.twin.estimator.covariance import ProcessNoise
from simulators.twin.estimator.history import FilterStep
from simulators.twin.estimator.hypothesis import Hypothesis
from simulators.twin.estimator.layout import Flags, Layout
from simulators.twin.estimator.linearisation import Linear, StepDynamics
from simulators.twin.estimator.observations import Readings
from simulators.twin.rollout import Floats

# What has been learnt of a parameter or a bias is forgotten over this many horizons. A disturbance is
# forgotten, over one, only while a gauge that would show a change in it is silent.
FORGETS_IN_HORIZONS = 40
# In declared spreads. Parameters that cannot be told apart would otherwise widen with every change.
WIDEST_PARAMETER = 1.5
# Adaptive noise follows the square of the latest correction, but keeps at least this share from step to step.
ADAPTIVE_NOISE_KEPT = 0.2
# A trend, or a shift in a gauge, has ended once it is within this many standard deviations of zero.
SIGNIFICANT = 2.0
TREND_LASTS_HORIZONS = 10  # it wanders by its own size in so many
FAR_OFF = 20.0  # standard deviations of the innovation
FAILURES = (ArithmeticError, np.linalg.LinAlgError)


class GaugeStatus(NamedTuple):
    """By gauge, at the end of a step."""

    is_live: Flags  # it has been read lately
    is_first: Flags  # the step has the first reading of its quantity


class StepOutcome(NamedTuple):
    before: Hypothesis  # at the step's start, with the step among its onsets
    problem: kalman.UpdateProblem
    linear: Linear  # about the mean before any correction
    update: kalman.Update
    detector: Detector  # at the step's end

    @classmethod
    def of(
        cls,
        changes: Changes,
        before: Hypothesis,
        problem: kalman.UpdateProblem,
        linear: Linear,
        update: kalman.Update,
    ) -> "StepOutcome":
        if not math.isfinite(
            update.log_likelihood + update.end.mean.sum() + update.end.covariance.values.sum()
        ):
            raise ArithmeticError("The estimate is no longer finite.")
        if (update.end.covariance.diagonal() < -(changes.layout.scale**2)).any():
            raise ArithmeticError("Rounding has spoilt the estimate's covariance.")
        return cls(
            before, problem, linear, update, before.detector.after(changes, update, problem.readings.gauges)
        )

    @property
    def log_weight(self) -> float:
        return self.before.log_weight + self.update.log_likelihood

    def ended(self) -> Hypothesis:
        """The hypothesis at the step's end."""
        dynamics, final, belief = self.problem.dynamics, self.update.linear, self.update.end
        layout = dynamics.layout
        loose = np.arange(layout.biases.start, layout.size)
        sd = belief.sd[loose]
        for row in loose[
            (np.abs(belief.mean[loose]) < SIGNIFICANT * sd) & (sd > 1.01 * layout.sd[loose])
        ].tolist():
            belief = belief.drawn_to(row, 0.0, layout.sd[row] ** 2)
            belief = belief if layout.sd[row] else belief.without([row])
        # Corrections are not movement, so a lagging sensor is taken to have followed them at once.
        corrected = final.run.last + final.last @ (belief.mean - final.run.end)
        adaptive_noise, correction = self.before.adaptive_noise, self.update.end.mean - self.linear.run.end
        behind = _behind(self.before, self.linear)
        return self.before._replace(
            log_weight=self.log_weight,
            belief=belief,
            detector=self.detector,
            history=final.run.history,
            adaptive_noise=np.clip(correction**2, ADAPTIVE_NOISE_KEPT * adaptive_noise, adaptive_noise),
            steps_unchanged=self.before.steps_unchanged + 1,
            shown=corrected - observations.trailing(layout, behind, self.linear, dynamics.seconds),
        )


def taken(
    changes: Changes, hypothesis: Hypothesis, step: FilterStep, readings: Readings, status: GaugeStatus
) -> StepOutcome:
    """With no further change. Raises one of `FAILURES` if the model cannot be run from this hypothesis."""
    layout = changes.layout
    before = _aged(layout, hypothesis, step, layout.among_peers(status.is_live))
    dynamics = StepDynamics(layout, step.inputs, step.seconds, before.history).screened(before.belief)
    linear = dynamics.linearised(layout.bounded(before.belief.mean))
    directions, variance = _input_errors(dynamics, linear, step)
    noise = ProcessNoise(_state_noise(layout, linear, step.seconds), directions)
    late = observations.timing_variance(layout, readings, _behind(before, linear), linear, step.seconds)
    readings = readings._replace(variance=readings.variance + variance[readings.gauges] + late)
    linear, readings = switches.thresholds(dynamics, linear, readings)
    before = before._replace(detector=before.detector.with_onset(changes, step, linear, status.is_first))
    problem = kalman.UpdateProblem(dynamics, readings, noise)
    update = kalman.update(problem, before.belief, linear)
    # Fitting readings that are far off would only take the Jacobians somewhere absurd, and hide the change.
    if status.is_first.any() or update.misfit < FAR_OFF**2 + len(readings.gauges):
        update = kalman.refined(problem, before.belief, update)
    return StepOutcome.of(changes, before, problem, linear, update)


def _aged(layout: Layout, hypothesis: Hypothesis, step: FilterStep, is_read: Flags) -> Hypothesis:
    """With the process noise of all but the states. It acts on them throughout the step."""
    checked = [layout.biases.start + gauge for gauge in step.checked]
    belief = hypothesis.belief.without(checked) if checked else hypothesis.belief
    widest = (WIDEST_PARAMETER * layout.sd) ** 2
    for row in (
        layout.parameters.start + np.flatnonzero((belief.variance > widest)[layout.parameters])
    ).tolist():
        if hypothesis.steps_unchanged > trust.FADES_IN_STEPS:
            belief = belief.drawn_to(row, layout.declared[row], widest[row])
    horizons = step.seconds / layout.horizon_s
    lasts = np.full(layout.size, FORGETS_IN_HORIZONS, float)
    lasts[layout.varying] = np.inf
    if not is_read.all():
        lasts[layout.varying][layout.informs[~is_read, layout.varying].any(axis=0)] = 1
    variances = np.maximum(layout.sd**2 - belief.variance, 0) * -np.expm1(-horizons / lasts)
    variances += layout.process_noise_per_s * step.seconds
    variances[layout.states], variances[checked] = 0, layout.sd[checked] ** 2
    variances[layout.trends] += belief.mean[layout.trends] ** 2 * min(horizons / TREND_LASTS_HORIZONS, 1.0)
    return hypothesis._replace(
        belief=belief.loosened(variances + hypothesis.adaptive_noise),
        misfit=trust.faded(layout, hypothesis.misfit, step),
    )


def _state_noise(layout: Layout, linear: Linear, seconds: float) -> Floats:
    """What is left at the step's end of each state's drift. A state that corrects itself keeps less."""
    decay = -2 * np.log(np.clip(np.abs(linear.transition.diagonal()[layout.states]), 1e-30, 1 - 1e-9))
    variances = np.zeros(layout.size)
    variances[layout.states] = layout.process_noise_per_s[layout.states] * seconds * -np.expm1(-decay) / decay
    return variances


def _input_errors(dynamics: StepDynamics, linear: Linear, step: FilterStep) -> tuple[Floats, Floats]:
    """What uncertain inputs may do: a direction of process noise each, and a variance for each gauge."""
    layout = dynamics.layout
    directions, variance = np.zeros((layout.size, len(step.uncertainties))), np.zeros(len(layout.gauges))
    for place, (inputs, weight) in enumerate(step.uncertainties):
        # Each is run in full, since it may take the plant past a stop that no Jacobian knows of.
        run = dynamics._replace(inputs=inputs).run(linear.point[:, None])
        moved, read = (
            np.nan_to_num(other[:, 0] - own, posinf=0.0, neginf=0.0)
            for other, own in ((run.end, linear.run.end), (run.first, linear.run.first))
        )
        directions[:, place] = moved * weight
        variance += read**2
    return directions, variance


def _behind(hypothesis: Hypothesis, linear: Linear) -> Floats:
    return np.where(np.isnan(hypothesis.shown), 0.0, linear.run.first - hypothesis.shown)
