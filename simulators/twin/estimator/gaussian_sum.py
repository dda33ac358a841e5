"""Turns the bank into the components of an estimate, each with words for the operator."""

import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from simulators.twin.estimate import Component, Doubt
from simulators.twin.estimator.bank import Bank
from simulators.twin.estimator.change_detection import log_sum
from simulators.twin.estimator.changes import ChangeKind, Changes
from simulators.twin.estimator.filter import SIGNIFICANT
from simulators.twin.estimator.gaussian import Gaussian
from simulators.twin.estimator.hypothesis import Hypothesis, pruned, weights_of
from simulators.twin.estimator.jumps import Jumps
from simulators.twin.estimator.matrices import Matrix, dense

# A change that the readings favour by less than this likelihood ratio is one that has yet to happen.
CANDIDATE_RATIO = 20.0
# Unless a stroke may be hiding it. A modest step in a disturbance then counts, at this many times its odds.
MASKED = 30.0
MOST_CANDIDATES = 4  # for each hypothesis
NEGLIGIBLE = 0.1  # a weight, as a share of the smallest risk that the profile accepts
HIDDEN_SPREADS = 4.0  # the most that an error hidden by drift adds to a constant, in its own spreads
FLOOR = 0.03  # of each constant's declared spread
# A spread that only says "unknown" would give an absurd floor, so none moves a gauge by more than this
# many times its noise, or than its unit.
HIGHEST_FLOOR_IN_NOISES = 10


