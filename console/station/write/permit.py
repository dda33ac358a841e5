"""Decides, with no I/O, whether a person's command may be written, and for how long."""

import math
from collections import deque
from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

from console.gate.moves import commands, reading_of
from console.records.snapshot import Move
from console.records.views import Actor
from console.station.core.evaluation import Evaluation, Freshness
from console.station.core.wording import verdict_in_words
from profiles.durations import spoken
from profiles.schema.connection import Connection

PERMIT_SCANS = 2
SHORTEST_PERMIT_S = 2.0
READ_TURNS = 2  # it may wait behind a routine Read, and each may take as long as a permit lasts
NO_HEARTBEAT = (
    "Without a heartbeat, a stopped controller looks healthy and takes writes. Under [connection], give "
    'heartbeat = { node = "…", within = "5s" }, or say why there is none with no_heartbeat = "…".'
)


class Instant(NamedTuple):
    """A simulated plant's clock can stand still while the station is held up, so real time counts too."""

    plant_s: float
    real_s: float


class WriteCommand(NamedTuple):
    actor: Actor
    move: Move | None


class Read(NamedTuple):
    """The Read that was made for one command."""

    asked: Instant
    answered: Instant
    problem: str | None
    session: int | None
    freshness: Freshness  # the plant's, with this Read as the last thing taken in
    speed: float  # of the plant clock


class PermitSignature(NamedTuple):
    signer: str
    profile: str  # the digest of the one that it was given under
    until_s: float


class Denial(NamedTuple):
    detail: str
    is_passing: bool = False  # a new Read may end it


@dataclass(frozen=True)
class Permit:
    """Gives out each command of one move once, in order. After a denial it gives out no more."""

    commands: tuple[dict[str, float], ...]
    expires: Instant
    read: Read
    evidence: frozenset[str]  # the tags that were healthy when the move was judged
    _left: deque[dict[str, float]]

    def next_command(
        self, now: Instant, freshness: Freshness, unhealthy: Collection[str]
    ) -> dict[str, float] | Denial:
        if denial := self.denial(now, freshness, unhealthy):
            self._left.clear()
            return denial
        return self._left.popleft()

    def denial(self, now: Instant, freshness: Freshness, unhealthy: Collection[str]) -> Denial | None:
        if not self._left:
            return Denial("Its permit has been used.")
        if _is_after(now, self.expires):
            age = spoken(
                max(now.real_s - self.read.answered.real_s, now.plant_s - self.read.answered.plant_s)
            )
            return Denial(f"Its permit ran out: the readings that it was judged on were {age} old.", True)
        if lost := sorted(self.evidence.intersection(unhealthy)):
            return Denial(f"{', '.join(lost[:5])} could no longer be trusted.", True)
        # A move's own first write may change a hazard or a rule, and T4 has judged the whole move.
        if len(self._left) == len(self.commands) and freshness.conditions != self.read.freshness.conditions:
            return Denial("The plant changed after it was judged.", True)
        return None


def authorise(
    command: WriteCommand, read: Read, evaluation: Evaluation, signature: PermitSignature | None
) -> Permit | Denial:
    profile, snapshot, move = evaluation.profile, evaluation.snapshot, evaluation.move
    if command.actor.role not in ("operator", "supervisor"):
        return Denial("Only an operator or a supervisor commands a write.")
    if evaluation.verdict.outcome != "eligible":
        return Denial(f"Judged again on fresh readings: {verdict_in_words(evaluation.verdict)}")
    if read.problem is not None:
        return Denial(f"The Read that was made for it failed. {read.problem}")
    if move is None or move != command.move or evaluation.freshness != read.freshness:
        return Denial("The verdict is not on this move and its Read.")
    if not (snapshot.synthetic or shows_a_stop(profile.connection)):
        return Denial(NO_HEARTBEAT)
    signed_until_s = math.inf
    if evaluation.context.approved:
        if signature is None or signature.profile != profile.digest or signature.signer == command.actor.name:
            return Denial("It needs another person's signature, given under this profile.")
        signed_until_s = signature.until_s
    lasts_s = profile.connection.permit_lasts or max(
        PERMIT_SCANS * profile.connection.scan, SHORTEST_PERMIT_S
    )
    if _is_after(read.answered, _later(read.asked, READ_TURNS * lasts_s, read.speed)):
        took = f"The Read that was made for it took over {spoken(READ_TURNS * lasts_s)}."
        return Denial(f"{took} If this recurs, an engineer must raise connection.permit_lasts.", True)
    # A method takes all of its arguments, so those not proposed keep the values that were judged.
    planned = tuple(
        {name: move.values.get(name, reading_of(snapshot, name).value or 0.0) for name in names}
        for names in commands(profile, move.values)
    )
    expires = _later(read.answered, lasts_s, read.speed)
    evidence = frozenset(name for name, reading in snapshot.readings.items() if reading.problem is None)
    expires = Instant(min(expires.plant_s, signed_until_s), expires.real_s)
    return Permit(planned, expires, read, evidence, deque(planned))


def shows_a_stop(connection: Connection) -> bool:
    """Whether a stopped controller would be seen, or the profile's author has said why it cannot be."""
    return bool(connection.heartbeat or connection.no_heartbeat)


def _later(instant: Instant, by_s: float, speed: float) -> Instant:
    """A hurried simulation does not hurry the station, so there a permit lasts as long in real time."""
    return Instant(instant.plant_s + by_s * max(speed, 1.0), instant.real_s + by_s)


def _is_after(instant: Instant, deadline: Instant) -> bool:
    return instant.plant_s > deadline.plant_s or instant.real_s > deadline.real_s
