"""Weighs the evidence that something changed in a step: a constant, a gauge's bias, or a state.

This is Willsky and Jones's likelihood ratio test. For a few past moments it follows the error that each
possible change would have left in the filter, and matches that against the surprises since.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from simulators.twin.estimator.correction import Correction
from simulators.twin.estimator.gaussian import Gaussian
from simulators.twin.estimator.history import Step
from simulators.twin.estimator.layout import STEPS_IN_HORIZON, Layout
from simulators.twin.estimator.linear import Linear
from simulators.twin.rollout import Floats

ONSETS = 9  # each about twice as old as the one before
HORIZONS_BETWEEN_UPSETS = 20
CONVINCING_ODDS = 20.0

# A constant's change is counted in its scale, a gauge's in this share of its range.
GAUGE_UNIT = 0.01
# Most changes are modest and a few are huge: the variances of a mixture, and each kind's odds of them.
SIZES = np.array([1.5, 6.0, 25.0, 100.0]) ** 2
DISTURBANCE_ODDS = (0.8, 0.1, 2e-3, 1e-5)
PARAMETER_ODDS = (0.9, 0.02, 2e-4, 1e-6)
SHIFT_ODDS = (1e-4, 5e-5, 2e-5, 1e-6)
JUMP_ODDS = (5e-3, 2e-3, 1e-3, 5e-5)
# When a reading jumps, its gauge's bias and states are suspected too, and a disturbance that it shows is
# believed however far it goes.
ABRUPT_ODDS = (0.1, 0.05, 0.02, 1e-3)
READ_DISTURBANCE_ODDS = (0.8, 0.3, 0.3, 0.3)
SHIFT_BESIDE_UPSET = 0.1  # scales the odds of a shift where such a disturbance would explain the jump

# Every constant reopens by at least this share of its declared variance, whatever is to blame.
LEAST_REOPENING = 0.25
LONG_SHOT_SIZE = 3.0
# The moment of a change is not certain, and it may still be going on: this share of it reopens afresh.
STILL_CHANGING = 0.05


@dataclass(frozen=True)
class Suspects:
    """Changes are each constant, then each gauge's shift, then a jump of the states behind each gauge."""

    layout: Layout
    usual_odds: Floats  # [change, size], as logarithms, where no reading has jumped
    log_odds: Floats  # [onset, change, size], before any evidence
    since_s: Floats  # [onset]
    errors: Floats  # [tracked, onset, change]: what a change of one unit has left uncorrected
    match: Floats  # [onset, change]
    overlap: Floats  # [onset, change, change]
    now_s: float = 0.0
    steps: int = 0

    @classmethod
    def none(cls, layout: Layout) -> "Suspects":
        disturbances, gauges = layout.disturbances.stop, len(layout.gauges)
        counts = [disturbances, layout.constants.stop - disturbances, gauges, gauges]
        odds = np.repeat([DISTURBANCE_ODDS, PARAMETER_ODDS, SHIFT_ODDS, JUMP_ODDS], counts, axis=0)
        shape = (ONSETS, len(odds))
        errors, overlap = np.zeros((layout.size, *shape)), np.zeros((*shape, len(odds)))
        unused = np.full((ONSETS, *odds.shape), -1e3)
        return cls(layout, np.log(odds), unused, np.zeros(ONSETS), errors, np.zeros(shape), overlap)

    def with_onset(self, step: Step, linear: Linear) -> "Suspects":
        """With this moment in place of an older one. The likeliest so far keeps a place."""
        steps = self.steps + 1
        place = min((steps & -steps).bit_length(), ONSETS) - 1
        if self.match.size and self._evidence[place].max() == self._evidence.max() > -3:
            place = 1 if place == 0 else 0
        since_s, errors = self.since_s.copy(), self.errors.copy()
        match, overlap = self.match.copy(), self.overlap.copy()
        since_s[place], match[place], overlap[place] = step.start_s, 0, 0
        errors[:, place] = self._unit_changes(linear)
        log_odds = self.log_odds.copy()
        log_odds[place] = self._odds_given(step)
        return Suspects(
            self.layout, self.usual_odds, log_odds, since_s, errors, match, overlap, self.now_s, steps
        )

    def cleared(self) -> "Suspects":
        """With the evidence spent. The onsets stay, since a change behind a delay is slow to show."""
        return replace(self, match=np.zeros_like(self.match), overlap=np.zeros_like(self.overlap))

    def after(self, correction: Correction, end_s: float) -> "Suspects":
        """With a step's surprises weighed, and the errors carried to its end."""
        errors: Floats = self.errors.reshape(self.layout.size, self.match.size)
        shown = correction.slopes @ errors
        weighed = correction.precision @ shown
        shape = (len(shown), *self.match.shape)
        match = self.match + (correction.surprise @ weighed).reshape(self.match.shape)
        overlap = self.overlap + shown.reshape(shape).transpose(1, 2, 0) @ weighed.reshape(shape).swapaxes(
            0, 1
        )
        errors = correction.linear.carry(self.layout, errors - correction.gain @ shown).reshape(
            self.errors.shape
        )
        return replace(self, errors=errors, match=match, overlap=overlap, now_s=end_s)

    @property
    def size_in_bytes(self) -> int:
        return self.errors.nbytes + self.overlap.nbytes

    @property
    def convincing(self) -> bool:
        return bool(self.match.size) and bool(self._evidence.max() > np.log(CONVINCING_ODDS))

    def blame(self) -> tuple[int, Floats, Floats]:
        """The likeliest onset, each change's share of the blame, and the size that it would have."""
        odds = np.exp(self._evidence - self._evidence.max())
        onset = int(odds.sum(axis=(1, 2)).argmax())
        shares = odds.sum(axis=(0, 2))
        sizes = (odds * self.match[..., None] * self._variances).sum(axis=(0, 2)) / np.maximum(shares, 1e-300)
        return onset, shares / shares.sum(), sizes

    def reopen(self, prior: Gaussian, onset: int, shares: Floats, sizes: Floats) -> Gaussian:
        """The belief that the filter would hold had it expected such a change at that onset."""
        constants = self.layout.constants
        # A long shot that needs a huge change would leave a spread that no later reading may narrow.
        variances = shares * np.minimum(sizes**2, LONG_SHOT_SIZE**2 + shares * sizes**2)
        timing = np.sqrt(variances)
        afresh = np.zeros(self.layout.size)
        afresh[constants] = STILL_CHANGING * variances[constants] * self.layout.scale[constants] ** 2
        variances[constants] += max(shares[constants].sum(), LEAST_REOPENING)
        sd = np.sqrt(variances)
        known = np.linalg.cholesky(self.overlap[onset] * sd * sd[:, None] + np.eye(len(sd)))
        directions = np.asarray(np.linalg.solve(known, (self.errors[:, onset] * sd).T).T, float)
        mean = prior.mean + directions @ np.linalg.solve(known, self.match[onset] * sd)
        directions = np.hstack([directions, self._timing_errors(onset, timing)])
        return Gaussian(self.layout.bounded(mean), prior.covariance).widened(directions).loosened(afresh)

    def _timing_errors(self, onset: int, sizes: Floats) -> Floats:
        """The change may have come anywhere between this onset and its neighbours."""
        constants, order = self.layout.constants, self.since_s.argsort(kind="stable").tolist()
        at = order.index(onset)
        others = [k for k in order[max(at - 1, 0) : at + 2] if self.errors[:, k].any()]
        own = self.errors[:, onset, constants]
        return np.hstack(
            [(self.errors[:, k, constants] - own) * sizes[constants] / 2 for k in others] or [own]
        )

    def unproven(self) -> Floats:
        """[tracked, direction]: the errors that changes not yet proven may have left, each by its odds."""
        odds = np.exp(np.minimum(self._evidence, 50.0))
        squares = (self.match[..., None] * self._variances) ** 2 + np.minimum(self._variances, 1.0)
        sd = np.sqrt((odds * squares).sum(axis=2) / (1 + odds.sum()))
        return np.asarray(self.errors * sd).reshape(self.layout.size, sd.size)

    @cached_property
    def _variances(self) -> Floats:
        """[onset, change, size]: how uncertain each change's size still is."""
        return np.asarray(1 / (np.abs(self.overlap.diagonal(axis1=1, axis2=2))[..., None] + 1 / SIZES))

    @cached_property
    def _evidence(self) -> Floats:
        """[onset, change, size]: the logarithm of the odds against nothing having changed."""
        # An older onset stands for a longer stretch of time.
        horizons = (self.now_s - self.since_s) / (STEPS_IN_HORIZON * self.layout.step_s)
        chance = np.log(np.minimum(np.maximum(horizons, 1e-4), 1.0) / HORIZONS_BETWEEN_UPSETS)
        fit = self.match[..., None] ** 2 * self._variances + np.log(self._variances / SIZES)
        return np.asarray(fit / 2 + self.log_odds + chance[:, None, None])

    def _odds_given(self, step: Step) -> Floats:
        layout = self.layout
        jumped = [any(s.after_calm for s in step.samples.get(name, ())) for name in layout.gauges]
        if not any(jumped):
            return self.usual_odds
        odds = self.usual_odds.copy()
        shifts, jumps = odds[layout.constants.stop :].reshape(2, len(jumped), -1)
        shifts[jumped] = jumps[jumped] = np.log(ABRUPT_ODDS)
        shifts[np.logical_and(jumped, layout.reads.any(axis=1))] += np.log(SHIFT_BESIDE_UPSET)
        odds[layout.disturbances][layout.reads[jumped].any(axis=0)] = np.log(READ_DISTURBANCE_ODDS)
        return odds

    def _unit_changes(self, linear: Linear) -> Floats:
        layout = self.layout
        constants, gauges = np.arange(layout.constants.stop), np.arange(len(layout.gauges))
        units = GAUGE_UNIT * layout.spans
        changes = np.zeros((layout.size, len(self.usual_odds)))
        changes[constants, constants] = layout.scale[layout.constants]
        changes[layout.biases.start + gauges, len(constants) + gauges] = units
        changes[:, len(constants) + len(gauges) :] = layout.movers(linear.last_slopes, layout.states) * units
        return changes
