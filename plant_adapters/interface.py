"""The one interface to equipment, and what passes through it. Times are seconds on the plant clock."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple, Protocol


class Quality(StrEnum):
    GOOD = "good"
    SUSPECT = "suspect"
    STALE = "stale"
    BAD = "bad"


# The upper halves of OPC UA status codes. UncertainNoCommunicationLastUsableValue, UncertainLastUsableValue:
_STALE_STATUSES = (0x408F, 0x4090)
# Good in name, but put there by a person or a fault, or resting on too little: GoodLocalOverride, GoodNoData,
# GoodEdited, GoodSubNormal, GoodFaultStateActive and GoodInitiateFaultState.
_UNMEASURED_STATUSES = (0x0096, 0x00A5, 0x00DC, 0x00EB, 0x0407, 0x0408)


def quality_of_status(code: int) -> Quality:
    """What an OPC UA status code means, whether a server sent it or a historian exported it."""
    status, severity = code >> 16, code >> 30
    if status in _STALE_STATUSES:
        return Quality.STALE
    if severity == 1 or status in _UNMEASURED_STATUSES:
        return Quality.SUSPECT
    return Quality.BAD if severity else Quality.GOOD


class Sample(NamedTuple):
    """Proof of one tag's value and quality at a moment."""

    tag: str
    value: float | None
    at_s: float
    quality: Quality = Quality.GOOD
    is_new: bool = True  # False when it only proves again a measurement already delivered
    sampled_s: float | None = None  # when a late or closely timed value was sampled, if the source says
    detail: str = ""  # the source's own word for a quality that is not good


@dataclass(frozen=True, slots=True)
class Scan:
    """What has arrived, oldest first, and the state of the link at `at_s`."""

    at_s: float
    samples: Sequence[Sample] = ()
    link_problem: str | None = None  # why there is no link, if there is none
    heartbeat: float | None = None  # the controller's counter, if it was read
    not_ready: bool = False  # the link's problem is a server that answers, but is not in service
    session: int | None = None  # changes with each new connection; None without a link, and in a file


@dataclass(frozen=True, slots=True)
class Command:
    """One write (a single actuator), or one method call (all of its arguments, in order)."""

    values: Mapping[str, float]
    expires_s: float = math.inf  # it is refused after this time
    session: int | None = None  # of the Scan that it was judged on; it is refused on any other


class Delivery(StrEnum):
    ACCEPTED = "accepted"  # the controller took it; only a read-back confirms it
    REFUSED = "refused"  # it certainly did not land: refused there, or never sent
    UNKNOWN = "unknown"  # no answer, so it may yet land


@dataclass(frozen=True, slots=True)
class Answer:
    delivery: Delivery
    detail: str = ""  # the status as the controller gave it, such as GoodClamped


class Adapter(Protocol):
    """No method raises because of the equipment, and none waits past the profile's timeout."""

    @property
    def synthetic(self) -> bool:
        """Whether the equipment is known to be simulated."""

    @property
    def speed(self) -> float:
        """Plant seconds that pass in a real second: 1 on real equipment, 0 while a simulation is paused."""

    @property
    def identities(self) -> tuple[str, ...]:
        """Names for the equipment. Two adapters on one machine that reach the same equipment share one."""

    @property
    def notices(self) -> tuple[str, ...]:
        """What people should know about the connection, as whole sentences."""

    def now_s(self) -> float:
        """The plant clock. It never goes back, and keeps running while the link is lost."""

    async def start(self) -> None:
        """Begin connecting, and keep reconnecting until closed."""

    async def close(self) -> None: ...

    async def poll(self) -> Scan:
        """What has arrived since the last poll, without waiting for the network."""

    async def read_now(self, tags: Collection[str]) -> Scan:
        """A poll that also holds a Read of these tags and the heartbeat, made for the purpose.

        If that Read failed, the Scan has a `link_problem`, however well the link is by then.
        """

    async def read_back(self, actuators: Collection[str]) -> Mapping[str, float | None]:
        """Each actuator's read-back value, read now; None where it cannot be read as Good."""

    def as_stored(self, actuator: str, value: float) -> float | None:
        """The value at the precision of the actuator's node, or None if it does not fit that type."""

    async def send(self, command: Command) -> Answer:
        """Send once, unless the command has expired or its session has ended. Never retries."""
