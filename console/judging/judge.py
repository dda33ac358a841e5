"""The one way in to the gate: the station, `check`, replay and campaigns all judge through here."""

from console.gate.record import Submission, read_record
from console.judging.hearing import Hearing
from console.records.snapshot import Snapshot
from profiles.schema.profile import Profile
from simulators.twin.model import Model

__all__ = ["Judge", "Submission"]


class Judge:
    def __init__(self, profile: Profile, model: Model) -> None:
        self.profile = profile
        self.model = model

    def read(self, raw: object, fallback_id: str) -> Submission:
        """T0, which needs no readings. `fallback_id` names a record that has no usable id."""
        return read_record(self.profile, raw, fallback_id)

    def hear(self, snapshot: Snapshot) -> Hearing:
        return Hearing(self.profile, self.model, snapshot)
