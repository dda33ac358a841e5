"""Step control. Each member has its own clock, step and method."""

from math import inf

from simulators.twin.solver.explicit import explicit_step
from simulators.twin.solver.lanes import (
    Lanes,
    Mask,
    Record,
    call,
    compiled,
    every,
    larger,
    rough_power,
    smaller,
    some,
    where,
)
from simulators.twin.solver.margins import follow_step
from simulators.twin.solver.space import REFUSALS, STEP_S, STEPS, STRAIN, Space
from simulators.twin.solver.stiff import stiff_step

# A member turns to the stiff method after this many steps near the explicit one's stability limit, if it
# has enough steps ahead to gain by it.
_STRAINED_STEPS = 4.0
_STRAINED_AT = 2.0  # step × eigenvalue; the limit is 3.3
_WORTHWHILE_STEPS = 20.0
# Switches are located to this share of the time ahead, and softened after this many refused steps.
_SWITCH_WITHIN = 1e-5
_CHATTER = 100.0
_BLUR = 30.0  # tolerances


@compiled
def restart(job: Record, w: Space, ahead_s: float) -> None:
    """After a change of input, begin explicitly: the stiff method could step over a fast transient."""
    call(job.rates, w.given, w.y, w.rate)
    speed, total = every(0.0), every(0.0)
    for i in range(job.states):
        speed = larger(abs(w.rate[i]) / w.sizes[i], speed)
        total += w.rate[i] + w.y[i]
    w.pace[STEP_S] = larger(smaller(0.03 / speed, ahead_s), 1e-4 * ahead_s)
    w.pace[STRAIN] = every(0.0)
    w.pace[STEPS] = where(abs(total) < inf, w.pace[STEPS], inf)


@compiled
def _accept(job: Record, w: Space, taken: Mask) -> None:
    for i in range(job.states):
        w.y[i] = where(taken, w.new[i], w.y[i])
        w.sizes[i] = larger(abs(w.y[i]), w.sizes[i])
    for i in range(job.states + 1):
        w.rate[i] = where(taken, w.new_rate[i], w.rate[i])


@compiled
def _soften(job: Record, w: Space, refused: Mask) -> None:
    w.pace[REFUSALS] += where(refused, 1.0, 0.0)
    chatters = refused & (abs(w.pace[REFUSALS] - _CHATTER) < 0.5)
    if some(chatters):
        for i in range(job.states):
            w.blur[i] = where(chatters, _BLUR * job.tolerance * w.sizes[i], w.blur[i])
        call(job.rates, w.given, w.y, w.new_rate)
        for i in range(job.states):
            w.rate[i] = where(chatters, w.new_rate[i], w.rate[i])


@compiled
def _try_step(
    job: Record, w: Space, step_s: Lanes, ahead_s: Lanes, active: Mask, is_stiff: bool
) -> tuple[Mask, Lanes]:
    """Whose step is accurate, and by what factor the next may differ."""
    if is_stiff:
        error = stiff_step(job, w, step_s) * (1.0 / (job.tolerance * job.tolerance))
        accurate, power = active & (error <= 1.0), -1 / 8
    else:
        error, stiffness = explicit_step(job, w, step_s)
        error *= 1.0 / (job.tolerance * job.tolerance)
        accurate, power = active & (error <= 1.0), -1 / 10
        strained = (stiffness > _STRAINED_AT**2) & (ahead_s > _WORTHWHILE_STEPS * step_s)
        strain = w.pace[STRAIN]
        w.pace[STRAIN] = where(accurate, larger(strain + where(strained, 1.0, -0.5), 0.0), strain)
    factor = 0.85 * rough_power(larger(smaller(error, 1e20), 1e-20), power)
    return accurate, smaller(larger(factor, 0.1), 6.0)


@compiled
def march(job: Record, w: Space, begin_s: float, until_s: float, final_s: float, budget: float) -> None:
    """Take every member from `begin_s` to `until_s`, or fail it."""
    pace = w.pace
    done_s = every(0.0)
    for method in range(2):
        may_grow = every(inf)
        while True:
            left_s = (until_s - begin_s) - done_s
            active = (left_s > 0.0) & (pace[STEPS] < inf)
            if method == 0:
                active = active & (pace[STRAIN] < _STRAINED_STEPS)
            if not some(active):
                break
            is_last = 1.05 * pace[STEP_S] >= left_s
            step_s = where(is_last, left_s, pace[STEP_S])
            taken, factor = _try_step(job, w, step_s, left_s + (final_s - until_s), active, method == 1)
            if job.has_switches:
                flipped = abs(w.new_rate[job.states] - w.rate[job.states]) > 0.0
                coarse = step_s > until_s * _SWITCH_WITHIN * (1.0 + 1e-5 * pace[REFUSALS] * pace[REFUSALS])
                factor = where(flipped & coarse, smaller(factor, 0.4), factor)
                taken = taken & ~(flipped & coarse)
            if job.margins:
                follow_step(job, w, begin_s + done_s, step_s, until_s, taken)
            _accept(job, w, taken)
            if job.has_switches:
                _soften(job, w, active & ~taken)
            done_s = where(taken, where(is_last, until_s - begin_s, done_s + step_s), done_s)
            next_s = step_s * smaller(factor, may_grow)
            next_s = where(taken & is_last, larger(next_s, pace[STEP_S]), next_s)
            pace[STEP_S] = where(active, next_s, pace[STEP_S])
            may_grow = where(active & ~taken, 1.0, inf)
            hopeless = (pace[STEPS] >= budget) | (next_s <= 1e-15 * done_s + 1e-30)
            pace[STEPS] += where(active, where(hopeless, inf, 1.0), 0.0)
