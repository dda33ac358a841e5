"""The plant as the station knows it: through an adapter, under one profile."""

from collections import deque
from collections.abc import Collection, Hashable, Iterable
from dataclasses import dataclass
from functools import cached_property
from time import monotonic

from console.gate.moves import slack
from console.journal.state import RECENT_S, State
from console.judging.hearing import Hearing
from console.judging.judge import Judge
from console.judging.watch import Watch
from console.records.snapshot import Snapshot
from console.station.core.trends import Trends
from plant_adapters.interface import Adapter, Scan
from plant_adapters.readings import Reading
from profiles.expressions import Expression
from profiles.rules import holds
from profiles.schema.profile import Profile
from simulators.twin.model import Model

SAME_MOMENT_S = 0.25
POLL_STANDS_FOR_S = 2.0  # real seconds
MAX_RECENT_SCANS = 300
MAX_RECENT_SAMPLES = 50_000
HAZARD_MEMORY_S = 86_400.0


def memory_s(profile: Profile) -> float:
    """How far back facts can still bear on a verdict or a budget."""
    windows = (action.max_travel.within for action in profile.actions.values() if action.max_travel)
    return max(RECENT_S, profile.advisors.window, *windows)


@dataclass(frozen=True)
class Moment:
    """One snapshot, and the hearing that everything judged on it shares."""

    order: int
    profile: Profile
    snapshot: Snapshot
    hearing: Hearing


