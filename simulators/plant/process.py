"""The hidden truth: the equations with their own parameters, and disturbances that wander."""

import math
from collections.abc import Mapping

import numpy as np

from simulators.twin.model import Model
from simulators.twin.rollout import Floats


class Process:
    def __init__(self, model: Model, values: Floats, random: np.random.Generator) -> None:
        self.model = model
        self.values = values  # [variable, 1]
        self._random = random
        self._rows = {name: row for row, name in enumerate(model.variables)}
        self._centres = values[:, 0].copy()
        wanderers = [self._rows[n] for n, d in model.profile.model.disturbances.items() if d.drift > 0]
        self._wanderers = np.array(wanderers, int)
        # A pure random walk would leave any calm plant in the end, so each is drawn slowly back.
        self._return_s = 2 * model.profile.consequence.horizon

    def get(self, name: str) -> float:
        return float(self.values[self._rows[name], 0])

    def set(self, name: str, value: float) -> None:
        self.values[self._rows[name], 0] = self._centres[self._rows[name]] = value

    def advance(self, inputs: Mapping[str, float], seconds: float) -> None:
        self.values = self.model.advance(self.values, inputs, seconds)

    def wander(self, seconds: float) -> None:
        rows, model = self._wanderers, self.model
        if not rows.size:
            return
        centres = self._centres[rows]
        kicks = self._random.standard_normal(rows.size) * model.drift_per_root_s[rows] * math.sqrt(seconds)
        moved = centres + (self.values[rows, 0] - centres) * math.exp(-seconds / self._return_s) + kicks
        # A fault may have put the centre beyond the declared bounds.
        low, high = np.minimum(model.low[rows], centres), np.maximum(model.high[rows], centres)
        self.values[rows, 0] = np.minimum(np.maximum(moved, low), high)
