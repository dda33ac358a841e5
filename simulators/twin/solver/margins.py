"""Follows limits and targets along each accepted step, and reduces them to margins.

A step is covered in stretches of five samples. A stretch is halved while its samples do not lie on a smooth
curve, or while interval arithmetic cannot rule out a breach that they all miss.
"""

from math import inf

from simulators.twin.solver.job import (
    BACK_S,
    END,
    END_RATE,
    FAR,
    LEFT_S,
    MARGINS,
    OUTSIDE_S,
    PEAK,
    PEAK_S,
    SAMPLES,
    START,
)
from simulators.twin.solver.lanes import (
    Lanes,
    Mask,
    Record,
    Rows,
    after,
    call,
    compiled,
    every,
    floats_at,
    ints_at,
    larger,
    smaller,
    some,
    where,
)
from simulators.twin.solver.quartic import (
    Five,
    best_sample,
    crossing,
    fit,
    fourth_difference,
    highest,
    summit,
)
from simulators.twin.solver.space import SPLITS, STEPS, Space

# The shortest stretch, as a share of the time ahead. It grows for a member that has needed very many.
_FINEST = 1e-7
_HIDDEN_PEAK = 1.5  # intervals overstate, so ruling out less than this would take many more halvings
_ROUGHNESS = 100.0  # tolerances; the quartic through the samples is far closer than their fourth difference


@compiled
def mark_present(job: Record, w: Space, now_s: Lanes, chosen: Mask, is_start: bool) -> None:
    """Take in the present instant: the start, or a jump of an input or of a delayed signal."""
    goals = job.sides + job.targets
    call(job.goals, w.given, w.y, after(w.samples, goals))
    for goal in range(goals):
        w.samples[goal] = where(chosen, w.samples[goals + goal], w.samples[goal])
    for side in range(job.sides):
        m, excess = after(w.margins, MARGINS * side), w.samples[side]
        if is_start:
            m[START], m[PEAK], m[PEAK_S] = excess, excess, every(0.0)
            m[LEFT_S], m[BACK_S] = every(inf), every(0.0)
        counts = chosen & (now_s < floats_at(job.horizons_s)[side])
        higher, outside = counts & (excess > m[PEAK]), counts & (excess > 0.0)
        m[PEAK], m[PEAK_S] = where(higher, excess, m[PEAK]), where(higher, now_s, m[PEAK_S])
        m[LEFT_S] = where(outside, smaller(m[LEFT_S], now_s), m[LEFT_S])
        m[BACK_S] = where(outside, inf, where(counts, smaller(m[BACK_S], now_s), m[BACK_S]))
        w.pace[STEPS] = where(counts & ~(excess < FAR), inf, w.pace[STEPS])


@compiled
def mark_horizon(job: Record, w: Space, now_s: float) -> None:
    call(job.headings, w.given, w.y, w.scratch)
    for side in range(job.sides):
        if floats_at(job.horizons_s)[side] == now_s:
            m = after(w.margins, MARGINS * side)
            m[END], m[END_RATE] = w.samples[side], w.scratch[side]


@compiled
def _five(samples: Rows, goal: int, goals: int) -> Five:
    g = after(samples, goal)
    return g[0], g[goals], g[2 * goals], g[3 * goals], g[4 * goals]


@compiled
def _interpolate(w: Space, i: int, j: int, at: Lanes) -> Lanes:
    """State `i`, the `j`th of those watched, at this share of the step."""
    bend = w.curvature[3 * j] + at * (w.curvature[3 * j + 1] + (1.0 - at) * w.curvature[3 * j + 2])
    return w.y[i] + at * ((w.new[i] - w.y[i]) + (1.0 - at) * bend)


@compiled
def probe_at(job: Record, w: Space, at: float) -> None:
    """The watched states at this share of the step, into the first probe."""
    for j in range(job.watched):
        i = ints_at(job.watched_states)[j]
        w.probes[i] = _interpolate(w, i, j, at)


