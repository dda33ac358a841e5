"""A recording laid on a grid of times, so that the model can run freely along it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from profiles.errors import InputError
from simulators.twin.fitting.sensitivities import Sensitivities
from simulators.twin.model import Model
from simulators.twin.rollout import Floats
from simulators.twin.solver.job import LANES

MAX_STEPS = 5000  # a longer recording is thinned to this
MIN_SAMPLES = 10
VALUES_AT_ONCE = 4_000_000  # bounds the memory of a run
DRIFT_INTERVALS = 256


class MeasuredSeries(NamedTuple):
    at_s: Floats
    values: Floats


@dataclass(frozen=True)
class Experiment:
    model: Model
    grid_s: Floats
    inputs: Floats  # [time, input]: each row holds from its time on the grid to the next
    measured: dict[str, MeasuredSeries]
    followed: dict[str, Floats]  # a measured disturbance's values, held like the inputs

    @classmethod
    def of(cls, model: Model, series_of: Callable[[str], tuple[Floats, Floats]]) -> "Experiment":
        driven = {name: MeasuredSeries(*series_of(tag)) for name, tag in model.profile.inputs.items()}
        for name in (name for name, series in driven.items() if not len(series.at_s)):
            raise InputError(f"The model needs {model.profile.inputs[name]}, which has no good sample.")
        start_s = max((series.at_s[0] for series in driven.values()), default=-np.inf)
        measured = {
            name: _usable(model, name, MeasuredSeries(*series_of(name)), start_s)
            for name in model.instruments
        }
        measured = {name: series for name, series in measured.items() if len(series.at_s)}
        disturbances = _take_disturbances(model, measured)
        if max((len(series.at_s) for series in measured.values()), default=0) < MIN_SAMPLES:
            raise InputError(
                f"No instrument with `measures` has the {MIN_SAMPLES} good samples that a fit needs."
            )
        sampled_s = np.concatenate([series.at_s for series in measured.values()])
        changed_s = [s.at_s[np.diff(s.values, prepend=np.inf) != 0] for s in driven.values()]
        grid_s = np.unique(np.concatenate([sampled_s, *changed_s]))
        grid_s = grid_s[(grid_s >= start_s) & (grid_s <= sampled_s.max())]
        grid_s = grid_s[_spread(len(grid_s))]
        inputs = np.reshape([_averages(driven[name], grid_s) for name in model.inputs], (-1, len(grid_s))).T
        followed = {name: np.interp(grid_s, *series) for name, series in disturbances.items()}
        return cls(model, grid_s, inputs, measured, followed)

    def time_at(self, share: float) -> float:
        """The moment by which this share of the grid has passed."""
        return float(self.grid_s[round(share * (len(self.grid_s) - 1))])

    def until(self, end_s: float) -> "Experiment":
        steps = int(np.searchsorted(self.grid_s, end_s, "right"))
        measured = {
            name: MeasuredSeries(at_s[at_s <= end_s], values[at_s <= end_s])
            for name, (at_s, values) in self.measured.items()
            if at_s[0] <= end_s
        }
        followed = {name: values[:steps] for name, values in self.followed.items()}
        return Experiment(self.model, self.grid_s[:steps], self.inputs[:steps], measured, followed)

    def errors(self, batch: Floats, random: np.random.Generator | None = None) -> dict[str, Floats]:
        """By instrument, prediction less reading as [sample, member]. No reading corrects the run.

        Given `random`, each member also wanders by the model's declared drifts.
        """
        runs = [self.run(part, random) for part in self._parts(self.model, batch)]
        errors = {}
        for name, (_, values) in self.measured.items():
            error = self._at_samples(name, runs) - values[:, None]
            # A reading at the end of its range says only that the truth is there or beyond.
            low, high = self.model.profile.instruments[name].bounds
            error[values >= high] = np.minimum(error[values >= high], 0)
            error[values <= low] = np.maximum(error[values <= low], 0)
            errors[name] = error
        return errors

    def derivatives(self, twins: Sensitivities, start: Floats, rows: list[int]) -> dict[str, Floats] | None:
        """Of `errors`, by these variables, as [sample, variable]. None where they cannot be had exactly."""
        with_twins = replace(self, model=twins.model)
        runs = [with_twins.run(part) for part in self._parts(twins.model, twins.batch(start, rows))]
        if (found := twins.derivatives(np.concatenate(runs, axis=2), rows)) is None:
            return None
        errors = self.errors(start[:, None])
        return {name: self._at_samples(name, [found]) * self._counts(name, errors[name]) for name in errors}

    def _counts(self, name: str, errors: Floats) -> Floats:
        low, high = self.model.profile.instruments[name].bounds
        values = self.measured[name].values[:, None]
        return np.asarray((errors != 0) | ((low < values) & (values < high)), float)

    def _parts(self, model: Model, batch: Floats) -> list[Floats]:
        together = LANES * max(1, VALUES_AT_ONCE // (LANES * len(self.grid_s) * len(model.instruments)))
        return [batch[:, first : first + together] for first in range(0, batch.shape[1], together)]

    def _at_samples(self, name: str, runs: list[Floats]) -> Floats:
        path = np.hstack([run[:, self.model.instruments.index(name)] for run in runs])
        if np.array_equal(at_s := self.measured[name].at_s, self.grid_s):
            return path
        place = np.interp(at_s, self.grid_s, np.arange(len(self.grid_s)))
        before, after = path[place.astype(int)], path[np.ceil(place).astype(int)]
        return np.asarray(before + (place % 1)[:, None] * (after - before))

    def run(
        self, batch: Floats, random: np.random.Generator | None = None, function: str = "measures"
    ) -> Floats:
        """The predicted readings, as [time, instrument, member]. With no function, the variables."""
        model, batch = self.model, batch.copy()
        for name, values in self.followed.items():
            batch[model.variables.index(name)] = values[0]
        batch = model.start(dict(zip(model.inputs, self.inputs[0].tolist(), strict=True)), batch)
        given = np.column_stack([self.inputs, *self.followed.values()])
        # Where they change, one line runs up to that moment and a second, of no length, takes the change.
        lines = 1 + np.append(False, (given[1:] != given[:-1]).any(axis=1))
        rows, last = np.repeat(np.arange(len(given)), lines), np.cumsum(lines) - 1
        held = rows - 1
        held[last] += 1
        steps = None
        if random and model.drifting:
            steps = random.standard_normal((DRIFT_INTERVALS, len(model.drifting), batch.shape[1]))
            steps[:, [name in self.followed for name in model.drifting]] = 0.0
        times_s = self.grid_s[rows] - self.grid_s[0]
        return np.asarray(
            model.predict(batch, times_s, given[held], list(self.followed), steps, function)[last]
        )


def _take_disturbances(model: Model, measured: dict[str, MeasuredSeries]) -> dict[str, MeasuredSeries]:
    """Takes out the readings of each disturbance that has an instrument of its own: they drive the run."""
    taken: dict[str, MeasuredSeries] = {}
    for name in list(measured):
        term = str(model.profile.instruments[name].measures)
        if term in model.profile.model.disturbances and len(measured[name].at_s) >= MIN_SAMPLES:
            taken.setdefault(term, measured.pop(name))
    return taken


def _spread(count: int) -> np.typing.NDArray[np.intp]:
    return np.linspace(0, count - 1, min(count, MAX_STEPS)).round().astype(np.intp)


def _usable(model: Model, name: str, series: MeasuredSeries, start_s: float) -> MeasuredSeries:
    instrument = model.profile.instruments[name]
    plausible = np.abs(series.values - sum(instrument.bounds) / 2) <= 0.52 * instrument.span
    rows = np.flatnonzero(plausible & (series.at_s >= start_s))
    rows = rows[np.argsort(series.at_s[rows], kind="stable")][_spread(len(rows))]
    return MeasuredSeries(series.at_s[rows], series.values[rows])


def _averages(series: MeasuredSeries, grid_s: Floats) -> Floats:
    """A held signal's mean over each step of the grid, and its value at the end."""
    rows = np.searchsorted(series.at_s, grid_s, "right") - 1
    areas = np.append(0, np.cumsum(series.values[:-1] * np.diff(series.at_s)))
    on_grid = areas[rows] + series.values[rows] * (grid_s - series.at_s[rows])
    means = np.append(np.diff(on_grid) / np.diff(grid_s), series.values[rows[-1]])
    changes = np.cumsum(np.diff(series.values, prepend=series.values[0]) != 0)
    before_next = np.append(np.searchsorted(series.at_s, grid_s[1:]) - 1, rows[-1])
    # Where nothing changed the value stays exact, since a mode or a switch is compared for equality.
    return np.where(changes[before_next] == changes[rows], series.values[rows], means)
