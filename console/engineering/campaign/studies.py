"""The ways in which a campaign's true plants may differ from their profile."""

from enum import StrEnum


class Study(StrEnum):
    DECLARED = "declared"
    RESCUE = "rescue"
    DOUBLED = "doubled"
    STRUCTURE = "structure"
    STEP = "step"
    SHIFT = "shift"
    FAILURE = "failure"
    FAULTS = "faults"

    @property
    def description(self) -> str:
        return {
            Study.DECLARED: "plants drawn from the declared uncertainty, calm and after upsets",
            Study.RESCUE: "the same plants, but only those that an upset has brought to a limit",
            Study.DOUBLED: "spreads, drift, bias and noise twice as large as declared",
            Study.STRUCTURE: "actuators that lag, and states up to twice as fast or slow as their equations",
            Study.STEP: "two minutes after a parameter steps by two standard deviations",
            Study.SHIFT: "two minutes after one instrument shifts by 10 % of its range or its reading",
            Study.FAILURE: "one instrument frozen or bad, calm and after upsets",
            Study.FAULTS: "one or two instruments shifted, frozen, bad or spiking, calm and after upsets",
        }[self]
