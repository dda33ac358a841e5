"""Delayed signals along a step.

Over one step each is a quartic in the clock, fitted to the history. A step is cut short at a piece's end
where one quartic will not do, so it never spans a jump. A step longer than the delay extends the last piece,
and what it assumed is checked afterwards, as is the course of a delay time that changes.
"""

from math import inf

from simulators.twin.solver.history import (
    COUNT,
    CURSOR,
    DELAY_RATE,
    DELAY_S,
    FOR_EVER_S,
    SIZE,
    SOURCE,
    append,
    begins_s,
    correct,
    find,
    misfit,
    piece,
    samples,
    thin,
    value_near,
)
from simulators.twin.solver.job import (
    AGES,
    DELAY_ROWS,
    HIDDEN,
    HISTORY_FLOATS,
    HISTORY_ROWS,
    LANES,
    NODES,
    PIECE_FIELDS,
    PIECES_KEPT,
    SECANT,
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
    lanes_of,
    where,
)
from simulators.twin.solver.margins import probe_at
from simulators.twin.solver.quartic import Five, fit, slope, value_at
from simulators.twin.solver.space import CHOSEN, LENGTH_S, NOW_S, RESULT, STEPS, Space

_SLACK = 10.0  # tolerances: a delayed signal's error is its worst in the step, and reaches states as a mean
_SHORTEST = 1e-6  # of the time ahead: a jump of the source is located this closely
_JUMP = 0.01  # of the source's size
_SECANT_REACH = 0.15  # of the delay, to each side
_SAMPLED_AT = (0.0, 0.25, 0.5, 0.75, 1.0, 0.1)


@compiled
def _past(w: Space, delay: int, lane: int) -> Numbers:
    return after(lanes_of(w.histories, 0), (delay * LANES + lane) * HISTORY_FLOATS)


@compiled
def _rows(job: Record, w: Space, delay: int, lane: int) -> Numbers:
    """The delay's `given` rows, `LANES` apart."""
    return after(lanes_of(w.given, job.delay_row + DELAY_ROWS * delay), lane)


@compiled
def _choose(w: Space, chosen: Mask) -> Numbers:
    w.pace[CHOSEN] = where(chosen & (w.pace[STEPS] < inf), 1.0, 0.0)
    return lanes_of(w.pace, CHOSEN)


@compiled
def _rounding_s(past: Numbers, now_s: float) -> float:
    rounding_s: float = 1e-11 * (now_s + abs(past[DELAY_S]))
    return rounding_s


@compiled
def _load_one(job: Record, w: Space, delay: int, lane: int, member: int, delay_s: float) -> None:
    past, hidden = _past(w, delay, lane), after(_rows(job, w, delay, lane), LANES * HIDDEN)
    states = after(floats_at(job.batch), (job.declared + NODES * delay) * job.members + member)
    stride = job.members if job.history_stride else 1
    stored = after(floats_at(job.history), HISTORY_ROWS * delay * stride + member * job.history_stride)
    count = int(stored[0]) if job.history and 1.0 <= stored[0] <= PIECES_KEPT else 0
    past[COUNT], past[CURSOR], past[DELAY_RATE] = max(count, 1), 0.0, 0.0
    past[SIZE], is_changed = floats_at(job.least_sizes)[job.declared + delay], False
    for k in range(PIECE_FIELDS * max(count, 1)):
        piece(past, 0)[k] = stored[stride * (2 + NODES + k)] if count else 0.0
    piece(past, 0)[0], piece(past, max(count, 1))[0] = FOR_EVER_S, 0.0
    for k in range(NODES):
        hidden[LANES * k] = states[k * job.members] - (stored[stride * (2 + k)] if count else 0.0)
        is_changed |= hidden[LANES * k] != 0.0
        past[SIZE] = max(past[SIZE], abs(states[k * job.members]))
    if is_changed:
        delay_s = stored[stride] if count else delay_s
        correct(past, hidden, LANES, delay_s if 1e-9 < delay_s < inf else 1e-9)
    for k in range(NODES):
        hidden[LANES * k] = states[k * job.members]


