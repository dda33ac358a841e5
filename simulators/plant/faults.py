"""Which faults are waiting and which are active, and what they do to a signal."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from profiles.schema.profile import Profile
from profiles.schema.simulation import Fault
from simulators.plant.controls import ActuatorRamp
from simulators.plant.process import Process
from simulators.plant.signals import Signal

# In the order applied. Offsets go first, so that they do not add up on a value that is being held.
SIGNAL_FAULTS = ("shift", "drift", "freeze", "stale", "bad")


@dataclass
class ActiveFault:
    fault: Fault
    since_s: float
    ramp: ActuatorRamp | None = None  # a change's course, until it is complete
    before: float | None = None  # what a change replaced, if clearing it puts that back


class Schedule:
    def __init__(self, process: Process) -> None:
        self.waiting: list[Fault] = []
        self.active: list[ActiveFault] = []
        self._process = process

    def run(self, now_s: float) -> None:
        """Start the faults whose time has come, carry changes on, and end those that have had their time."""
        for fault in [fault for fault in self.waiting if fault.at <= now_s]:
            if fault.when is None or self._process.are_true(fault.when)[0]:
                self.waiting.remove(fault)
                self._start(fault, now_s)
        for active in list(self.active):
            self._carry_on(active, now_s)
            if active.fault.lasts and active.since_s + active.fault.lasts <= now_s:
                self._end(active)

    def clear(self, which: Fault | str) -> None:
        self.waiting = [fault for fault in self.waiting if fault != which]
        for active in self.active[::-1]:
            if which in (active.fault, active.fault.target, active.fault.kind):
                self._end(active)

    def of_kind(self, *kinds: str) -> Iterator[ActiveFault]:
        return (active for active in self.active if active.fault.kind in kinds)

    def has(self, kind: str) -> bool:
        return any(active.fault.kind == kind for active in self.active)

    def spoil(self, signals: dict[str, Signal], previous: Mapping[str, Signal]) -> dict[str, Signal]:
        """The signals as their faults leave them, given what each tag last showed."""
        for active in sorted(self.of_kind(*SIGNAL_FAULTS), key=lambda a: SIGNAL_FAULTS.index(a.fault.kind)):
            if (tag := active.fault.target) in signals:
                signals[tag] = _spoiled(signals[tag], previous[tag], active)
        return signals

    def _start(self, fault: Fault, now_s: float) -> None:
        active = ActiveFault(fault, now_s)
        if fault.kind == "change" and fault.target and fault.value is not None:
            active.ramp = ActuatorRamp(self._process.get(fault.target), fault.value, now_s, fault.over)
            active.before = self._process.to_put_back(fault.target)
        self.active.append(active)

    def _carry_on(self, active: ActiveFault, now_s: float) -> None:
        if active.ramp and active.fault.target:
            value = active.ramp.at(now_s)
            self._process.set(active.fault.target, value)
            active.ramp = None if value == active.ramp.end else active.ramp

    def _end(self, active: ActiveFault) -> None:
        self.active.remove(active)
        if active.before is not None and active.fault.target:
            self._process.set(active.fault.target, active.before)


def _spoiled(signal: Signal, previous: Signal, active: ActiveFault) -> Signal:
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
