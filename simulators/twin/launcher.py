"""Loads the compiled code for a profile, and runs jobs on it across the cores."""

import ctypes
import os
from array import array
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simulators.twin.compiler import native
from simulators.twin.compiler.program import Program
from simulators.twin.helpers import first_desk
from simulators.twin.rollout import Floats
from simulators.twin.solver.job import LANES, MARGINS, Entry, Job, rows_needed

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
MAX_STEPS = 200_000
# A large model gets fewer steps, so that a hopeless one is given up about as soon as a small one.
_MAX_STATE_STEPS = 2_000_000
# Waking a helper costs about as much as a step or an evaluation of this many rows. Margins take many steps.
_ROWS_WORTH_SHARING = 200
_SOLVER = native.fingerprint((Path(__file__).parent / "solver").glob("*.py"))


def _address(values: NDArray[Any]) -> int:
    try:
        return ctypes.addressof(ctypes.c_char.from_buffer(values.data))  # much quicker than `ctypes.data`
    except (TypeError, ValueError):  # read-only or empty
        return values.ctypes.data


def _threads(batch: Floats, segments: int) -> int:
    return CORES if segments * batch.size >= _ROWS_WORTH_SHARING * LANES else 1


def _load_solver(announce: Callable[[], None]) -> int:
    def write_ir() -> str:
        announce()
        from simulators.twin.solver.kernel import kernel_ir  # numba takes a second to import

        return kernel_ir()

    return native.load(_SOLVER, write_ir)("work")


class Launcher:
    """Each call has its own job and memory, so any number of threads may call at once."""

    def __init__(self, program: Program, on_compile: Callable[[str], None]) -> None:
        system, profile = program.system, program.system.profile
        self._entry = _load_solver(lambda: on_compile("Compiling the solver (first use only)"))
        self._work = Entry(self._entry)
        address = program.load(lambda: on_compile(f"Compiling the equations of {profile.name}"))
        self._functions = {name: (address(name), len(rows)) for name, rows in program.functions.items()}
        self._variables = len(system.states) + len(system.constants)
        self.settings = np.array(system.settings, float)
        self.least_sizes = np.ones(len(system.states))
        horizons_s = [profile.horizon_s(side.limit) for side in program.sides]
        self._arrays = {
            "setting_values": self.settings,
            "least_sizes": self.least_sizes,
            "horizons_s": np.array([*horizons_s, profile.consequence.horizon], float),
            "side_sizes": np.array([abs(side.bound) or 1e-2 for side in program.sides], float),
            "watched_states": np.array(program.watched, np.int64),
            **{name: np.array(values, np.int64) for name, values in program.factors._asdict().items()},
        }
        self._template = Job(
            plans=1,
            states=len(system.states),
            constants=len(system.constants),
            inputs=len(system.inputs),
            settings=len(system.settings),
            prepared=len(program.functions["prepare"]),
            entries=len(program.factors.columns),
            sides=len(program.sides),
            targets=len(system.targets),
            has_switches=program.has_switches,
            max_steps=min(MAX_STEPS, _MAX_STATE_STEPS // max(len(system.states), 1)),
            jacobian=address("jacobian") if program.factors.columns else 0,
            ceilings=address("ceilings") if program.has_ceilings else 0,
            outputs=max(self._variables, *(rows for _, rows in self._functions.values())),
            **{name: address(name) for name in ("prepare", "rates", "goals", "headings")},
            **{name: _address(values) for name, values in self._arrays.items()},
        )
        self._template.memory_bytes = 8 * LANES * rows_needed(self._template)
        self._margin_rows = MARGINS * len(program.sides) + len(system.targets) + 1
        self._spare_memory: list[tuple[Floats, int]] = []

    def apply(self, function: str, batch: Floats, inputs: Sequence[float]) -> Floats:
        """One of the program's functions: [output, member]."""
        batch, (address, rows) = self._checked(batch), self._functions[function]
        out, line = np.empty((rows, batch.shape[1])), array("d", [0.0, 1.0, *inputs])
        job = Job.from_buffer_copy(self._template)
        job.function, job.outputs, job.schedule, job.out = address, rows, line.buffer_info()[0], _address(out)
        self._run(job, batch, _threads(batch, 1))
        return out

    def paths(self, batch: Floats, schedule: Floats, tolerance: float) -> Floats:
        """The variables at the end of each segment: [segment, variable, member]."""
        batch = self._checked(batch)
        out, starts = np.empty((len(schedule), *batch.shape)), array("q", [0, len(schedule)])
        job = Job.from_buffer_copy(self._template)
        job.schedule, job.plan_starts, job.out = _address(schedule), starts.buffer_info()[0], _address(out)
        job.tolerance, job.outputs = tolerance, self._variables
        self._run(job, batch, _threads(batch, len(schedule)))
        return out

    def margins(
        self,
        batch: Floats,
        schedules: Sequence[list[list[float]]],
        settings: Floats,
        tolerance: float,
        threads: int,
    ) -> Floats:
        """[plan, row, member], as `Job` describes."""
        batch = self._checked(batch)
        out = np.empty((len(schedules), self._margin_rows, batch.shape[1]))
        lines, starts = array("d"), array("q", [0])
        for schedule in schedules:
            starts.append(starts[-1] + len(schedule))
            for line in schedule:
                lines.fromlist(line)
        job = Job.from_buffer_copy(self._template)
        job.schedule, job.plan_starts = lines.buffer_info()[0], starts.buffer_info()[0]
        job.setting_values, job.margins = _address(settings), _address(out)
        job.plans, job.tolerance, job.watched = len(schedules), tolerance, len(self._arrays["watched_states"])
        self._run(job, batch, threads)
        return out

    def _checked(self, batch: Floats) -> Floats:
        """The kernel reads raw memory, so nothing of another shape or type may reach it."""
        batch = np.ascontiguousarray(batch, float)
        if batch.ndim != 2 or len(batch) != self._variables:
            raise ValueError(f"A batch must be [{self._variables} variables, members], not {batch.shape}.")
        return batch

    def _run(self, job: Job, batch: Floats, threads: int) -> None:
        """One native call, which no signal cuts short, so the job's arrays outlive every thread's use."""
        job.batch, job.members = _address(batch), batch.shape[1]
        if (threads := min(threads, CORES, job.plans * -(-batch.shape[1] // LANES))) > 1:
            job.threads, job.desks = threads, first_desk(self._entry, CORES - 1)
        try:
            memory = self._spare_memory.pop()
        except IndexError:
            fresh = np.zeros(CORES * job.memory_bytes // 8)
            memory = fresh, _address(fresh)
        job.memory = memory[1]
        self._work(ctypes.addressof(job), 0)
        self._spare_memory.append(memory)