@compiled
def load(job: Record, w: Space, first: int, count: int) -> None:
    """Each member's histories, from its hidden states and whatever was stored with them."""
    for delay in range(job.delays):  # inner ones come first, and an outer one's time may read them
        if delay == 0 or job.delay_depth > 1:
            call(job.sources, w.given, w.y, w.sources)
        for lane in range(count):
            delay_s = lanes_of(w.sources, job.delays + delay)[lane]
            _load_one(job, w, delay, lane, first + lane, delay_s)
            past, rows, reach_s = _past(w, delay, lane), _rows(job, w, delay, lane), _SECANT_REACH * delay_s
            past[DELAY_S] = delay_s
            rows[0] = value_near(past, -max(delay_s, 0.0), _rounding_s(past, 0.0))
            if delay_s > 0.0:
                rise = value_near(past, reach_s - delay_s, 0.0) - value_near(past, -reach_s - delay_s, 0.0)
                rows[LANES * SECANT] = rise / (2.0 * reach_s)


@compiled
def store(job: Record, w: Space, now_s: float, count: int) -> None:
    """The hidden states, and the histories if the batch has them, into their rows of `scratch`."""
    call(job.sources, w.given, w.y, w.sources)
    variables = job.declared + NODES * job.delays + job.constants
    for delay in range(job.delays):
        for row in range(HISTORY_ROWS * job.has_history):
            w.scratch[variables + HISTORY_ROWS * delay + row] = every(0.0)
        for lane in range(count):
            past, hidden = (
                _past(w, delay, lane),
                after(lanes_of(w.scratch, job.declared + NODES * delay), lane),
            )
            past[DELAY_S] = delay_s = max(lanes_of(w.sources, job.delays + delay)[lane], 0.0)
            if job.has_history:
                thin(past, PIECES_KEPT)
            for k in range(NODES):
                hidden[LANES * k] = value_near(past, now_s - AGES[k] * delay_s, _rounding_s(past, now_s))
            if job.has_history:
                stored = after(lanes_of(w.scratch, variables + HISTORY_ROWS * delay), lane)
                stored[0], stored[LANES] = past[COUNT], delay_s
                for k in range(NODES):
                    stored[LANES * (2 + k)] = hidden[LANES * k]
                for k in range(PIECE_FIELDS * int(past[COUNT])):
                    stored[LANES * (2 + NODES + k)] = piece(past, 0)[k] - (0.0 if k % PIECE_FIELDS else now_s)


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
                    past, rows = _past(w, delay, lane), _rows(job, w, delay, lane)
                    past[SOURCE] = lanes_of(w.sources, delay)[lane]
                    past[DELAY_S] = lanes_of(w.sources, job.delays + delay)[lane]
                    past[SIZE], at_s = max(past[SIZE], abs(past[SOURCE])), lanes_of(w.pace, NOW_S)[lane]
                    signal = value_near(past, at_s - max(past[DELAY_S], 0.0), _rounding_s(past, at_s))
                    if abs(signal - rows[0]) > _JUMP * past[SIZE]:
                        lanes_of(w.pace, RESULT)[lane] = 1.0
                    rows[0] = signal
    return w.pace[RESULT] > 0.0


