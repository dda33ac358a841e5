"""Decides when nothing that the profile allows explains the readings, and when they fit again."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from simulators.twin.estimator.history import FilterStep
from simulators.twin.estimator.hypothesis import Hypothesis, weights_of
from simulators.twin.estimator.layout import Layout
from simulators.twin.rollout import Floats

# How far from its declared value a constant may be, in declared spreads. Upsets take disturbances far.
PARAMETER_REACH, DISTURBANCE_REACH = 6.0, 25.0
# The calibration error that any gauge is allowed, as a share of its range. It is less if the model may be
# what is off, and a limit would be misjudged by that much.
TOLERATED_BIAS, UNCHECKED_BIAS = 0.03, 0.005
# Misfit over 1 is distrusted. It fades as readings fit, and sooner after a jump that two gauges agreed on.
MOST_MISFIT = 4.0
FADES_IN_STEPS, CONFIRMED_FADES_IN_S = 15, 7.0
FADES_IN_SAMPLES = 3.5  # at the least
# The model is distrusted when the hypotheses that break one of these rules have this much weight.
DISTRUSTED_WEIGHT = 0.75


def faded(layout: Layout, misfit: Floats, step: FilterStep) -> Floats:
    """Only readings that fit can restore trust; silence cannot."""
    if not misfit.any():
        return misfit
    samples = max((samples.count for samples in step.samples.values()), default=0)
    by_time = step.seconds / np.array([[FADES_IN_STEPS * layout.step_s], [CONFIRMED_FADES_IN_S]])
    return np.asarray(misfit * np.exp(-np.minimum(by_time, samples / FADES_IN_SAMPLES)))


class ModelTrust:
    def __init__(self, layout: Layout) -> None:
        self._layout, profile = layout, layout.profile
        self._reach = np.full(layout.size, np.inf)
        self._reach[layout.parameters] = PARAMETER_REACH * layout.scale[layout.parameters]
        is_read = layout.jacobian[:, layout.disturbances].any(axis=0)
        self._reach[layout.disturbances] = np.where(is_read, np.inf, DISTURBANCE_REACH)
        self._reach[layout.disturbances] *= layout.scale[layout.disturbances]
        agreements = [(n, i.agrees_with) for n, i in profile.instruments.items() if i.agrees_with]
        agreed = [
            max((a.within for owner, a in agreements if name in (owner, a.instrument)), default=0.0)
            for name in layout.gauges
        ]
        own = 4 * np.maximum(layout.sd[layout.biases], layout.noises)
        self._reach[layout.biases] = np.maximum(np.maximum(TOLERATED_BIAS * layout.spans, own), agreed)
        self._tolerated = self._reach.copy()
        self._tolerated[layout.biases] = layout.scale[layout.biases] + 6 * layout.noises
        is_unchecked = layout.reads_a_limit | (layout.constants.stop == 0)
        self._unchecked = np.where(is_unchecked, np.maximum(UNCHECKED_BIAS * layout.spans, own), np.inf)

    def with_change(self, misfit: Floats, row: int, size: float, *, is_confirmed: bool = False) -> Floats:
        """After a change of at least this size in a constant, or in the reading whose bias is in this row."""
        misfit, share = misfit.copy(), max(size, 0.0) / self._tolerated[row]
        misfit[int(is_confirmed), row] += MOST_MISFIT if share > 1 else share
        return np.minimum(misfit, MOST_MISFIT)

    def why_not(self, hypotheses: Sequence[Hypothesis], is_live: NDArray[np.bool_]) -> str | None:
        """Why the model cannot be trusted, as a sentence for the operator."""
        reasons = [next(self._objections(hypothesis, is_live), None) for hypothesis in hypotheses]
        if weights_of(hypotheses)[[reason is not None for reason in reasons]].sum() < DISTRUSTED_WEIGHT:
            return None
        return next(reason for reason in reasons if reason)

    def _objections(self, hypothesis: Hypothesis, is_live: NDArray[np.bool_]) -> Iterator[str]:
        layout, belief = self._layout, hypothesis.belief
        error = belief.mean - layout.declared
        least = np.abs(error) - 2 * belief.sd
        is_off = (least > self._reach)[layout.biases]
        for gauge in np.flatnonzero(least[layout.biases] > self._unchecked).tolist():
            # Gauges that all differ from the model the same way, so that none vouches for it.
            peers = layout.biases.start + np.flatnonzero(is_live & (layout.peer == layout.peer[gauge]))
            is_same_way = error[peers] * error[layout.biases][gauge] > 0
            is_off[gauge] |= (is_same_way & (least[peers] > self._unchecked[gauge])).all()
        for gauge in np.flatnonzero(is_off & is_live).tolist():
            side = "high" if error[layout.biases][gauge] > 0 else "low"
            yield f"{self._title(gauge)} reads too {side} to fit the model and the other readings."
        is_misfit = hypothesis.misfit.sum(axis=0) > 1
        for gauge in np.flatnonzero(is_misfit[layout.biases]).tolist():
            yield f"{self._title(gauge)} has moved in a way that the model cannot explain."
        for row in np.flatnonzero((least > self._reach)[layout.constants]):
            yield f"The readings fit only if {layout.names[row]} is far from the value in the profile."
        for row in np.flatnonzero(is_misfit[layout.constants]):
            yield f"The readings fit only if {layout.names[row]} has changed by more than the profile allows."

    def _title(self, gauge: int) -> str:
        return self._layout.profile.title(self._layout.gauges[gauge])
