"""Which faults are waiting and which are active, and what they do to a signal."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from profiles.expressions import Expression
from profiles.schema.profile import Profile
from profiles.schema.simulation import Fault
from simulators.plant.controls import Ramp
from simulators.plant.signals import Signal

SIGNAL_FAULTS = ("shift", "drift", "freeze", "stale", "bad")


@dataclass
class ActiveFault:
    fault: Fault
    since_s: float
    ramp: Ramp | None = None  # a change's course, until it is complete
    before: float | None = None  # what a change replaced, if clearing it puts that back


class Schedule:
    def __init__(self) -> None:
        self.waiting: list[Fault] = []
        self.active: list[ActiveFault] = []

    def due(self, now_s: float, is_true: Callable[[Expression], bool]) -> list[Fault]:
        """Takes out the waiting faults whose time has come."""
        due = [f for f in self.waiting if f.at <= now_s and (f.when is None or is_true(f.when))]
        for fault in due:
            self.waiting.remove(fault)
        return due

    def expired(self, now_s: float) -> list[ActiveFault]:
        return [a for a in self.active if a.fault.lasts and a.since_s + a.fault.lasts <= now_s]

    def of_kind(self, *kinds: str) -> Iterator[ActiveFault]:
        return (active for active in self.active if active.fault.kind in kinds)

    def has(self, kind: str) -> bool:
        return any(active.fault.kind == kind for active in self.active)


def spoiled(signal: Signal, previous: Signal, active: ActiveFault) -> Signal:
    """What a faulty tag shows in place of `signal`, having last shown `previous`."""
    size = active.fault.value or 0.0
    match active.fault.kind:
        case "stale":
            return previous._replace(status="stale")
        case "bad":
            return previous._replace(status="bad")
        case "freeze":
            return signal._replace(value=previous.value)
        case "drift":
            size *= max(0.0, signal.stamp_s - active.since_s) / 60
    return signal._replace(value=signal.value + size)


def describe(fault: Fault, profile: Profile) -> str:
    """A fault in a few words, for an instructor or a debrief."""
    target = profile.title(fault.target) if fault.target in profile.tags else fault.target
    size = fault.value or 0.0
    return {
        "stale": f"{target} goes stale",
        "freeze": f"{target} freezes",
        "bad": f"{target} turns bad",
        "shift": f"{target} reads {size:+g} off",
        "drift": f"{target} drifts by {size:+g} a minute",
        "stuck": f"{target} sticks",
        "no_answer": f"writes to {target} get no answer",
        "link_lost": "the link is lost",
        "controller_stopped": "the controller stops",
        "change": f"{target} changes to {size:g}",
    }[fault.kind]
