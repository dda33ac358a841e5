"""Jumps in the only gauge of a quantity, which the equations cannot make and nothing has confirmed.

If a loop acts on that gauge, it brings the reading back whether the plant jumped or the gauge did. The
readings then fit again, and only this record is left of a fault that may have moved the plant for good.
"""

from collections.abc import Iterable
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from simulators.twin.estimate import Doubt
from simulators.twin.estimator.history import FilterStep
from simulators.twin.estimator.hypothesis import Hypothesis, weights_of
from simulators.twin.estimator.layout import ASSUMED_SPREAD, Layout
from simulators.twin.estimator.signals import JUMP_IN_NOISES, UNDONE
from simulators.twin.finite_differences import differences, single_steps
from simulators.twin.rollout import Floats

SAME_JUMP_IN_STEPS = 5  # a sensor's lag may spread one jump over this long
STANDS = 0.05  # a weight
MOST_KEPT = 16  # beyond this many, those that have been undone are dropped
# An input or a constant is a gauge's setpoint if the reading settles to within this share of a change in it.
FOLLOWS = 0.2


class Jumps:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self.same_within_s = SAME_JUMP_IN_STEPS * max(layout.step_s, layout.profile.connection.scan)

    def added(
        self, jumps: tuple[Doubt, ...], gauge: int, at_s: float, size: float, *, is_abrupt: bool
    ) -> tuple[Doubt, ...]:
        """With a change that no disturbance explains, if it was a jump that matters, or the rest of one."""
        jump = Doubt(self._layout.gauges[gauge], at_s, float(size))
        for place, earlier in enumerate(jumps):
            if self.is_same(earlier, jump):
                return (
                    *jumps[:place],
                    earlier._replace(size=earlier.size + jump.size * (at_s > earlier.at_s)),
                    *jumps[place + 1 :],
                )
        experience = self._layout.profile.experience
        if experience and (covered := experience.tags.get(jump.instrument)):
            is_abrupt &= abs(size) > (covered.largest_jump or 0.0)
        return (*jumps, jump) if is_abrupt and self.leverage[:, gauge].any() else jumps

    def shared(self, hypotheses: tuple[Hypothesis, ...], step: FilterStep) -> tuple[Hypothesis, ...]:
        """A jump that still has some weight once a steady sample has followed is held by every hypothesis.

        Later readings cannot rule it out: a loop that hides a wrong reading fits none of the model's changes.
        """
        checked = {self._layout.gauges[gauge] for gauge in step.checked}
        if not any(one.jumps for one in hypotheses):
            return hypotheses
        lists = [[jump for jump in one.jumps if jump.instrument not in checked] for one in hypotheses]
        weights = weights_of(hypotheses)
        spiking = np.array([one.spike is not None and one.steps_unchanged == 1 for one in hypotheses])
        for jump in dict.fromkeys(jump for own in lists for jump in own if jump.at_s < step.end_s):
            holds = np.array([any(self.is_same(jump, other) for other in own) for own in lists])
            samples = step.samples.get(self._layout.gauges.index(jump.instrument))
            if weights[holds].sum() > STANDS and samples and not samples.jump:
                lists = [
                    own if has else [*own, jump] for own, has in zip(lists, holds | spiking, strict=True)
                ]
        kept = (self.open(own) if len(own) > MOST_KEPT else tuple(own) for own in lists)
        return tuple(one._replace(jumps=own) for one, own in zip(hypotheses, kept, strict=True))

    def is_same(self, one: Doubt, other: Doubt) -> bool:
        return one.instrument == other.instrument and abs(one.at_s - other.at_s) <= self.same_within_s

    def open(self, jumps: Iterable[Doubt]) -> tuple[Doubt, ...]:
        """Oldest first, without those that later jumps have undone."""
        standing: dict[str, list[Doubt]] = {}
        for jump in sorted(jumps, key=lambda jump: jump.at_s):
            own = standing.setdefault(jump.instrument, [])
            own.append(jump)
            sizes = np.array([one.size for one in own])
            if self.is_negligible(jump.instrument, sizes.sum(), np.abs(sizes).max()):
                own.clear()
        return tuple(sorted((j for own in standing.values() for j in own), key=lambda jump: jump.at_s))

    def is_negligible(self, instrument: str, error: float, jump: float) -> bool:
        noise = self._layout.noises[self._layout.gauges.index(instrument)]
        return bool(abs(error) < max(UNDONE * abs(jump), 0.8 * JUMP_IN_NOISES * noise))

    @cached_property
    def leverage(self) -> Floats:
        """[limit, gauge]: how far the one is off for each unit that the quantity behind the other is."""
        layout = self._layout
        direct = layout.limit_jacobian @ layout.movers(layout.jacobian)
        readings, limits, _ = self._gains
        with np.errstate(all="ignore"):
            together, power = limits @ readings.T, (readings**2).sum(axis=1)
            # A lagging sensor reads no limit at once, but the two settle in step.
            is_in_step = together**2 > 0.95 * power * (limits**2).sum(axis=1)[:, None]
            settled = np.where(is_in_step | self.is_controlled, together / power, 0.0)
        settled[:, ~layout.jacobian[:, layout.states].any(axis=1)] = 0
        return np.asarray(np.where(direct != 0, direct, np.nan_to_num(settled, posinf=0, neginf=0)))

    @cached_property
    def is_controlled(self) -> NDArray[np.bool_]:
        """[gauge]: a loop may act on it."""
        readings, _, nudges = self._gains
        follows = (np.abs(readings / nudges - 1) < FOLLOWS).any(axis=1)
        return np.asarray(follows & self._layout.jacobian[:, self._layout.states].any(axis=1))

    @cached_property
    def _gains(self) -> tuple[Floats, Floats, Floats]:
        """How a horizon of a nudge to each constant and input moves [gauge] and [limit]; and the nudges."""
        layout, model = self._layout, self._layout.model
        tags = [layout.profile.tags[layout.profile.inputs[name]] for name in model.inputs]
        start = np.concatenate([model.mean, [tag.start for tag in tags]])
        sizes = np.where(model.sd > 0, model.sd, ASSUMED_SPREAD * np.abs(model.mean))
        spans = [0.0 if tag.choices else ASSUMED_SPREAD * tag.span for tag in tags]
        nudges = 0.01 * np.concatenate([sizes, spans])
        rows = len(model.states) + np.flatnonzero(nudges[len(model.states) :])

        def settled(points: Floats) -> Floats:
            inputs = dict(zip(model.inputs, points[len(model.mean) :], strict=True))
            later = model.advance(model.start(inputs, points[: len(model.mean)]), inputs, layout.horizon_s)
            limits = model.shown(later, inputs)[: len(layout.profile.envelope)]
            return np.vstack([model.measure(later, inputs), *map(inputs.__getitem__, layout.watched), limits])

        moved = differences(settled, start[:, None], single_steps(len(start), rows, nudges[rows]))
        readings, limits = np.split(np.nan_to_num(moved, posinf=0, neginf=0), [len(layout.gauges)])
        return readings, limits, nudges[rows]
