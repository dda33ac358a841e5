"""Where the model's inputs really are, which may differ from what their tags read.

A valve may still be on its way, a momentary command acts for its whole `pulse`, and an input that cannot be
read may have moved.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from simulators.twin.estimate import Pulse, Stroke
from simulators.twin.estimator.layout import Layout
from simulators.twin.strokes import longest_switching_s


class InputUncertainty(NamedTuple):
    """The inputs may have been these instead. `weight` scales the effect to a standard deviation."""

    inputs: Mapping[str, float]
    weight: float

    @classmethod
    def lasting(cls, inputs: Mapping[str, float], before_s: float, seconds: float) -> "InputUncertainty":
        """Over `seconds` of an error that is the same throughout, so that its effects add up in full."""
        weight = 0.5 * math.sqrt(1 + 2 * max(before_s, 0.0) / seconds) if seconds > 0 else 0.5
        return cls(inputs, weight)


@dataclass(slots=True)
class InputRecord:
    """All by the input's name."""

    read: dict[str, float]  # the last value that could be read
    has_begun: bool = False
    unreadable_since_s: dict[str, float] = field(default_factory=dict)
    strokes: dict[str, tuple[float, float]] = field(default_factory=dict)  # the origin, and when it set out
    pulse_ends_s: dict[str, tuple[float, float]] = field(default_factory=dict)  # the soonest and the latest


class Inputs:
    """The actuators and switches that drive the model. Watched inputs are tracked by the filter instead."""

    def __init__(self, layout: Layout, record: InputRecord | None = None) -> None:
        profile = layout.profile
        self._horizon_s = layout.horizon_s
        self._switching_s = longest_switching_s(profile)
        self._stroke_s = layout.model.stroke_s | self._switching_s
        self.tags = {n: profile.tags[tag] for n, tag in profile.inputs.items() if n not in layout.watched}
        self.pulses_s = {a.drives: a.pulse for a in profile.actuators.values() if a.momentary and a.drives}
        self.record = record or InputRecord({name: tag.start for name, tag in self.tags.items()})

    def note(self, at_s: float, given: Mapping[str, float | None]) -> None:
        """These hold from now on. None is unreadable."""
        record = self.record
        for name in self.tags:
            value = given.get(name)
            if value is None or not math.isfinite(value):
                record.unreadable_since_s.setdefault(name, at_s)
                continue
            earliest_s = record.unreadable_since_s.pop(name, at_s if record.has_begun else -math.inf)
            if name in self.pulses_s and value and not (record.read[name] and record.has_begun):
                self.pulse(name, at_s, earliest_s)
            if name in self._stroke_s and value != record.read[name] and record.has_begun:
                record.strokes[name] = self._slowest(name, at_s), at_s
            record.read[name] = value
        record.has_begun = True

    def pulse(self, name: str, at_s: float, earliest_s: float) -> None:
        """A momentary command began between these moments. One that was sent may then be read as well."""
        soonest_s, latest_s = self.record.pulse_ends_s.get(name, (-math.inf, -math.inf))
        soonest_s = soonest_s if latest_s > at_s else max(earliest_s + self.pulses_s[name], at_s)
        self.record.pulse_ends_s[name] = soonest_s, at_s + self.pulses_s[name]

    def at(self, at_s: float) -> dict[str, float]:
        """The values that the inputs have been given."""
        pulsing = {name: 1.0 for name, ends_s in self.record.pulse_ends_s.items() if at_s < ends_s[1]}
        return self.record.read | pulsing

    def event_times(self, start_s: float, end_s: float) -> list[float]:
        """The moments in between at which a pulse or a stroke ends."""
        ends_s = [end for pair in self.record.pulse_ends_s.values() for end in pair]
        ends_s += [self._arrives_s(name) for name in self.record.strokes]
        return [at_s for at_s in ends_s if start_s < at_s < end_s]

    def over(self, start_s: float, end_s: float) -> tuple[dict[str, float], tuple[InputUncertainty, ...]]:
        """The likeliest inputs over a stretch that holds no such event, and how they may be wrong."""
        record, middle_s = self.record, (start_s + end_s) / 2
        inputs, others = self.at(middle_s), []
        for name, (_, since_s) in record.strokes.items():
            if middle_s < self._arrives_s(name):
                slowest = self._slowest(name, middle_s)
                others.append((name, inputs[name], since_s))
                inputs[name] = (inputs[name] + slowest) / 2
        for name, (soonest_s, latest_s) in record.pulse_ends_s.items():
            if soonest_s < middle_s < latest_s and not record.read[name]:
                others.append((name, 0.0, soonest_s))
        for name, since_s in record.unreadable_since_s.items():
            low, high = self.tags[name].bounds
            others.append((name, low if inputs[name] - low > high - inputs[name] else high, since_s))
        return inputs, tuple(
            InputUncertainty.lasting(
                inputs | {name: value}, min(start_s - since_s, self._horizon_s), end_s - start_s
            )
            for name, value, since_s in others
        )

    def pulses(self, now_s: float) -> tuple[Pulse, ...]:
        """A command that still reads true after its time may act for as long again."""
        return tuple(
            Pulse(name, max(soonest - now_s, 0.0), latest - now_s if now_s < latest else self.pulses_s[name])
            for name, (soonest, latest) in self.record.pulse_ends_s.items()
            if now_s < latest or self.record.read[name]
        )

    def strokes(self, now_s: float) -> tuple[Stroke, ...]:
        return tuple(
            Stroke(name, origin, now_s - since_s)
            for name, (origin, since_s) in self.record.strokes.items()
            if now_s < self._arrives_s(name) and name not in self._switching_s
        )

    def _arrives_s(self, name: str) -> float:
        """A small move may take as long as a large one, as a timed ramp does, and still be confirmed."""
        return self.record.strokes[name][1] + self._stroke_s[name]

    def _slowest(self, name: str, at_s: float) -> float:
        target = self.record.read[name]
        origin, since_s = self.record.strokes.get(name, (target, at_s))
        share = min((at_s - since_s) / self._stroke_s[name], 1.0)
        return origin + (target - origin) * (math.floor(share) if name in self._switching_s else share)
