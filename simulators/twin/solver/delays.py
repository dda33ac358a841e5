"""Delayed signals along a step.

Over one step each is a quartic in the clock, fitted to the history. A step is cut short at a piece's end
where one quartic will not do, so it never spans a jump. A step longer than the delay extends the last piece.
In a loop that would keep steps near the delay's length, so once the plant is nearly steady the signal follows
its source at a fixed distance instead. What a step assumed is checked afterwards.
"""

from math import inf

from simulators.twin.solver.history import (
    COUNT,
    DELAY_RATE,
    DELAY_S,
    IS_STEADY,
    SIZE,
    SOURCE,
    WAIT,
    append,
    begins_s,
    find,
    misfit,
    samples,
    value_near,
)
from simulators.twin.solver.job import (
    BASE,
    DELAY_ROWS,
    FOLLOWS,
    HISTORY_FLOATS,
    LANES,
    SAMPLES,
    SOURCE_SAMPLES,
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
    ints_at,
    lanes_of,
    where,
)
from simulators.twin.solver.margins import probe_at
from simulators.twin.solver.quartic import Five, fit, slope, value_at
from simulators.twin.solver.space import CHOSEN, LENGTH_S, NOW_S, RESULT, STEPS, Space

_SLACK = 10.0  # tolerances: a delayed signal's error is its worst in the step, and reaches states as a mean
_STEADY = 4.0  # tolerances
_EXTENDED = 1.0  # tolerances: for extending a piece, which is otherwise the largest error in a loop
# A loop can feed on the error of extending a piece, and so never settle. If an extension fails on a step of
# only a few delays, the next few steps are each no longer than the delay.
_FEW_DELAYS, _STEPS_TO_WAIT = 6.0, 12.0
_JUMP = 0.01  # of the source's size
_SAMPLED_AT = (0.0, 0.25, 0.5, 0.75, 1.0, 0.1)


@compiled
def past_of(w: Space, delay: int, lane: int) -> Numbers:
    return after(lanes_of(w.histories, 0), (delay * LANES + lane) * HISTORY_FLOATS)


@compiled
def rows_of(job: Record, w: Space, delay: int, lane: int) -> Numbers:
    """The delay's `given` rows, `LANES` apart."""
    return after(lanes_of(w.given, job.delay_row + DELAY_ROWS * delay), lane)


@compiled
def _choose(w: Space, chosen: Mask) -> Numbers:
    w.pace[CHOSEN] = where(chosen & (w.pace[STEPS] < inf), 1.0, 0.0)
    return lanes_of(w.pace, CHOSEN)


@compiled
def rounding(past: Numbers, now_s: float) -> float:
    rounding_s: float = 1e-11 * (now_s + abs(past[DELAY_S]))
    return rounding_s


@compiled
def _is_shortest(past: Numbers, length_s: float, final_s: float) -> bool:
    """A jump of the source is located this closely, and no step is refused for it any more."""
    return bool(length_s <= max(min(1e-6 * final_s, 1e-4 * past[DELAY_S]), 1e-10 * final_s))


@compiled
def move_signals(job: Record, w: Space, chosen: Mask) -> None:
    """To the clock's time. Their slopes there are kept for the limits' headings."""
    for delay in range(job.delays):
        rows = after(w.given, job.delay_row + DELAY_ROWS * delay)
        c, clock = (rows[0], rows[1], rows[2], rows[3], rows[4]), w.y[job.declared]
        rows[0], rows[1] = where(chosen, value_at(c, clock), c[0]), where(chosen, slope(c, clock), c[1])


@compiled
def read_signals(job: Record, w: Space, now_s: Lanes, chosen: Mask) -> Mask:
    """Their values just after now. Gives the members for which one has jumped."""
    w.pace[NOW_S], w.pace[RESULT] = now_s, every(0.0)
    is_chosen = _choose(w, chosen)
    for _ in range(job.delay_depth):
        call(job.sources, w.given, w.y, w.sources)
        for delay in range(job.delays):
            for lane in range(LANES):
                if is_chosen[lane]:
                    past, rows = past_of(w, delay, lane), rows_of(job, w, delay, lane)
                    past[SOURCE] = lanes_of(w.sources, delay)[lane]
                    past[DELAY_S] = lanes_of(w.sources, job.delays + delay)[lane]
                    past[SIZE], at_s = max(past[SIZE], abs(past[SOURCE])), lanes_of(w.pace, NOW_S)[lane]
                    signal = value_near(past, at_s - max(past[DELAY_S], 0.0), rounding(past, at_s))
                    if abs(signal - rows[0]) > _JUMP * past[SIZE]:
                        lanes_of(w.pace, RESULT)[lane] = 1.0
                    rows[0] = signal
    return w.pace[RESULT] > 0.0


