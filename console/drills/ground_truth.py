"""What a trajectory shows: faults, intervals outside the envelope, and trips."""

from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from typing import Generic, NamedTuple, TypeVar

from console.drills.timeline import DRILL, event
from console.drills.trajectory import TrueSample
from console.records.facts import DrillEvent
from console.station.station import Station
from profiles.durations import spoken
from profiles.schema.profile import Profile
from simulators.plant.faults import describe

Thing = TypeVar("Thing", bound=Hashable)


class Interval(NamedTuple, Generic[Thing]):
    of: Thing
    from_s: float
    until_s: float
    ended: bool  # before the drill did

    @property
    def lasted_s(self) -> float:
        return self.until_s - self.from_s


def intervals(
    moments: Sequence[TrueSample], present: Callable[[TrueSample], Collection[Thing]]
) -> list[Interval[Thing]]:
    since_s: dict[Thing, float] = {}
    found = []
    for moment in moments:
        now = present(moment)
        for thing in [thing for thing in since_s if thing not in now]:
            found.append(Interval(thing, since_s.pop(thing), moment.at_s, True))
        for thing in now:
            since_s.setdefault(thing, moment.at_s)
    found += [Interval(thing, from_s, moments[-1].at_s, False) for thing, from_s in since_s.items()]
    return sorted(found, key=lambda interval: (interval.from_s, str(interval.of)))


async def record_ground_truth(station: Station, moments: Sequence[TrueSample], ending: str) -> None:
    """Put the truth in the journal, so that the score can cite it."""
    for truth in sorted(_ground_truth(station.profile, moments), key=lambda truth: truth.detail["at_s"]):
        await station.record(DRILL, truth)
    await station.record(DRILL, event("ended", ending, moments[-1].at_s))


def _ground_truth(profile: Profile, moments: Sequence[TrueSample]) -> Iterator[DrillEvent]:
    for fault in intervals(moments, lambda m: [(f.kind, f.target, describe(f, profile)) for f in m.faults]):
        kind, target, words = fault.of
        lasting = f", for {spoken(fault.lasted_s)}" if fault.ended else ""
        yield event(
            "truth", f"{words}{lasting}.", fault.from_s, fault=kind, tag=target, until_s=fault.until_s
        )
    for interval in intervals(moments, lambda moment: moment.outside):
        limit = profile.envelope[interval.of]
        values = [m.limits[interval.of] for m in moments if interval.from_s <= m.at_s <= interval.until_s]
        worst = max(values) if limit.max is not None and values[0] > limit.max else min(values)
        lasting = f"for {spoken(interval.lasted_s)}" if interval.ended else "until the end"
        what = f"the plant is outside {interval.of} {lasting}, and reaches {worst:.4g} {limit.unit}".rstrip()
        yield event("truth", f"{what}.", interval.from_s, limit=interval.of)
    for interval in intervals(moments, lambda moment: moment.tripped):
        yield event("truth", f"the trip {interval.of} acts.", interval.from_s, trip=interval.of)
