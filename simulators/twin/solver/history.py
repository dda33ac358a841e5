"""The past of one delay's source, for one member: a quartic piece for each step, with jumps kept as jumps.

The first piece is constant and reaches back for ever. One more starting time marks the end of the last.
When there is no room, the two neighbours that differ least from one quartic are joined, keeping their area.
"""

from math import inf

from simulators.twin.solver.job import AGES, HISTORY_HEADER, NODES, PIECE_FIELDS, PIECES_IN_WORK
from simulators.twin.solver.lanes import Numbers, after, compiled
from simulators.twin.solver.quartic import Five, fit, value_at

# The header. The size is the largest that the source has been. The next three hold at the step's start.
# Then: 1 if the signal has lately kept a steady distance behind its source, and the steps to take before the
# last piece may be extended again.
COUNT, CURSOR, SIZE, SOURCE, DELAY_S, DELAY_RATE, IS_STEADY, WAIT = range(HISTORY_HEADER)
FOR_EVER_S = -1e30
_NEGLIGIBLE = 1e-8  # of the size


@compiled
def piece(past: Numbers, i: int) -> Numbers:
    return after(past, HISTORY_HEADER + PIECE_FIELDS * i)


@compiled
def begins_s(past: Numbers, i: int) -> float:
    time_s: float = piece(past, i)[0]
    return time_s


@compiled
def find(past: Numbers, time_s: float) -> int:
    """The piece that holds a time. The last one holds the future too."""
    last = int(past[COUNT]) - 1
    i = min(int(past[CURSOR]), last)
    while i < last and begins_s(past, i + 1) <= time_s:
        i += 1
    while i > 0 and begins_s(past, i) > time_s:
        i -= 1
    past[CURSOR] = i
    return i


@compiled
def value(past: Numbers, i: int, time_s: float) -> float:
    p = piece(past, i)
    position = 4.0 * (time_s - p[0]) / (p[PIECE_FIELDS] - p[0]) - 2.0
    found: float = value_at((p[1], p[2], p[3], p[4], p[5]), position) if i else p[1]
    return found


@compiled
def value_near(past: Numbers, time_s: float, side_s: float) -> float:
    """At a jump, the value on the side that the small time `side_s` points to."""
    return value(past, find(past, time_s + side_s), time_s)


@compiled
def samples(past: Numbers, first: int, last: int, begin_s: float, end_s: float) -> Five:
    """Five even samples of a stretch that begins and ends in these pieces."""
    quarter_s = 0.25 * (end_s - begin_s)
    return (
        value(past, first, begin_s),
        value_near(past, begin_s + quarter_s, 0.0),
        value_near(past, begin_s + 2.0 * quarter_s, 0.0),
        value_near(past, end_s - quarter_s, 0.0),
        value(past, last, end_s),
    )


@compiled
def misfit(past: Numbers, i: int, c: Five, begin_s: float, end_s: float) -> float:
    """How far a piece is from a quartic over a stretch, where the two overlap."""
    from_s = max(begins_s(past, i), begin_s)
    until_s = end_s if i + 1 == past[COUNT] else min(begins_s(past, i + 1), end_s)
    worst, scale = 0.0, 4.0 / (end_s - begin_s)
    for share in (0.0, 0.4, 1.0):
        time_s = from_s + share * (until_s - from_s)
        worst = max(worst, abs(value(past, i, time_s) - value_at(c, (time_s - begin_s) * scale - 2.0)))
    return worst


@compiled
def _set(past: Numbers, i: int, c: Five) -> None:
    p = piece(past, i)
    p[1], p[2], p[3], p[4], p[5] = c


@compiled
def _remove(past: Numbers, i: int, count: int) -> None:
    p = piece(past, i)
    for k in range(PIECE_FIELDS * (int(past[COUNT]) - i - count) + 1):
        p[k] = p[k + PIECE_FIELDS * count]
    past[COUNT] -= count


@compiled
def _mean(c: Five) -> float:
    mean: float = c[0] + c[2] * (4 / 3) + c[4] * (16 / 5)
    return mean


