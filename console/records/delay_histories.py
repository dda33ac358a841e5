"""What is in transit in a model's delays, cut down to the detail that a snapshot needs.

Each delay's history is a run of quartic pieces over positions from -2 to 2; see `solver.history`.
"""

import numpy as np
from numpy.typing import NDArray

from simulators.twin.rollout import Floats
from simulators.twin.solver.job import HISTORY_ROWS, NODES, PIECE_FIELDS

# Binary digits kept of the range that the signal has covered, for each coefficient. An error in the level
# adds up over a long piece, so it keeps more.
BITS = np.array([17, 11, 12, 13, 14])
# What is older than this many delays is read only by a member whose delay is that much longer. It is
# kept as its mean over stretches in which it stayed within this share of the range.
OLD_AFTER, OLD_TOLERANCE = 2.0, 1 / 8

_FIRST_PIECE = 2 + NODES
_SAMPLES = np.vander(np.linspace(-2, 2, 5), increasing=True).T
_MEAN = np.array([1, 0, 4 / 3, 0, 16 / 5])


def rounded_history(history: Floats) -> Floats:
    if not history.size or history.size % HISTORY_ROWS or not np.isfinite(history).all():
        return history
    return np.concatenate([_rounded(rows) for rows in history.reshape(-1, HISTORY_ROWS)])


def _rounded(rows: Floats) -> Floats:
    count, delay_s = int(rows[0]), rows[1]
    if count < 3:
        return rows
    pieces = rows[_FIRST_PIECE:].reshape(-1, PIECE_FIELDS)[:count]
    values = pieces[:, 1:] @ _SAMPLES
    values[0] = pieces[0, 1]
    ends_s = np.append(pieces[1:, 0], 0.0)
    is_old = ends_s < -OLD_AFTER * delay_s
    pieces = _joined(pieces, values, ends_s, is_old)
    if (covered := np.ptp(values[~is_old])) > 0:
        powers = np.frexp(covered)[1] - BITS
        pieces[:, 1:] = np.ldexp(np.rint(np.ldexp(pieces[:, 1:], -powers)), powers) + 0.0
    times_s = pieces[:, 0].astype(np.float32)
    if (np.diff(times_s, append=0) > 0).all():  # or a very short piece would vanish
        pieces[1:, 0] = times_s[1:]
    result = np.zeros(HISTORY_ROWS)
    result[: _FIRST_PIECE + pieces.size] = (len(pieces), *rows[1:_FIRST_PIECE], *pieces.ravel())
    return result


def _joined(pieces: Floats, values: Floats, ends_s: Floats, is_old: NDArray[np.bool_]) -> Floats:
    """Runs of old pieces become one level each, with the same area. The first piece reaches back for ever."""
    tolerance, kept, first = OLD_TOLERANCE * np.ptp(values), [pieces[0]], 1
    while first < len(pieces):
        end = first
        while is_old[end] and np.ptp(values[first : end + 1]) <= tolerance:
            end += 1
        if end - first > 1:
            level = np.average(
                pieces[first:end, 1:] @ _MEAN, weights=ends_s[first:end] - pieces[first:end, 0]
            )
            kept.append(np.array([pieces[first, 0], level, 0, 0, 0, 0]))
        else:
            kept.append(pieces[first])
        first = max(end, first + 1)
    return np.array(kept)
