"""The ways in which a plant or a gauge may change, and how often each is expected to."""

import math
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from simulators.twin.estimator.layout import Flags, Layout
from simulators.twin.estimator.linearisation import Linear
from simulators.twin.estimator.matrices import Indices, Selection, dense, submatrix
from simulators.twin.rollout import Floats


class ChangeKind(IntEnum):
    DISTURBANCE = 0  # a step in a disturbance or a watched input
    PARAMETER = 1  # a step in a parameter
    TREND = 2  # a change in the trend of a disturbance or a watched input
    SHIFT = 3  # a step in a gauge's bias
    JUMP = 4  # a step in the states behind a gauge, which the equations do not allow
    SPIKE = 5  # one wrong sample


# How often each quantity or gauge is expected to change in each way, in a horizon.
RATES = np.array([1 / 20, 1 / 100, 1 / 100, 1 / 10_000, 1 / 5000, 1 / 4])
# Most changes are modest and a few are huge: sizes in the quantity's scale, and the share of each.
SIZES, SHARES = np.array([1.5, 6.0, 25.0, 100.0]), np.array([0.85, 0.12, 0.025, 0.005])
# A huge change is far rarer in a trend, and in a constant that no gauge reads.
HIDDEN_SHARES = np.array([0.88, 0.117, 0.003, 1e-5])
# The fewest and the most onsets that are followed, and the size of signatures that sets the number between.
ONSETS, SIGNATURE_ENTRIES = (9, 32), 60_000


class Group(NamedTuple):
    """Changes whose errors are followed through the same tracked rows. A small plant has one group."""

    rows: Selection
    changes: Indices
    places: Indices  # [change]: where its own row lies among `rows`
    is_near: Flags  # [gauge]: its readings count towards them


class Changes:
    """Every change that is weighed. `subjects` are tracked rows, or gauges for shifts and jumps."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        rows, gauges = np.arange(layout.size), np.arange(len(layout.gauges))
        # A shift in the gauge of a watched input is weighed only if another gauge could ever tell.
        measuring = len(layout.model.instruments)
        can_tell = np.append(np.ones(measuring, bool), layout.informs[:measuring, layout.inputs].any(axis=0))
        shifting = gauges[~layout.is_switch & can_tell]
        jumping = gauges[(layout.peer == gauges) & (gauges < measuring)]
        groups = [rows[layout.varying], rows[layout.parameters], rows[layout.trends], shifting, jumping]
        self.kinds = np.repeat(np.arange(len(groups)), [len(group) for group in groups])
        self.subjects = np.concatenate(groups)
        self.is_jump = self.kinds == ChangeKind.JUMP
        # The row that each one changes, or for a jump the bias that would give the same reading.
        self.rows = self.subjects + layout.biases.start * (self.kinds >= ChangeKind.SHIFT)
        shared = layout.is_shared.copy()
        shared[layout.trends] = shared[layout.varying]
        self.is_shared = shared[self.rows]  # it is in a constant that very many equations share
        self.onsets = int(np.clip(SIGNATURE_ENTRIES // max(layout.size * len(self), 1), *ONSETS))
        is_read = np.asarray(layout.jacobian.any(axis=0))
        self.log_shares = np.log(np.where(is_read[self.rows, None], SHARES, HIDDEN_SHARES))
        self.groups = [
            Group(
                window.rows,
                own,
                np.searchsorted(rows[window.rows], self.rows[own]),
                np.isin(rows[layout.biases], rows[window.rows]),
            )
            for window in layout.windows
            if (own := np.flatnonzero(window.at_home[self.rows])).size
        ]
        self.shapes = [(len(rows[group.rows]), self.onsets, len(group.changes)) for group in self.groups]
        self.bytes_in_detector = 8 * sum(map(math.prod, self.shapes))

    def __len__(self) -> int:
        return len(self.kinds)

    def first_errors(self, group: Group, linear: Linear) -> Floats:
        """[row, change]: the error that each of a group's changes makes at once, for a size of one."""
        rows, is_jump = len(self.layout.scale[group.rows]), self.is_jump[group.changes]
        errors, gauges = np.zeros((rows, len(group.changes))), self.subjects[group.changes[is_jump]]
        errors[group.places, np.arange(len(group.changes))] = 1.0
        errors[:, is_jump] = self.layout.movers(
            dense(submatrix(linear.last, gauges, group.rows)), gauges, group.rows
        )
        return errors
