"""Step control. Each member has its own time, step and method."""

from math import inf

from simulators.twin.solver import delays
from simulators.twin.solver.explicit import explicit_step
from simulators.twin.solver.forcing import end_pulses, move_ramps, next_event
from simulators.twin.solver.lanes import (
    Lanes,
    Mask,
    Record,
    call,
    compiled,
    every,
    inlined,
    larger,
    rough_power,
    smaller,
    some,
    where,
)
from simulators.twin.solver.margins import follow_step, mark_present
from simulators.twin.solver.space import (
    DONE_S,
    EVENT_S,
    IDEAL_S,
    LONGEST_S,
    REFUSALS,
    STEP_S,
    STEPS,
    STRAIN,
    Space,
)
from simulators.twin.solver.stiff import stiff_step

# A member turns to the stiff method after this many steps near the explicit one's stability limit, if it
# has enough steps ahead to gain by it.
_STRAINED_STEPS = 12.0
_STRAINED_AT = 2.0  # step × eigenvalue; the limit is 3.5
_WORTHWHILE_STEPS = 20.0
_STIFF_SLACK = 5.0  # its estimate of the error is of lower order, and overstates it by more
_STEEP = 0.85  # one step's length over the last one's
# Switches are located to this share of the time ahead, and softened after this many refused steps.
_SWITCH_WITHIN = 1e-5
_CHATTER = 100.0
_BLUR = 50.0  # tolerances
_CREEP = 0.01  # a smaller change of the switches' signature is only a move along a ramp


@compiled
def restart(job: Record, w: Space, chosen: Mask, ahead_s: Lanes) -> None:
    """After a jump, begin with a short step: a long stiff one could miss a fast transient."""
    speed, total = every(0.0), every(0.0)
    for i in range(job.declared):
        speed = larger(abs(w.rate[i]) / w.sizes[i], speed)
        total += w.rate[i] + w.y[i]
    pace = w.pace
    pace[STEP_S] = where(chosen, larger(smaller(0.03 / speed, ahead_s), 1e-4 * ahead_s), pace[STEP_S])
    pace[IDEAL_S] = where(chosen, 0.0, pace[IDEAL_S])
    pace[STEPS] = where(chosen & ~(abs(total) < inf), inf, pace[STEPS])


@compiled
def catch_up(job: Record, w: Space, now_s: Lanes, chosen: Mask) -> None:
    """Bring what moves with the clock to its present value, and set the clock back to zero."""
    if job.states > job.declared:
        move_ramps(job, w, now_s, chosen)
        delays.move_signals(job, w, chosen)
        w.y[job.declared] = where(chosen, 0.0, w.y[job.declared])


@compiled
def renew(job: Record, w: Space, now_s: Lanes, chosen: Mask, final_s: float) -> None:
    """Go on from a moment at which a pulse, a slope or a delayed signal may have changed."""
    jumped = end_pulses(job, w, now_s, chosen)
    if job.delays:
        jumped = jumped | delays.read_signals(job, w, now_s, chosen)
    next_event(job, w)
    call(job.rates, w.given, w.y, w.new_rate)
    for i in range(job.states + 1):
        w.rate[i] = where(chosen, w.new_rate[i], w.rate[i])
    if some(jumped):
        restart(job, w, jumped, final_s - now_s)
    if job.margins:
        mark_present(job, w, now_s, chosen, False)


@inlined
def _accept(job: Record, w: Space, taken: Mask) -> None:
    for i in range(job.states):
        w.y[i] = where(taken, w.new[i], w.y[i])
    for i in range(job.declared):
        w.sizes[i] = larger(abs(w.y[i]), w.sizes[i])
    for i in range(job.states + 1):
        w.rate[i] = where(taken, w.new_rate[i], w.rate[i])


@compiled
def _soften(job: Record, w: Space, active: Mask, taken: Mask) -> None:
    """Members that chatter on a switch get ramps for their jumps, and the method that can rest on one."""
    w.pace[REFUSALS] += where(active, where(taken, 0.1, 1.0), 0.0)  # some chatter is never refused
    chatters = w.pace[REFUSALS] >= _CHATTER
    if some(chatters):
        for i in range(job.states):
            w.blur[i] = where(chatters, _BLUR * job.tolerance * w.sizes[i], w.blur[i])
        call(job.rates, w.given, w.y, w.new_rate)
        for i in range(job.states + 1):
            w.rate[i] = where(chatters, w.new_rate[i], w.rate[i])
        w.pace[STRAIN] = where(chatters, inf, w.pace[STRAIN])
        w.pace[REFUSALS] = where(chatters, 0.0, w.pace[REFUSALS])