class Plant:
    def __init__(self, adapter: Adapter, profile: Profile, model: Model, state: State) -> None:
        self.adapter, self._state = adapter, state
        self.trends = Trends(profile)
        self._order = 0
        self._recent: deque[Scan] = deque()
        self._recent_samples = 0
        self._polled_s, self._polled_real_s = adapter.now_s(), monotonic()
        self._last_scan = Scan(-float("inf"))
        self._begin(profile, model)

    def _begin(self, profile: Profile, model: Model) -> None:
        self.profile, self.model = profile, model
        self.judge, self.watch = Judge(profile, model), Watch(profile, model)
        self.resampled = set(profile.actuators)  # those that may have moved since anyone looked
        self._flagged: set[str] = set()
        self.apply_flags()

    def adopt(self, profile: Profile, model: Model) -> None:
        """Carry on under another profile. The latest scans are fed again, to keep the estimate narrow."""
        earlier, health, flagged = self.profile, self.watch.health, self._flagged
        self._begin(profile, model)
        self.recall()
        for scan in self._recent:
            self.watch.feed(scan)
        if profile.tags == earlier.tags:
            # Starting afresh would trust a frozen instrument until it had been found out again.
            self.watch.health, self._flagged = health, flagged
        self._changed()

    def recall(self) -> None:
        """Tell the watch what the journal knows of travel and hazards."""
        now_s = self.now_s
        for source, actuator, before, after in self._state.movements:
            at_s = min(source.plant_s, now_s)  # the clock may have been set back since
            if before is not None:
                self.watch.remember(actuator, at_s, before)
            self.watch.remember(actuator, at_s, after)
        for source, actuator, _, after in self._state.positions.values():
            self.watch.remember(actuator, min(source.plant_s, now_s), after)
        for name, (fact, change) in self._state.hazards.items():
            if change.now == "active" or now_s - fact.plant_s < HAZARD_MEMORY_S:
                self.watch.remember_hazard(name)
        self._changed()

    def apply_flags(self) -> None:
        flags = {tag: flag for tag, flag in self._state.flags.items() if tag in self.profile.tags}
        for tag in self._flagged - flags.keys():
            self.watch.health.unflag(tag)
        for tag, (fact, flag) in flags.items():
            message = f"{flag.reason} ({fact.author})"
            self.watch.health.flag(tag, message, min(fact.plant_s, self.now_s))
        self._flagged = set(flags)
        self._changed()

    @property
    def now_s(self) -> float:
        return self.adapter.now_s()

    @property
    def seen_s(self) -> float:
        """Readings are aged as of this. What arrived since the last poll is unknown, not missing."""
        return self._polled_s if monotonic() - self._polled_real_s < POLL_STANDS_FOR_S else self.now_s

    async def poll(self) -> None:
        scan, last = await self.adapter.poll(), self._last_scan
        self._polled_s, self._polled_real_s = scan.at_s, monotonic()
        has_news = scan.samples or scan.heartbeat is not None or scan.link_problem != last.link_problem
        if has_news or scan.at_s - last.at_s >= self.profile.connection.scan:
            self.feed(scan)
        self._forget_findings()

    async def read_now(self, tags: Collection[str]) -> Scan:
        scan = await self.adapter.read_now(tags)
        self.feed(scan)
        return scan

    def feed(self, scan: Scan) -> None:
        self._last_scan = scan
        self._polled_s, self._polled_real_s = scan.at_s, monotonic()
        self._keep(scan)
        self.watch.feed(scan)
        self.resampled.update(s.tag for s in scan.samples if s.tag in self.profile.actuators)
        self._changed()
        self.trends.take(scan, lambda: None if self.link().problem else self.problems)

    def _keep(self, scan: Scan) -> None:
        self._recent.append(scan)
        self._recent_samples += len(scan.samples)
        most = MAX_RECENT_SAMPLES + len(self.profile.tags)
        while len(self._recent) > MAX_RECENT_SCANS or self._recent_samples > most:
            self._recent_samples -= len(self._recent.popleft().samples)

    def _changed(self) -> None:
        self._latest: tuple[int, Moment] | None = None
        self._forget_findings()

    def _forget_findings(self) -> None:
        self._readings: dict[str, Reading] = {}
        for name in ("problems", "outline"):
            self.__dict__.pop(name, None)

    def link(self) -> Reading:
        return self.watch.health.link(self.seen_s)

    def reading(self, tag: str) -> Reading:
        """As of the latest poll."""
        if tag not in self._readings:
            self._readings[tag] = self.watch.health.reading(tag, self.seen_s)
        return self._readings[tag]

    def trusted(self, tag: str) -> float | None:
        return self.reading(tag).trusted if tag in self.profile.tags else None

    def truth(self, rule: Expression | None) -> bool | None:
        return holds(rule, {name: self.trusted(name) for name in rule.names}) if rule else None

    def positions(self, actuators: Iterable[str]) -> dict[str, float]:
        """Of those that have one and can be read."""
        return positions_in(self.profile, {name: self.trusted(name) for name in actuators})

    def differs(self, actuator: str, one: float, other: float) -> bool:
        declared = self.profile.actuators[actuator]
        return abs(one - other) > declared.readback.tolerance + slack(declared)

    @cached_property
    def problems(self) -> dict[str, Reading]:
        return self.watch.health.problems(self.seen_s)

    @cached_property
    def outline(self) -> Hashable:
        """Changes when health or a hazard does, and not with every small change of value."""
        unhealthy = self.problems
        return (
            self.link().problem,
            tuple((name, unhealthy[name].problem) for name in self.watch.tags if name in unhealthy),
            tuple((state.active, *state.causes.values()) for state in self.watch.hazards.values()),
        )

    def _astray(self) -> dict[str, float]:
        """Actuators that still read the value written, though the read-back found them elsewhere."""
        astray = {}
        for write in (case.write for case in self._state.failed.values() if case.write):
            for name, now in self.positions(write.found).items():
                found, is_as_written = write.found[name], not self.differs(name, now, write.values[name])
                if found is not None and is_as_written and self.differs(name, now, found):
                    astray[name] = found
        return astray

    def moment(self, also: Collection[str] = ()) -> Moment:
        """Now. Callers between one scan and the next share a moment, and so its roll-outs."""
        now_s, state = self.seen_s, self._state
        if self._latest and self._latest[0] == state.basis:
            snapshot = self._latest[1].snapshot
            if now_s - snapshot.at_s < SAME_MOMENT_S and all(name in snapshot.readings for name in also):
                return self._latest[1]
        snapshot = self.watch.snapshot(
            now_s,
            also=also,
            held=state.held(),
            astray=self._astray(),
            failed_moves=[
                m for m in state.failed_moves() if m.values.keys() <= self.profile.actuators.keys()
            ],
            synthetic=self.adapter.synthetic,
        )
        self._order += 1
        self._latest = state.basis, Moment(self._order, self.profile, snapshot, self.judge.hear(snapshot))
        return self._latest[1]


def positions_in(profile: Profile, values: dict[str, float | None]) -> dict[str, float]:
    """A momentary command has no position."""
    return {
        name: value
        for name, value in values.items()
        if value is not None and name in profile.actuators and not profile.actuators[name].momentary
    }
