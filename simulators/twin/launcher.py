"""Loads the compiled code for a profile, and runs jobs on it across the cores."""

import ctypes
import os
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simulators.twin.compiler import native
from simulators.twin.compiler.program import Program
from simulators.twin.rollout import Floats
from simulators.twin.solver.job import LANES, MARGINS, Job, rows_needed

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
MAX_STEPS = 200_000
# A large model gets fewer steps, so that a hopeless one is given up about as soon as a small one.
_MAX_STATE_STEPS = 2_000_000
# For less work than this, waking another thread costs more than it saves.
_WORTH_SHARING_S = 250e-6
_SOLVER = native.fingerprint((Path(__file__).parent / "solver").glob("*.py"))


@cache
def _helpers(process_id: int) -> ThreadPoolExecutor:
    """One pool for each process, since threads do not survive a fork."""
    return ThreadPoolExecutor(max(CORES - 1, 1), thread_name_prefix="twin")


def _address(array: NDArray[Any]) -> int:
    if array.flags.writeable and array.size:  # several times quicker than `ctypes.data`
        return ctypes.addressof(ctypes.c_char.from_buffer(array.data))
    return array.ctypes.data


def _load_solver(announce: Callable[[], None]) -> Callable[[int, int, int], None]:
    def write_ir() -> str:
        announce()
        from simulators.twin.solver.kernel import kernel_ir  # numba takes a second to import

        return kernel_ir()

    addresses = native.load(_SOLVER, write_ir)
    return ctypes.CFUNCTYPE(None, ctypes.c_int64, ctypes.c_int64, ctypes.c_int64)(addresses("work"))


class Launcher:
    """Each call has its own job and memory, so any number of threads may call at once."""

    def __init__(self, program: Program, on_compile: Callable[[str], None]) -> None:
        system, profile = program.system, program.system.profile
        self._work = _load_solver(lambda: on_compile("Compiling the solver (first use only)"))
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
            **{name: _address(array) for name, array in self._arrays.items()},
        )
        self._margin_rows = MARGINS * len(program.sides) + len(system.targets) + 1
        self._spare_memory: list[tuple[Floats, int]] = []
        self._task_s: dict[str, float] = {}  # how long a block of members took in the last job of each kind

    def apply(self, function: str, batch: Floats, inputs: Sequence[float]) -> Floats:
        """One of the program's functions: [output, member]."""
        batch, (address, rows) = self._checked(batch), self._functions[function]
        out = np.empty((rows, batch.shape[1]))
        job = self._job(batch=batch, schedule=np.array([0.0, 1.0, *inputs], float), out=out)
        job.function, job.outputs = address, rows
        self._run(job, function, CORES)
        return out

    def paths(self, batch: Floats, schedule: Floats, tolerance: float) -> Floats:
        """The variables at the end of each segment: [segment, variable, member]."""
        batch = self._checked(batch)
        out = np.empty((len(schedule), *batch.shape))
        job = self._job(batch=batch, schedule=schedule, plan_starts=np.array([0, len(schedule)]), out=out)
        job.tolerance, job.outputs = tolerance, self._variables
        self._run(job, "step" if len(schedule) == 1 else "path", CORES)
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
        job = self._job(
            batch=batch,
            schedule=np.array([line for lines in schedules for line in lines], float),
            plan_starts=np.array([0, *accumulate(map(len, schedules))]),
            setting_values=settings,
            margins=out,
        )
        job.plans, job.tolerance, job.watched = len(schedules), tolerance, len(self._arrays["watched_states"])
        self._run(job, "margins", threads)
        return out

    def _checked(self, batch: Floats) -> Floats:
        """The kernel reads raw memory, so nothing of another shape or type may reach it."""
        batch = np.ascontiguousarray(batch, float)
        if batch.ndim != 2 or len(batch) != self._variables:
            raise ValueError(f"A batch must be [{self._variables} variables, members], not {batch.shape}.")
        return batch

    def _job(self, **arrays: NDArray[Any]) -> Job:
        job = Job.from_buffer_copy(self._template)
        job.members = arrays["batch"].shape[1]
        for name, array in arrays.items():
            setattr(job, name, _address(array))
        job.arrays = arrays  # they must outlive the last thread at work, even if the caller is interrupted
        return job

    def _run(self, job: Job, kind: str, threads: int) -> None:
        tasks = job.plans * -(-job.members // LANES)
        is_small = min(tasks, threads) < 2
        if not is_small and self._task_s.get(kind, 0.0) * tasks < _WORTH_SHARING_S:
            # Jobs of one kind differ, so this one is timed on its first block.
            is_small = self._take_timed_part(job, kind) * (tasks - 1) < _WORTH_SHARING_S
        if is_small:
            self._take_part(job, tasks)
            return
        pool = _helpers(os.getpid())
        helping = [pool.submit(self._take_part, job, tasks) for _ in range(min(tasks, threads) - 1)]
        self._take_timed_part(job, kind)
        self._take_part(job, tasks)
        for helper in helping:
            if not helper.cancel():
                helper.result()

    def _take_timed_part(self, job: Job, kind: str) -> float:
        began = time.thread_time()
        self._take_part(job, 1)
        took_s = self._task_s[kind] = time.thread_time() - began
        return took_s

    def _take_part(self, job: Job, most_tasks: int) -> None:
        try:
            memory = self._spare_memory.pop()
        except IndexError:
            fresh = np.zeros(LANES * rows_needed(self._template))
            memory = fresh, _address(fresh)
        self._work(ctypes.addressof(job), memory[1], most_tasks)
        self._spare_memory.append(memory)
