"""Turns the stream of scans into snapshots: health, hazards and travel, with the estimate."""

from typing import Any

from console.judging.estimation import Estimation
from console.judging.monitor import Monitor
from console.records.snapshot import Snapshot
from plant_adapters.interface import Scan
from profiles.schema.profile import Profile
from simulators.twin.model import Model


class SnapshotBuilder(Monitor):
    """It estimates on the caller's thread. The station keeps the two parts apart, to estimate on another."""

    def __init__(self, profile: Profile, model: Model, *, live: bool = True) -> None:
        self.estimation = Estimation(profile, model, live=live)
        super().__init__(profile, self.estimation.tags, live=live)

    def feed(self, scan: Scan) -> None:
        self.estimation.feed(scan, self.update(scan))

    def pulse(self, actuator: str, at_s: float) -> None:
        self.estimation.pulse(actuator, at_s)

    def snapshot(self, now_s: float, **given: Any) -> Snapshot:
        """Takes what `observed` does."""
        return with_estimate(self.observed(now_s, **given), self.estimation)


def with_estimate(observed: Snapshot, estimation: Estimation) -> Snapshot:
    try:
        return Snapshot(
            **dict(observed) | {"estimate": estimation.estimate(observed.at_s, observed.readings)}
        )
    except (ArithmeticError, ValueError) as error:
        return observed.model_copy(update={"no_estimate": str(error)})
