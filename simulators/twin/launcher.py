"""Loads the compiled code for a profile, and runs jobs on it across the cores."""

import ctypes
import math
import os
import threading
from array import array
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simulators.twin.compiler import native
from simulators.twin.compiler.program import Derivative, Program, load
from simulators.twin.rollout import Floats
from simulators.twin.solver.job import HISTORY_ROWS, LANES, MARGINS, Entry, Job, rows_needed
from simulators.twin.thread_pool import first_slot

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
MAX_STEPS = 200_000
# A large model gets fewer steps, so that a hopeless one is given up about as soon as a small one.
_MAX_STATE_STEPS, _LEAST_STEPS = 2_000_000, 10_000
_OPERATIONS_IN_CHEAP_STIFF_STEP = 100  # for each state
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


class Start(NamedTuple):
    """The arrays of a job that differ by member, as `Job` describes them. Those of `start` fit together."""

    batch: Floats
    history: Floats | None = None
    forcing: Floats | None = None


class Entries(NamedTuple):
    """The entries of a Jacobian that the equations allow, in order of row. What is not finite is zero."""

    rows: NDArray[np.intp]
    columns: NDArray[np.intp]  # the variables, then the inputs
    values: Floats  # [member, entry]

    def dense(self, rows: int, columns: int) -> Floats:
        """[member, row, column]"""
        matrices = np.zeros((len(self.values), rows, columns))
        matrices[:, self.rows, self.columns] = self.values
        return matrices


class Walk(NamedTuple):
    """How disturbances move in one job."""

    ramps: Floats
    until_s: float
    noise: Floats | None
    followed: "array[int]" = array("q")  # constants that the schedule writes too, by their `given` rows


