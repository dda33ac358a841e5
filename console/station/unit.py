"""What every part of the station works on."""

from dataclasses import dataclass, field

from console.journal.state import State
from console.station.accounts.presence import Attendance
from console.station.core.ledger import Ledger
from console.station.core.plant import Plant
from console.station.core.scheduler import Scheduler
from console.station.proposals.live_verdicts import Docket
from profiles.schema.profile import Profile

# In lockstep plant time costs nothing, so verdicts are refreshed by events, and only this often by age.
LOCKSTEP_REFRESH_S = 10.0


@dataclass(frozen=True)
class Unit:
    ledger: Ledger
    plant: Plant
    docket: Docket
    work: Scheduler
    allow_writes: bool
    attendance: Attendance = field(default_factory=Attendance)

    @property
    def state(self) -> State:
        return self.ledger.state

    @property
    def profile(self) -> Profile:
        return self.plant.profile

    @property
    def now_s(self) -> float:
        return self.plant.now_s

    @property
    def refresh_s(self) -> float:
        """How old a prediction may get, in plant time, before it is worked out again."""
        scan_s = self.profile.connection.scan
        return max(scan_s, LOCKSTEP_REFRESH_S if self.work.lockstep else self.plant.adapter.speed / 2)
