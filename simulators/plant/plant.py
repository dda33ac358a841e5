"""Any profile's plant, with a truth that only its instruments show. Seeded, and without sockets."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from types import MappingProxyType

import numpy as np

from profiles.errors import InputError
from profiles.references import fault_problems, unknown_names
from profiles.rules import holds
from profiles.schema.simulation import Fault
from simulators.plant.calm import MODERATE_SPREADS
from simulators.plant.faults import Schedule
from simulators.plant.fmu_plant import FmuModel, FmuProcess, check_settable
from simulators.plant.process import Process, Trips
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
    sensors: Sensors
    schedule: Schedule
    trips: Trips
    elapsed_s: float = 0.0
    scans: int = 0
    heartbeat: int = 0
    shown: dict[str, Signal] = field(default_factory=dict)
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
        for problem in unknown_names((), start, profile.settable, "something that can be set"):
            raise InputError(problem.message)
        hiding, sensing = np.random.default_rng(seed).spawn(2)
        process = (
            FmuProcess(model, start, hiding)
            if isinstance(model, FmuModel)
            else Process(model, start, spread, hiding)
        )
        sensors = Sensors(
            profile, process.readings(), MODERATE_SPREADS[0] if spread is None else spread, sensing
        )
        self._state = PlantState(process, sensors, Schedule(process), Trips(profile, process))
        self._rewound_s = 0.0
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
        return tuple(self._state.trips.acting)

    @property
    def has_failed(self) -> bool:
        """Whether the equations have diverged, or met something such as the root of a negative number."""
        return not np.isfinite(self._state.process.values).all()

    @property
    def faults(self) -> tuple[Fault, ...]:
        """Those that are active now."""
        return tuple(active.fault for active in self._state.schedule.active)

    @property
    def inputs(self) -> dict[str, float]:
        """The model's inputs as they really are."""
        return self._state.process.inputs

    @property
    def values(self) -> Floats:
        """The model's variables as they really are, as [variable, 1]."""
        return self._state.process.values.copy()

    def truth(self) -> dict[str, float]:
        """Every name in the model, and what each tag would read if it were perfect."""
        process = self._state.process
        readings = dict(zip(self.profile.instruments, process.readings().tolist(), strict=True))
        return process.symbols() | readings | process.controls.actual

    def goals(self) -> tuple[dict[str, float], dict[str, float]]:
        """The true value of each limit's `of`, and of each target's."""
        limits, targets = self.model.goals(self._state.process.batch, self.inputs)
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
        signals, controls = self.signals(), self._state.process.controls
        return {
            name: signals[instrument] if instrument else signals[name]._replace(value=controls.actual[name])
            for name, instrument in controls.read_back_by.items()
        }

    def advance(self, seconds: float) -> None:
        state, scan_s = self._state, self.profile.connection.scan
        end_s = state.elapsed_s + seconds
        while state.elapsed_s < end_s - ROUNDING_S:
            scan_at_s = (state.scans + 1) * scan_s
            stop_s = min(end_s, state.process.controls.next_pulse_end_s())
            is_scan = scan_at_s <= stop_s + ROUNDING_S
            until_s = scan_at_s if is_scan else stop_s
            state.process.advance(until_s - state.elapsed_s)
            state.elapsed_s = until_s
            if is_scan:
                self._scan()
            else:
                self._move_actuators()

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
        if fault.kind == "change" and fault.target:
            check_settable(self.model, fault.target)
        for problem in fault_problems(self.profile, fault, ()):
            raise InputError(f"The `{fault.kind}` fault cannot be used: {problem.message}")
        self._state.schedule.waiting.append(fault)
        self._state.schedule.run(self.elapsed_s)

    def clear(self, which: Fault | str) -> None:
        """End a fault, or every active one with this target or of this kind. A change is undone."""
        self._state.schedule.clear(which)

    def save(self) -> PlantState:
        return self._copy(self._state)

    def restore(self, saved: PlantState) -> None:
        self._rewound_s = self.now_s - saved.elapsed_s
        self._state = self._copy(saved)

    def _copy(self, state: PlantState) -> PlantState:
        return copy.deepcopy(state, {id(self.model): self.model, id(self.profile): self.profile})

    def _scan(self) -> None:
        state = self._state
        state.scans += 1
        state.process.wander(self.profile.connection.scan)
        state.schedule.run(state.elapsed_s)
        for late in [late for late in state.late_writes if late[0] <= state.elapsed_s]:
            state.late_writes.remove(late)
            self._land(late[1])
        state.trips.scan()
        self._move_actuators()
        self._show()

    def _check_write(self, tag: str, value: float) -> None:
        actuator = self.profile.actuators.get(tag)
        if actuator is None:
            raise WriteRefusedError("BadNotWritable", f"{tag} is not an actuator.")
        if not actuator.accepts(value):
            raise WriteRefusedError("BadOutOfRange", f"{tag} takes {actuator.allowed}.")
        if (rule := actuator.writable_when) and holds(rule, self.truth()) is not True:
            raise WriteRefusedError("BadInvalidState", f"{tag} can be written only when {rule}.")

    def _land(self, values: Mapping[str, float]) -> None:
        state, controls = self._state, self._state.process.controls
        for tag, value in values.items():
            controls.write(tag, value, state.elapsed_s)
        state.trips.hold()
        self._move_actuators()
        written = {tag: Signal(controls.written[tag], state.elapsed_s) for tag in values}
        state.shown = state.shown | state.schedule.spoil(written, state.shown)

    def _move_actuators(self) -> None:
        schedule = self._state.schedule
        stuck = [active.fault.target or "" for active in schedule.of_kind("stuck")]
        stopped = schedule.has("controller_stopped")
        self._state.process.move_actuators(self.elapsed_s, self.profile.actuators if stopped else stuck)

    def _show(self) -> None:
        state, now_s = self._state, self.elapsed_s
        signals = state.sensors.scan(state.process.readings(), now_s)
        if not state.schedule.has("controller_stopped"):
            state.heartbeat += 1
            signals |= {name: Signal(value, now_s) for name, value in state.process.controls.written.items()}
            state.shown = state.schedule.spoil(signals, state.shown)