@inlined
def _try_step(
    job: Record, w: Space, step_s: Lanes, ahead_s: Lanes, final_s: float, active: Mask, is_stiff: bool
) -> tuple[Mask, Lanes]:
    """Whose step is accurate, and how long the next should be."""
    allowed = job.tolerance * job.tolerance
    if is_stiff:
        error, power = stiff_step(job, w, step_s) * (1 / (_STIFF_SLACK * _STIFF_SLACK)), -1 / 8
    else:
        (error, stiffness), power = explicit_step(job, w, step_s), -1 / 10
        strained = (stiffness > _STRAINED_AT * _STRAINED_AT) & (
            ahead_s > _WORTHWHILE_STEPS * job.stiff_cost * step_s
        )
        strain = larger(w.pace[STRAIN] + where(strained, 1.0, -1.0), 0.0)
        w.pace[STRAIN] = where(active & (error <= allowed), strain, w.pace[STRAIN])
    if job.delays:
        error = larger(delays.step_error(job, w, final_s, active), error)
    accurate = active & (error <= allowed)
    factor = 0.85 * rough_power(larger(smaller(error * (1.0 / allowed), 1e20), 1e-20), power)
    ideal_s = step_s * smaller(larger(factor, 0.1), 6.0)
    # Where steps have been shrinking, expect them to go on doing so (Gustafsson).
    trend = larger(smaller(ideal_s / w.pace[IDEAL_S], 1.0), 0.6)
    # A steep fall that stability does not explain is a runaway, which magnifies the errors made on its way.
    trend = where((trend < _STEEP) & (w.pace[STRAIN] <= 0.0), trend * trend, trend)
    w.pace[IDEAL_S] = where(accurate, ideal_s, w.pace[IDEAL_S])
    return accurate, ideal_s * where(accurate, trend, 1.0)


@compiled
def _skips_a_switch(job: Record, w: Space, step_s: Lanes, until_s: float) -> Mask:
    """A member that has taken very many steps is allowed more and more slack."""
    flipped = abs(w.new_rate[job.states] - w.rate[job.states]) > _CREEP
    return flipped & (step_s > until_s * _SWITCH_WITHIN * (1.0 + 1e-6 * w.pace[STEPS] * w.pace[STEPS]))


@inlined
def _take_step(
    job: Record,
    w: Space,
    now_s: Lanes,
    stop_s: Lanes,
    until_s: float,
    final_s: float,
    span_s: float,
    active: Mask,
    is_stiff: bool,
) -> tuple[Mask, Lanes, Lanes]:
    """Try a step of at most `stop_s`. Gives whose was taken, its length, and the next one's."""
    step_s = where(1.05 * w.pace[STEP_S] >= stop_s, stop_s, w.pace[STEP_S])
    if job.delays:
        step_s = delays.fit_step(job, w, now_s, step_s, active)
    # A stiff step is no longer than the span either, so a costly one gains nothing on short spans.
    ahead_s = smaller(final_s - now_s, 1.01 * _WORTHWHILE_STEPS * span_s)
    taken, next_s = _try_step(job, w, step_s, ahead_s, final_s, active, is_stiff)
    if job.has_switches:
        skips = _skips_a_switch(job, w, step_s, until_s)
        taken, next_s = taken & ~skips, where(skips, smaller(next_s, 0.4 * step_s), next_s)
    if job.margins:
        follow_step(job, w, now_s, step_s, until_s, taken)
    if job.delays:
        delays.record_step(job, w, final_s, taken)
    _accept(job, w, taken)
    if job.has_switches:
        _soften(job, w, active, taken)
    return taken, step_s, next_s


@compiled
def integrate_span(
    job: Record, w: Space, begin_s: float, until_s: float, final_s: float, budget: float
) -> None:
    """Take every member from `begin_s` to `until_s`, or fail it. Those that turn stiff wait for the rest."""
    pace, span_s = w.pace, until_s - begin_s
    has_events = job.delays or some(pace[EVENT_S] < until_s)
    pace[DONE_S] = every(0.0)
    for method in range(2):
        pace[LONGEST_S] = every(inf)
        while True:
            stop_s = span_s - pace[DONE_S]
            active = (stop_s > 0.0) & (pace[STEPS] < inf)
            if method == 0 and job.jacobian:
                active = active & (pace[STRAIN] < _STRAINED_STEPS)
            if not some(active):
                break
            now_s = begin_s + pace[DONE_S]
            if has_events:
                stop_s = smaller(pace[EVENT_S] - now_s, stop_s)
            taken, step_s, next_s = _take_step(
                job, w, now_s, stop_s, until_s, final_s, span_s, active, method == 1
            )
            is_last, stops = step_s >= span_s - pace[DONE_S], step_s >= stop_s
            pace[DONE_S] = where(taken, where(is_last, span_s, pace[DONE_S] + step_s), pace[DONE_S])
            is_cut = taken & (stops | (step_s < pace[STEP_S]))
            next_s = where(is_cut, larger(next_s, pace[STEP_S]), smaller(next_s, pace[LONGEST_S]))
            pace[STEP_S] = where(active, next_s, pace[STEP_S])
            pace[LONGEST_S] = where(active & ~taken, next_s, inf)  # no growth straight after a refusal
            hopeless = (pace[STEPS] >= budget) | (next_s <= 1e-15 * pace[DONE_S] + 1e-30)
            pace[STEPS] += where(active, where(hopeless, inf, 1.0), 0.0)
            due = taken & ~is_last if job.delays else taken & stops & ~is_last
            if has_events and some(due):
                catch_up(job, w, begin_s + pace[DONE_S], due)
                renew(job, w, begin_s + pace[DONE_S], due, final_s)
