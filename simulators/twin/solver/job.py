"""What Python hands to the kernel. A row holds one number for each of `LANES` members."""

import ctypes
import math

LANES = 32
SAMPLES = 5  # along each stretch of a path, both ends included
FAR = 2.0**100  # stands for infinity in an excess, so that differences stay exact

# A side's rows in the margins, in the order of `Rollout`'s fields.
START, PEAK, PEAK_S, LEFT_S, BACK_S, END, END_RATE, OUTSIDE_S = range(8)
MARGINS = 8
# A line of the schedule: when the segment ends, whether its inputs are new, then the inputs.
UNTIL_S, IS_NEW, FIRST_INPUT = range(3)
KEEP = math.inf  # in place of an input that the line does not write
# A line of `ramps`. It gives the rows of the value and of its slope, then how it may move by itself.
ROW, SLOPE_ROW, NOISE_ROW, DRIFT, TREND, LOW, HIGH = range(7)
RAMP_FIELDS = 7

# A delay's hidden states are its source at these ages, as shares of the delay: Chebyshev's points.
AGES = tuple((1 - math.cos(math.pi * k / 8)) / 2 for k in range(1, 9))
NODES = len(AGES)
# Its `given` rows: the delayed signal's five coefficients in the clock; 1 if it also follows the source's
# change, and the source's value to count that from; its secant; then the hidden states.
FOLLOWS, BASE, SECANT, HIDDEN = range(5, 9)
DELAY_ROWS = HIDDEN + NODES
# Its history is a run of quartic pieces, each a starting time and five coefficients.
PIECE_FIELDS = 6
PIECES_KEPT, PIECES_IN_WORK = 64, 256
# In a batch: the number of pieces, the delay and hidden states when they were stored, then the pieces.
HISTORY_ROWS = 2 + NODES + PIECE_FIELDS * PIECES_KEPT
HISTORY_HEADER = 8
HISTORY_FLOATS = HISTORY_HEADER + PIECE_FIELDS * (PIECES_IN_WORK + 2)  # in working memory, for each lane
SOURCE_SAMPLES = SAMPLES + 1  # along a step; the last one tests the quartic through the others

_COUNTS = (
    "next_task",  # first, since threads take their tasks from it by address
    "plans",
    "members",
    "states",  # that the solver integrates: those declared, then the clock if there is one
    "declared",
    "constants",
    "inputs",
    "settings",
    "prepared",
    "entries",
    "sides",
    "targets",
    "watched",
    "outputs",
    "has_switches",
    "is_rough",  # then a side that a member is seen to be outside is followed only at the steps' samples
    "pushes",  # lines of `ramps` for drifting states; those for `given` rows follow
    "ramp_count",
    "followed",  # constants that each line writes, after its inputs
    "limits",
    "offset_row",  # the first limit's
    "noises",
    "intervals",  # over which trends and drift act
    "delays",
    "delay_depth",
    "delay_row",  # the first one's first
    "has_history",  # in the batch, and so in `out`
    "directions",  # if any, `function` is applied along each
    "direction_row",
    "max_steps",
    "threads",
    "memory_bytes",  # for each thread
)
# Addresses of compiled functions. `out` takes the results of `function`, or else the batch's rows.
_FUNCTIONS = ("function", "prepare", "rates", "jacobian", "goals", "headings", "ceilings", "sources")
_ARRAYS = (
    "batch",  # [variable, member]
    "schedule",  # [segment, line]
    "plan_starts",  # [plan, and one more]: its first segment
    # [row, member], or null: the inputs, their pulses' ends and their strokes' times; then each ramp's trend,
    # or the time left to a stroke under way; then each limit's offset.
    "forcing",
    "noise",  # [interval, noise, member], of unit variance; may be null
    "history",  # [row, member], or null
    "history_stride",  # 1, or 0 if all members share one column
    "ramps",  # [ramp, field]
    "input_ramps",  # [input]: its ramp, or -1
    "followed_rows",
    "fixed_delays",  # [delay]: whether its time cannot change
    "setting_values",
    "least_sizes",  # [state, then delay]: below this size, error is absolute
    "watched_states",  # those that limits and targets read
    "horizons_s",  # [side, and then one for the targets]
    "side_sizes",  # [side]
    "order",  # these five are `Factors`
    "starts",
    "diagonals",
    "columns",
    "steps",
    "out",  # [segment, output, member], or [member, output, direction]; may be null
    "margins",  # [plan, row, member]: each side's rows, each target's miss, then failure; may be null
    "course",  # [plan, side, interval, member]: the excess at each one's end; may be null
    "memory",  # [thread, byte]
    "slots",  # the first; may be null
)


class Job(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_int64) for name in _COUNTS + _FUNCTIONS + _ARRAYS),
        ("tolerance", ctypes.c_double),
        ("interval_s", ctypes.c_double),
        ("stiff_cost", ctypes.c_double),  # of a stiff step, against that of one with sparse factors
    )


class WorkerSlot(ctypes.Structure):
    """Where one helper thread is given jobs."""

    _fields_ = tuple(
        (name, ctypes.c_int64)
        for name in (
            "is_held",  # by a thread that has a job to share
            "is_signalled",  # and the helper has not yet woken
            "offered",  # a job that the helper has not yet taken
            "thread",  # which of that job's threads the helper is
            "wake",  # two locks
            "done",
            "acquire",  # and the functions that work them
            "release",
            "next",  # slot; may be null
        )
    )


IS_HELD, IS_SIGNALLED, OFFERED = (
    WorkerSlot.is_held.offset,
    WorkerSlot.is_signalled.offset,
    WorkerSlot.offered.offset,
)
# Given a job and no slot, the kernel does the job. Given only a slot, it serves there for ever.
Entry = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p)


def rows_needed(job: Job) -> int:
    """An upper bound on what `space.lay_out` takes, with a spare row for alignment."""
    given = job.constants + job.inputs + job.settings + job.prepared
    per_goal = (SAMPLES + MARGINS + 1) * (job.sides + job.targets)
    forced = 2 * job.ramp_count + job.inputs + job.delays * (2 * SOURCE_SAMPLES + HISTORY_FLOATS)
    return int(given + forced + (17 + SAMPLES) * (job.states + 1) + job.entries + per_goal + job.outputs + 24)
