"""Weighs each way in which something may have changed, without running a filter for each.

This is Willsky and Jones's generalised likelihood ratio. For a few past onsets it follows the error that a
change would have left in a filter that expected none, and matches that against the innovations since.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simulators.twin.estimator.changes import RATES, SIZES, ChangeKind, Changes
from simulators.twin.estimator.gaussian import Gaussian
from simulators.twin.estimator.history import FilterStep
from simulators.twin.estimator.kalman import Update
from simulators.twin.estimator.layout import Flags, Layout
from simulators.twin.estimator.linearisation import Linear
from simulators.twin.estimator.matrices import EVERY, Indices, submatrix
from simulators.twin.rollout import Floats

# What has changed once is this many times likelier to change again, and by about as much.
AGAIN = 10.0
# A shift or a jump is this much rarer where the samples themselves show no jump.
GRADUAL = 0.01
# It is this much commoner as a gauge comes back from a silence, perhaps recalibrated or replaced.
AFTER_SILENCE = 300.0
# An onset tells something if it lowers the sum of the squared, whitened innovations by this much.
TELLING_FIT = 2.0
# A declared state is only a guess, so a gauge's first reading is this likely to find it somewhere else.
WRONG_START = 0.01
# However many gauges show a change in a shared constant, they count as no more than this many.
MOST_GAUGES_COUNTED = 4


def log_sum(log_odds: Floats) -> Floats:
    """[change], from [onset, change, size]."""
    most = log_odds.max(axis=(0, 2), initial=-np.inf)
    return np.asarray(most + np.log(np.exp(log_odds - most[:, None]).sum(axis=(0, 2))))


def _share_counted(information: Floats, is_shared: Flags) -> Floats | float:
    """[onset, change], from the information that each reading gives: [reading, onset, change].

    The first errors of hundreds of states are seldom as independent as the profile says. A slight error that
    they have in common would otherwise add up to proof of an absurd change in a constant that they share.
    """
    if not is_shared.any():
        return 1.0
    gauges = information.sum(axis=0) ** 2 / ((information**2).sum(axis=0) + 1e-300)
    return np.where(is_shared, MOST_GAUGES_COUNTED / np.maximum(gauges, MOST_GAUGES_COUNTED), 1.0)


class Evidence(NamedTuple):
    """Arrays are [onset, change, size]. Sizes are in the unit of the signature."""

    log_odds: Floats  # against no change
    log_ratio: Floats  # the part of that which the readings gave
    size: Floats
    variance: Floats

    @classmethod
    def of(cls, log_prior: Floats, match: Floats, information: Floats) -> "Evidence":
        variance = 1 / (np.abs(information)[..., None] + 1 / SIZES**2)
        size = match[..., None] * variance
        log_ratio = (match[..., None] * size + np.log(variance / SIZES**2)) / 2
        return cls(log_ratio + log_prior, log_ratio, size, variance)


class Detector(NamedTuple):
    """Arrays are [onset, change] unless marked."""

    # For each group, [row, onset, change]: the error that a change of one unit has left.
    signatures: tuple[Floats, ...]
    match: Floats  # of the innovations with what that error would show
    information: Floats  # the same, of what it would show with itself
    units: Floats  # in the changed quantity's own unit
    onset_s: Floats
    log_prior: Floats
    jumps: Floats  # how far its gauge's samples jumped at the onset
    is_start: NDArray[np.bool_]  # the onset is its gauge's first reading
    steps: int = 0

    @classmethod
    def empty(cls, changes: Changes) -> "Detector":
        zeros = np.zeros((changes.onsets, len(changes)))
        signatures = tuple(map(np.zeros, changes.shapes))
        return cls(signatures, zeros, zeros, zeros, zeros, zeros - 1e3, zeros, zeros > 0)

    def evidence(self, changes: Changes) -> Evidence:
        return Evidence.of(self.log_prior[..., None] + changes.log_shares, self.match, self.information)

    def with_onset(self, changes: Changes, step: FilterStep, linear: Linear, is_first: Flags) -> "Detector":
        """With this step in place of an older onset, whose prior odds pass to the next.

        `is_first` is [gauge]: this step has the first reading of its quantity.
        """
        layout, every = changes.layout, np.arange(len(changes))
        arrays = [array.copy() for array in self[1:-1]]
        match, information, units, onset_s, log_prior, jumps, is_start = arrays
        place = np.full(len(changes), self.steps)
        if self.steps >= changes.onsets:
            place, successor = self._least_needed(layout, step.end_s)
            both = np.logaddexp(log_prior[successor, every], log_prior[place, every])
            most = np.maximum(np.log(RATES[changes.kinds]), log_prior[successor, every])
            log_prior[successor, every] = np.where(
                log_prior[successor, every] > -1e3, np.minimum(both, most), -1e3
            )

        displaced = np.abs(linear.point - layout.declared)[changes.rows] / (2 * SIZES[0])
        unit = np.maximum(layout.scale[changes.rows], displaced)
        unit[changes.kinds == ChangeKind.PARAMETER] /= 2  # they are meant to be constant
        jumping, signatures, is_felt = changes.subjects[changes.is_jump], [], np.zeros(len(changes), bool)
        for group, older in zip(changes.groups, self.signatures, strict=True):
            fresh = changes.first_errors(group, linear) * unit[group.changes]
            signatures.append(older.copy())
            signatures[-1][:, place[group.changes], np.arange(len(group.changes))] = fresh
            is_felt[group.changes] = fresh.any(axis=0)
        horizons = min(max(step.seconds, layout.step_s / 10) / layout.horizon_s, 2.0)
        odds = RATES[changes.kinds] * horizons * np.where(displaced > layout.scale[changes.rows], AGAIN, 1)
        jumped, starts = np.zeros(layout.size), np.zeros(len(changes), bool)
        for gauge, samples in step.samples.items():
            if samples.jump:
                jumped[layout.biases][[layout.peer[gauge], gauge]] = samples.jump
        starts[changes.is_jump] = is_first[jumping]
        odds *= np.where((changes.kinds < ChangeKind.SHIFT) | (jumped[changes.rows] != 0), 1, GRADUAL)
        returning = [layout.biases.start + g for g, one in step.samples.items() if one.jump and one.is_back]
        if returning:
            odds[np.isin(changes.rows, returning)] *= AFTER_SILENCE
        odds += WRONG_START * starts

        at = place, every
        match[at], information[at], units[at] = 0, 0, unit
        onset_s[at], jumps[at], is_start[at] = step.end_s, jumped[changes.rows], starts
        log_prior[at] = np.where(is_felt, np.log(odds), -1e3)
        return Detector._make([tuple(signatures), *arrays, self.steps + 1])

    def _least_needed(self, layout: Layout, now_s: float) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """[change]: the onset whose loss leaves the smallest gap for its age, and the one after it."""
        order, every = self.onset_s.argsort(axis=0, kind="stable"), np.arange(self.match.shape[1])
        onset_s = self.onset_s[order, every]
        gaps = np.full(order.shape, np.inf)
        gaps[1:-1] = (onset_s[2:] - onset_s[:-2]) / (now_s - onset_s[1:-1] + layout.step_s)
        gaps[0, now_s - onset_s[1] > layout.horizon_s] = 0
        # The onset that explains the readings best keeps its place.
        fit = (self.match**2 / (np.abs(self.information) + 1 / SIZES[0] ** 2))[order, every]
        gaps[fit.argmax(axis=0), every] += np.where(fit.max(axis=0) > TELLING_FIT, np.inf, 0)
        least = gaps.argmin(axis=0)
        return order[least, every], order[least + 1, every]

    def after(self, changes: Changes, update: Update, gauges: Indices) -> "Detector":
        """With the innovations of these gauges weighed, and the signatures carried to its end."""
        step, signatures = update.correction, []
        match, information, weighed = (
            self.match.copy(),
            self.information.copy(),
            step.precision @ update.innovation,
        )
        for (rows, own, _, is_near), before in zip(changes.groups, self.signatures, strict=True):
            flat, near = (
                before.reshape(len(before), -1),
                EVERY if rows is EVERY else np.flatnonzero(is_near[gauges]),
            )
            shown, precision = submatrix(step.jacobian, near, rows) @ flat, step.precision[:, near]
            whitened = precision[near] @ shown
            taken = step.cross @ whitened if rows is EVERY else step.cross[rows] @ precision @ shown
            signatures.append((submatrix(step.transition, rows, rows) @ flat - taken).reshape(before.shape))
            told = (shown * whitened).reshape(len(shown), changes.onsets, len(own))
            share = _share_counted(told, changes.is_shared[own])
            match[:, own] += share * (weighed[near] @ shown).reshape(-1, len(own))
            information[:, own] += share * told.sum(axis=0)
        return self._replace(signatures=tuple(signatures), match=match, information=information)

    def cleared(self, changes: Changes) -> "Detector":
        """With the evidence spent. The onsets stay, since a second change in a constant may be slow to show.

        One in a gauge would have shown at once, so what has told against it still does.
        """
        information = self.information * (changes.kinds >= ChangeKind.SHIFT)
        return self._replace(match=np.zeros_like(self.match), information=information)

    def without(self, change: int) -> "Detector":
        log_prior = self.log_prior.copy()
        log_prior[:, change] = -1e3
        return self._replace(log_prior=log_prior, match=self.match * (log_prior > -1e3))

    def with_best_steps(self, changes: Changes, belief: Gaussian, most_sd: float) -> Gaussian:
        """Widened by the step in each constant that fits best, if any fits, up to so many of its own sd."""
        information = np.abs(self.information) + 1 / SIZES[0] ** 2
        onsets = (self.match**2 / information).argmax(axis=0)
        match, information = (array[onsets, np.arange(len(changes))] for array in (self.match, information))
        fits, most = (
            (match**2 > TELLING_FIT * information) & (changes.kinds < ChangeKind.TREND),
            most_sd * belief.sd,
        )
        for (rows, own, places, _), signatures in zip(changes.groups, self.signatures, strict=True):
            chosen = np.flatnonzero(fits[own])
            errors = signatures[:, onsets[own[chosen]], chosen] * (match / information)[own[chosen]]
            allowed, stepped = (
                most[changes.rows[own[chosen]]] + 1e-100,
                errors[places[chosen], range(len(chosen))],
            )
            belief = belief.widened(errors * (allowed / np.maximum(np.abs(stepped), allowed)), rows)
        return belief

    def supposing(self, changes: Changes, belief: Gaussian, change: int, weights: Floats) -> Gaussian:
        """The belief if this change happened. `weights` are [onset, size], and add up to 1."""
        evidence = Evidence.of(np.zeros(1), self.match[:, change], self.information[:, change])
        rows, signatures = next(
            (group.rows, signatures[:, :, np.searchsorted(group.changes, change)])
            for group, signatures in zip(changes.groups, self.signatures, strict=True)
            if change in group.changes
        )
        shares = weights.sum(axis=1)
        sizes = (weights * evidence.size).sum(axis=1) / np.maximum(shares, 1e-300)
        squares = (weights * (evidence.size**2 + evidence.variance)).sum(axis=1)
        shift, mean = signatures @ (shares * sizes), belief.mean.copy()
        within = signatures * np.sqrt(np.abs(squares - shares * sizes**2))
        between = (signatures * sizes - shift[:, None]) * np.sqrt(shares)
        timing = self._timing(signatures, change, int(shares.argmax())) * (shares @ sizes)
        mean[rows] += shift
        return Gaussian(mean, belief.covariance).widened(np.hstack([within, between, timing]), rows)

    def _timing(self, signatures: Floats, change: int, onset: int) -> Floats:
        """[row, direction]: a change may have come anywhere between this onset and its neighbours."""
        onset_s, units = self.onset_s[:, change], self.units[:, change]
        order = [k for k in onset_s.argsort(kind="stable").tolist() if units[k]]
        at = order.index(onset) if onset in order and not self.jumps[onset, change] else -1
        near = order[max(at - 1, 0) : at + 2] if at >= 0 else []
        return np.asarray((signatures[:, near] * (units[onset] / units[near]) - signatures[:, [onset]]) / 3)
