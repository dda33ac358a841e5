"""The model near its calm point: Jacobians and time constants."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components, dijkstra
from scipy.sparse.linalg import ArpackError, eigs

from simulators.twin.model import Model
from simulators.twin.rollout import Floats

PROBES = 4  # points off the calm one, where couplings that vanish at rest show
NEGLIGIBLE = 1e-7
# A mode integrates if it is this many times slower than both the horizon and the fastest mode.
AS_GOOD_AS_NEVER = 1e4
# Past this many states, every mode is taken to show, and in a loop of so many only the slowest are found.
MOST_STATES_IN_FULL, SLOWEST_MODES = 300, 24

Function = Callable[[Floats], Floats]  # [variable, member] to [result, member]


class Linearised:
    """Slopes are [row, variable], for a change of each variable by its own size."""

    def __init__(self, model: Model, inputs: dict[str, float], calm: Floats) -> None:
        self._model, self._inputs, self.calm, self._states = model, inputs, calm, len(model.states)
        self._scale = np.maximum(np.abs(calm[:, 0]), model.sd)
        self._scale[self._scale < NEGLIGIBLE] = 1.0
        shifts = 0.01 * self._scale[:, None] * np.random.default_rng(0).standard_normal((len(calm), PROBES))
        self.nearby = calm + shifts
        dynamics, states = self._slopes("dynamics", calm), slice(self._states)
        self.measures: Floats = dynamics[self._states :].toarray()
        self.limits, self.targets = (self._slopes(of, calm).toarray() for of in ("limits", "targets"))
        self._rates = (dynamics[states, states] / self._scale[states, None]).tocsr()
        self._couplings, self._limits_read = self._reads("dynamics")[states], self._reads("limits")

    def moved(self, target: int, function: Function, value: float) -> Floats:
        """The point nearest the calm one where this target, which that function gives, takes this value."""
        point = self.calm
        for _ in range(6):
            slope = self._slopes("targets", point)[[target]].toarray()[0]
            if slope.any():
                step = (value - function(point).item()) * slope * self._scale / (slope @ slope)
                point = point + step[:, None]
        return point

    def slowest_s(self, limit: int, horizon_s: float) -> float:
        """The longest time constant that shows in a limit, leaving out modes that never settle."""
        if not (read := self._limits_read[[limit]].indices).size:
            return 0.0
        behind = np.flatnonzero(np.isfinite(dijkstra(self._couplings, indices=read, min_only=True)))
        if len(behind) <= MOST_STATES_IN_FULL:
            roots, shapes = np.linalg.eig(self._rates[behind][:, behind].toarray())
            output, fastest = self.limits[limit, behind], np.abs(roots).max()
            # A function that is flat at rest, such as a speed, hides no mode.
            roots = roots[np.abs(output @ shapes) >= NEGLIGIBLE * np.linalg.norm(output)]
        else:
            loops, by_loop = self._modes
            roots = np.concatenate([by_loop[loop] for loop in np.unique(loops[behind])])
            fastest = max(np.abs(roots).max(initial=0.0), np.abs(self._rates.diagonal()[behind]).max())
        decay = np.abs(roots.real)
        settles = decay * AS_GOOD_AS_NEVER > min(1 / horizon_s, fastest)
        return float((1 / decay[settles & (decay > 1e-12)]).max(initial=0.0))

    @cached_property
    def _modes(self) -> tuple[NDArray[np.intp], list[NDArray[Any]]]:
        """[state]: its loop, of states that all act on each other. Then each loop's eigenvalues."""
        count, loops = connected_components(self._couplings, connection="strong")
        members, own = (np.flatnonzero(loops == loop) for loop in range(count)), self._rates.diagonal()
        return loops, [_eigenvalues(self._rates[m][:, m]) if len(m) > 1 else own[m] for m in members]

    def _slopes(self, of: str, at: Floats) -> Any:
        model = self._model
        rows, columns, [values] = model.derivatives(of, at, self._inputs)
        counts = {"limits": len(model.profile.envelope), "targets": len(model.targets)}
        shape = counts.get(of, self._states + len(model.instruments)), len(self._scale)
        rows, columns, values = (part[columns < shape[1]] for part in (rows, columns, values))
        return csr_array((values * self._scale[columns], (rows, columns)), shape)

    def _reads(self, of: str) -> Any:
        """[row, state]"""
        points = (self.calm, *np.hsplit(self.nearby, PROBES))
        sizes: Any = sum(abs(self._slopes(of, point)) for point in points)
        return sizes[:, : self._states] > 0


def _eigenvalues(matrix: Any) -> NDArray[Any]:
    if matrix.shape[0] > MOST_STATES_IN_FULL:
        start = np.random.default_rng(0).standard_normal(matrix.shape[0])
        try:  # just to one side of zero, which may be one of them
            beside = NEGLIGIBLE * abs(matrix).max() + 1e-12
            return np.asarray(
                eigs(matrix.tocsc(), SLOWEST_MODES, sigma=beside, v0=start, maxiter=200, tol=1e-6)[0]
            )
        except (ArpackError, RuntimeError):
            pass  # they lie too close together, or the matrix could not be factored
    return np.linalg.eigvals(matrix.toarray())


def ratio(first: Floats, second: Floats) -> float | None:
    """How much one function moves for a unit of another, if it can move in no other way."""
    sizes = float(np.linalg.norm(first) * np.linalg.norm(second))
    if not sizes or abs(first @ second) < sizes * (1 - NEGLIGIBLE):
        return None
    return float(first @ second / (second @ second))
