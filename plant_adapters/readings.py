"""A tag's value with its health, as the rest of plantgate sees it."""

from dataclasses import dataclass
from typing import Literal

Problem = Literal[
    "LINK_LOST",
    "SERVER_NOT_READY",
    "CONTROLLER_STOPPED",
    "INSTRUMENT_BAD",
    "INSTRUMENT_STALE",
    "INSTRUMENT_SUSPECT",
    "INSTRUMENT_FROZEN",
    "INSTRUMENTS_DISAGREE",
]


@dataclass(frozen=True, slots=True)
class Reading:
    value: float | None  # the last finite value, which may be untrustworthy; None if there has been none
    age_s: float | None  # time since the last proof that it was current; None if there has been none
    problem: Problem | None = None
    since_s: float | None = None  # when the problem began; for a frozen one, when it last changed
    message: str = ""  # the problem as a whole sentence for the operator, naming the tag

    @property
    def trusted(self) -> float | None:
        """The value, if it can be relied on."""
        return self.value if self.problem is None else None
