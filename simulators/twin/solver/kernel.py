"""The kernel's entry: each thread takes blocks of members from the job until none is left."""

import re
from math import inf, nan

import numba
from llvmlite import binding as llvm

from simulators.twin.solver.job import FAR, FIRST_INPUT, IS_NEW, LANES, MARGINS, UNTIL_S
from simulators.twin.solver.lanes import (
    OPTIONS,
    Record,
    after,
    call,
    compiled,
    desk_at,
    every,
    floats_at,
    ints_at,
    job_at,
    larger,
    read,
    take_next,
    where,
    write,
)
from simulators.twin.solver.marching import march, restart
from simulators.twin.solver.margins import mark_horizon, mark_present
from simulators.twin.solver.sharing import await_offer, offer, report_done, withdraw
from simulators.twin.solver.space import REFUSALS, SPLITS, STEPS, Space, lay_out

# A long schedule earns more steps than `max_steps`.
_STEPS_PER_SEGMENT = 1000


@compiled
def _hold_inputs(job: Record, w: Space, line: int) -> None:
    for i in range(job.inputs):
        w.given[job.constants + i] = every(floats_at(job.schedule)[line + FIRST_INPUT + i])


@compiled
def _begin(job: Record, w: Space) -> None:
    for i in range(job.states):
        w.sizes[i] = larger(abs(w.y[i]), floats_at(job.least_sizes)[i])
        w.blur[i] = every(0.0)
    for row in range(MARGINS * job.sides + job.targets):
        w.margins[row] = every(0.0)
    w.pace[STEPS], w.pace[REFUSALS], w.pace[SPLITS] = every(0.0), every(0.0), every(0.0)


@compiled
def _integrate(job: Record, w: Space, plan: int, first: int) -> None:
    schedule, width, count = floats_at(job.schedule), FIRST_INPUT + job.inputs, job.members - first
    begin, end = ints_at(job.plan_starts)[plan], ints_at(job.plan_starts)[plan + 1]
    now_s, final_s = 0.0, schedule[(end - 1) * width + UNTIL_S]
    _begin(job, w)
    for segment in range(begin, end):
        until_s = schedule[segment * width + UNTIL_S]
        if schedule[segment * width + IS_NEW]:
            _hold_inputs(job, w, segment * width)
            call(job.prepare, w.given, w.y, after(w.blur, job.states))
            if until_s > now_s:
                restart(job, w, final_s - now_s)
            if job.margins:
                mark_present(job, w, now_s, segment == begin)
        if until_s > now_s:
            march(
                job, w, now_s, until_s, final_s, float(job.max_steps + _STEPS_PER_SEGMENT * (segment - begin))
            )
            now_s = until_s
            if job.margins:
                mark_horizon(job, w, now_s)
        if job.out:
            for i in range(job.outputs):
                place = job.out + 8 * ((segment * job.outputs + i) * job.members + first)
                write(place, count, where(w.pace[STEPS] < inf, w.y[i], nan))
    if job.margins:
        rows = MARGINS * job.sides + job.targets + 1
        w.margins[rows - 1] = where(w.pace[STEPS] < inf, 0.0, 1.0)
        for row in range(rows):
            values = w.margins[row]
            values = where(values <= -FAR, -inf, values)
            write(job.margins + 8 * ((plan * rows + row) * job.members + first), count, values)


@compiled
def _take_tasks(job: Record, address: int, w: Space, blocks: int) -> None:
    for i in range(job.settings):
        w.given[job.constants + job.inputs + i] = every(floats_at(job.setting_values)[i])
    while True:
        task = take_next(address)
        if task >= job.plans * blocks:
            return
        first = task % blocks * LANES
        for i in range(job.states + job.constants):
            w.y[i] = read(job.batch + 8 * (i * job.members + first), job.members - first)
        if job.function:
            _hold_inputs(job, w, 0)
            call(job.function, w.given, w.y, w.scratch)
            for i in range(job.outputs):
                write(job.out + 8 * (i * job.members + first), job.members - first, w.scratch[i])
        else:
            _integrate(job, w, task // blocks, first)


@compiled
def _take_part(address: int, seat: int) -> None:
    """Each thread calls in the next, so the caller pays for one waking and a short job wakes few."""
    job, desk = job_at(address), 0
    blocks = (job.members + LANES - 1) // LANES
    if seat + 1 < job.threads and job.next_task + 1 < job.plans * blocks:
        desk = offer(job.desks, address, seat + 1)
    _take_tasks(job, address, lay_out(job, job.memory + seat * job.memory_bytes), blocks)
    if desk:
        withdraw(desk)


def _work(job: int, desk: int) -> None:
    while desk:
        offered = await_offer(desk)
        _take_part(offered, desk_at(desk).seat)
        report_done(desk)
    _take_part(job, 0)


def kernel_ir() -> str:
    """The kernel as an LLVM module that needs nothing from numba, with `work` as its entry."""
    entry = numba.cfunc("void(int64, int64)", **OPTIONS)(_work)
    module = llvm.parse_assembly(entry.inspect_llvm(), llvm.create_context())
    for function in module.functions:
        if function.name == entry.native_name:
            function.name = "work"
        elif not function.is_declaration:
            function.linkage = "internal"
    machine = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine()
    builder = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(2))
    passes = llvm.create_new_module_pass_manager()
    passes.add_ipsccp_pass()
    passes.add_simplify_cfg_pass()
    passes.add_global_dead_code_eliminate_pass()
    passes.run(module, builder)
    # LLVM would otherwise spill vectors across cache lines.
    return re.sub(r"(?m)^(attributes #\d+ = \{)", r"\1 alignstack=64", str(module))
