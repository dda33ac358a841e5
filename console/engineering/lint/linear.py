"""The model near its calm point: slopes and time constants."""

from collections.abc import Callable

import numpy as np

from simulators.twin.model import Model
from simulators.twin.rollout import Floats

NUDGE = 1e-6
PROBES = 4  # points off the calm one, where couplings that vanish at rest show
NEGLIGIBLE = 1e-7
# A mode integrates if it is this many times slower than both the horizon and the fastest mode.
AS_GOOD_AS_NEVER = 1e4

Function = Callable[[Floats], Floats]  # [variable, member] to [result, member]


class Linearised:
    def __init__(self, model: Model, inputs: dict[str, float], calm: Floats) -> None:
        self._model, self._inputs, self.calm = model, inputs, calm
        self._scale = np.maximum(np.abs(calm[:, 0]), model.sd)
        self._scale[self._scale < NEGLIGIBLE] = 1.0
        constant = {*model.profile.model.parameters, *model.profile.model.disturbances}
        self._states = np.array([name not in constant for name in model.variables], bool)
        shifts = 0.01 * self._scale[:, None] * np.random.default_rng(0).standard_normal((len(calm), PROBES))
        self.nearby = calm + shifts
        self._points = [calm, *np.hsplit(self.nearby, PROBES)]
        self._rates = self.slopes(self._rate) / self._scale[:, None]
        self._couplings = self._reads(self._rate)

    def slopes(self, function: Function, at: Floats | None = None) -> Floats:
        """[result, variable], for a change of each variable by its own size."""
        point, steps = self.calm if at is None else at, np.diag(NUDGE * self._scale)
        results = np.atleast_2d(function(np.hstack([point + steps, point - steps])))
        with np.errstate(invalid="ignore"):
            slopes = np.subtract(*np.hsplit(results, 2)) / (2 * NUDGE)
        return np.where(np.isfinite(slopes), slopes, 0.0)

    def moved(self, function: Function, value: float) -> Floats:
        """The point nearest the calm one where a function takes this value."""
        point = self.calm
        for _ in range(6):
            slope = self.slopes(function, point)[0]
            if slope.any():
                step = (value - function(point).item()) * slope * self._scale / (slope @ slope)
                point = point + step[:, None]
        return point

    def slowest_s(self, function: Function, horizon_s: float) -> float:
        """The longest time constant that shows in a function, leaving out modes that never settle."""
        behind = self._reads(function)[0] & self._states
        while (wider := behind | (self._couplings[behind].any(axis=0) & self._states)).sum() > behind.sum():
            behind = wider
        if not behind.any():
            return 0.0
        roots, shapes = np.linalg.eig(self._rates[np.ix_(behind, behind)])
        output = self.slopes(function)[0, behind]
        # A function that is flat at rest, such as a speed, hides no mode.
        shows = np.abs(output @ shapes) >= NEGLIGIBLE * np.linalg.norm(output)
        decay = np.abs(roots.real)
        settles = decay * AS_GOOD_AS_NEVER > min(1 / horizon_s, np.abs(roots).max())
        return float((1 / decay[shows & settles & (decay > 1e-12)]).max(initial=0.0))

    def _rate(self, batch: Floats) -> Floats:
        return self._model.rates(batch, self._inputs)

    def _reads(self, function: Function) -> np.typing.NDArray[np.bool_]:
        return np.asarray(np.any([self.slopes(function, point) for point in self._points], axis=0))


def ratio(first: Floats, second: Floats) -> float | None:
    """How much one function moves for a unit of another, if it can move in no other way."""
    sizes = float(np.linalg.norm(first) * np.linalg.norm(second))
    if not sizes or abs(first @ second) < sizes * (1 - NEGLIGIBLE):
        return None
    return float(first @ second / (second @ second))
