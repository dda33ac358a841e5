"""The plant as the station knows it: through a link, under one profile."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TypeVar

from console.gate.moves import slack
from console.historian.frames import Event, Frame
from console.journal.layout import digest
from console.journal.state import OUTSIDE_CHANGES_APART_S, JournalState
from console.judging.evaluator import Evaluator, Judge
from console.judging.track_record import TrackRecord
from console.records.snapshot import Snapshot
from console.station.core import recall
from console.station.core.evaluation import Freshness
from console.station.core.link import PlantLink, Scan, uptime_s
from console.station.core.memory import Memory
from console.station.core.scheduler import Lane, Scheduler
from console.station.core.tracker import Tracker
from plant_adapters.readings import Reading
from profiles.expressions import Expression
from profiles.rules import holds
from profiles.schema.profile import Profile

T = TypeVar("T")
SAME_MOMENT_S = 0.25
POLL_STANDS_FOR_S = 2.0  # real seconds
# In lockstep plant time costs nothing, so verdicts are refreshed by events, and only this often by age.
LOCKSTEP_REFRESH_S = 10.0


@dataclass(frozen=True)
class Moment:
    """One snapshot. Everything that is judged on it shares its roll-outs."""

    freshness: Freshness
    judge: Judge
    observed: Snapshot  # at hand at once, and so without the estimate
    estimated: Future[Snapshot]

    @cached_property
    def evaluator(self) -> Evaluator:
        """It waits for the estimator, so it is not for the event loop."""
        return self.judge.evaluator_for(self.estimated.result())


class Plant:
    def __init__(
        self, link: PlantLink, tracker: Tracker, memory: Memory, state: JournalState, scheduler: Scheduler
    ) -> None:
        self.link, self.memory, self._state, self._scheduler = link, memory, state, scheduler
        self.copies: list[Frame] | None = None  # of the frames that a tracker being built will need
        # When each actuator was last seen where the journal has it, which may lag one that keeps moving.
        stopped_s = max(state.latest_s, memory.latest_s)
        self.in_place_s = defaultdict[str, float](lambda: stopped_s - OUTSIDE_CHANGES_APART_S)
        self._freshness: Freshness = Freshness(0, 0)
        self._conditions: Hashable = None
        self._polled_s, self._polled_real_s = link.now_s(), uptime_s()
        self._last_scan = Scan(-float("inf"))
        self.adopt(tracker)
        self.distrust: str | None = None  # from before a restart, until the model has been seen to fit

    def adopt(self, tracker: Tracker, frames: Iterable[Frame] = ()) -> None:
        """Carry on with this tracker, which has seen every frame so far but these."""
        tracker.submit = partial(self._scheduler.submit, "estimate")
        for frame in frames:
            tracker.take(frame)
        self.tracker, self.monitor, self.profile = tracker, tracker.monitor, tracker.profile
        self.judge = Judge(tracker.profile, tracker.model)
        self.model_digest = digest(tracker.profile.model.model_dump_json(exclude_defaults=True))
        self.model_name = f"model {self.model_digest[:8]}"
        self.track_record = TrackRecord(tracker.model)
        self.resampled = set(self.profile.actuators)  # those that may have moved since anyone looked
        self._relied_on = dict.fromkeys(self.monitor.tags)
        self._rules: dict[str, Expression] = {}
        self._frozen = recall.frozen_unknown_to(tracker, self._state)
        recall.doubts_and_pulses(tracker, self._state, self.memory.latest_s)
        self.recall()

    def recall(self) -> None:
        """Apply what the journal knows of travel, hazards and flags."""
        recall.travel_and_hazards(self.tracker, self._state, self.now_s, self.in_place_s)
        self.apply_flags()

    def end_distrust(self) -> None:
        self.distrust = None
        self._changed()

    def apply_flags(self) -> None:
        self._frozen &= {tag for tag, kind in self._state.doubts if kind == "frozen"}
        self._flags = recall.flags(self._state, self._frozen, self.now_s)
        self.tracker.flag(self._flags)
        self._changed()

    # Taking in

    async def poll(self) -> None:
        scan, last = await self.link.poll(), self._last_scan
        self._polled_s, self._polled_real_s = scan.at_s, uptime_s()
        has_news = scan.samples or (scan.heartbeat, scan.link_problem) != (last.heartbeat, last.link_problem)
        if has_news or scan.at_s - last.at_s >= self.profile.connection.scan:
            self.feed(scan)
        self._forget_findings()

    async def read_now(self, tags: Collection[str]) -> Scan:
        """Nothing else is taken in between this Read and the caller's next `await`."""
        scan = await self.link.read_now(tags)
        self.feed(scan)
        return scan

    def feed(self, scan: Scan) -> None:
        self._last_scan = scan
        self._polled_s, self._polled_real_s = scan.at_s, uptime_s()
        self.resampled.update(s.tag for s in scan.samples if s.tag in self.profile.actuators)
        self.take(Frame(scan))
        self.track_record.outcomes.feed(scan, self.reading)

    def note(self, event: Event, at_s: float | None = None) -> None:
        self.take(Frame(Scan(self.now_s if at_s is None else at_s), event=event))

    def take(self, frame: Frame) -> None:
        frame = replace(frame, flags=self._flags)
        self.tracker.take(frame)
        self._changed()
        frame = replace(frame, distrusted=None if self.link_state.problem else tuple(self.problems))
        self.memory.record(frame, self.link.synthetic)
        if self.copies is not None:
            self.copies.append(frame)

    def _changed(self) -> None:
        self._freshness = self._freshness._replace(scans=self._freshness.scans + 1)
        self._latest: Moment | None = None
        self._forget_findings()

    def _forget_findings(self) -> None:
        self._readings: dict[str, Reading] = {}
        self._compared_at_fact: int | None = None
        with suppress(AttributeError):
            del self.problems

    # Times

    @property
    def now_s(self) -> float:
        return self.link.now_s()

    @property
    def seen_s(self) -> float:
        """Readings are aged as of this. What arrived since the last poll is unknown, not missing."""
        return self._polled_s if uptime_s() - self._polled_real_s < POLL_STANDS_FOR_S else self.now_s

    @property
    def refresh_s(self) -> float:
        """How old a prediction may get, in plant time, before it is worked out again."""
        scan_s = self.profile.connection.scan
        return max(scan_s, LOCKSTEP_REFRESH_S if self._scheduler.lockstep else self.link.speed / 2)

    # Readings, as of the latest poll

    @property
    def link_state(self) -> Reading:
        return self.monitor.health.link(self.seen_s)

    @cached_property
    def problems(self) -> dict[str, Reading]:
        return self.monitor.health.problems(self.seen_s)

    def reading(self, tag: str) -> Reading:
        if tag not in self._readings:
            self._readings[tag] = self.monitor.health.reading(tag, self.seen_s)
        return self._readings[tag]

    def trusted(self, tag: str) -> float | None:
        return self.reading(tag).trusted if tag in self.profile.tags else None

    def truth(self, rule: Expression | None) -> bool | None:
        return holds(rule, {name: self._evidence(name) for name in rule.names}) if rule else None

    def _evidence(self, tag: str) -> float | None:
        return self.trusted(self.monitor.serving(tag, self.reading)) if tag in self.profile.tags else None

    def positions(self, actuators: Iterable[str]) -> dict[str, float]:
        """Of those that have one and can be read."""
        return positions_in(self.profile, {name: self.trusted(name) for name in actuators})

    def differs(self, actuator: str, one: float, other: float) -> bool:
        declared = self.profile.actuators[actuator]
        if abs(one - other) <= declared.readback.tolerance + slack(declared):
            return False
        # A scaled value goes out as the nearest count, and so reads back a little off.
        stored = self.link.as_stored(actuator, one)
        return stored is None or stored != self.link.as_stored(actuator, other)

    def moved_from(self, stood: Mapping[str, float]) -> dict[str, float]:
        """Those of these actuators that no longer stand there, with their values now."""
        now = self.positions(stood)
        return {name: value for name, value in now.items() if self.differs(name, stood[name], value)}

    # Judging

    def rely_on(self, tags: Iterable[str], rules: Iterable[Expression | None]) -> None:
        """From now on, the health of these tags and the truth of these rules are among the conditions."""
        counts = len(self._relied_on), len(self._rules)
        self._relied_on |= dict.fromkeys(name for name in tags if name in self.profile.tags)
        self._rules |= {rule.text: rule for rule in rules if rule}
        if counts != (len(self._relied_on), len(self._rules)):
            self._compared_at_fact = None

    @property
    def freshness(self) -> Freshness:
        if self._compared_at_fact != self._state.last_change:
            self._compared_at_fact = self._state.last_change
            conditions = (
                self._state.last_change,
                self.link_state.problem,
                self.distrust,
                frozenset((n, found.problem) for n, found in self.problems.items() if n in self._relied_on),
                tuple((state.active, *state.causes.values()) for state in self.monitor.hazards.values()),
                frozenset(text for text, rule in self._rules.items() if not self.truth(rule)),
            )
            if conditions != self._conditions:
                self._conditions = conditions
                self._freshness = self._freshness._replace(conditions=self._freshness.conditions + 1)
        return self._freshness

    @property
    def widening(self) -> float:
        """How much less certain than declared the model has proved to be."""
        widened = self._state.widenings.get(self.model_digest)
        return widened[1].factor if widened else 1.0

    def observed(self, also: Collection[str] = ()) -> Snapshot:
        """Now, without the estimate."""
        state, actuators = self._state, self.profile.actuators
        self._compared_at_fact = None  # time alone can make a hazard active
        return self.monitor.observed(
            self.seen_s,
            also=also,
            held=state.held(),
            astray=self._astray(),
            failed_moves=[move for move in state.failed_moves() if move.values.keys() <= actuators.keys()],
            normal={name: each.normal for name, (_, each) in state.off_normal.items() if name in actuators},
            targets=state.targets_at(self.now_s),
            widening=self.widening,
            synthetic=self.link.synthetic,
        )

    def moment(self, also: Collection[str] = ()) -> Moment:
        """Now. Callers between one scan and the next share a moment."""
        last = self._latest
        if (
            last is None
            or last.freshness != self.freshness
            or self.seen_s - last.observed.at_s >= SAME_MOMENT_S
            or not all(name in last.observed.readings for name in also)
        ):
            observed = self.observed(also)
            self._latest = last = Moment(
                self.freshness, self.judge, observed, self.tracker.estimated(observed, self.distrust)
            )
        return last

    async def predict(self, lane: Lane, work: Callable[[Evaluator], T], moment: Moment | None = None) -> T:
        chosen = moment or self.moment()
        return await self._scheduler.run(lane, lambda: work(chosen.evaluator))

    def _astray(self) -> dict[str, float]:
        """Actuators that still read the value written, though the read-back found them elsewhere."""
        astray = {}
        for write in (proposal.write for proposal in self._state.failed.values() if proposal.write):
            for name, now in self.positions(write.found).items():
                found, is_as_written = write.found[name], not self.differs(name, now, write.values[name])
                if found is not None and is_as_written and self.differs(name, now, found):
                    astray[name] = found
        return astray


def positions_in(profile: Profile, values: dict[str, float | None]) -> dict[str, float]:
    """A momentary command has no position."""
    return {
        name: value
        for name, value in values.items()
        if value is not None and name in profile.actuators and not profile.actuators[name].momentary
    }
