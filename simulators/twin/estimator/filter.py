"""Takes a belief through one step of history. Pure, so that any stretch can be taken again."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simulators.twin.estimator import allowances, bends, breaks, leaps, priors, saturation, switches
from simulators.twin.estimator.correction import Correction, Readings, readings_of
from simulators.twin.estimator.gaussian import Gaussian
from simulators.twin.estimator.history import Step
from simulators.twin.estimator.layout import Layout
from simulators.twin.estimator.leaps import Leaps
from simulators.twin.estimator.linear import Linear, linearise
from simulators.twin.estimator.suspects import GAUGE_UNIT, Suspects
from simulators.twin.estimator.trust import TOLERATED_BIAS, Plausibility, Trust, unexplained
from simulators.twin.rollout import Floats

# A constant or a bias is forgotten over this many horizons, or over one while a gauge is silent.
FORGETS_IN_HORIZONS = 40
# No equation is exact: each state wanders by this share of its declared spread in a horizon.
STATE_WANDER = 0.01
WIDEST_CONSTANT = 1.3  # in declared spreads, however often it has been reopened
WIDEST_STATE = 1e3
MOST_CHANGES_AT_ONCE = 4


class Belief(NamedTuple):
    plant: Gaussian
    suspects: Suspects
    trust: Trust
    heard_s: Floats  # [gauge]: its latest reading; -inf if none
    shown: Floats  # [gauge]: the predicted reading as a lagging sensor would show it; NaN at first
    slopes: Floats  # [gauge, tracked]
    pinned: Floats  # [gauge]: the end of its range that it last read, as in `Readings`
    astray: NDArray[np.bool_]  # [gauge]: found to be far off, and not yet back within its calibration
    contradicted: frozenset[str] = frozenset()  # switches
    leaps: Leaps = {}


class Filter:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._plausibility = Plausibility(layout)
        self._no_suspects = Suspects.none(layout)
        self._wander_per_s = layout.drift_per_s.copy()
        # At a step's start, drift would pass through the equations, and fitting it would bend the constants.
        self._wander_per_s[layout.kicks] = layout.drift_per_s[layout.drifting]
        self._wander_per_s[layout.states] = (STATE_WANDER * layout.sd[layout.states]) ** 2 / layout.horizon_s
        self._forgettable = layout.sd**2
        self._forgettable[layout.states] = 0

    def prior(self, inputs: Mapping[str, float]) -> Belief:
        layout = self._layout
        never = np.full(len(layout.gauges), -np.inf)
        slopes = np.zeros((len(never), layout.size))
        plant = priors.declared(layout, inputs)
        pinned, astray = np.zeros(len(never)), np.zeros(len(never), bool)
        return Belief(plant, self._no_suspects, Trust(), never, never * np.nan, slopes, pinned, astray)

    def take(self, belief: Belief, step: Step) -> Belief:
        """If the model cannot be run from this belief, start again from the step's readings alone."""
        with np.errstate(all="ignore"):
            try:
                return self._take(belief, step)
            except (ArithmeticError, np.linalg.LinAlgError):
                return self._afresh(step, belief.trust)

    def _afresh(self, step: Step, trust: Trust) -> Belief:
        prior = self.prior(step.inputs)._replace(trust=trust)
        try:
            return self._take(prior, Step(step.end_s, step.end_s, step.inputs, (), step.samples))
        except (ArithmeticError, np.linalg.LinAlgError):
            return prior._replace(plant=prior.plant._replace(mean=prior.plant.mean * np.nan))

    def _take(self, belief: Belief, step: Step) -> Belief:
        layout = self._layout
        readings = readings_of(layout, step)
        heard_s, pinned = belief.heard_s.copy(), belief.pinned.copy()
        heard_s[readings.gauges], pinned[readings.gauges] = step.end_s, readings.pinned
        silent = step.end_s - heard_s > layout.silent_after_s
        prior = self._aged(belief, step.seconds, is_blind=bool(silent.any()))
        linear = linearise(layout, prior.mean, prior.sd, step.inputs, step.seconds)

        stray_states, stray_readings = allowances.input_errors(layout, linear, step)
        lag_error = allowances.lag_error(layout, belief.shown, linear, step)
        readings = readings._replace(
            variance=readings.variance + (lag_error**2 + stray_readings)[readings.gauges]
        )
        readings, overshoot = saturation.usable(layout, readings, linear)
        sizes = breaks.sizes(layout, step, readings, linear)
        ways = breaks.jumps(layout, sizes, readings, linear, prior)
        if ways.any():
            late_states, late_readings = allowances.onset_errors(layout, linear, step, readings, ways != 0)
            stray_states = np.hstack([stray_states, late_states])
            readings = readings._replace(variance=readings.variance + late_readings[readings.gauges])
            early = breaks.early(layout, step, readings, linear, ways)
            prior = priors.open_states(layout, prior, linear, readings, early)
        if np.count_nonzero(ways) > 1:
            prior = priors.open_disturbances(layout, prior, linear, readings, ways != 0)
        if np.isinf(belief.heard_s).any():
            prior = priors.open_to_first_readings(
                layout, prior, linear, readings, np.isinf(belief.heard_s), step.inputs
            )
        correction, plant, suspects, complaints = self._explain(prior, belief, linear, step, readings)

        plant = self._capped(plant.widened(stray_states) if stray_states.size else plant)
        plant = saturation.past_the_end(layout, plant, linear, overshoot)
        plant, contradicted = switches.heed(layout, plant, step, belief.contradicted, complaints)
        if not math.isfinite(plant.mean.sum() + plant.covariance.sum() + suspects.overlap.sum()):
            raise ArithmeticError("The estimate is no longer finite.")
        off, astray = self._plausibility.gauges_off(plant, silent, belief.astray)
        trust = belief.trust.after(layout, step, complaints | self._plausibility.complaints(plant, off))
        if trust.distrust and (witness := breaks.witnessed(layout, ways)):
            # What moved the plant is not in the model, and bending the constants to it would last.
            return self._afresh(step, belief.trust.shaken(layout, step, witness))
        # Corrections are not movement, so the sensor is taken to have followed them at once.
        final = correction.linear
        corrected = final.last + final.last_slopes @ (correction.start.mean - final.point)
        shown = corrected - allowances.trailing(layout, belief.shown, linear, step.seconds)
        recalled = leaps.remembered(layout, belief.leaps, step, plant.mean[layout.biases], silent)
        if sizes.any():
            blamed = off | [unexplained(layout, name) in complaints for name in layout.gauges]
            is_alone = (layout.peers & ~silent).sum(axis=1) == 1
            recalled = leaps.with_jumps(recalled, sizes, blamed & is_alone & ~belief.astray, step.end_s)
        slopes = final.last_slopes
        return Belief(plant, suspects, trust, heard_s, shown, slopes, pinned, astray, contradicted, recalled)

    def _explain(
        self, prior: Gaussian, belief: Belief, linear: Linear, step: Step, readings: Readings
    ) -> tuple[Correction, Gaussian, Suspects, dict[str, float]]:
        """Correct the prior, reopening it for as long as the readings point to a change."""
        layout, suspects = self._layout, belief.suspects
        strain = np.zeros(len(layout.gauges))
        for changes in range(MOST_CHANGES_AT_ONCE + 1):
            before = suspects.with_onset(step, linear)
            correction, plant = bends.correct_across(layout, prior, linear, step, readings)
            suspects = before.after(correction, step.end_s)
            if not suspects.convincing or changes == MOST_CHANGES_AT_ONCE:
                break
            onset, shares, sizes = suspects.blame()
            prior = self._second_chance(before.reopen(prior, onset, shares, sizes), belief.astray)
            gauges = slice(layout.constants.stop, None)
            if shares[gauges].sum() > 0.5:
                strain += (shares * np.abs(sizes))[gauges].reshape(2, -1).sum(axis=0)
            suspects = before.cleared()
            linear = linearise(layout, prior.mean, prior.sd, step.inputs, step.seconds)
        if not changes:
            return correction, plant, suspects, {}
        tolerance = GAUGE_UNIT * layout.spans
        strain *= tolerance
        tolerance[readings.gauges] += 6 * np.maximum(readings.noise, np.sqrt(readings.variance))
        if suspects.convincing:
            strain[readings.gauges] += np.abs(correction.surprise)
        strained = zip(layout.gauges, (strain / tolerance).tolist(), strict=True)
        return (
            correction,
            plant,
            suspects,
            {unexplained(layout, name): amount for name, amount in strained if amount > 0.02},
        )

    def _aged(self, belief: Belief, seconds: float, *, is_blind: bool) -> Gaussian:
        layout, plant = self._layout, belief.plant
        horizons = seconds / layout.horizon_s / (1 if is_blind else FORGETS_IN_HORIZONS)
        forgotten = np.maximum(self._forgettable - plant.covariance.diagonal(), 0) * -math.expm1(-horizons)
        wander = self._wander_per_s * seconds
        if belief.astray.any():
            # Such a gauge may creep back, or further off. Taking that for the plant would bend the constants.
            in_horizon = plant.mean[layout.biases] ** 2 + (TOLERATED_BIAS * layout.spans) ** 2
            wander[layout.biases] = belief.astray * in_horizon * seconds / layout.horizon_s
        return plant.loosened(wander + forgotten)

    def _second_chance(self, plant: Gaussian, astray: NDArray[np.bool_]) -> Gaussian:
        """Absurd constants may now be back as declared, and a gauge may have been put right."""
        layout = self._layout
        constants, biases = np.zeros((2, layout.size))
        biases[layout.biases] = astray * plant.mean[layout.biases]
        if self._plausibility.outliers(plant):
            constants[layout.constants] = (plant.mean - layout.declared)[layout.constants]
        back = Gaussian(plant.mean - constants - biases, plant.covariance)
        return back.widened(constants[:, None]).loosened(biases**2)

    def _capped(self, plant: Gaussian) -> Gaussian:
        """Keeps what no reading informs from widening without end."""
        layout = self._layout
        widest = np.maximum(WIDEST_CONSTANT * layout.scale, np.abs(plant.mean - layout.declared))
        widest[layout.states] = WIDEST_STATE * (layout.scale + np.abs(plant.mean))[layout.states]
        widest += np.sqrt(layout.drift_per_s * layout.memory_s)
        for row in (plant.sd > 1.05 * widest).nonzero()[0]:
            if plant.sd[row] > widest[row]:
                plant = plant.narrowed(int(row), widest[row])
        return plant