@compiled
def _goes_on(past: Numbers, now_s: float, allowed: float) -> bool:
    """Whether the source has not jumped just now."""
    return bool(abs(value_near(past, now_s, 0.0) - past[SOURCE]) <= allowed)


@compiled
def _fit_one(past: Numbers, now_s: float, step_s: float, allowed: float) -> tuple[Five, float]:
    """The signal's quartic over the step, and the step, which is shortened as far as that needs."""
    begin_s, speed, rounding_s = now_s - past[DELAY_S], 1.0 - past[DELAY_RATE], rounding(past, now_s)
    newest, end_s = int(past[COUNT]) - 1, begin_s + speed * step_s
    first = find(past, begin_s + rounding_s)
    if end_s > now_s:
        extends = past[WAIT] <= 0.0 and _goes_on(past, now_s, allowed)
        furthest_s = now_s + (2.0 * (now_s - begins_s(past, newest)) if extends else 0.0)
        end_s = min(end_s, max(furthest_s, begin_s + max(1e3 * rounding_s, 1e-12)))
    while True:
        last = find(past, end_s - rounding_s)
        c = fit(samples(past, first, last, begin_s, end_s))
        fits = True
        for i in range(first, last + 1 if last > first else first):
            fits = fits and not misfit(past, i, c, begin_s, end_s) > allowed
        if fits:
            return c, (end_s - begin_s) / speed if end_s < begin_s + speed * step_s else step_s
        end_s = begins_s(past, (first + last + 1) // 2)


@compiled
def fit_step(job: Record, w: Space, now_s: Lanes, step_s: Lanes, active: Mask) -> Lanes:
    """Sets the signals' coefficients, and gives the step for which they hold."""
    w.pace[NOW_S], w.pace[LENGTH_S] = now_s, step_s
    is_chosen, lengths_s = _choose(w, active), lanes_of(w.pace, LENGTH_S)
    for delay in range(job.delays):
        for lane in range(LANES):
            past, rows = past_of(w, delay, lane), rows_of(job, w, delay, lane)
            if is_chosen[lane] and past[DELAY_S] > 0.0 and lengths_s[lane] > 0.0:
                allowed = _SLACK * job.tolerance * past[SIZE]
                at_s, c = lanes_of(w.pace, NOW_S)[lane], (0.0, 0.0, 0.0, 0.0, 0.0)
                follows = (
                    past[IS_STEADY] and lengths_s[lane] > past[DELAY_S] and _goes_on(past, at_s, allowed)
                )
                rows[LANES * FOLLOWS], rows[LANES * BASE] = 1.0 if follows else 0.0, past[SOURCE]
                if not follows:
                    c, lengths_s[lane] = _fit_one(past, at_s, lengths_s[lane], allowed)
                per_s = 4.0 / lengths_s[lane]  # from a position of -2 to 2, to the clock
                rows[LANES] = slope(c, -2.0) * per_s
                rows[2 * LANES] = (c[2] - 6.0 * c[3] + 24.0 * c[4]) * per_s * per_s
                rows[3 * LANES] = (c[3] - 8.0 * c[4]) * per_s * per_s * per_s
                rows[4 * LANES] = c[4] * per_s * per_s * per_s * per_s
    return w.pace[LENGTH_S]


@compiled
def _sampled(job: Record, w: Space, row: int, lane: int, first: float) -> Five:
    g, stride = after(lanes_of(w.sources, row), lane), 2 * job.delays * LANES
    return first, g[stride], g[2 * stride], g[3 * stride], g[4 * stride]


@compiled
def _check_signal(
    past: Numbers, rows: Numbers, g: Five, delays_s: Five, length_s: float, now_s: float, unit: float
) -> float:
    """The error of what a step took a signal to be, now that the source's samples `g` are known.

    Notes how the next step should go about it. `unit` is one tolerance of the source.
    """
    c, assumed = fit(g), (rows[0], rows[LANES], rows[2 * LANES], rows[3 * LANES], rows[4 * LANES])
    error, strays, rounding_s, follows = 0.0, 0.0, rounding(past, now_s), rows[LANES * FOLLOWS]
    for k in (2, 4):
        if not delays_s[k] > 0.0:
            continue
        clock = 0.25 * k * length_s
        since_s, allowed = clock - delays_s[k], _SLACK
        if since_s <= rounding_s:
            true = value_near(past, now_s + since_s, -rounding_s)
        else:
            true, allowed = value_at(c, 4.0 * since_s / length_s - 2.0), _SLACK if follows else _EXTENDED
        error = max(error, abs(true - value_at(assumed, clock) - follows * (g[k] - g[0])) / (allowed * unit))
        strays = max(strays, abs(true - rows[0] - (g[k] - g[0])))
    change = (delays_s[4] - delays_s[0]) / length_s
    past[DELAY_RATE] = change if abs(change) < inf else 0.0
    if length_s + rounding_s >= delays_s[0] and strays <= _STEADY * unit:
        past[IS_STEADY] = 1.0
    if error > 1.0 and delays_s[0] < length_s < _FEW_DELAYS * delays_s[0]:
        past[WAIT] = _STEPS_TO_WAIT
    return error


@compiled
def step_error(job: Record, w: Space, final_s: float, active: Mask) -> Lanes:
    """Squared and relative: of the source's quartic, and of what the step took the signal to be."""
    for k in range(1, SOURCE_SAMPLES):
        probe_at(job, w, _SAMPLED_AT[k])
        call(job.sources, w.given, w.probes, after(w.sources, 2 * job.delays * k))
    w.pace[RESULT] = every(0.0)
    is_chosen, errors = _choose(w, active), lanes_of(w.pace, RESULT)
    for delay in range(job.delays):
        extra = lanes_of(w.sources, 2 * job.delays * SAMPLES + delay)
        for lane in range(LANES):
            if not is_chosen[lane]:
                continue
            past, rows = past_of(w, delay, lane), rows_of(job, w, delay, lane)
            now_s, length_s = lanes_of(w.pace, NOW_S)[lane], lanes_of(w.pace, LENGTH_S)[lane]
            g = _sampled(job, w, delay, lane, past[SOURCE])
            unit, past[IS_STEADY] = job.tolerance * max(past[SIZE], abs(g[4])), 0.0
            error = abs(value_at(fit(g), 4.0 * _SAMPLED_AT[SAMPLES] - 2.0) - extra[lane]) / (_SLACK * unit)
            if length_s + rounding(past, now_s) >= past[DELAY_S] or not ints_at(job.fixed_delays)[delay]:
                delays_s = _sampled(job, w, job.delays + delay, lane, past[DELAY_S])
                error = max(error, _check_signal(past, rows, g, delays_s, length_s, now_s, unit))
            if not _is_shortest(past, length_s, final_s):
                errors[lane] = max(errors[lane], error * job.tolerance)
    return w.pace[RESULT] * w.pace[RESULT]


@compiled
def record_step(job: Record, w: Space, final_s: float, taken: Mask) -> None:
    is_chosen = _choose(w, taken)
    for delay in range(job.delays):
        may_forget = ints_at(job.fixed_delays)[delay] != 0 and not job.has_history
        for lane in range(LANES):
            if is_chosen[lane]:
                past, length_s = past_of(w, delay, lane), lanes_of(w.pace, LENGTH_S)[lane]
                g = _sampled(job, w, delay, lane, past[SOURCE])
                rows = rows_of(job, w, delay, lane)
                rows[LANES] += rows[LANES * FOLLOWS] * (g[4] - g[0]) / length_s
                rows[LANES * FOLLOWS], past[WAIT] = 0.0, past[WAIT] - 1.0
                if _is_shortest(
                    past, length_s, final_s
                ):  # it may hold a jump, which a quartic would overshoot
                    middle = 0.5 * (g[0] + g[4])
                    g = (g[0], 0.5 * (g[0] + middle), middle, 0.5 * (middle + g[4]), g[4])
                append(past, lanes_of(w.pace, NOW_S)[lane] + length_s, g, may_forget)
