"""What a trajectory shows: faults, spells outside the envelope, and trips."""

from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from typing import Generic, NamedTuple, TypeVar

from console.drills.events import DRILL, event
from console.drills.trajectory import Moment
from console.records.facts import DrillEvent
from console.station.station import Station
from profiles.durations import spoken
from profiles.schema.profile import Profile
from simulators.plant.faults import describe

Thing = TypeVar("Thing", bound=Hashable)


class Spell(NamedTuple, Generic[Thing]):
    of: Thing
    from_s: float
    until_s: float
    ended: bool  # before the drill did

    @property
    def lasted_s(self) -> float:
        return self.until_s - self.from_s


def spells(moments: Sequence[Moment], present: Callable[[Moment], Collection[Thing]]) -> list[Spell[Thing]]:
    since_s: dict[Thing, float] = {}
    found = []
    for moment in moments:
        now = present(moment)
        for thing in [thing for thing in since_s if thing not in now]:
            found.append(Spell(thing, since_s.pop(thing), moment.at_s, True))
        for thing in now:
            since_s.setdefault(thing, moment.at_s)
    found += [Spell(thing, from_s, moments[-1].at_s, False) for thing, from_s in since_s.items()]
    return sorted(found, key=lambda spell: (spell.from_s, str(spell.of)))


async def reveal(station: Station, moments: Sequence[Moment], ending: str) -> None:
    """Put the truth in the journal, so that the score can cite it."""
    for truth in sorted(_truths(station.profile, moments), key=lambda truth: truth.detail["at_s"]):
        await station.record(DRILL, truth)
    await station.record(DRILL, event("ended", ending, moments[-1].at_s))


def _truths(profile: Profile, moments: Sequence[Moment]) -> Iterator[DrillEvent]:
    for fault in spells(moments, lambda m: [(f.kind, f.target, describe(f, profile)) for f in m.faults]):
        kind, target, words = fault.of
        lasting = f", for {spoken(fault.lasted_s)}" if fault.ended else ""
        yield event(
            "truth", f"{words}{lasting}.", fault.from_s, fault=kind, tag=target, until_s=fault.until_s
        )
    for spell in spells(moments, lambda moment: moment.outside):
        limit = profile.envelope[spell.of]
        values = [m.limits[spell.of] for m in moments if spell.from_s <= m.at_s <= spell.until_s]
        worst = max(values) if limit.max is not None and values[0] > limit.max else min(values)
        lasting = f"for {spoken(spell.lasted_s)}" if spell.ended else "until the end"
        what = f"the plant is outside {spell.of} {lasting}, and reaches {worst:.4g} {limit.unit}".rstrip()
        yield event("truth", f"{what}.", spell.from_s, limit=spell.of)
    for spell in spells(moments, lambda moment: moment.tripped):
        yield event("truth", f"the trip {spell.of} acts.", spell.from_s, trip=spell.of)
