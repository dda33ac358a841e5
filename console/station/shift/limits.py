"""Where each limit's quantity stands now: by the instruments that read it, or else by the estimate."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

from console.station.core.plant import Plant
from profiles.expressions import Expression
from profiles.schema.goals import Limit
from profiles.schema.profile import Profile
from profiles.schema.tags import Instrument

DEADBAND_SDS = 4.0  # of an instrument's noise
DEADBAND_SHARE = 0.01  # of the bound, for an estimate
ESTIMATE_STANDS_FOR = 3  # refreshes
LEAST_STANDS_FOR_S = 10.0  # a large model's estimator may lag several scans


class LimitReading(NamedTuple):
    value: float
    bound: float  # the nearer one
    excess: float  # how far past it; negative inside
    deadband: float
    since_s: float  # if it is past, when it crossed, as far as that is known
    tag: str | None  # None for an estimate
    unit: str

    @property
    def bound_shown(self) -> str:
        return f"{self.bound:g} {self.unit}".rstrip()

    @property
    def figure(self) -> str:
        """With enough digits to tell it from the bound."""
        texts = (f"{float(f'{self.value:.{digits}g}'):.10g}" for digits in range(4, 11))
        figure = next((text for text in texts if float(text) != self.bound), f"{self.value:g}")
        return f"{figure} {self.unit}".rstrip()

    @property
    def shown(self) -> str:
        return f"{self.tag} read {self.figure}" if self.tag else f"the estimate was {self.figure}"


def tags_reading(profile: Profile, quantity: Expression) -> list[str]:
    """The tags whose value is this quantity of the model."""
    text = "".join(quantity.text.split())
    measuring = (
        name
        for name, tag in profile.instruments.items()
        if tag.measures and text in (name, "".join(tag.measures.text.split()))
    )
    return [*measuring, *filter(None, [profile.inputs.get(text)])]


@dataclass
class LimitReadings:
    plant: Plant
    _profile: Profile | None = None
    _tags: dict[str, list[str]] = field(default_factory=dict)
    _estimated: dict[str, LimitReading] = field(default_factory=dict)
    _estimated_s: float = -math.inf

    def reading(self, name: str) -> LimitReading | None:
        """None if it is not known. An analyser's result is old, so it counts only without an estimate."""
        return (
            self._measured(name, late=False) or self._estimates().get(name) or self._measured(name, late=True)
        )

    def _estimates(self) -> dict[str, LimitReading]:
        """From the latest estimate that the station has made anyway, while that is fresh and trusted."""
        plant, snapshot = self.plant, self.plant.tracker.latest
        if snapshot is None or plant.distrust or plant.seen_s - snapshot.at_s > self._stands_for_s:
            return {}
        if snapshot.at_s != self._estimated_s:
            values = plant.judge.evaluator_for(snapshot).limits_now()
            self._estimated = {n: self._by_estimate(n, value, snapshot.at_s) for n, value in values.items()}
            self._estimated_s = snapshot.at_s
        return self._estimated

    @property
    def _stands_for_s(self) -> float:
        return max(ESTIMATE_STANDS_FOR * self.plant.refresh_s, LEAST_STANDS_FOR_S)

    def _by_estimate(self, name: str, value: float, now_s: float) -> LimitReading:
        limit, last = self.plant.profile.envelope[name], self._estimated.get(name)
        bound, excess = _nearer_bound(limit, value)
        since_s, apart_s = now_s, now_s - self._estimated_s
        # Estimates come less often than scans, which would put a crossing after the trip that it led to.
        if last and last.excess <= 0 < excess and 0 < apart_s <= self._stands_for_s:
            since_s -= apart_s * excess / (excess - last.excess)
        return LimitReading(value, bound, excess, DEADBAND_SHARE * abs(bound), since_s, None, limit.unit)

    def _measured(self, name: str, *, late: bool) -> LimitReading | None:
        """Of redundant instruments, the one that is furthest out."""
        plant, profile = self.plant, self.plant.profile
        if self._profile is not profile:
            self._profile, self._estimated = profile, {}
            self._tags = {name: tags_reading(profile, limit.of) for name, limit in profile.envelope.items()}
        limit, found = profile.envelope[name], []
        for tag_name in self._tags[name]:
            tag, value = profile.tags[tag_name], plant.trusted(tag_name)
            is_late = isinstance(tag, Instrument) and bool(tag.period or tag.sampled_at)
            if value is not None and is_late == late:
                deadband = DEADBAND_SDS * tag.noise_sd if isinstance(tag, Instrument) else 0.0
                bound, excess = _nearer_bound(limit, value)
                unit = limit.unit or tag.unit
                found.append(LimitReading(value, bound, excess, deadband, plant.seen_s, tag_name, unit))
        return max(found, key=lambda reading: reading.excess, default=None)


def _nearer_bound(limit: Limit, value: float) -> tuple[float, float]:
    """That bound, and how far past it the value is."""
    sides = ((limit.min, -1.0), (limit.max, 1.0))
    excesses = ((bound, sign * (value - bound)) for bound, sign in sides if bound is not None)
    return max(excesses, key=lambda side: side[1])
