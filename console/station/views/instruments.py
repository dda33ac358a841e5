"""Instruments as people see them: value, age, why one is distrusted, and its recent history."""

import math
from collections.abc import Iterable, Sequence
from functools import lru_cache

from console.gate.evidence import tags_needed
from console.journal.state import JournalState
from console.records.refusals import NotFound
from console.records.views import Actor, InstrumentView, TagHistory
from console.station.core.plant import Plant
from console.station.core.scheduler import Scheduler
from console.station.core.wording import reading_view
from profiles.errors import nearest
from profiles.schema.profile import Profile


def require_tag(profile: Profile, name: str) -> None:
    if name not in profile.tags:
        raise NotFound(f"{name!r:.80} is not an instrument.{nearest(name, profile.tags)}")


class Instruments:
    def __init__(self, plant: Plant, state: JournalState, scheduler: Scheduler) -> None:
        self._plant, self._state, self._scheduler = plant, state, scheduler
        self._needed_by = lru_cache(maxsize=4)(self._find_needs)

    def views(self, actor: Actor, names: Iterable[str]) -> list[InstrumentView]:
        now_s, flags, synthetic = self._plant.seen_s, self._state.flags, self._plant.link.synthetic
        needed_by = self._needed_by(self._plant.profile.digest, actor.role == "advisor")
        jumps = self._state.jumps()
        return [
            reading_view(
                self._plant.profile,
                name,
                self._plant.monitor.health.reading(name, now_s),
                now_s,
                synthetic,
                blocks=tuple(needed_by.get(name, ())),
                flagged_by=flags[name][0].author if name in flags else None,
                doubt=jumps.get(name),
            )
            for name in names
        ]

    def select(self, names: Sequence[str], text: str, problems_only: bool) -> list[str]:
        profile, plant = self._plant.profile, self._plant
        for name in names:
            require_tag(profile, name)
        chosen = list(dict.fromkeys(names or profile.tags))
        for word in text.casefold().split():
            chosen = [name for name in chosen if word in profile.title(name).casefold()]
        if problems_only and not plant.link_state.problem:
            return [name for name in chosen if name in plant.problems]
        return chosen

    async def history(self, name: str, span_s: float) -> TagHistory:
        profile, since_s = self._plant.profile, self._plant.now_s - span_s
        require_tag(profile, name)
        points = await self._plant.memory.trend(name, since_s, self._plant.now_s, self._scheduler)
        times_s, wall_times_s, found = points.T.tolist()
        values = [value if math.isfinite(value) else None for value in found]
        moves = [
            (source.plant_s, f"{actuator} → {profile.tags[actuator].show(after)}")
            for source, actuator, before, after, *_ in self._state.movements
            if source.plant_s >= since_s and before not in (None, after) and actuator in profile.tags
        ]
        return TagHistory(name=name, times_s=times_s, wall_times_s=wall_times_s, values=values, moves=moves)

    def _find_needs(self, _digest: str, for_advisor: bool) -> dict[str, list[str]]:
        profile = self._plant.profile
        needed_by: dict[str, list[str]] = {}
        for name, action in profile.actions.items():
            if not for_advisor or "advisor" in action.proposers:
                for tag in tags_needed(profile, name, action.actuators):
                    needed_by.setdefault(tag, []).append(name)
        return needed_by