@compiled
def _probe_step(job: Record, w: Space) -> None:
    n = job.states
    for j in range(job.watched):
        i = ints_at(job.watched_states)[j]
        inner = _interpolate(w, i, j, 0.25), _interpolate(w, i, j, 0.5), _interpolate(w, i, j, 0.75)
        w.probes[n + i], w.probes[2 * n + i], w.probes[3 * n + i] = inner
        w.probes[i], w.probes[4 * n + i] = w.y[i], w.new[i]


@compiled
def _probe_stretch(job: Record, w: Space, begin: Lanes, width: Lanes) -> None:
    for j in range(job.watched):
        i = ints_at(job.watched_states)[j]
        for k in range(SAMPLES):
            w.probes[k * job.states + i] = _interpolate(w, i, j, begin + width * (0.25 * k))


@compiled
def _side_resolved(g: Five, ceiling: Lanes, peak: Lanes, size: float, tolerance: float) -> Mask:
    top = highest(g)
    # Far from both the bound and the peak so far, a rough picture is enough.
    clearance = larger(-top, -highest((-g[0], -g[1], -g[2], -g[3], -g[4])))
    room = larger(smaller(clearance, peak - top), 0.0)
    smooth = abs(fourth_difference(g)) <= _ROUGHNESS * tolerance * (size + abs(top)) + 0.1 * room
    # Inside, no breach may hide between the samples. Outside, no much greater one may.
    allowed = where(top > 0.0, _HIDDEN_PEAK * larger(top, peak), 0.0) + 0.01 * tolerance * size
    is_plain = abs(ceiling - FAR) <= 0.0
    return is_plain | (smooth & (ceiling <= allowed))


@compiled
def _resolved(job: Record, w: Space, width_s: Lanes, until_s: float) -> Mask:
    goals, horizons_s = job.sides + job.targets, floats_at(job.horizons_s)
    fine = every(0.0) <= 0.0
    if job.ceilings:
        call(job.ceilings, w.given, w.probes, w.scratch)
        for side in range(job.sides):
            if horizons_s[side] >= until_s:
                g, peak = _five(w.samples, side, goals), w.margins[MARGINS * side + PEAK]
                size = floats_at(job.side_sizes)[side]
                resolved = _side_resolved(g, w.scratch[side], peak, size, job.tolerance)
                if job.is_rough:
                    resolved = resolved | (larger(highest(g), peak) > 0.0)
                fine = fine & resolved
    if horizons_s[job.sides] >= until_s:
        for target in range(job.sides, goals):
            g = _five(w.samples, target, goals)
            fine = fine & (abs(fourth_difference(g)) * width_s <= 0.01 * horizons_s[job.sides] * (1.0 + g[2]))
    return fine


@compiled
def _share_outside(a: Lanes, b: Lanes) -> Lanes:
    """Of the straight line between two samples."""
    return (larger(a, 0.0) + larger(b, 0.0)) / larger(abs(a) + abs(b), 1e-300)


@compiled
def _count_outside(m: Rows, g: Five, width_s: Lanes, chosen: Mask) -> None:
    crosses = chosen & (smaller(smaller(smaller(g[0], g[1]), smaller(g[3], g[4])), g[2]) <= 0.0)
    if some(crosses):
        early = _share_outside(g[0], g[1]) + _share_outside(g[1], g[2])
        late = _share_outside(g[2], g[3]) + _share_outside(g[3], g[4])
        width_s = where(crosses, 0.25 * width_s * (early + late), width_s)
    m[OUTSIDE_S] += where(chosen, width_s, 0.0)


