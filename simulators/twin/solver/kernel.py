"""The kernel's entry: each thread takes blocks of members from the job until none is left."""

import re
from math import inf, nan

import numba
from llvmlite import binding as llvm

from simulators.twin.solver.delay_storage import load_delays, store_delays
from simulators.twin.solver.forcing import begin_forcing, begin_interval, write_inputs
from simulators.twin.solver.job import FAR, FIRST_INPUT, IS_NEW, LANES, MARGINS, NODES, UNTIL_S
from simulators.twin.solver.lanes import (
    OPTIONS,
    Lanes,
    Record,
    after,
    call,
    compiled,
    every,
    floats_at,
    ints_at,
    job_at,
    lanes_of,
    larger,
    read,
    slot_at,
    take_next,
    where,
    write,
)
from simulators.twin.solver.margins import mark_horizon, mark_present
from simulators.twin.solver.sharing import await_offer, offer, report_done, withdraw
from simulators.twin.solver.space import EVENT_S, REFUSALS, SPLITS, STEPS, STRAIN, Space, lay_out
from simulators.twin.solver.step_control import catch_up, integrate_span, renew, restart

# A long schedule earns more steps than `max_steps`.
_STEPS_PER_SEGMENT = 1000


@compiled
def _begin(job: Record, w: Space, first: int, count: int) -> None:
    """Read a block of members, and the present. Every plan's first line is the same."""
    for i in range(job.declared):
        w.y[i] = read(job.batch + 8 * (i * job.members + first), count)
        w.sizes[i] = larger(abs(w.y[i]), floats_at(job.least_sizes)[i])
        w.blur[i] = every(0.0)
    for i in range(job.declared, job.states):
        w.y[i], w.sizes[i] = every(0.0), every(1.0)
    for i in range(job.constants):
        w.given[i] = read(
            job.batch + 8 * ((job.declared + NODES * job.delays + i) * job.members + first), count
        )
    for i in range(job.settings):
        w.given[job.constants + job.inputs + i] = every(floats_at(job.setting_values)[i])
    for row in range(MARGINS * job.sides + job.targets):
        w.margins[row] = every(0.0)
    w.pace[STEPS], w.pace[REFUSALS], w.pace[SPLITS] = every(0.0), every(0.0), every(0.0)
    for lane in range(count, LANES):
        lanes_of(w.pace, STEPS)[lane] = inf
    w.pace[EVENT_S] = every(inf)
    begin_forcing(job, w, first, count)
    write_inputs(job, w, floats_at(job.schedule), 0.0, True, first, count)
    call(job.prepare, w.given, w.y, after(w.blur, job.states))
    if job.delays:
        load_delays(job, w, first, count)


@compiled
def _unbounded(excess: Lanes) -> Lanes:
    return where(excess <= -FAR, -inf, excess)


@compiled
def _report(job: Record, w: Space, segment: int, now_s: float, first: int, count: int) -> None:
    if job.function:
        call(job.function, w.given, w.y, w.scratch)
    else:
        for i in range(job.declared):
            w.scratch[i] = w.y[i]
        for i in range(job.constants):
            w.scratch[job.declared + NODES * job.delays + i] = w.given[i]
        if job.delays:
            store_delays(job, w, now_s, count)
    for i in range(job.outputs):
        place = job.out + 8 * ((segment * job.outputs + i) * job.members + first)
        write(place, count, where(w.pace[STEPS] < inf, w.scratch[i], nan))


@compiled
def _integrate(job: Record, w: Space, plan: int, first: int, count: int) -> None:
    schedule, width = floats_at(job.schedule), FIRST_INPUT + job.inputs + job.followed
    begin, end = ints_at(job.plan_starts)[plan], ints_at(job.plan_starts)[plan + 1]
    now_s, final_s = 0.0, schedule[(end - 1) * width + UNTIL_S]
    interval, knot_s, budget, is_new = -1, 0.0, float(job.max_steps), True
    if job.margins:
        mark_present(job, w, every(0.0), every(0.0) <= 0.0, True)
    for segment in range(begin, end):
        line = after(schedule, segment * width)
        if line[IS_NEW] and segment > begin:
            write_inputs(job, w, line, now_s, False, first, count)
            call(job.prepare, w.given, w.y, after(w.blur, job.states))
            is_new = True
        while now_s < line[UNTIL_S]:
            if now_s >= knot_s:
                interval += 1
                knot_s = (interval + 1) * job.interval_s if interval < job.intervals else inf
                begin_interval(job, w, interval, now_s, first, count)
            until_s, alive = min(line[UNTIL_S], knot_s), w.pace[STEPS] < inf
            if is_new or job.forcing or job.states > job.declared:
                renew(job, w, every(now_s), alive, final_s)
            if is_new:
                restart(job, w, alive, every(final_s - now_s))
                w.pace[STRAIN], is_new = every(0.0), False
            integrate_span(job, w, now_s, until_s, final_s, budget)
            now_s, budget = until_s, budget + _STEPS_PER_SEGMENT
            catch_up(job, w, every(now_s), alive)
            if job.margins and now_s == line[UNTIL_S]:
                mark_horizon(job, w, now_s)
            if job.course and now_s == knot_s:
                for side in range(job.sides):
                    row = (plan * job.sides + side) * job.intervals + interval
                    write(job.course + 8 * (row * job.members + first), count, _unbounded(w.samples[side]))
        if job.out:
            _report(job, w, segment, now_s, first, count)
    if job.margins:
        rows = MARGINS * job.sides + job.targets + 1
        w.margins[rows - 1] = where(w.pace[STEPS] < inf, 0.0, 1.0)
        for row in range(rows):
            write(
                job.margins + 8 * ((plan * rows + row) * job.members + first),
                count,
                _unbounded(w.margins[row]),
            )


@compiled
def _differentiate(job: Record, w: Space, member: int) -> None:
    """The member is in the first lane. It is copied to all, and each takes a direction of its own."""
    for i in range(job.states + job.constants + job.inputs + job.settings):
        w.y[i] = every(lanes_of(w.y, i)[0])
    for first in range(0, job.directions, LANES):
        for lane in range(LANES):
            lanes_of(w.given, job.direction_row)[lane] = first + lane
        call(job.function, w.given, w.y, w.scratch)
        for i in range(job.outputs):
            place = job.out + 8 * ((member * job.outputs + i) * job.directions + first)
            write(place, job.directions - first, w.scratch[i])


@compiled
def _take_tasks(job: Record, address: int, w: Space, blocks: int) -> None:
    while True:
        task = take_next(address)
        if task >= job.plans * blocks:
            return
        first = task if job.directions else task % blocks * LANES
        count = 1 if job.directions else min(job.members - first, LANES)
        _begin(job, w, first, count)
        if job.directions:
            _differentiate(job, w, task)
        else:
            _integrate(job, w, task // blocks, first, count)


@compiled
def _take_part(address: int, thread: int) -> None:
    """Each thread calls in the next, so the caller pays for one waking and a short job wakes few."""
    job, slot = job_at(address), 0
    blocks = job.members if job.directions else (job.members + LANES - 1) // LANES
    if thread + 1 < job.threads and job.next_task + 1 < job.plans * blocks:
        slot = offer(job.slots, address, thread + 1)
    _take_tasks(job, address, lay_out(job, job.memory + thread * job.memory_bytes), blocks)
    if slot:
        withdraw(slot)


def _work(job: int, slot: int) -> None:
    while slot:
        offered = await_offer(slot)
        _take_part(offered, slot_at(slot).thread)
        report_done(slot)
    _take_part(job, numba.int64(0))  # a bare 0 would compile it a second time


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
