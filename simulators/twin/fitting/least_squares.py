"""Least squares on free runs. One launch of the model gives the whole Jacobian.

It is exact where the sensitivity equations hold. They cannot see a parameter that moves a jump in time, as a
dead time, a switching threshold or a state's bound does, so there it is taken by central differences.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import least_squares

from profiles.errors import InputError
from simulators.twin.fitting.experiment import Experiment
from simulators.twin.fitting.residuals import rms
from simulators.twin.fitting.sensitivities import sensitivities_of
from simulators.twin.rollout import Floats

NUDGE = 1e-3  # of a value's size: well above the solver's own error
MAX_EVALUATIONS = 150
DRIFTING_RUNS = 64
# Other starts are drawn this many sizes about the first guess, and the most promising are searched from.
CANDIDATES, REACH = 256, 1.5
# A chosen parameter is held so lightly to its declared value that this tells only where the data are silent.
LOOSE_SIZES = 100


@dataclass(frozen=True)
class Solution:
    starts: list[Floats]  # [variable], for each experiment: the fitted parameters and its own first states
    jacobian: Floats  # [weighted error, unknown], the chosen parameters first
    errors: list[dict[str, Floats]]  # for each experiment, by instrument
    converged: bool
    cost: float = 0.0  # half the sum of the weighted errors' squares


class Unknowns:
    """The chosen parameters, shared; then each experiment's uncertain states and disturbances."""

    def __init__(
        self,
        experiments: Sequence[Experiment],
        chosen: Sequence[str],
        starts: Sequence[Floats],
        on_step: Callable[[], None] = lambda: None,
    ) -> None:
        self._on_step, self._is_smooth = on_step, True
        self._experiments, self._starts = experiments, starts
        self._model = model = experiments[0].model
        declared = {**model.profile.model.states, **model.profile.model.disturbances}
        own = [
            model.variables.index(n) for n, quantity in declared.items() if quantity.sd and n not in chosen
        ]
        own = [row for row in own if model.low[row] < model.high[row]]
        shared = [model.variables.index(name) for name in chosen]
        self._rows = np.array(shared + own * len(experiments), np.intp)
        self._owner = np.repeat(range(-1, len(experiments)), [len(shared)] + [len(own)] * len(experiments))
        self._low, self._high = model.low[self._rows], model.high[self._rows]
        mean, sd = model.mean[self._rows], model.sd[self._rows]
        self._size = np.where(sd > 0, sd, np.where(mean != 0, np.abs(mean), 1.0))
        loose = LOOSE_SIZES * np.maximum(self._size, np.abs(mean))
        self._prior_sd = np.where(self._owner < 0, loose, sd)

    def __len__(self) -> int:
        return len(self._rows)

    def other_starts(self, error_sd: Mapping[str, float], count: int) -> list[Floats]:
        """Values to `solve` from: the best of many draws, each fairly far from those before it."""
        values, random = self._values(self._starts)[:, None], np.random.default_rng(0)
        draws = REACH * random.standard_normal((len(values), CANDIDATES)) * (self._owner < 0)[:, None]
        near = values + self._size[:, None] * draws
        # A first guess is often wrong by a factor, or in its sign, so some draws are of that kind.
        signs = np.where((draws != 0) & (random.random(draws.shape) < 0.3), -1.0, 1.0)
        scaled = values * np.exp(0.7 * draws) * np.where((self._low < 0) & (self._high > 0), signs.T, 1.0).T
        tried = np.where(np.arange(CANDIDATES) % 2, near, scaled)
        inside = (tried >= self._low[:, None]) & (tried <= self._high[:, None])
        tried = np.where(inside, tried, values + random.random(draws.shape) * (self._bounded(tried) - values))
        parts = np.array_split(tried, CANDIDATES // 32, axis=1)
        costs = np.concatenate([self._costs(part, error_sd) for part in parts])
        kept: list[Floats] = [values[:, 0]]
        for column in np.argsort(costs)[: np.isfinite(costs).sum()]:
            gaps = (np.linalg.norm((tried[:, column] - other) / self._size) for other in kept)
            if len(kept) <= count and min(gaps) > 0.5:
                kept.append(tried[:, column])
        return kept[1:]

    def solve(
        self, error_sd: Mapping[str, float], values: Floats | None = None, evaluations: int = MAX_EVALUATIONS
    ) -> Solution:
        """`error_sd` weighs each instrument."""
        values = self._values(self._starts) if values is None else values
        if any(np.isnan(error).any() for run in self._errors(values[:, None]) for error in run.values()):
            raise InputError(
                "The model diverges on this recording with the profile's values. Start from better ones,"
                " or give the parameters a `min` and `max`."
            )
        jacobian, converged = np.empty((0, 0)), True
        if len(values):
            # Counted in sizes from a point near the start, which makes the first steps modest.
            origin, size = values - self._size, self._size
            found = least_squares(
                lambda x: self._weighted((origin + x * size)[:, None], error_sd)[:, 0],
                np.ones(len(values)),
                lambda x: self._jacobian(origin + x * size, error_sd) * size,
                (np.minimum((self._low - origin) / size, 1), np.maximum((self._high - origin) / size, 1)),
                ftol=1e-6,
                xtol=1e-6,
                max_nfev=evaluations,
            )
            values, jacobian, converged = origin + found.x * size, found.jac / size, bool(found.status)
        starts = [self._batch(number, values[:, None])[:, 0] for number in range(len(self._experiments))]
        errors = [{name: e[:, 0] for name, e in run.items()} for run in self._errors(values[:, None])]
        return Solution(starts, jacobian, errors, converged, float(self._costs(values[:, None], error_sd)[0]))

    def drift_rmse(self, solution: Solution) -> dict[str, float]:
        """By instrument: how far the model's declared drifts would take the readings from the free run."""
        if not self._model.drifting:
            return {}
        copies = np.repeat(self._values(solution.starts)[:, None], DRIFTING_RUNS, axis=1)
        changes: dict[str, list[Floats]] = {}
        for drifted, still in zip(
            self._errors(copies, np.random.default_rng(0)), solution.errors, strict=True
        ):
            for name, errors in drifted.items():
                changes.setdefault(name, []).append(np.nan_to_num(errors - still[name][:, None]))
        return {name: rms(np.concatenate(parts)) for name, parts in changes.items()}

    def drift_sd(self, solution: Solution, error_sd: Mapping[str, float]) -> Floats:
        """How far the model's declared drifts could have misled each unknown.

        A slow drift can pass for a change of parameter, and then leaves no trace in the errors.
        """
        values = self._values(solution.starts)
        if not (len(values) and self._model.drift_per_root_s.any()):
            return np.zeros(len(values))
        copies = np.repeat(values[:, None], DRIFTING_RUNS, axis=1)
        drifted = self._weighted(copies, error_sd, np.random.default_rng(0))
        changes = np.nan_to_num(drifted - self._weighted(values[:, None], error_sd))
        shifts = np.linalg.lstsq(solution.jacobian * self._size, changes)[0]
        return np.asarray(self._size * np.sqrt(np.mean(shifts**2, axis=1)))

    def _bounded(self, values: Floats) -> Floats:
        return np.clip(values, self._low[:, None], self._high[:, None])

    def _costs(self, values: Floats, error_sd: Mapping[str, float]) -> Floats:
        with np.errstate(over="ignore"):
            return np.asarray(0.5 * np.square(self._weighted(values, error_sd)).sum(axis=0))

    def _values(self, starts: Sequence[Floats]) -> Floats:
        return np.array([starts[max(o, 0)][row] for o, row in zip(self._owner, self._rows, strict=True)])

    def _batch(self, number: int, values: Floats) -> Floats:
        batch = np.repeat(self._starts[number][:, None], values.shape[1], axis=1)
        mine = np.isin(self._owner, (-1, number))
        batch[self._rows[mine]] = values[mine]
        return batch

    def _errors(self, values: Floats, random: np.random.Generator | None = None) -> list[dict[str, Floats]]:
        self._on_step()
        return [
            run.errors(self._batch(number, values), random) for number, run in enumerate(self._experiments)
        ]

    def _weighted(
        self, values: Floats, error_sd: Mapping[str, float], random: np.random.Generator | None = None
    ) -> Floats:
        parts = [
            error / error_sd[name] for run in self._errors(values, random) for name, error in run.items()
        ]
        parts.append((values - self._model.mean[self._rows, None]) / self._prior_sd[:, None])
        return np.vstack(parts)

    def _jacobian(self, values: Floats, error_sd: Mapping[str, float]) -> Floats:
        exact = self._exact(values, error_sd) if self._is_smooth else None
        self._is_smooth = exact is not None
        return self._differences(values, error_sd) if exact is None else exact

    def _exact(self, values: Floats, error_sd: Mapping[str, float]) -> Floats | None:
        if (twins := sensitivities_of(self._model)) is None:
            return None
        self._on_step()
        parts = []
        for number, run in enumerate(self._experiments):
            mine, start = np.isin(self._owner, (-1, number)), self._batch(number, values[:, None])[:, 0]
            if (found := run.derivatives(twins, start, self._rows[mine].tolist())) is None:
                return None
            is_followed = np.isin(self._rows, [self._model.variables.index(name) for name in run.followed])
            for name, derivatives in found.items():
                parts.append(np.zeros((len(derivatives), len(values))))
                parts[-1][:, mine] = derivatives / error_sd[name] * ~is_followed[mine]
        return np.vstack([*parts, np.diag(1 / self._prior_sd)])

    def _differences(self, values: Floats, error_sd: Mapping[str, float]) -> Floats:
        nudges = np.diag(NUDGE * np.clip(np.abs(values), 0.01 * self._size, 10 * self._size))
        above, below = self._bounded(values[:, None] + nudges), self._bounded(values[:, None] - nudges)
        ups, downs = np.hsplit(self._weighted(np.hstack([above, below]), error_sd), 2)
        jacobian: Floats = (ups - downs) / np.diag(above - below)
        return np.nan_to_num(jacobian)
