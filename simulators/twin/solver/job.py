"""What Python hands to the kernel. A row holds one number for each of `LANES` members."""

import ctypes

LANES = 32
SAMPLES = 5  # along each stretch of a path, both ends included
FAR = 2.0**100  # stands for infinity in an excess, so that differences stay exact

# A side's rows in the margins, in the order of `Rollout`'s fields.
START, PEAK, PEAK_S, LEFT_S, BACK_S, END, END_RATE = range(7)
MARGINS = 7
# A line of the schedule: when the segment ends, whether its inputs are new, then the inputs.
UNTIL_S, IS_NEW, FIRST_INPUT = range(3)

_COUNTS = (
    "next_task",  # first, since threads take their tasks from it by address
    "plans",
    "members",
    "states",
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
    "max_steps",
    "threads",
    "memory_bytes",  # for each thread
)
# Addresses of compiled functions. If `function` is set, the job is only to apply it to each member.
_FUNCTIONS = ("function", "prepare", "rates", "jacobian", "goals", "headings", "ceilings")
_ARRAYS = (
    "batch",  # [variable, member]
    "schedule",  # [segment, line]
    "plan_starts",  # [plan, and one more]: its first segment
    "setting_values",
    "least_sizes",  # [state]: below this size, error is absolute
    "watched_states",  # those that limits and targets read
    "horizons_s",  # [side, and then one for the targets]
    "side_sizes",  # [side]
    "order",  # these five are `Factors`
    "starts",
    "diagonals",
    "columns",
    "steps",
    "out",  # [output, member] of a function, or [segment, state, member]; may be null
    "margins",  # [plan, row, member]: each side's rows, each target's miss, then failure; may be null
    "memory",  # [thread, byte]
    "desks",  # the first; may be null
)


class Job(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_int64) for name in _COUNTS + _FUNCTIONS + _ARRAYS),
        ("tolerance", ctypes.c_double),
    )


class Desk(ctypes.Structure):
    """Where one helper thread is given jobs."""

    _fields_ = tuple(
        (name, ctypes.c_int64)
        for name in (
            "is_held",  # by a thread that has a job to share
            "is_rung",  # and the helper has not yet woken
            "offered",  # a job that the helper has not yet taken
            "seat",  # which of that job's threads the helper is
            "bell",  # two locks
            "done",
            "acquire",  # and the functions that work them
            "release",
            "next",  # desk; may be null
        )
    )


IS_HELD, IS_RUNG, OFFERED = Desk.is_held.offset, Desk.is_rung.offset, Desk.offered.offset
# Given a job and no desk, the kernel does the job. Given only a desk, it serves there for ever.
Entry = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p)


def rows_needed(job: Job) -> int:
    """An upper bound on what `space.lay_out` takes, with a spare row for alignment."""
    given = job.constants + job.inputs + job.settings + job.prepared
    per_goal = (SAMPLES + MARGINS + 1) * (job.sides + job.targets)
    return int(given + (17 + SAMPLES) * (job.states + 1) + job.entries + per_goal + job.outputs + 16)
