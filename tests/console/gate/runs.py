"""Hand-made roll-outs of the worked example's one limit."""

from math import inf

import numpy as np

from simulators.twin.rollout import Rollout, Side

LIMIT = "tank_temperature"
MAX = [Side(LIMIT, "max", 90.0)]
INSIDE = {"start": -16, "peak": -10, "peak_s": 60, "left_s": inf, "back_s": 0, "end": -20, "end_rate": 0}
INSIDE |= {"outside_s": 0, "trip_s": inf}
RUNAWAY = INSIDE | {"peak": 10, "peak_s": 3600, "left_s": 1200, "back_s": inf, "end": 10, "outside_s": 2400}
RESCUE = INSIDE | {"peak": 2, "left_s": 1200, "back_s": 1800, "outside_s": 600}
OUT_NOW = INSIDE | {"start": 5, "peak": 5, "left_s": 0, "back_s": 2000, "outside_s": 2000}
NO_RECOVERY = {f"envelope.{LIMIT}.recover_within": None}


def rollout(*members, miss=1.0, failed=False):
    return several(members, miss=miss, failed=failed)


def several(*rows, miss=1.0, failed=False):
    """One list of members for each side. Each row also stands for a trip."""
    margins = {key: np.array([[member[key] for member in row] for row in rows], float) for key in INSIDE}
    count = len(rows[0])
    return Rollout(
        **margins,
        miss=np.full((1, count), miss),
        failed=np.full(count, failed),
        trip_peak=np.zeros((len(rows), count)),
        course=np.zeros((len(rows), 1, count)),
    )


def codes(assessment):
    return [finding.code for finding in assessment.findings]