@compiled
def _joined(past: Numbers, i: int) -> tuple[Five, float]:
    """One quartic for a piece and the next, and about the integral of its squared error."""
    a, b, end_s = piece(past, i), piece(past, i + 1), begins_s(past, i + 2)
    first_s, second_s = b[0] - a[0], end_s - b[0]
    c = fit(samples(past, i, i + 1, a[0], end_s))
    area = first_s * _mean((a[1], a[2], a[3], a[4], a[5])) + second_s * _mean((b[1], b[2], b[3], b[4], b[5]))
    c = (c[0] + (area / (end_s - a[0]) - _mean(c)), c[1], c[2], c[3], c[4])
    early, late = misfit(past, i, c, a[0], end_s), misfit(past, i + 1, c, a[0], end_s)
    return c, early * early * first_s + late * late * second_s


@compiled
def thin(past: Numbers, most: int) -> None:
    """What has left the delay counts for less and less: it is read again only if the delay grows."""
    now_s, delay_s = begins_s(past, int(past[COUNT])), max(past[DELAY_S], 1e-9)
    negligible = _NEGLIGIBLE * _NEGLIGIBLE * past[SIZE] * past[SIZE] * delay_s
    while past[COUNT] > most:
        best, least = 1, inf
        for i in range(1, int(past[COUNT]) - 1):
            recency = min(1.5 * delay_s / (now_s - begins_s(past, i + 2) + 1e-30), 1.0)
            recency *= recency
            recency *= recency
            cost = _joined(past, i)[1] * recency * recency
            if cost < least:
                best, least = i, cost
            if least <= negligible:
                break
        _set(past, best, _joined(past, best)[0])
        _remove(past, best + 1, 1)


@compiled
def append(past: Numbers, end_s: float, g: Five, may_forget: bool) -> None:
    count = int(past[COUNT])
    if not end_s > begins_s(past, count):
        return
    _set(past, count, fit(g))
    piece(past, count + 1)[0], past[COUNT] = end_s, count + 1
    if may_forget and count >= 16:
        gone = find(past, end_s - 1.001 * past[DELAY_S]) - 1
        if 2 * gone >= count or (gone > 0 and count >= PIECES_IN_WORK):
            _remove(past, 1, gone)
    if past[COUNT] > PIECES_IN_WORK:
        thin(past, PIECES_IN_WORK)


@compiled
def _split(past: Numbers, i: int, time_s: float) -> None:
    begin_s, end_s, p = begins_s(past, i), begins_s(past, i + 1), piece(past, i)
    early, late = fit(samples(past, i, i, begin_s, time_s)), fit(samples(past, i, i, time_s, end_s))
    for k in range(PIECE_FIELDS * (int(past[COUNT]) - i), -1, -1):
        p[k + PIECE_FIELDS] = p[k]
    past[COUNT] += 1
    p[PIECE_FIELDS] = time_s
    _set(past, i, early)
    _set(past, i + 1, late)


@compiled
def _between(changes: Numbers, stride: int, age: float) -> float:
    """Straight lines between the changes at the `AGES`, and level beyond them."""
    found: float = changes[0]
    for k in range(1, NODES):
        share = min(max((age - AGES[k - 1]) / (AGES[k] - AGES[k - 1]), 0.0), 1.0)
        found += share * (changes[stride * k] - changes[stride * (k - 1)])
    return found


@compiled
def correct(past: Numbers, changes: Numbers, stride: int, delay_s: float) -> None:
    """Add what a filter or a draw has done to the hidden states since the history was stored, at time 0."""
    for k in range(NODES - 1, -1, -1):
        time_s = -AGES[k] * delay_s
        i = find(past, time_s)
        begin_s, end_s = begins_s(past, i), begins_s(past, i + 1)
        if end_s - begin_s > delay_s / NODES and min(time_s - begin_s, end_s - time_s) > 1e-9 * delay_s:
            _split(past, i, time_s)
    piece(past, 0)[1] += changes[stride * (NODES - 1)]
    for i in range(1, int(past[COUNT])):
        p = piece(past, i)
        age, quarter = -p[0] / delay_s, 0.25 * (p[PIECE_FIELDS] - p[0]) / delay_s
        c = fit(
            (
                _between(changes, stride, age),
                _between(changes, stride, age - quarter),
                _between(changes, stride, age - 2.0 * quarter),
                _between(changes, stride, age - 3.0 * quarter),
                _between(changes, stride, age - 4.0 * quarter),
            )
        )
        for k in range(5):
            p[k + 1] += c[k]