@compiled
def _fit_one(past: Numbers, now_s: float, step_s: float, allowed: float) -> tuple[Five, float]:
    """The signal's quartic over the step, and the step, which is shortened as far as that needs."""
    begin_s, speed, rounding_s = now_s - past[DELAY_S], 1.0 - past[DELAY_RATE], _rounding_s(past, now_s)
    newest, end_s = int(past[COUNT]) - 1, begin_s + speed * step_s
    first = find(past, begin_s + rounding_s)
    if end_s > now_s:
        goes_on = abs(value_near(past, now_s, 0.0) - past[SOURCE]) <= allowed
        furthest_s = now_s + (2.0 * (now_s - begins_s(past, newest)) if goes_on else 0.0)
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
            past, rows = _past(w, delay, lane), _rows(job, w, delay, lane)
            if is_chosen[lane] and past[DELAY_S] > 0.0 and lengths_s[lane] > 0.0:
                allowed = _SLACK * job.tolerance * past[SIZE]
                c, lengths_s[lane] = _fit_one(past, lanes_of(w.pace, NOW_S)[lane], lengths_s[lane], allowed)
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
def _roughness(job: Record, w: Space, delay: int, lane: int, c: Five) -> float:
    extra = lanes_of(w.sources, 10 * job.delays + delay)[lane]
    roughness: float = abs(value_at(c, 4.0 * _SAMPLED_AT[5] - 2.0) - extra)
    return roughness


@compiled
def step_error(job: Record, w: Space, step_s: Lanes, final_s: float, active: Mask) -> Lanes:
    """Squared and relative: of the source's quartic, and of what the step took the signal to be."""
    for k in range(1, len(_SAMPLED_AT)):
        probe_at(job, w, _SAMPLED_AT[k])
        call(job.sources, w.given, w.probes, after(w.sources, 2 * job.delays * k))
    w.pace[RESULT] = every(0.0)
    is_chosen, errors = _choose(w, active & (step_s > _SHORTEST * final_s)), lanes_of(w.pace, RESULT)
    for delay in range(job.delays):
        for lane in range(LANES):
            if not is_chosen[lane]:
                continue
            past, rows = _past(w, delay, lane), _rows(job, w, delay, lane)
            now_s, length_s = lanes_of(w.pace, NOW_S)[lane], lanes_of(w.pace, LENGTH_S)[lane]
            g = _sampled(job, w, delay, lane, past[SOURCE])
            c, delays_s = fit(g), _sampled(job, w, job.delays + delay, lane, past[DELAY_S])
            error = _roughness(job, w, delay, lane, c)
            if length_s > delays_s[0] or not ints_at(job.steady_delays)[delay]:
                assumed = (rows[0], rows[LANES], rows[2 * LANES], rows[3 * LANES], rows[4 * LANES])
                for k in (2, 4):
                    clock = 0.25 * k * length_s
                    since_s, rounding_s = clock - delays_s[k], _rounding_s(past, now_s)
                    true = value_at(c, 4.0 * since_s / length_s - 2.0)
                    if since_s <= rounding_s:
                        true = value_near(past, now_s + since_s, -rounding_s)
                    if delays_s[k] > 0.0:
                        error = max(error, abs(true - value_at(assumed, clock)))
                change = (delays_s[4] - delays_s[0]) / length_s
                past[DELAY_RATE] = change if abs(change) < inf else 0.0
            errors[lane] = max(errors[lane], error / (_SLACK * max(past[SIZE], abs(g[4]))))
    return w.pace[RESULT] * w.pace[RESULT]


@compiled
def record_step(job: Record, w: Space, final_s: float, taken: Mask) -> None:
    is_chosen = _choose(w, taken)
    for delay in range(job.delays):
        may_forget = ints_at(job.steady_delays)[delay] != 0 and not job.has_history
        for lane in range(LANES):
            if is_chosen[lane]:
                past, length_s = _past(w, delay, lane), lanes_of(w.pace, LENGTH_S)[lane]
                g = _sampled(job, w, delay, lane, past[SOURCE])
                if length_s <= _SHORTEST * final_s:  # it may hold a jump, which a quartic would overshoot
                    middle = 0.5 * (g[0] + g[4])
                    g = (g[0], 0.5 * (g[0] + middle), middle, 0.5 * (middle + g[4]), g[4])
                append(past, lanes_of(w.pace, NOW_S)[lane] + length_s, g, may_forget)
