"""Any profile's plant, with a truth that only its instruments show. Seeded, and without sockets."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from types import MappingProxyType

import numpy as np

from profiles.errors import InputError, nearest
from profiles.expressions import Expression
from profiles.references import fault_problems
from profiles.rules import holds
from profiles.schema.simulation import Fault
from simulators.plant.calm import MODERATE_SPREADS, calm_values
from simulators.plant.controls import Controls, Ramp
from simulators.plant.faults import SIGNAL_FAULTS, ActiveFault, Schedule, spoiled
from simulators.plant.process import Process
from simulators.plant.sensors import Sensors
from simulators.plant.signals import Signal, WriteRefusedError
from simulators.twin.model import Model
from simulators.twin.rollout import Floats

# Sums of steps such as 0.1 s fall a little short of the scan that they are meant to reach.
ROUNDING_S = 1e-7


@dataclass
class PlantState:
    """All that changes. Its times count from the start of the run."""

    process: Process
    controls: Controls
    sensors: Sensors = field(init=False)
    outside: dict[str, float]  # true values of the instruments that measure nothing in the model
    schedule: Schedule = field(default_factory=Schedule)
    elapsed_s: float = 0.0
    scans: int = 0
    heartbeat: int = 0
    shown: dict[str, Signal] = field(default_factory=dict)
    tripped: dict[str, dict[str, float]] = field(default_factory=dict)  # each, with what release puts back
    late_writes: list[tuple[float, Mapping[str, float]]] = field(default_factory=list)


class SimulatedPlant:
    """Instruments, faults and trips are brought up to date once in each of the profile's scans.

    `start` sets tags and model quantities by name. `spread` is the share of each declared `sd` by which
    the hidden values differ; by default, as much as still leaves the plant calm.
    """

    def __init__(
        self,
        model: Model,
        *,
        seed: int = 0,
        faults: Sequence[Fault] = (),
        start: Mapping[str, float] = MappingProxyType({}),
        spread: float | None = None,
    ) -> None:
        self.model = model
        self.profile = profile = model.profile
        self._rewound_s = 0.0
        self._rows = {name: row for row, name in enumerate(profile.instruments)}
        self._measured_rows = [self._rows[name] for name in model.instruments]
        start = {self._settable(name): value for name, value in start.items()}
        drawing, wandering, sensing = np.random.default_rng(seed).spawn(3)
        controls = Controls(profile, start)
        outside = {
            n: start.get(n, i.start) for n, i in profile.instruments.items() if i.drives or not i.measures
        }
        inputs = {name: {**outside, **controls.actual}[tag] for name, tag in profile.inputs.items()}
        given = {name: value for name, value in start.items() if name not in (*outside, *controls.actual)}
        process = Process(model, calm_values(model, inputs, given, spread, drawing), wandering)
        self._state = state = PlantState(process, controls, outside)
        bias_spread = MODERATE_SPREADS[0] if spread is None else spread
        state.sensors = Sensors(profile, self._true_readings(), bias_spread, sensing)
        self._show()
        for fault in faults:
            self.inject(fault)

    @property
    def now_s(self) -> float:
        """The plant clock, which starts at 0 and runs on through `restore`."""
        return self._state.elapsed_s + self._rewound_s

    @property
    def elapsed_s(self) -> float:
        """The time that a fault's `at` counts in. `restore` takes it back."""
        return self._state.elapsed_s

    @property
    def heartbeat(self) -> int:
        return self._state.heartbeat

    @property
    def link_is_up(self) -> bool:
        return not self._state.schedule.has("link_lost")

    @property
    def tripped(self) -> tuple[str, ...]:
        return tuple(self._state.tripped)

    @property
    def faults(self) -> tuple[Fault, ...]:
        """Those that are active now."""
        return tuple(active.fault for active in self._state.schedule.active)

    @property
    def inputs(self) -> dict[str, float]:
        """The model's inputs as they really are."""
        return {name: self._get(tag) for name, tag in self.profile.inputs.items()}

    @property
    def values(self) -> Floats:
        """The model's variables as they really are, as [variable, 1]."""
        return self._state.process.values.copy()

    def truth(self) -> dict[str, float]:
        """Every name in the model, and what each tag would read if it were perfect."""
        readings = dict(zip(self._rows, self._true_readings().tolist(), strict=True))
        return readings | self._state.controls.actual | self._symbols()

    def goals(self) -> tuple[dict[str, float], dict[str, float]]:
        """The true value of each limit's `of`, and of each target's."""
        limits, targets = self.model.goals(self._state.process.values, self.inputs)
        return {n: float(v[0]) for n, v in limits.items()}, {n: float(v[0]) for n, v in targets.items()}

    def signals(self) -> Mapping[str, Signal]:
        shift_s = self._rewound_s
        if not shift_s:
            return self._state.shown
        return {
            name: Signal(value, stamp_s + shift_s, status, None if sampled_s is None else sampled_s + shift_s)
            for name, (value, stamp_s, status, sampled_s) in self._state.shown.items()
        }

    def positions(self) -> Mapping[str, Signal]:
        signals, actual = self.signals(), self._state.controls.actual
        apart = (name for name, actuator in self.profile.actuators.items() if actuator.readback.node)
        return {name: signals[name]._replace(value=actual[name]) for name in apart}

    def advance(self, seconds: float) -> None:
        state, scan_s = self._state, self.profile.connection.scan
        end_s = state.elapsed_s + seconds
        while state.elapsed_s < end_s - ROUNDING_S:
            scan_at_s = (state.scans + 1) * scan_s
            until_s = min(end_s, state.controls.next_pulse_end_s())
            is_scan = scan_at_s <= until_s + ROUNDING_S
            until_s = scan_at_s if is_scan else until_s
            state.process.advance(self.inputs, until_s - state.elapsed_s)
            state.elapsed_s = until_s
            if is_scan:
                state.scans += 1
                state.process.wander(scan_s)
                self._run_schedule()
                self._run_trips()
            self._move_actuators()
            if is_scan:
                self._show()

    def write(self, tag: str, value: float) -> None:
        """A move made at the control system's own panel. Raises WriteRefusedError."""
        self._check_write(tag, value)
        self._land({tag: value})

    def command(self, values: Mapping[str, float]) -> bool:
        for tag, value in values.items():
            self._check_write(tag, value)
        for active in self._state.schedule.of_kind("no_answer"):
            if active.fault.target in values:
                if active.fault.value is not None:
                    self._state.late_writes.append((self.elapsed_s + active.fault.value, dict(values)))
                return False
        self._land(values)
        return True

    def inject(self, fault: Fault) -> None:
        """It starts now, unless its `at` or `when` is still to come."""
        for problem in fault_problems(self.profile, fault, ()):
            raise InputError(f"The `{fault.kind}` fault cannot be used: {problem.message}")
        self._state.schedule.waiting.append(fault)
        self._run_schedule()

    def clear(self, which: Fault | str) -> None:
        """End a fault, or every active one with this target or of this kind. A change is undone."""
        schedule = self._state.schedule
        schedule.waiting = [fault for fault in schedule.waiting if fault != which]
        for active in schedule.active[::-1]:
            if which in (active.fault, active.fault.target, active.fault.kind):
                self._end(active)

    def save(self) -> PlantState:
        return self._copy(self._state)

    def restore(self, saved: PlantState) -> None:
        self._rewound_s = self.now_s - saved.elapsed_s
        self._state = self._copy(saved)

    def _copy(self, state: PlantState) -> PlantState:
        return copy.deepcopy(state, {id(self.model): self.model, id(self.profile): self.profile})

    def _settable(self, name: str) -> str:
        """A tag or a model quantity. An input goes by the tag that drives it."""
        if name not in self.profile.settable:
            raise InputError(f"'{name}' cannot be set in the plant.{nearest(name, self.profile.settable)}")
        return self.profile.inputs.get(name, name)

    def _get(self, name: str) -> float:
        state = self._state
        if name in state.controls.actual:
            return state.controls.actual[name]
        return state.outside[name] if name in state.outside else state.process.get(name)

    def _set(self, name: str, value: float) -> None:
        state = self._state
        if name in state.controls.actual:
            state.controls.force(name, value)
        elif name in state.outside:
            state.outside[name] = value
        else:
            state.process.set(name, value)

    def _to_put_back(self, name: str) -> float | None:
        """States go on from where they are, and actuators stay where they were put."""
        stays = name in self.profile.model.states or name in self.profile.actuators
        return None if stays else self._get(name)

    def _symbols(self) -> dict[str, float]:
        symbols = self.model.evaluate(self._state.process.values, self.inputs)
        return {name: float(values[0]) for name, values in symbols.items()}

    def _are_true(self, *conditions: Expression) -> list[bool]:
        symbols = self.model.evaluate(self._state.process.values, self.inputs) if conditions else {}
        return [holds(c, {name: float(symbols[name][0]) for name in c.names}) is True for c in conditions]

    def _true_readings(self) -> Floats:
        state = self._state
        true = np.empty(len(self._rows))
        true[[self._rows[name] for name in state.outside]] = list(state.outside.values())
        true[self._measured_rows] = self.model.measure(state.process.values, self.inputs)[:, 0]
        return true

    def _check_write(self, tag: str, value: float) -> None:
        actuator = self.profile.actuators.get(tag)
        if actuator is None:
            raise WriteRefusedError("BadNotWritable", f"{tag} is not an actuator.")
        if not actuator.accepts(value):
            raise WriteRefusedError("BadOutOfRange", f"{tag} takes {actuator.allowed}.")
        if (rule := actuator.writable_when) and holds(rule, self.truth()) is not True:
            raise WriteRefusedError("BadInvalidState", f"{tag} can be written only when {rule}.")

    def _land(self, values: Mapping[str, float]) -> None:
        state = self._state
        for tag, value in values.items():
            state.controls.write(tag, value, state.elapsed_s)
        self._hold_trips()
        self._move_actuators()
        state.shown = state.shown | self._spoil(
            {t: Signal(state.controls.written[t], self.elapsed_s) for t in values}
        )

    def _move_actuators(self) -> None:
        schedule = self._state.schedule
        stuck = [active.fault.target or "" for active in schedule.of_kind("stuck")]
        stopped = schedule.has("controller_stopped")
        self._state.controls.move(self.elapsed_s, self.profile.actuators if stopped else stuck)

    def _run_schedule(self) -> None:
        state, now_s = self._state, self.elapsed_s + ROUNDING_S
        for fault in state.schedule.due(now_s, lambda when: self._are_true(when)[0]):
            active = ActiveFault(fault, self.elapsed_s)
            if fault.kind == "change" and fault.target and fault.value is not None:
                name = self._settable(fault.target)
                active.ramp = Ramp(self._get(name), fault.value, self.elapsed_s, fault.over)
                active.before = self._to_put_back(name)
            state.schedule.active.append(active)
        for active in state.schedule.active:
            if active.ramp and active.fault.target:
                value = active.ramp.at(now_s)
                self._set(self._settable(active.fault.target), value)
                active.ramp = None if value == active.ramp.end else active.ramp
        for active in state.schedule.expired(now_s):
            self._end(active)
        for late in [late for late in state.late_writes if late[0] <= now_s]:
            state.late_writes.remove(late)
            self._land(late[1])

    def _end(self, active: ActiveFault) -> None:
        self._state.schedule.active.remove(active)
        if active.before is not None and active.fault.target:
            self._set(self._settable(active.fault.target), active.before)

    def _run_trips(self) -> None:
        tripped, trips = self._state.tripped, self.profile.simulation.trips
        awaited = {n: c for n, t in trips.items() if (c := t.resets_when if n in tripped else t.when)}
        for name, has_come in zip(awaited, self._are_true(*awaited.values()), strict=True):
            if has_come and name in tripped:
                for target, value in tripped.pop(name).items():
                    self._set(target, value)
            elif has_come:
                before = {t: self._to_put_back(t) for t in map(self._settable, trips[name].set)}
                for earlier in tripped.values():  # it knows the value from before any trip
                    before |= {target: earlier[target] for target in earlier.keys() & before.keys()}
                tripped[name] = {target: value for target, value in before.items() if value is not None}
        self._hold_trips()

    def _hold_trips(self) -> None:
        for name in self._state.tripped:
            for target, value in self.profile.simulation.trips[name].set.items():
                self._set(self._settable(target), value)

    def _show(self) -> None:
        state = self._state
        signals = state.sensors.scan(self._true_readings(), state.elapsed_s)
        if not state.schedule.has("controller_stopped"):
            state.heartbeat += 1
            signals |= {name: Signal(v, state.elapsed_s) for name, v in state.controls.written.items()}
            state.shown = self._spoil(signals)

    def _spoil(self, signals: dict[str, Signal]) -> dict[str, Signal]:
        # Offsets go first, so that they do not add up on a value that is being held.
        active_faults = self._state.schedule.of_kind(*SIGNAL_FAULTS)
        for active in sorted(active_faults, key=lambda a: SIGNAL_FAULTS.index(a.fault.kind)):
            if (tag := active.fault.target) in signals:
                signals[tag] = spoiled(signals[tag], self._state.shown[tag], active)
        return signals
