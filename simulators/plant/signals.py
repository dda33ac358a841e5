"""What a plant shows to the outside, and all that its server needs of it."""

from collections.abc import Mapping
from typing import Literal, NamedTuple, Protocol

from profiles.schema.profile import Profile

Status = Literal["good", "suspect", "stale", "bad"]


class Signal(NamedTuple):
    """One tag as the control system holds it."""

    value: float
    stamp_s: float  # when the value was produced
    status: Status = "good"
    sampled_s: float | None = None  # when a late or closely timed value was sampled


class WriteRefusedError(Exception):
    """The control system did not take a write. `status` is the name of the OPC UA status code."""

    def __init__(self, status: str, message: str) -> None:
        super().__init__(message)
        self.status = status


class Equipment(Protocol):
    """A simulated or recorded plant."""

    @property
    def profile(self) -> Profile: ...

    @property
    def now_s(self) -> float: ...

    @property
    def heartbeat(self) -> int: ...

    @property
    def link_is_up(self) -> bool: ...

    def advance(self, seconds: float) -> None: ...

    def signals(self) -> Mapping[str, Signal]:
        """Every tag that has a value. An actuator's is the value written to it."""

    def positions(self) -> Mapping[str, Signal]:
        """Where each actuator with a read-back node of its own really is."""

    def command(self, values: Mapping[str, float]) -> bool:
        """A write or method call over the link. False if it gets no answer; may raise WriteRefusedError."""
