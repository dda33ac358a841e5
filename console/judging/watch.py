"""Turns the stream of scans into snapshots: health, the estimate, hazards and travel."""

from collections.abc import Iterable, Mapping

from console.judging.conditions import ConditionTracker
from console.judging.estimation import Estimation
from console.judging.travel import TravelLog
from console.records.snapshot import HazardState, Move, Snapshot
from plant_adapters.health import HealthMonitor
from plant_adapters.interface import Scan
from profiles.references import rules_of
from profiles.rules import Values
from profiles.schema.profile import Profile
from simulators.twin.model import Model


class Watch:
    """Not thread-safe: one owner feeds it and takes its snapshots."""

    def __init__(self, profile: Profile, model: Model, *, live: bool = True) -> None:
        self._profile = profile
        self.health = HealthMonitor(profile, live=live)
        self._estimation = Estimation(profile, model, live=live)
        self._travel = TravelLog(profile)
        self._hazards = {
            name: (
                ConditionTracker(hazard),
                {c: ConditionTracker(cause) for c, cause in hazard.causes.items()},
            )
            for name, hazard in profile.hazards.items()
        }
        self.hazards = {name: HazardState(active=None) for name in profile.hazards}  # as last seen
        self.tags = tuple(
            dict.fromkeys(
                (
                    *(name for _, rule in rules_of(profile) for name in rule.names),
                    *(name for action in profile.actions.values() for name in action.evidence),
                    *self._estimation.tags,
                    *profile.actuators,
                )
            )
        )

    def feed(self, scan: Scan) -> None:
        self.health.update(scan)
        readings = {name: self.health.reading(name, scan.at_s) for name in self.tags}
        values = {name: reading.trusted for name, reading in readings.items()}
        latest = {sample.tag: sample for sample in scan.samples if sample.tag in readings}
        self._follow_hazards(scan.at_s, values)
        for name in self._profile.actuators:
            if name in latest and (value := values[name]) is not None:
                self._travel.record(name, latest[name].at_s, value)
        self._estimation.feed(scan, readings)

    def remember(self, actuator: str, at_s: float, value: float) -> None:
        """Where an actuator stood before this watch began."""
        self._travel.record(actuator, at_s, value)

    def remember_hazard(self, name: str) -> None:
        """A hazard that was active before this watch began."""
        if name in self._hazards:
            self._hazards[name][0].was_active = True

    def pulse(self, actuator: str, at_s: float) -> None:
        self._estimation.pulse(actuator, at_s)

    def snapshot(
        self,
        now_s: float,
        *,
        also: Iterable[str] = (),
        held: Mapping[str, float] | None = None,
        astray: Mapping[str, float] | None = None,
        failed_moves: Iterable[Move] = (),
        synthetic: bool = False,
    ) -> Snapshot:
        names = (*self.tags, *(name for name in also if name in self._profile.tags))
        readings = {name: self.health.reading(name, now_s) for name in names}
        values = {name: reading.trusted for name, reading in readings.items()}
        self._follow_hazards(now_s, values)
        try:
            estimate, no_estimate = self._estimation.estimate(now_s, readings), ""
        except (ArithmeticError, ValueError) as error:
            estimate, no_estimate = None, str(error)
        return Snapshot(
            at_s=now_s,
            readings=readings,
            hazards=self.hazards,
            estimate=estimate,
            no_estimate=no_estimate,
            origins=self._travel.origins(now_s),
            held=dict(held or {}),
            astray=dict(astray or {}),
            failed_moves=tuple(failed_moves),
            synthetic=synthetic,
        )

    def _follow_hazards(self, at_s: float, values: Values) -> None:
        for name, (hazard, trackers) in self._hazards.items():
            active, last = hazard.update(at_s, values), self.hazards[name]
            causes = {cause: tracker.update(at_s, values) for cause, tracker in trackers.items()}
            if (active, causes, hazard.was_active) != (last.active, last.causes, last.was_active):
                state = HazardState(active=active, causes=causes, was_active=hazard.was_active)
                self.hazards = {**self.hazards, name: state}
