"""The one way in to the gate: the station, `check`, replay and campaigns all judge through here."""

from console.gate.record import Submission, read_record
from console.judging.evaluator import Evaluator
from console.records.snapshot import Snapshot
from profiles.schema.profile import Profile
from simulators.twin.model import Model

__all__ = ["Judge", "Submission"]


class Judge:
    def __init__(self, profile: Profile, model: Model) -> None:
        self.profile = profile
        self.model = model
        self._retargeted: tuple[dict[str, float], Judge] | None = None

    def read(self, raw: object, fallback_id: str) -> Submission:
        """T0, which needs no readings. `fallback_id` names a record that has no usable id."""
        return read_record(self.profile, raw, fallback_id)

    def evaluator_for(self, snapshot: Snapshot) -> Evaluator:
        judge = self.with_targets(snapshot.targets)
        return Evaluator(judge.profile, judge.model, snapshot)

    def with_targets(self, values: dict[str, float]) -> "Judge":
        """Under the same profile, but for the values of these targets."""
        if not values:
            return self
        kept = self._retargeted
        if kept is None or kept[0] != values:
            model = self.model.with_targets(values)
            self._retargeted = kept = values, Judge(model.profile, model)
        return kept[1]
