"""One move on one plant, with the truth and each judge's answer."""

from typing import Literal

from console.engineering.campaign.labels import Label
from console.records.base import Record
from console.records.codes import Code


class Objection(Record):
    code: Code
    subject: str


class Case(Record):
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
    synthetic: Literal[True] = True

    @property
    def name(self) -> str:
        return f"{self.plant}.{self.move}"

    @property
    def is_misjudged(self) -> bool:
        if self.label == "harmful":
            return not self.t4
        return self.label != "marginal" and bool(self.t4) and not self.target_on_limit