@compiled
def _record_side(
    m: Rows, g: Five, ceiling: Lanes, begin_s: Lanes, width_s: Lanes, taken: Mask, smooth: Mask
) -> None:
    top = highest(g)
    if some(taken & (top > 0.0)):
        _count_outside(m, g, width_s, taken & (top > 0.0))
    bend = larger(larger(2.0 * g[1] - g[0] - g[2], 2.0 * g[3] - g[2] - g[4]), 2.0 * g[2] - g[1] - g[3])
    reach = top + larger(bend, 0.0) + abs(fourth_difference(g))  # the curve stays under this
    stays_out = smaller(g[0], g[4]) > 0.0  # then it has left already, and is not back for good
    matters = taken & (reach > where(stays_out, m[PEAK], smaller(m[PEAK], 0.0)))
    if not some(matters):
        return
    top_at = best_sample(g)
    # A curve that climbs or falls by more than it bends has its top at an end.
    may_turn = (smaller(abs(g[1] - g[0]), abs(g[4] - g[3])) < reach - top) | (abs(top_at) < 2.0)
    may_turn = may_turn & matters & smooth & ((reach > m[PEAK]) | (top <= 0.0))
    if some(may_turn):
        at, value = summit(fit(g), top_at)
        value = smaller(ceiling, value)  # a quartic overshoots a kink
        higher = may_turn & (value > top)
        top_at, top = where(higher, at, top_at), where(higher, value, top)
    middle_s, sample_s = begin_s + 0.5 * width_s, 0.25 * width_s
    higher, outside = matters & (top > m[PEAK]), matters & (top > 0.0)
    m[PEAK] = where(higher, top, m[PEAK])
    m[PEAK_S] = where(higher, middle_s + sample_s * top_at, m[PEAK_S])
    leaves, returns = outside & (m[LEFT_S] >= inf), outside & (g[4] <= 0.0)
    if some(leaves):
        m[LEFT_S] = where(leaves, middle_s + sample_s * crossing(g, top_at, -2.0), m[LEFT_S])
    m[BACK_S] = where(outside, inf, m[BACK_S])
    if some(returns):
        m[BACK_S] = where(returns, middle_s + sample_s * crossing(g, top_at, 2.0), m[BACK_S])


@compiled
def _record(
    job: Record, w: Space, begin_s: Lanes, width_s: Lanes, until_s: float, taken: Mask, smooth: Mask
) -> None:
    goals, horizons_s = job.sides + job.targets, floats_at(job.horizons_s)
    for goal in range(goals):
        g = _five(w.samples, goal, goals)
        w.samples[goal] = where(taken, g[4], g[0])
        if horizons_s[min(goal, job.sides)] < until_s:
            continue
        if goal < job.sides:
            known = (g[1] + g[2]) + (g[3] + g[4]) < inf
            w.pace[STEPS] = where(taken & ~known, inf, w.pace[STEPS])
            ceiling = w.scratch[goal] if job.ceilings else every(inf)
            _record_side(after(w.margins, MARGINS * goal), g, ceiling, begin_s, width_s, taken, smooth)
        else:
            mean = (7.0 * (g[0] + g[4]) + 32.0 * (g[1] + g[3]) + 12.0 * g[2]) * (1 / 90)  # Boole's rule
            share = width_s * (1.0 / horizons_s[job.sides])
            w.margins[(MARGINS - 1) * job.sides + goal] += where(taken, mean * share, 0.0)


@compiled
def _follow_stretch(
    job: Record, w: Space, begin_s: Lanes, width_s: Lanes, until_s: float, pending: Mask
) -> Mask:
    """For whom the probes were enough. The first sample's goals are the last stretch's."""
    for k in range(1, SAMPLES):
        call(
            job.goals,
            w.given,
            after(w.probes, k * job.states),
            after(w.samples, k * (job.sides + job.targets)),
        )
    smooth, taken = _resolved(job, w, width_s, until_s), pending
    if some(pending & ~smooth):
        splits = w.pace[SPLITS]
        taken = pending & (smooth | (width_s <= until_s * _FINEST * (1.0 + 1e-4 * splits * splits)))
        w.pace[SPLITS] = where(pending & ~taken, splits + 1.0, splits)
    _record(job, w, begin_s, width_s, until_s, taken, smooth)
    return taken


@compiled
def follow_step(job: Record, w: Space, begin_s: Lanes, step_s: Lanes, until_s: float, pending: Mask) -> None:
    _probe_step(job, w)
    pending = pending & ~_follow_stretch(job, w, begin_s, step_s, until_s, pending)
    done, width = every(0.0), every(0.5)
    while some(pending):
        is_last = width >= 1.0 - done
        width = smaller(width, 1.0 - done)
        _probe_stretch(job, w, done, width)
        taken = _follow_stretch(job, w, begin_s + done * step_s, width * step_s, until_s, pending)
        done, width = where(taken, done + width, done), width * where(taken, 2.0, 0.5)
        pending = pending & ~(taken & is_last) & (w.pace[STEPS] < inf)