class GaussianSum:
    def __init__(self, changes: Changes, jumps: Jumps) -> None:
        self._changes, self._jumps = changes, jumps
        self._layout = layout = changes.layout
        risks = (layout.profile.consequence.risk, *(limit.risk for limit in layout.profile.envelope.values()))
        self._negligible = NEGLIGIBLE * min(risk for risk in risks if risk)

    def explanations(self, bank: Bank, masked_s: float = math.inf) -> tuple[Hypothesis, ...]:
        """The bank's hypotheses, with the changes that the readings favour too little to split off.

        Since `masked_s`, a stroke of unknown speed could have accounted for whatever the readings did.
        """
        found = [one for hypothesis in bank.hypotheses for one in self._with_candidates(hypothesis, masked_s)]
        return pruned(self._layout, found, self._negligible)

    def components(
        self,
        explanations: Sequence[Hypothesis],
        widening: Callable[[Gaussian], Gaussian],
        doubts_of: Callable[[Hypothesis], Sequence[Doubt]],
    ) -> tuple[tuple[Component, ...], tuple[str, ...]]:
        """The likeliest first, and the quantities that have a trend in any of them."""
        layout, components = self._layout, []
        trending = np.flatnonzero(sum(one.belief.variance[layout.trends] for one in explanations))
        for one, weight in zip(explanations, weights_of(explanations).tolist(), strict=True):
            plain = Component(weight, np.zeros(0), np.zeros(0), history=one.history)
            plain = self._worded(plain, one) if one is not explanations[0] else plain
            for part, belief in self._by_trend(plain, widening(one.belief)):
                components += self._by_doubt(self._filled(part, belief, trending), one, doubts_of(one))
        components.sort(key=lambda component: -component.weight)
        return tuple(components), tuple(layout.names[row] for row in trending)

    def floored(self, belief: Gaussian, jacobian: Matrix, is_live: NDArray[np.bool_]) -> Gaussian:
        """Leaves out what a single scan rules out: long calm is no proof that a constant is known so well."""
        layout, constants = self._layout, self._layout.constants
        highest = np.minimum(HIGHEST_FLOOR_IN_NOISES * layout.noises, layout.scale[layout.biases])
        part = dense(jacobian[:, constants])
        effect = (np.abs(part) / highest[:, None]).max(axis=0, initial=1e-100)
        missing = np.zeros(layout.size)
        missing[constants] = (
            np.minimum(FLOOR * layout.sd[constants], 1 / effect) ** 2 - belief.variance[constants]
        )
        missing = np.maximum(missing, 0)
        read = np.flatnonzero(part[is_live].any(axis=0) & (missing[constants] > 0))
        sd, missing[read] = np.sqrt(missing[read]), 0
        shown = part[is_live][:, read] * sd / layout.noises[is_live, None]
        root = np.linalg.inv(np.linalg.cholesky(shown.T @ shown + np.eye(len(sd)))).T
        return belief.loosened(missing).widened(sd[:, None] * root, read)

    def _with_candidates(self, hypothesis: Hypothesis, masked_s: float) -> Iterator[Hypothesis]:
        evidence = hypothesis.detector.evidence(self._changes)
        log_odds = np.where(evidence.log_ratio > math.log(CANDIDATE_RATIO), evidence.log_odds, -1e3)
        is_masked = (hypothesis.detector.onset_s >= masked_s) & (
            self._changes.kinds == ChangeKind.DISTURBANCE
        )
        modest = np.where(is_masked, evidence.log_odds[..., 0] + math.log(MASKED), -1e3)
        log_odds[..., 0] = np.maximum(log_odds[..., 0], modest)
        totals = log_sum(log_odds)
        # A state's drift absorbs a lasting error in the model too, so that no change ever becomes likely.
        belief = hypothesis.belief
        if self._layout.model.drift_per_root_s[: len(self._layout.model.states)].any():
            belief = hypothesis.detector.with_best_steps(self._changes, belief, HIDDEN_SPREADS)
        yield hypothesis._replace(belief=belief)
        for change in np.argsort(-totals, kind="stable")[:MOST_CANDIDATES].tolist():
            if (log_weight := hypothesis.log_weight + totals[change]) > math.log(self._negligible):
                shares = np.exp(log_odds[:, change] - totals[change])
                belief = hypothesis.detector.supposing(self._changes, hypothesis.belief, change, shares)
                belief = belief._replace(mean=self._layout.bounded(belief.mean))
                yield hypothesis._replace(
                    log_weight=log_weight, belief=belief, last_change=change, spike=None
                )

    def _worded(self, component: Component, hypothesis: Hypothesis) -> Component:
        layout, changes, change = self._layout, self._changes, hypothesis.last_change
        if hypothesis.spike is not None:
            name = layout.gauges[hypothesis.spike]
            return component._replace(
                hypothesis=f"{layout.profile.title(name)} gave a spike", instrument=name
            )
        if change < 0:
            return component
        kind, subject = changes.kinds[change], changes.subjects[change]
        if kind == ChangeKind.TREND:
            return component._replace(
                hypothesis=f"{self._name(subject - layout.trends.start)} is on the move"
            )
        if kind < ChangeKind.TREND:
            return component._replace(hypothesis=f"{self._name(subject)} has changed")
        name = layout.gauges[subject]
        if kind == ChangeKind.JUMP:
            return component._replace(hypothesis=f"the jump in {layout.profile.title(name)} was real")
        words = self._misreads(name, hypothesis.belief.mean[changes.rows[change]])
        return component._replace(hypothesis=words, instrument=name)

    def _by_trend(self, component: Component, belief: Gaussian) -> Iterator[tuple[Component, Gaussian]]:
        """A trend that has been seen may go on or stop now, and either may be the worse."""
        layout = self._layout
        trends = belief.mean[layout.trends]
        if not (seen := np.flatnonzero(np.abs(trends) > SIGNIFICANT * belief.sd[layout.trends])).size:
            yield component, belief
            return
        half = component._replace(weight=component.weight / 2)
        ways = (
            f"{self._name(row)} keeps {'rising' if trends[row] > 0 else 'falling'}" for row in seen.tolist()
        )
        yield half._replace(hypothesis=" and ".join(ways)), belief
        yield half, belief.without(range(layout.trends.start, layout.size))

    def _by_doubt(
        self, component: Component, hypothesis: Hypothesis, doubts: Sequence[Doubt]
    ) -> list[Component]:
        """Each jump may have been real, or else its gauge is still wrong by what no bias accounts for."""
        layout, errors = self._layout, {}
        for name in dict.fromkeys(doubt.instrument for doubt in doubts):
            gauge, size = layout.gauges.index(name), sum(d.size for d in doubts if d.instrument == name)
            # The model's own loop acts on the true value, so under a loop no bias accounts for anything.
            share = (
                0 if self._jumps.is_controlled[gauge] else hypothesis.belief.mean[layout.biases][gauge] / size
            )
            left = size * min(max(1 - share, 0), 1)
            if not self._jumps.is_negligible(name, left, size):
                errors[name] = size, -left * self._jumps.leverage[:, gauge]
        cases = [[name] for name in errors] + [list(errors)] * (len(errors) > 1)
        parts = [component._replace(weight=component.weight / (len(cases) + 1))]
        for names in cases:
            offsets = zip(
                layout.profile.envelope, np.sum([errors[n][1] for n in names], axis=0).tolist(), strict=True
            )
            words = " and ".join(f"{self._misreads(name, errors[name][0])} since it jumped" for name in names)
            shifted = tuple((limit, by) for limit, by in offsets if by)
            parts.append(parts[0]._replace(hypothesis=words, instrument=names[0], offsets=shifted))
        return parts

    def _filled(self, component: Component, belief: Gaussian, trending: NDArray[np.intp]) -> Component:
        layout = self._layout
        tracked = np.concatenate([np.arange(layout.variables.stop), layout.trends.start + trending])
        rows = np.zeros(len(tracked), int)
        extra = np.setdiff1d(np.arange(len(tracked)), layout.own)
        rows[layout.own], rows[extra] = layout.rows, len(layout.model.mean) + np.arange(len(extra))
        mean = np.concatenate([layout.model.mean, np.zeros(len(extra))])
        root = belief.covariance.root(tracked)
        spread, sections = (
            np.zeros((len(mean), root.spread.shape[1])),
            np.zeros(len(mean) * bool(root.local), np.intp),
        )
        mean[rows], spread[rows] = belief.mean[tracked], root.spread
        if root.local:
            sections[rows] = root.sections
        return component._replace(mean=mean, spread=spread, sections=sections, local=root.local)

    def _name(self, row: int) -> str:
        name, profile = self._layout.names[row], self._layout.profile
        return profile.title(profile.inputs[name]) if name in profile.inputs else name

    def _misreads(self, name: str, error: float) -> str:
        profile = self._layout.profile
        size = f"{float(f'{abs(error):.2g}'):g} {profile.instruments[name].unit}".rstrip()
        return f"{profile.title(name)} has read {size} too {'high' if error > 0 else 'low'}"
