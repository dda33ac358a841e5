"""A verdict with all that it was worked out from, and the station's one measure of how fresh it is."""

from dataclasses import dataclass
from typing import NamedTuple

from console.gate.record import Submission
from console.records.snapshot import Move, ProposalContext, Snapshot
from console.records.verdicts import Blocked, Verdict
from profiles.schema.profile import Profile


class Freshness(NamedTuple):
    """When something was worked out, by two counts that only rise. The greater of two is the newer.

    `conditions` counts the changes after which any verdict may be wrong: of the profile, the link, an
    instrument's health, a hazard, a rule, or what the journal says of an actuator. `scans` counts all that
    was taken in, mere changes of value too.
    """

    conditions: int
    scans: int


@dataclass(frozen=True, slots=True)
class Evaluation:
    verdict: Verdict
    submission: Submission
    context: ProposalContext
    profile: Profile
    snapshot: Snapshot
    freshness: Freshness

    @property
    def is_blocked(self) -> bool:
        return isinstance(self.verdict, Blocked)

    @property
    def move(self) -> Move | None:
        return self.submission.moves[self.context.step] if self.submission.moves else None
