"""Delays' histories, from a batch into working memory and back."""

from math import inf

from simulators.twin.solver.delays import past_of, rounding, rows_of
from simulators.twin.solver.history import (
    COUNT,
    CURSOR,
    DELAY_RATE,
    DELAY_S,
    FOR_EVER_S,
    IS_STEADY,
    SIZE,
    WAIT,
    correct,
    piece,
    thin,
    value_near,
)
from simulators.twin.solver.job import (
    AGES,
    HIDDEN,
    HISTORY_ROWS,
    LANES,
    NODES,
    PIECE_FIELDS,
    PIECES_KEPT,
    SECANT,
)
from simulators.twin.solver.lanes import (
    Record,
    after,
    call,
    compiled,
    every,
    floats_at,
    lanes_of,
)
from simulators.twin.solver.space import Space

_SECANT_REACH = 0.15  # of the delay, to each side


@compiled
def _load_one(job: Record, w: Space, delay: int, lane: int, member: int, delay_s: float) -> None:
    past, hidden = past_of(w, delay, lane), after(rows_of(job, w, delay, lane), LANES * HIDDEN)
    states = after(floats_at(job.batch), (job.declared + NODES * delay) * job.members + member)
    stride = job.members if job.history_stride else 1
    stored = after(floats_at(job.history), HISTORY_ROWS * delay * stride + member * job.history_stride)
    count = int(stored[0]) if job.history and 1.0 <= stored[0] <= PIECES_KEPT else 0
    past[CURSOR] = past[DELAY_RATE] = past[IS_STEADY] = past[WAIT] = 0.0
    past[COUNT] = max(count, 1)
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
def load_delays(job: Record, w: Space, first: int, count: int) -> None:
    """Each member's histories, from its hidden states and whatever was stored with them."""
    for delay in range(job.delays):  # inner ones come first, and an outer one's time may read them
        if delay == 0 or job.delay_depth > 1:
            call(job.sources, w.given, w.y, w.sources)
        for lane in range(count):
            delay_s = lanes_of(w.sources, job.delays + delay)[lane]
            _load_one(job, w, delay, lane, first + lane, delay_s)
            past, rows, reach_s = (
                past_of(w, delay, lane),
                rows_of(job, w, delay, lane),
                _SECANT_REACH * delay_s,
            )
            past[DELAY_S] = delay_s
            rows[0] = value_near(past, -max(delay_s, 0.0), rounding(past, 0.0))
            if delay_s > 0.0:
                rise = value_near(past, reach_s - delay_s, 0.0) - value_near(past, -reach_s - delay_s, 0.0)
                rows[LANES * SECANT] = rise / (2.0 * reach_s)


@compiled
def store_delays(job: Record, w: Space, now_s: float, count: int) -> None:
    """The hidden states, and the histories if the batch has them, into their rows of `scratch`."""
    call(job.sources, w.given, w.y, w.sources)
    variables = job.declared + NODES * job.delays + job.constants
    for delay in range(job.delays):
        for row in range(HISTORY_ROWS * job.has_history):
            w.scratch[variables + HISTORY_ROWS * delay + row] = every(0.0)
        for lane in range(count):
            past, hidden = (
                past_of(w, delay, lane),
                after(lanes_of(w.scratch, job.declared + NODES * delay), lane),
            )
            past[DELAY_S] = delay_s = max(lanes_of(w.sources, job.delays + delay)[lane], 0.0)
            if job.has_history:
                thin(past, PIECES_KEPT)
            for k in range(NODES):
                hidden[LANES * k] = value_near(past, now_s - AGES[k] * delay_s, rounding(past, now_s))
            if job.has_history:
                stored = after(lanes_of(w.scratch, variables + HISTORY_ROWS * delay), lane)
                stored[0], stored[LANES] = past[COUNT], delay_s
                for k in range(NODES):
                    stored[LANES * (2 + k)] = hidden[LANES * k]
                for k in range(PIECE_FIELDS * int(past[COUNT])):
                    stored[LANES * (2 + NODES + k)] = piece(past, 0)[k] - (0.0 if k % PIECE_FIELDS else now_s)