class Launcher:
    """Each call has its own job and memory, so any number of threads may call at once."""

    def __init__(self, program: Program, on_compile: Callable[[str], None]) -> None:
        system, profile, motion = program.system, program.system.profile, program.motion
        self._program, self._lock = program, threading.Lock()
        self._announce = lambda what: on_compile(f"Compiling the {what} of {profile.name}")
        self._entry = _load_solver(lambda: on_compile("Compiling the solver (first use only)"))
        self._work = Entry(self._entry)
        address, spare_rows = load(
            program.functions, program.first_spare_row, partial(self._announce, "equations")
        )
        self._functions = {name: (address(name), len(rows)) for name, rows in program.functions.items()}
        self._variables = len(system.states) + len(system.constants)
        self.history_rows = HISTORY_ROWS * len(system.delays)
        self.settings = np.array(system.settings, float)
        self.least_sizes = np.ones(len(system.rates) + len(system.delays))
        self.ramps, self.ramp_numbers = motion.table(), motion.numbers
        self._arrays = {
            "setting_values": self.settings,
            "least_sizes": self.least_sizes,
            "ramps": self.ramps,
            "input_ramps": np.array([motion.numbers.get(name, -1) for name in system.inputs], np.int64),
            "fixed_delays": np.array(program.fixed_delays, np.int64),
            "side_sizes": np.array(program.side_sizes, float),
            "watched_states": np.array(program.watched, np.int64),
            **{name: np.array(values, np.int64) for name, values in program.factors._asdict().items()},
        }
        rows = {name: rows for name, (_, rows) in self._functions.items()}
        self._derivatives: dict[str, tuple[Job, Derivative]] = {}
        stiff_cost = program.factors.operations / (_OPERATIONS_IN_CHEAP_STIFF_STEP * max(program.states, 100))
        self._template = Job(
            plans=1,
            states=program.states,
            declared=len(system.rates),
            constants=len(system.constants),
            inputs=len(system.inputs),
            settings=len(system.settings),
            prepared=rows["prepare"] + spare_rows,
            stiff_cost=max(stiff_cost, 1.0),
            entries=len(program.factors.columns),
            sides=len(program.side_sizes),
            targets=len(system.targets),
            watched=len(program.watched) if len(system.delays) else 0,
            has_switches=program.has_switches,
            pushes=len(motion.pushes),
            ramp_count=len(self.ramps),
            limits=len(system.limits),
            offset_row=program.offset_row,
            intervals=1,
            interval_s=math.inf,
            delays=len(system.delays),
            delay_depth=system.delays.depth,
            delay_row=int(system.delays.rows[0].value) if len(system.delays) else 0,
            direction_row=int(program.direction.value),
            max_steps=min(MAX_STEPS, max(_MAX_STATE_STEPS // max(len(system.states), 1), _LEAST_STEPS)),
            jacobian=address("jacobian") if program.factors.columns else 0,
            ceilings=address("ceilings") if program.has_ceilings else 0,
            outputs=max(self._variables + self.history_rows, *rows.values()),
            **{name: address(name) for name in ("prepare", "rates", "goals", "headings", "sources")},
            **{name: _address(values) for name, values in self._arrays.items()},
        )
        self._template.memory_bytes = 8 * LANES * rows_needed(self._template)
        self._spare_memory = defaultdict[int, list[tuple[Floats, int]]](list)  # by size

    def start(self, batch: Floats, history: Floats | None = None, forcing: Floats | None = None) -> Start:
        """The kernel reads raw memory, so nothing of another shape or type may reach it."""
        batch = np.ascontiguousarray(batch, float)
        if batch.ndim != 2 or len(batch) - self._variables not in (0, self.history_rows):
            raise ValueError(f"A batch must be [{self._variables} variables, members], not {batch.shape}.")
        if len(batch) > self._variables:
            return Start(batch[: self._variables], batch[self._variables :], forcing)
        if history is None or not history.size:
            return Start(batch, None, forcing)
        history = np.ascontiguousarray(history, float).reshape(len(history), -1)
        if history.shape not in ((self.history_rows, 1), (self.history_rows, batch.shape[1])):
            raise ValueError(f"A history must be [{self.history_rows} rows, members], not {history.shape}.")
        return Start(batch, history, forcing)

    def apply(self, function: str, start: Start, inputs: Sequence[float]) -> Floats:
        """One of the program's functions: [output, member]."""
        applied: Floats = self.paths(start, np.array([[0.0, 1.0, *inputs]]), 0.0, function)[0]
        return applied

    def derivatives(self, name: str, start: Start, inputs: Sequence[float]) -> Entries:
        """One of `Program.derivatives`. Compiled on first use, since most commands need none."""
        with self._lock:
            self._derivatives = self._derivatives or self._load_derivatives()
        template, (_, rows, columns, directions) = self._derivatives[name]
        job, line = Job.from_buffer_copy(template), array("d", [0.0, 1.0, *inputs])
        out = np.empty((start.batch.shape[1], job.outputs, job.directions))
        job.schedule, job.out = line.buffer_info()[0], _address(out)
        if out.size:
            self._run(job, start, 1)
        return Entries(rows, columns, out[:, rows, directions])

    def _load_derivatives(self) -> dict[str, tuple[Job, Derivative]]:
        program, loaded = self._program, {}
        derivatives = program.derivatives()
        functions = {name: derivative.function for name, derivative in derivatives.items()}
        address, spare_rows = load(functions, program.first_spare_row, partial(self._announce, "derivatives"))
        for name, derivative in derivatives.items():
            job = Job.from_buffer_copy(self._template)
            job.function, job.outputs = address(name), len(derivative.function)
            job.directions = int(derivative.directions.max(initial=-1)) + 1
            job.prepared += spare_rows
            job.memory_bytes = 8 * LANES * rows_needed(job)
            loaded[name] = job, derivative
        return loaded

    def paths(
        self, start: Start, schedule: Floats, tolerance: float, function: str = "", walk: Walk | None = None
    ) -> Floats:
        """A function's results at the end of each segment, or else the batch: [segment, row, member]."""
        job = self._job(walk)
        if function:
            job.function, job.outputs = self._functions[function]
        else:
            job.has_history = start.history is not None
            job.outputs = self._variables + self.history_rows * job.has_history
        out = np.empty((len(schedule), job.outputs, start.batch.shape[1]))
        starts = array("q", [0, len(schedule)])
        job.schedule, job.plan_starts, job.out = _address(schedule), starts.buffer_info()[0], _address(out)
        job.tolerance = tolerance
        if out.size:
            self._run(job, start, _threads(start.batch, len(schedule)))
        return out

    def margins(
        self,
        start: Start,
        schedules: Sequence[list[list[float]]],
        horizons_s: Sequence[float],
        settings: Floats,
        walk: Walk | None,
        tolerance: float,
        threads: int,
        *,
        rough: bool = False,
    ) -> tuple[Floats, Floats | None]:
        """The margins and, if there is noise, the course, as `Job` describes them."""
        job, members, course = self._job(walk), start.batch.shape[1], None
        out = np.empty((len(schedules), MARGINS * job.sides + job.targets + 1, members))
        if job.noise:
            course = np.full((len(schedules), job.sides, job.intervals, members), -math.inf)
            job.course = _address(course)
        lines, starts, ends_s = array("d"), array("q", [0]), array("d", horizons_s)
        for schedule in schedules:
            starts.append(starts[-1] + len(schedule))
            for line in schedule:
                lines.fromlist(line)
        job.schedule, job.plan_starts = lines.buffer_info()[0], starts.buffer_info()[0]
        job.setting_values, job.margins = _address(settings), _address(out)
        job.plans, job.tolerance, job.watched = len(schedules), tolerance, len(self._program.watched)
        job.horizons_s, job.is_rough = ends_s.buffer_info()[0], rough
        self._run(job, start, threads)
        return out, course

    def _job(self, walk: Walk | None) -> Job:
        job = Job.from_buffer_copy(self._template)
        if walk:
            if walk.noise is not None:
                job.noise, (job.intervals, job.noises, _) = _address(walk.noise), walk.noise.shape
            job.followed_rows, job.followed = walk.followed.buffer_info()
            job.ramps, job.interval_s = _address(walk.ramps), walk.until_s / job.intervals
        return job

    def _run(self, job: Job, start: Start, threads: int) -> None:
        """One native call, which no signal cuts short, so the job's arrays outlive every thread's use."""
        batch, history, forcing = start
        job.batch, job.members = _address(batch), batch.shape[1]
        if history is not None:
            job.history, job.history_stride = _address(history), history.shape[1] > 1
        if forcing is not None:
            job.forcing = _address(forcing)
        if (threads := min(threads, CORES, job.plans * -(-batch.shape[1] // LANES))) > 1:
            job.threads, job.slots = threads, first_slot(self._entry, CORES - 1)
        try:
            memory = self._spare_memory[job.memory_bytes].pop()
        except IndexError:
            fresh = np.zeros(CORES * job.memory_bytes // 8)
            memory = fresh, _address(fresh)
        job.memory = memory[1]
        self._work(ctypes.addressof(job), 0)
        self._spare_memory[job.memory_bytes].append(memory)
