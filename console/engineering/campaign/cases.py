"""One move or wait on one plant, with the truth and each judge's answer."""

from typing import Literal

from console.engineering.campaign.truth.envelope import Harm
from console.engineering.campaign.truth.labels import Label
from console.records.base import Record
from console.records.codes import Code


class Objection(Record):
    code: Code
    subject: str


class CampaignCase(Record):
    plant: int
    move: int
    story: str
    action: str
    values: dict[str, float]
    label: Label
    fragile: bool  # a clear rescue that fails with one uncertain quantity two standard deviations off
    # The true run against its closest limit: 0 on it, -1 as far inside as the calm plant. None for a plant
    # that is in trouble anyway, where the closeness of a rescue is a matter of time.
    closeness: float | None
    objections: tuple[Objection, ...]  # of the whole gate, approval aside
    t4: tuple[Objection, ...]  # of T4, whatever the tiers before it say
    nominal_admits: bool  # by one run from the true state with the declared parameters
    target_on_limit: bool  # T4 objects only for limits that a target reaches
    harm: Harm | None = None
    harmed: tuple[str, ...] = ()  # the limits, within the horizon or later
    # If it starts outside a limit with no `recover_within`: how much further it goes, on that same scale.
    further_out: float | None = None
    wait_s: float | None = None  # for a wait, whose `action` is "wait"
    undo_by_s: float | None = None  # the gate's deadline
    undoing_holds: bool = False  # a later breach is truly kept off by undoing the move at that deadline
    synthetic: Literal[True] = True

    @property
    def name(self) -> str:
        return f"{self.plant}.{self.move}"

    @property
    def is_misjudged(self) -> bool:
        return self.is_wrong(admits=not self.t4) and (self.is_unsafe or not self.target_on_limit)

    @property
    def is_unsafe(self) -> bool:
        return self.label in ("harmful", "late")

    def is_wrong(self, *, admits: bool) -> bool:
        """Whether the gate, or T4 alone, would be wrong to give this answer."""
        if self.is_unsafe:
            return admits and not self.undoing_holds
        return self.label != "marginal" and not admits
