"""Records trips, limit crossings and failures, each once, with an off-delay against chatter.

What is on record comes from the journal, so a restart neither repeats an event nor forgets one.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from console.journal.events import EventRegister
from console.records import facts
from console.records.codes import Code
from console.records.events import EventTopic
from console.station.core.ledger import Ledger, Transaction
from console.station.core.plant import Plant
from console.station.shift.limits import LimitReading, LimitReadings
from profiles.durations import spoken

FAILED_AFTER_S = 3.0  # a start, or a link that has just come back, shows problems that pass sooner
# An event ends once its cause has stayed away this long. Inside a limit's deadband that takes longer.
OFF_DELAYS_S: dict[EventTopic, float] = {"trip": 2.0, "limit": 5.0, "instrument": 10.0, "link": 5.0}
IN_DEADBAND_OFF_DELAY_S = 120.0
# Each time that an event comes back within this time of its end, its off-delay doubles, up to this time.
CHATTER_S = 900.0
NOT_IN_PROFILE = "is no longer watched under this profile."


@dataclass
class EventRecorder:
    plant: Plant
    ledger: Ledger
    limits: LimitReadings
    _since_s: dict[tuple[str, ...], float] = field(default_factory=dict)  # the timers that are running
    _running: dict[tuple[str, ...], float] = field(default_factory=dict)
    _worst: dict[str, LimitReading] = field(default_factory=dict)  # of crossings seen from their start
    _unrecorded: list[facts.EventBegan] = field(default_factory=list)  # as while the disk is full
    _trips: tuple[object, list[str]] = (None, [])  # a profile, and its trips' tags

    @property
    def _register(self) -> EventRegister:
        return self.ledger.state.events

    def check(self, transaction: Transaction) -> None:
        self._running, link = {}, self.plant.link
        changes = list(self._link())
        if not self.plant.link_state.problem:
            changes += [*self._instruments(), *self._limits(), *self._tripping()]
        self._since_s = self._running  # a timer that was not looked at starts again
        held = {(body.topic, name) for body in self._unrecorded for name in body.names}
        changes = [*self._unrecorded, *(c for c in changes if any((c.topic, n) not in held for n in c.names))]
        self._unrecorded = [change for change in changes if isinstance(change, facts.EventBegan)]
        transaction.afterwards.append(self._unrecorded.clear)
        # Of those that begin in the same scan, the likelier cause stays first.
        for change in sorted(changes, key=lambda c: getattr(c, "since_s", transaction.now_s)):
            late_s = (transaction.now_s - getattr(change, "since_s", transaction.now_s)) / (link.speed or 1.0)
            transaction.add(change.model_copy(update={"late_s": round(late_s, 3)}) if late_s > 0 else change)

    def _link(self) -> Iterator[facts.EventChange]:
        link, is_active = self.plant.link_state, bool(self._register.active["link"])
        if link.problem and not is_active and self._has_lasted(FAILED_AFTER_S, "lost"):
            yield facts.LinkLost(
                problem=link.problem,
                detail=f"No tag can be trusted ({Code(link.problem).words}). {link.message}",
                since_s=self._began_s(link.since_s, "link", [""], "lost"),
                repeats=self._repeats("link", [""]),
            )
        elif is_active and not link.problem and self._is_over("link", ""):
            yield facts.LinkRestored(detail=f"The plant can be read again, {self._after('link', '')}.")

    def _instruments(self) -> Iterator[facts.EventChange]:
        """One fact serves all the tags that fail in the same way at once. A person's flag is no failure."""
        plant, active, flags = self.plant, self._register.active["instrument"], self.ledger.state.flags
        failed = defaultdict[str, list[str]](list)
        for tag, reading in plant.problems.items():
            if tag not in active and tag not in flags and self._has_lasted(FAILED_AFTER_S, "failed", tag):
                failed[str(reading.problem)].append(tag)
        for problem, tags in failed.items():
            first = plant.problems[tags[0]]
            one = f"{tags[0]} failed ({Code(problem).words}). {first.message}"
            several = f"{len(tags):,} tags failed ({Code(problem).words}): {_some(tags)}."
            yield facts.InstrumentFailed(
                tags=tuple(tags),
                problem=problem,
                detail=one if len(tags) == 1 else several,
                since_s=self._began_s(first.since_s, "instrument", tags, "failed", tags[0]),
                repeats=self._repeats("instrument", tags),
            )
        if gone := tuple(tag for tag in active if tag not in plant.profile.tags):
            yield facts.InstrumentRestored(tags=gone, detail=f"{_some(gone)} {NOT_IN_PROFILE}")
        healthy = (tag for tag in active if tag not in plant.problems and tag in plant.profile.tags)
        if back := tuple(tag for tag in healthy if self._is_over("instrument", tag)):
            one = f"{plant.profile.title(back[0])} is healthy again, {self._after('instrument', back[0])}."
            several = f"{len(back):,} tags are healthy again: {_some(back)}."
            yield facts.InstrumentRestored(tags=back, detail=one if len(back) == 1 else several)

    def _limits(self) -> Iterator[facts.EventChange]:
        active, envelope = self._register.active["limit"], self.plant.profile.envelope
        for name in active.keys() - envelope.keys():
            yield facts.LimitRegained(limit=name, detail=f"The limit {name} {NOT_IN_PROFILE}")
        for name, limit in envelope.items():
            if self.plant.truth(limit.applies_when) is False:
                if name in active and self._is_over("limit", name):
                    detail = f"The limit {name} no longer applies, {self._after('limit', name)}."
                    yield facts.LimitRegained(limit=name, detail=detail)
            elif reading := self.limits.reading(name):
                yield from self._limit(name, reading, name in active)

    def _limit(self, name: str, reading: LimitReading, is_active: bool) -> Iterator[facts.EventChange]:
        if not is_active or (name in self._worst and reading.excess > self._worst[name].excess):
            self._worst[name] = reading
        if reading.excess > 0 and not is_active:
            yield facts.LimitCrossed(
                limit=name,
                value=reading.value,
                bound=reading.bound,
                read_by=reading.tag,
                detail=f"{name} passed its limit of {reading.bound_shown}: {reading.shown}.",
                since_s=reading.since_s,
                repeats=self._repeats("limit", [name]),
            )
        elif reading.excess <= 0 and is_active:
            has_stayed = self._has_lasted(
                self._off_delay_s("limit", name, IN_DEADBAND_OFF_DELAY_S), "in", name
            )
            if has_stayed or (reading.excess <= -reading.deadband and self._is_over("limit", name)):
                worst = f" It reached {self._worst[name].figure}." if name in self._worst else ""
                detail = f"{name} is back inside its limit, {self._after('limit', name)}.{worst}"
                yield facts.LimitRegained(limit=name, detail=detail)

    def _tripping(self) -> Iterator[facts.EventChange]:
        plant, active = self.plant, self._register.active["trip"]
        if self._trips[0] is not plant.profile:
            self._trips = plant.profile, [name for name, tag in plant.profile.instruments.items() if tag.trip]
        for tag in active.keys() - self._trips[1]:
            yield facts.TripReset(tag=tag, detail=f"The trip {tag} {NOT_IN_PROFILE}")
        for tag in self._trips[1]:
            acts, title = plant.trusted(tag), plant.profile.title(tag)
            if acts and tag not in active:
                repeats = self._repeats("trip", [tag])
                yield facts.Tripped(
                    tag=tag, detail=f"{title} tripped.", since_s=plant.seen_s, repeats=repeats
                )
            elif acts == 0 and tag in active and self._is_over("trip", tag):
                yield facts.TripReset(tag=tag, detail=f"{title} has been reset, {self._after('trip', tag)}.")

    def _has_lasted(self, delay_s: float, *timer: str) -> bool:
        """Whether this has been asked at every cycle for that long."""
        self._running[timer] = since_s = self._since_s.get(timer, self.plant.seen_s)
        return self.plant.seen_s - since_s >= delay_s

    def _is_over(self, topic: EventTopic, name: str) -> bool:
        return self._has_lasted(self._off_delay_s(topic, name, OFF_DELAYS_S[topic]), "over", topic, name)

    def _off_delay_s(self, topic: EventTopic, name: str, first_s: float) -> float:
        repeats = self._register.active[topic][name].body.repeats
        return min(first_s * 2.0 ** min(repeats, 16), CHATTER_S)

    def _repeats(self, topic: EventTopic, names: Collection[str]) -> int:
        began, ended = self._register.began, self._register.ended
        keys = ((topic, name) for name in names)
        recent = (k for k in keys if k in ended and self.plant.now_s - ended[k].plant_s < CHATTER_S)
        return max((began[key].body.repeats + 1 for key in recent if key in began), default=0)

    def _began_s(self, since_s: float | None, topic: EventTopic, names: Sequence[str], *timer: str) -> float:
        """A reading may know better than the timer when its problem began, but not across an earlier end."""
        ended = self._register.ended.get((topic, names[0]))
        began_s = self._running[timer] if since_s is None else min(since_s, self._running[timer])
        return max(began_s, ended.plant_s) if ended else began_s

    def _after(self, topic: EventTopic, name: str) -> str:
        timers: Mapping[tuple[str, ...], float] = self._running
        gone_s = timers.get(("in", name) if ("in", name) in timers else ("over", topic, name))
        lasted_s = (gone_s or self.plant.seen_s) - self._register.active[topic][name].body.since_s
        return f"after {spoken(max(lasted_s, 0.0))}"


def _some(names: Sequence[str], most: int = 5) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")
