"""What moves a member from outside: written inputs, strokes, pulses, trends and drift.

A ramp changes at a steady slope until it reaches its end. Each member stops its step there, and at the end
of a pulse, so that no step spans a kink or a jump.
"""

from math import inf, nan, sqrt

from simulators.twin.solver.job import (
    DRIFT,
    FIRST_INPUT,
    HIGH,
    KEEP,
    LOW,
    NOISE_ROW,
    RAMP_FIELDS,
    ROW,
    SLOPE_ROW,
    TREND,
)
from simulators.twin.solver.lanes import (
    Lanes,
    Mask,
    Numbers,
    Record,
    after,
    call,
    compiled,
    every,
    floats_at,
    ints_at,
    larger,
    read,
    smaller,
    some,
    where,
)
from simulators.twin.solver.space import EVENT_S, Space

_JUST_AFTER = 1.0 + 1e-12  # an event that rounding puts just ahead has come


@compiled
def _ramp(job: Record, number: int) -> Numbers:
    return after(floats_at(job.ramps), RAMP_FIELDS * number)


@compiled
def _forced(job: Record, row: int, first: int, count: int, otherwise: float) -> Lanes:
    return read(job.forcing + 8 * (row * job.members + first), count) if job.forcing else every(otherwise)


@compiled
def begin_forcing(job: Record, w: Space, first: int, count: int) -> None:
    for i in range(job.inputs):
        w.given[job.constants + i] = _forced(job, i, first, count, nan)
        w.pulse_ends_s[i] = _forced(job, job.inputs + i, first, count, inf)
    for number in range(job.ramp_count):
        w.arrivals_s[number] = every(inf)
    for limit in range(job.limits):
        w.given[job.offset_row + limit] = _forced(
            job, 3 * job.inputs + job.ramp_count + limit, first, count, 0.0
        )


@compiled
def _aim(job: Record, w: Space, number: int, slope: Lanes, end: Lanes, now_s: float) -> None:
    """A value that is at its end already, or past it, stays where it is."""
    ramp = _ramp(job, number)
    takes_s = (end - w.given[int(ramp[ROW])]) / slope
    moves = (takes_s > 0.0) & (abs(slope) > 0.0)
    w.given[int(ramp[SLOPE_ROW])] = where(moves, slope, 0.0)
    w.ends[number], w.arrivals_s[number] = end, where(moves, now_s + takes_s, inf)


@compiled
def write_inputs(
    job: Record, w: Space, line: Numbers, now_s: float, is_present: bool, first: int, count: int
) -> None:
    """The present's line writes only what is under way already."""
    for i in range(job.followed):
        w.given[ints_at(job.followed_rows)[i]] = every(line[FIRST_INPUT + job.inputs + i])
    for i in range(job.inputs):
        value, row, number = line[FIRST_INPUT + i], job.constants + i, ints_at(job.input_ramps)[i]
        if value == KEEP:
            continue
        w.pulse_ends_s[i] = every(inf)
        if number < 0 or not job.forcing:
            w.given[row] = every(value)
        else:
            takes_s = _forced(
                job, 3 * job.inputs + number if is_present else 2 * job.inputs + i, first, count, 0.0
            )
            slope = (value - w.given[row]) / takes_s
            w.given[row] = where(abs(slope) < inf, w.given[row], value)
            _aim(job, w, number, slope, every(value), now_s)


@compiled
def begin_interval(job: Record, w: Space, interval: int, now_s: float, first: int, count: int) -> None:
    """Set the slopes of trends and random walks. A ramp whose `LOW` is NaN moves only when written."""
    for number in range(job.ramp_count):
        ramp = _ramp(job, number)
        low, high = ramp[LOW], ramp[HIGH]
        if not low <= high:
            continue
        slope = ramp[TREND] + _forced(job, 3 * job.inputs + number, first, count, 0.0)
        if interval >= job.intervals:
            slope = every(0.0)
        elif job.noise and ramp[DRIFT]:
            row = interval * job.noises + int(ramp[NOISE_ROW])
            slope += read(job.noise + 8 * (row * job.members + first), count) * (
                ramp[DRIFT] / sqrt(job.interval_s)
            )
        if number >= job.pushes:
            _aim(job, w, number, slope, where(slope > 0.0, high, low), now_s)
        elif job.noise:  # the equations may take a state past its bounds, but its drift may not
            state = w.y[int(ramp[ROW])]
            down, up = smaller(low - state, 0.0) / job.interval_s, larger(high - state, 0.0) / job.interval_s
            w.given[int(ramp[SLOPE_ROW])] = smaller(larger(slope, down), up)


@compiled
def move_ramps(job: Record, w: Space, now_s: Lanes, chosen: Mask) -> None:
    clock = w.y[job.declared]
    for number in range(job.pushes, job.ramp_count):
        row, slope_row = int(_ramp(job, number)[ROW]), int(_ramp(job, number)[SLOPE_ROW])
        arrived = chosen & (w.arrivals_s[number] <= now_s * _JUST_AFTER)
        moved = where(chosen, w.given[row] + w.given[slope_row] * clock, w.given[row])
        w.given[row] = where(arrived, w.ends[number], moved)
        w.given[slope_row] = where(arrived, 0.0, w.given[slope_row])
        w.arrivals_s[number] = where(arrived, inf, w.arrivals_s[number])


@compiled
def end_pulses(job: Record, w: Space, now_s: Lanes, chosen: Mask) -> Mask:
    """Those that are due. Gives the members that had one."""
    jumped = every(0.0) > 0.0
    if job.forcing:
        for i in range(job.inputs):
            due = chosen & (w.pulse_ends_s[i] <= now_s * _JUST_AFTER)
            w.given[job.constants + i] = where(due, 0.0, w.given[job.constants + i])
            w.pulse_ends_s[i], jumped = where(due, inf, w.pulse_ends_s[i]), jumped | due
        if some(jumped):
            call(job.prepare, w.given, w.y, after(w.blur, job.states))
    return jumped


@compiled
def next_event(job: Record, w: Space) -> None:
    soonest_s = every(inf)
    for number in range(job.pushes, job.ramp_count):
        soonest_s = smaller(w.arrivals_s[number], soonest_s)
    for i in range(job.inputs):
        soonest_s = smaller(w.pulse_ends_s[i], soonest_s)
    w.pace[EVENT_S] = soonest_s
