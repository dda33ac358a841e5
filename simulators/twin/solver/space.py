"""One thread's working memory, for one block of members."""

from typing import NamedTuple

from simulators.twin.solver.job import LANES, MARGINS, SAMPLES, SOURCE_SAMPLES
from simulators.twin.solver.lanes import Record, Rows, after, compiled, rows_at

ROW_BYTES = 8 * LANES

# Rows of `Space.pace`.
STEP_S = 0  # the next step to try
STRAIN = 1  # how long stability, not accuracy, has been holding the explicit method back
STEPS = 2  # taken so far; infinite once the member has failed
REFUSALS = 3  # refused steps, and a tenth of the others, since switches were last softened
SPLITS = 4  # stretches that were halved to follow a limit
IDEAL_S = 5  # the step that would just have met the tolerance, last time
EVENT_S = 6  # when a ramp or a pulse next ends
DONE_S = 7  # of the stretch being stepped through
LONGEST_S = 8  # that the next step may be
# These carry values to and from the code for delays, which takes one lane at a time.
NOW_S, CHOSEN, LENGTH_S, RESULT = range(9, 13)
_PACE_ROWS = 13


class Space(NamedTuple):
    y: Rows  # [state], followed directly by `given`
    given: Rows
    blur: Rows  # [state], within `given`
    sizes: Rows  # [state]: the largest that it has been
    new: Rows  # [state]: at the end of the step being tried
    trial: Rows  # [state]
    rate: Rows  # [state, and the switches' signature]: at `y`
    new_rate: Rows  # likewise, at `new`
    stages: Rows  # [stage, state and signature]
    curvature: Rows  # [state, 3]: how the path bends away from the straight line to `new`
    matrix: Rows  # [entry]
    probes: Rows  # [sample, state]
    samples: Rows  # [sample, side or target]
    scratch: Rows  # [side or output]
    margins: Rows  # [side, margin], then [target], then failure
    pace: Rows
    ends: Rows  # [ramp]: where it stops
    arrivals_s: Rows  # [ramp]: and when
    pulse_ends_s: Rows  # [input]
    sources: Rows  # [sample, each delay's source and then each one's time]
    histories: Rows  # not by lanes: see `history`


@compiled
def lay_out(job: Record, address: int) -> Space:
    n, goals = job.states, job.sides + job.targets
    y = rows_at((address + ROW_BYTES - 1) & -ROW_BYTES)
    given = after(y, n)
    blur = after(given, job.constants + job.inputs + job.settings)
    sizes = after(blur, n + job.prepared)
    new = after(sizes, n)
    trial = after(new, n)
    rate = after(trial, n)
    new_rate = after(rate, n + 1)
    stages = after(new_rate, n + 1)
    curvature = after(stages, 6 * (n + 1))
    matrix = after(curvature, 3 * n)
    probes = after(matrix, job.entries)
    samples = after(probes, SAMPLES * n)
    scratch = after(samples, SAMPLES * goals)
    margins = after(scratch, job.sides + job.outputs)
    pace = after(margins, MARGINS * job.sides + job.targets + 1)
    ends = after(pace, _PACE_ROWS)
    arrivals_s = after(ends, job.ramp_count)
    pulse_ends_s = after(arrivals_s, job.ramp_count)
    sources = after(pulse_ends_s, job.inputs)
    histories = after(sources, 2 * SOURCE_SAMPLES * job.delays)
    return Space(
        y, given, blur, sizes, new, trial, rate, new_rate, stages, curvature, matrix,
        probes, samples, scratch, margins, pace, ends, arrivals_s, pulse_ends_s, sources, histories
    )  # fmt: skip
