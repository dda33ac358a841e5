"""Follows the stream of scans for all that needs no model: health, hazards and travel."""

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

from console.judging.conditions import ConditionTracker
from console.judging.travel import TravelLog
from console.records.snapshot import HazardState, Move, Snapshot
from plant_adapters.health import HealthMonitor
from plant_adapters.interface import Scan
from plant_adapters.readings import Reading
from profiles.references import rules_of
from profiles.schema.profile import Profile


class Monitor:
    """Not thread-safe: one owner feeds it and takes its snapshots."""

    def __init__(self, profile: Profile, estimated_from: Iterable[str], *, live: bool = True) -> None:
        """`estimated_from` are the tags that the estimator needs."""
        self._profile = profile
        self.health, self.travel = HealthMonitor(profile, live=live), TravelLog(profile)
        self._hazards = {
            name: (
                ConditionTracker(hazard),
                {c: ConditionTracker(cause) for c, cause in hazard.causes.items()},
            )
            for name, hazard in profile.hazards.items()
        }
        self.hazards = {name: HazardState(active=None) for name in profile.hazards}  # as last seen
        self._twins = {name: tag.stand_in for name, tag in profile.instruments.items() if tag.stand_in}
        self.tags = tuple(
            dict.fromkeys(
                (
                    *(name for _, rule in rules_of(profile) for name in rule.names),
                    *(name for action in profile.actions.values() for name in action.evidence),
                    *(name for pair in self._twins.items() for name in pair),
                    *estimated_from,
                    *profile.actuators,
                    *(profile.experience.tags if profile.experience else ()),
                )
            )
        )

    def update(self, scan: Scan) -> dict[str, Reading]:
        """Take in a scan, and give the readings of `tags` as it leaves them."""
        self.health.update(scan)
        readings = {name: self.health.reading(name, scan.at_s) for name in self.tags}
        self._follow_hazards(scan.at_s, readings)
        sampled_s = {s.tag: s.at_s for s in scan.samples if s.tag in self._profile.actuators}
        for name in self._profile.actuators:
            if (value := readings[name].trusted) is None:
                self.travel.lose_sight(name, scan.at_s - (readings[name].age_s or 0.0))
            elif name in sampled_s:
                self.travel.record(name, sampled_s[name], value)
        return readings

    def remember(self, actuator: str, at_s: float, value: float) -> None:
        """Where an actuator stood before the first scan."""
        self.travel.record(actuator, at_s, value)

    def remember_hazard(self, name: str) -> None:
        """A hazard that was active before the first scan."""
        if name in self._hazards:
            self._hazards[name][0].was_active = True

    def save_hazards(self) -> dict[str, Any]:
        return {name: tracker.save() for name, tracker in self._trackers()}

    def restore_hazards(self, saved: Mapping[str, Any]) -> None:
        for name, tracker in self._trackers():
            if name in saved:
                tracker.restore(saved[name])

    def observed(
        self,
        now_s: float,
        *,
        also: Collection[str] = (),
        held: Mapping[str, float] | None = None,
        astray: Mapping[str, float] | None = None,
        failed_moves: Iterable[Move] = (),
        normal: Mapping[str, float] | None = None,
        targets: Mapping[str, float] | None = None,
        widening: float = 1.0,
        synthetic: bool = False,
    ) -> Snapshot:
        """The plant now, without an estimate. `also` are tags that proposals cite."""
        names = (*self.tags, *(name for name in also if name in self._profile.tags))
        readings = {name: self.health.reading(name, now_s) for name in names}
        self._follow_hazards(now_s, readings)
        return Snapshot(
            at_s=now_s,
            readings=readings,
            hazards=self.hazards,
            origins=self.travel.origins(now_s),
            held=dict(held or {}),
            astray=dict(astray or {}),
            failed_moves=tuple(failed_moves),
            stand_ins=self._stand_ins(readings),
            normal=dict(normal or {}),
            targets=dict(targets or {}),
            widening=widening,
            synthetic=synthetic,
        )

    def serving(self, name: str, reading_of: Callable[[str], Reading]) -> str:
        """The tag whose reading serves in this one's rules. Two that disagree are both unhealthy."""
        twin, own = self._twins.get(name), reading_of(name)
        if twin is None or own.problem in (None, "INSTRUMENTS_DISAGREE") or reading_of(twin).problem:
            return name
        return name if self.health.is_disputed(name, twin, own) else twin

    def _stand_ins(self, readings: Mapping[str, Reading]) -> dict[str, str]:
        return {
            name: twin for name in self._twins if (twin := self.serving(name, readings.__getitem__)) != name
        }

    def _trackers(self) -> Iterable[tuple[str, ConditionTracker]]:
        for name, (hazard, causes) in self._hazards.items():
            yield name, hazard
            yield from ((f"{name} {cause}", tracker) for cause, tracker in causes.items())

    def _follow_hazards(self, at_s: float, readings: Mapping[str, Reading]) -> None:
        values = {name: reading.trusted for name, reading in readings.items()}
        values |= {name: readings[twin].trusted for name, twin in self._stand_ins(readings).items()}
        for name, (hazard, trackers) in self._hazards.items():
            active, last = hazard.update(at_s, values), self.hazards[name]
            causes = {cause: tracker.update(at_s, values) for cause, tracker in trackers.items()}
            if (active, causes, hazard.was_active) != (last.active, last.causes, last.was_active):
                state = HazardState(active=active, causes=causes, was_active=hazard.was_active)
                self.hazards = {**self.hazards, name: state}
