"""Learns from an instrument's own readings whether it is noisy, and so how long it can stay still.

Noise shows as a zigzag: up, down and up again, by more than the instrument's smallest step. A signal that
only flickers between neighbouring steps, or moves smoothly, may come to rest, and is never called frozen.
"""

import math
from dataclasses import dataclass

from profiles.schema.tags import Instrument, Tag

LEAST_ZIGZAGS = 8  # before anything counts as learnt
# Shares of the recent changes that are zigzags. Noise of half a step gives about 0.07.
NOISY = 0.05
CLEARLY_NOISY = 0.4  # below this, the limit is longer in proportion
RECENT = 1 / 32  # the weight of each change in that share, and in the usual time between changes
TRENDING = 1 / 128  # the weight of a change that is part of a trend, which may hide noise
FADING = 1 / 512  # what each change takes off the longest hold

# A noisy signal is frozen once it has been still for longer than all of these.
LEAST_S = 30.0
LONGEST_HOLDS = 8
USUAL_HOLDS = 8  # it matters for a signal that hardly ever repeats; otherwise its longest hold decides

# After a gap, a coarse signal may well come back at the same value. A fine one hardly does.
LEAST_REPEATS_IF_COARSE, LEAST_REPEATS_IF_FINE = 8, 2
FINE = 0.7  # the share of zigzags

NEAR_AN_END = 0.02  # of the range
END_OF_RANGE = 1e-6  # of the range: what single precision loses


def within_ends(tag: Tag) -> tuple[float, float]:
    """A reading that is not between these is saturated."""
    low, high = tag.bounds
    return low + END_OF_RANGE * tag.span, high - END_OF_RANGE * tag.span


@dataclass(slots=True)
class LearntNoise:
    """Plain numbers, so that they can be stored. A hold is the time for which a value was seen to stay."""

    value: float
    changed_s: float
    heard_s: float
    lowest: float
    highest: float
    held_s: float = 0.0
    repeats: int = 0
    changes: int = 0
    zigzags: int = 0
    step: float = 0.0
    reversed: bool = False
    smallest_step: float = 0.0
    revisits_extreme: bool = False
    noisiness: float = 0.0
    usual_hold_s: float = 0.0
    longest_hold_s: float = 0.0


class Stillness:
    """Give it an instrument's good readings, in order."""

    __slots__ = ("_ends", "_largest_noise", "_least_s", "_max_age_s", "_tag", "learnt")

    def __init__(self, tag: Instrument) -> None:
        self._ends = within_ends(tag)
        self.learnt: LearntNoise | None = None
        self._tag = tag
        self._max_age_s = tag.max_age
        self._least_s = max(LEAST_S, LONGEST_HOLDS * (tag.period or 0.0))
        # Swings far beyond the declared noise are the plant's own, as when a robot goes to and fro.
        self._largest_noise = math.inf if tag.noise is None else max(20 * tag.noise, 0.02 * tag.span)

    @staticmethod
    def applies_to(tag: Instrument) -> bool:
        return tag.type == "number" and tag.frozen_after is None and tag.noise != 0

    def take(self, value: float, at_s: float) -> None:
        learnt = self.learnt
        if learnt is None:
            self.learnt = LearntNoise(value, at_s, at_s, value, value)
            return
        # Nobody saw what the value did during a gap in the readings.
        passed_s = at_s - learnt.heard_s
        if passed_s > self._max_age_s:
            passed_s = self._max_age_s
        learnt.heard_s = at_s
        if value != learnt.value:
            self._learn_hold(learnt, passed_s)
            self._learn_step(learnt, value)
            learnt.value, learnt.changed_s, learnt.held_s, learnt.repeats = value, at_s, 0.0, 0
        elif passed_s > 0:
            learnt.held_s += passed_s
            learnt.repeats += 1

    def excuse(self, since_s: float) -> None:
        """The value could not have changed from this time to the last reading."""
        if learnt := self.learnt:
            learnt.held_s = max(0.0, learnt.held_s - max(0.0, learnt.heard_s - since_s))

    def frozen_from_s(self) -> float:
        """When the present hold became too long; infinity if it has not."""
        learnt = self.learnt
        if learnt is None or learnt.held_s < self._least_s:
            return math.inf
        if learnt.repeats < (LEAST_REPEATS_IF_FINE if learnt.noisiness >= FINE else LEAST_REPEATS_IF_COARSE):
            return math.inf
        over_s = learnt.held_s - self.limit_s()
        return math.inf if over_s < 0 else learnt.heard_s - over_s

    def limit_s(self) -> float:
        """How long the present value may stay."""
        learnt = self.learnt
        return math.inf if learnt is None or self._may_rest(learnt) else self._limit_s(learnt)

    def _limit_s(self, learnt: LearntNoise) -> float:
        if learnt.zigzags < LEAST_ZIGZAGS or learnt.noisiness < NOISY:
            return math.inf
        holds_s = max(LONGEST_HOLDS * learnt.longest_hold_s, USUAL_HOLDS * learnt.usual_hold_s)
        return max(self._least_s, holds_s * max(1.0, CLEARLY_NOISY / learnt.noisiness))

    def _is_at_a_stop(self, value: float) -> bool:
        return value == 0 or not self._ends[0] < value < self._ends[1]

    def _may_rest(self, learnt: LearntNoise) -> bool:
        """Whether the value is one at which a healthy instrument stops: zero, or where it saturates."""
        value, span = learnt.value, self._tag.span
        low, high = self._tag.bounds
        if self._is_at_a_stop(value):
            return True
        if learnt.lowest < value < learnt.highest:
            return False
        is_round = math.isclose(value, round(value, 2 - math.floor(math.log10(span))), rel_tol=1e-7)
        is_near_an_end = min(abs(value), value - low, high - value) <= NEAR_AN_END * span
        return learnt.revisits_extreme or is_round or is_near_an_end

    def _learn_hold(self, learnt: LearntNoise, passed_s: float) -> None:
        held_s = learnt.held_s
        if held_s:
            if not learnt.changes or self._is_at_a_stop(learnt.value):
                return
            if held_s >= self._limit_s(learnt):
                # It may have been a fault or a slower rate of update, so it only doubles the limit.
                held_s = 2 * max(learnt.longest_hold_s, self._least_s / LONGEST_HOLDS)
        faded_s = learnt.longest_hold_s * (1 - FADING)
        learnt.longest_hold_s = held_s if held_s > faded_s else faded_s
        weight = RECENT if learnt.changes * RECENT >= 1 else 1 / (learnt.changes + 1)
        learnt.usual_hold_s += weight * (held_s + passed_s - learnt.usual_hold_s)

    def _learn_step(self, learnt: LearntNoise, value: float) -> None:
        step = value - learnt.value
        size, reverses = abs(step), step * learnt.step < 0
        if size < learnt.smallest_step or not learnt.smallest_step:
            learnt.smallest_step = size
        if step == -learnt.step or not 1.9 * learnt.smallest_step < size < self._largest_noise:
            learnt.noisiness *= 1 - RECENT
        elif reverses and learnt.reversed:
            learnt.zigzags += 1
            learnt.noisiness += RECENT * (1 - learnt.noisiness)
        else:
            learnt.noisiness *= 1 - TRENDING
        learnt.step, learnt.reversed = step, reverses
        learnt.changes += 1
        learnt.revisits_extreme = value == learnt.lowest or value == learnt.highest
        if value < learnt.lowest:
            learnt.lowest = value
        elif value > learnt.highest:
            learnt.highest = value
