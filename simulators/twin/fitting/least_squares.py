"""Least squares on free runs. One launch of the model gives every slope."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import least_squares

from profiles.errors import InputError
from simulators.twin.fitting.experiment import Experiment
from simulators.twin.rollout import Floats

NUDGE = 1e-3  # of a value's size: well above the solver's own error
MAX_EVALUATIONS = 150
DRIFTING_RUNS = 64
# A chosen parameter is held so lightly to its declared value that this tells only where the data are silent.
LOOSE_SIZES = 100


@dataclass(frozen=True)
class Solution:
    starts: list[Floats]  # [variable], for each experiment: the fitted parameters and its own first states
    slopes: Floats  # [weighted error, unknown], the chosen parameters first
    errors: list[dict[str, Floats]]  # for each experiment, by instrument
    converged: bool


class Unknowns:
    """The chosen parameters, shared; then each experiment's uncertain states and disturbances."""

    def __init__(
        self, experiments: Sequence[Experiment], chosen: Sequence[str], starts: Sequence[Floats]
    ) -> None:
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

    def solve(self, error_sd: Mapping[str, float]) -> Solution:
        """`error_sd` weighs each instrument."""
        values = self._values(self._starts)
        if any(np.isnan(error).any() for run in self._errors(values[:, None]) for error in run.values()):
            raise InputError(
                "The model diverges on this recording with the profile's values. Start from better ones,"
                " or give the parameters a `min` and `max`."
            )
        slopes, converged = np.empty((0, 0)), True
        if len(values):
            # Counted in sizes from a point near the start, which makes the first steps modest.
            origin, size = values - self._size, self._size
            found = least_squares(
                lambda x: self._weighted((origin + x * size)[:, None], error_sd)[:, 0],
                np.ones(len(values)),
                lambda x: self._slopes(origin + x * size, error_sd) * size,
                (np.minimum((self._low - origin) / size, 1), np.maximum((self._high - origin) / size, 1)),
                ftol=1e-6,
                xtol=1e-6,
                max_nfev=MAX_EVALUATIONS,
            )
            values, slopes, converged = origin + found.x * size, found.jac / size, bool(found.status)
        starts = [self._batch(number, values[:, None])[:, 0] for number in range(len(self._experiments))]
        errors = [{name: e[:, 0] for name, e in run.items()} for run in self._errors(values[:, None])]
        return Solution(starts, slopes, errors, converged)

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
        shifts = np.linalg.lstsq(solution.slopes * self._size, changes)[0]
        return np.asarray(self._size * np.sqrt(np.mean(shifts**2, axis=1)))

    def _values(self, starts: Sequence[Floats]) -> Floats:
        return np.array([starts[max(o, 0)][row] for o, row in zip(self._owner, self._rows, strict=True)])

    def _batch(self, number: int, values: Floats) -> Floats:
        batch = np.repeat(self._starts[number][:, None], values.shape[1], axis=1)
        mine = np.isin(self._owner, (-1, number))
        batch[self._rows[mine]] = values[mine]
        return batch

    def _errors(self, values: Floats, random: np.random.Generator | None = None) -> list[dict[str, Floats]]:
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

    def _slopes(self, values: Floats, error_sd: Mapping[str, float]) -> Floats:
        nudges = np.diag(NUDGE * np.clip(np.abs(values), 0.01 * self._size, 10 * self._size))
        above = np.minimum(values[:, None] + nudges, self._high[:, None])
        below = np.maximum(values[:, None] - nudges, self._low[:, None])
        ups, downs = np.hsplit(self._weighted(np.hstack([above, below]), error_sd), 2)
        slopes: Floats = (ups - downs) / np.diag(above - below)
        return np.nan_to_num(slopes)
