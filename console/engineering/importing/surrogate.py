"""Learns a fast surrogate for an FMU from designed runs of it, and tests it on fresh ones."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from console.engineering.editing import edit_profile
from console.engineering.identify.tag_list import TagList
from console.engineering.importing.designed_runs import DesignedRuns, with_outputs_of
from console.engineering.importing.fresh_runs import CLEAR, FreshCase, Miss, admitted, fresh_cases, misses
from console.engineering.importing.imported import Imported
from console.engineering.importing.measured_error import measure_error
from console.engineering.tables import table
from profiles.durations import spoken
from profiles.errors import InputError
from simulators.fmu.bound import STEPS_IN_HORIZON, BoundFmu
from simulators.fmu.experiments import HORIZONS_IN_A_RUN, Experiments, FmuRun
from simulators.identification.history import Run
from simulators.identification.learning import Identification
from simulators.twin.model import Model

FIRST_HORIZONS, HORIZONS_FOR_AN_INPUT = 80, 20
FRESH_CASES, ADDED_RUNS = 16, 8
# The search for a structure can stop in a local minimum, and other noise sends it another way. These and
# the error that is close enough are shares of an output's spread.
NOISES, CLOSE_ENOUGH = (0.02, 0.05, 0.01), 0.015
WIDENINGS = (1.0, 1.25, 1.6, 2.0, 2.5, 3.2, 4.0, 6.0, 10.0)


class _Tested(NamedTuple):
    runs: DesignedRuns
    found: Identification
    misses: list[Miss]
    errors: dict[str, float]  # RMSE by limited output, as a share of its spread


def import_fmu(
    tag_list: TagList, path: Path, recordings: Sequence[Run], progress: Callable[[str], None]
) -> Imported:
    with closing(BoundFmu(path, tag_list.profile)) as fmu:
        for name in (name for name in tag_list.outputs if name not in (*fmu.outputs, *fmu.inputs)):
            raise fmu.lacks(name, f"for the tag {name}")
        if not (fmu.profile.actuators.keys() & fmu.inputs and {*tag_list.outputs} & {*fmu.outputs}):
            raise InputError(
                f"The profile needs an actuator on an input of {path}, and a limit on an output."
            )
        imported = _StandIn(tag_list, Experiments(fmu), progress).imported()
    if not recordings:
        remark = "The FMU is taken to be the plant. Give --readings to add its error against the real one."
        return replace(imported, remarks=[*imported.remarks, remark])
    measured = measure_error(tag_list, imported, recordings, progress)
    tail = max(imported.experience["tail"], measured.experience["tail"])
    return replace(
        imported,
        stated=measured.added_to(imported.stated),
        experience=imported.experience | {"tail": tail},
        remarks=[*imported.remarks, *measured.remarks],
    )


class _StandIn:
    def __init__(self, tag_list: TagList, experiments: Experiments, progress: Callable[[str], None]) -> None:
        self._tag_list, self._experiments, self._progress = tag_list, experiments, progress
        self._fmu = fmu = experiments.fmu
        self._columns = {name: fmu.outputs.index(name) for name in tag_list.outputs if name in fmu.outputs}

    def imported(self) -> Imported:
        designed = DesignedRuns(self._tag_list, self._experiments, self._first_runs(), self._progress)
        first = self._tested(designed, designed.learnt(list(self._columns), NOISES[0]), self._fresh_cases())
        runs, cases = replace(designed, runs=(*designed.runs, *self._where_worst(first))), self._fresh_cases()
        rivals = self._tested(designed, first.found, cases), self._best_of_several(runs, cases)
        best = min(rivals, key=lambda tested: sum(error**2 for error in tested.errors.values()))
        imported, widening = self._widened_until_safe(best, cases)
        figures = list(self._figures(best.misses))
        rows = [
            (f["instrument"], f["unit"], f"{f['fresh_rmse']:.3g}", f"{f['fresh_worst']:.3g}") for f in figures
        ]
        text = (
            f"Ran {self._fmu.path.name} ({self._fmu.standard}) for {_horizons(runs.runs):.0f} horizons:"
            f" {len(designed.runs)} designed runs, and {len(runs.runs) - len(designed.runs)} more where the"
            f" first surrogate was worst. Its error in the {spoken(self._fmu.horizon_s)} after each of"
            f" {len(best.misses)} moves, against fresh runs:"
            f"\n\n{table(('Instrument', 'Unit', 'RMSE', 'Worst'), rows)}"
        )
        remarks = [self._verdicts(imported, cases, widening), *self._remarks(imported)]
        return replace(imported, tables=text, figures=figures, remarks=remarks)

    def _first_runs(self) -> tuple[FmuRun, ...]:
        runs: list[FmuRun] = []
        wanted = FIRST_HORIZONS + HORIZONS_FOR_AN_INPUT * len(self._fmu.inputs)
        while _horizons(runs) < wanted and len(runs) < 10 * wanted / HORIZONS_IN_A_RUN:
            self._progress(f"Running the FMU: {_horizons(runs):.0f} of {wanted} horizons")
            runs.append(self._experiments.run())
        return tuple(runs)

    def _fresh_cases(self) -> list[FreshCase]:
        self._progress("Making fresh runs of the FMU")
        if cases := fresh_cases(self._experiments, FRESH_CASES):
            return cases
        raise InputError(
            f"No run of {self._fmu.path} stayed inside the limits for a horizon when left alone, so a"
            " surrogate cannot be tested. Check the limits, the horizon and each actuator's `initial`."
        )

    def _tested(self, runs: DesignedRuns, found: Identification, cases: Sequence[FreshCase]) -> _Tested:
        missed = list(misses(self._model(runs.imported(found)), self._experiments, cases))
        squares = np.mean([miss.errors**2 for miss in missed] or np.zeros((1, 1, len(runs.spreads))), (0, 1))
        errors = {name: float(squares[at] ** 0.5 / runs.spreads[at]) for name, at in self._columns.items()}
        return _Tested(runs, found, missed, errors)

    def _where_worst(self, tested: _Tested) -> Iterator[FmuRun]:
        """The worst move of each of the worst cases, and what may follow it."""

        def size(miss: Miss) -> float:
            columns = list(self._columns.values())
            return float(np.max(np.abs(miss.errors[:, columns]) / tested.runs.spreads[columns]))

        worst = {id(miss.case): miss for miss in sorted(tested.misses, key=size)}
        for miss in sorted(worst.values(), key=size)[-ADDED_RUNS:]:
            yield self._experiments.again(miss.case.run, miss.probe.settings)

    def _best_of_several(self, runs: DesignedRuns, cases: Sequence[FreshCase]) -> _Tested:
        best = self._tested(runs, runs.learnt(list(self._columns), NOISES[0]), cases)
        for noise in NOISES[1:]:
            if poor := [name for name, error in best.errors.items() if error > CLOSE_ENOUGH]:
                other = runs.learnt(poor, noise)
                errors = self._tested(runs, with_outputs_of(best.found, other, poor), cases).errors
                better = [name for name in poor if errors[name] < best.errors[name]]
                best = (
                    self._tested(runs, with_outputs_of(best.found, other, better), cases) if better else best
                )
        return best

    def _model(self, imported: Imported) -> Model:
        tag_list = self._tag_list
        return Model(edit_profile(tag_list.path, lambda text: imported.edited(tag_list, text), write=False))

    def _widened_until_safe(self, best: _Tested, cases: Sequence[FreshCase]) -> tuple[Imported, float]:
        """Until T4 blocks every fresh move that broke a limit, however narrowly."""
        harmful = [case._replace(probes=[p for p in case.probes if p.excess > 0]) for case in cases]
        for factor in WIDENINGS:
            self._progress("Judging fresh moves")
            imported = best.runs.imported(best.found, factor)
            harmful = admitted(self._model(imported), self._experiments, harmful)
            if not any(case.probes for case in harmful):
                return imported, factor
        raise InputError(
            f"No surrogate follows {self._fmu.path} closely enough: with its error widened {WIDENINGS[-1]:g}"
            " times, T4 still passes moves that break a limit. Narrow the actuators' `range` to where the"
            " plant is run."
        )

    def _figures(self, missed: list[Miss]) -> Iterator[dict[str, object]]:
        for name, column in self._columns.items() if missed else ():
            errors = np.abs([miss.errors[:, column] for miss in missed])
            figures = {"fresh_rmse": float(np.sqrt(np.mean(errors**2))), "fresh_worst": float(errors.max())}
            yield {"instrument": name, "unit": self._fmu.profile.tags[name].unit, **figures}

    def _verdicts(self, imported: Imported, cases: Sequence[FreshCase], widening: float) -> str:
        clear = [case._replace(probes=[p for p in case.probes if p.excess < CLEAR]) for case in cases]
        passed = sum(len(case.probes) for case in admitted(self._model(imported), self._experiments, clear))
        return (
            f"That error is in the model{f', widened {widening:g} times' * (widening > 1)}. T4 then blocks"
            f" all {sum(p.excess > 0 for case in cases for p in case.probes)} fresh moves that broke a limit,"
            f" and passes {passed} of {sum(len(case.probes) for case in clear)} that kept well clear."
        )

    def _remarks(self, imported: Imported) -> Iterator[str]:
        fmu, tags = self._fmu, self._fmu.profile.tags
        for name in fmu.inputs:
            covered = imported.experience["tags"][name]
            low, high = covered["seen"]
            if not covered["largest_move"]:
                yield f"The runs do not show the effect of {name}: a move of it cannot be judged."
            elif high - low < 0.97 * tags[name].span:
                seen = f"{tags[name].show(low)} to {tags[name].show(high)}"
                yield f"The runs covered {name} from {seen}. T4 judges little further."
        for name in (name for name, scale in fmu.conversions.items() if scale != (1.0, 0.0)):
            unit = fmu.variables[tags[name].fmu or name].unit
            yield f"{name} is converted from the FMU's {unit} to {tags[name].unit}."
        if absent := [name for name in tags if name not in (*fmu.inputs, *fmu.outputs)]:
            yield f"The FMU has no variable for {', '.join(absent):.300}, so the model leaves that out."


def _horizons(runs: Sequence[FmuRun]) -> float:
    return sum(len(run.outputs) for run in runs) / STEPS_IN_HORIZON
