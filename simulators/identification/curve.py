"""The static curve between a response and its reading, as in a Wiener model. Values are standardised."""

import math
from typing import NamedTuple

import numpy as np

from simulators.twin.rollout import Floats

_KEPT = 1.5  # flattening leaves a value this far from the knee where it was


class Curve(NamedTuple):
    """It never quite levels off, so it can be undone. The default is a straight line."""

    bend: float = 0.0  # the slope goes from `1 - bend` far below the knee to `1 + bend` far above
    flattening: float = 0.0  # how much steeper it is at the knee than either side, as a titration curve is
    knee: float = 0.0

    @property
    def complexity(self) -> int:
        return bool(self.bend) + 3 * bool(self.flattening) + bool(self.knee)

    @property
    def steepness(self) -> tuple[float, float]:
        """The factors inside and outside the inverse hyperbolic sine."""
        return math.sinh(self.flattening) / _KEPT, _KEPT / self.flattening

    def reading(self, linear: Floats) -> Floats:
        if not (self.bend or self.flattening):
            return linear
        values = linear - self.knee
        if self.bend:
            values = values + self.bend * (np.sqrt(values**2 + 1) - 1)
        if self.flattening:
            values = self.steepness[1] * np.arcsinh(self.steepness[0] * values)
        return values + self.knee

    def linear(self, reading: Floats) -> Floats:
        values, bend = reading - self.knee, self.bend
        if self.flattening:
            values = np.sinh(values / self.steepness[1]) / self.steepness[0]
        if bend:
            values = values + bend
            values = (values - bend * np.sqrt(values**2 + 1 - bend**2)) / (1 - bend**2)
        return values + self.knee

    def slope(self, reading: Floats) -> Floats:
        """Where it gives this reading."""
        return 2e-4 / (self.linear(reading + 1e-4) - self.linear(reading - 1e-4))

    def equations(self, names: tuple[str, str], scale: float) -> tuple[str, str]:
        """In the reading's unit: the second name from the first, and the reading from the second."""
        linear, bent = names
        shifted = f"({linear} - {self.knee * scale:.6g})".replace("- -", "+ ") if self.knee else linear
        first = f"{shifted} + {self.bend!r} * (sqrt({shifted}**2 + {scale!r}**2) - {scale!r})"
        if self.flattening:
            inner, outer = self.steepness
            scaled = f"{inner / scale:.6g} * {bent}"
            bent = f"{outer * scale:.6g} * log({scaled} + sqrt(({scaled})**2 + 1))"
        return first.replace("+ -", "- ") if self.bend else shifted, bent


STRAIGHT = Curve()
