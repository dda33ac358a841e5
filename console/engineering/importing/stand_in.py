"""Learns a fast stand-in for an FMU from designed runs of it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np

from console.engineering.editing import edit_profile
from console.engineering.identify.identifying import identify
from console.engineering.identify.tag_list import TagList
from console.engineering.importing.fresh_runs import CLEAR, FreshCase, Miss, admitted, fresh_cases, misses
from console.engineering.importing.imported import Imported, for_learning
from console.engineering.importing.measured_error import measure_error
from console.engineering.markdown import table
from profiles.durations import spoken
from profiles.errors import InputError
from simulators.fmu.bound import STEPS_IN_HORIZON, BoundFmu
from simulators.fmu.experiments import HORIZONS_IN_A_RUN, Experiments, FmuRun
from simulators.identification.equations import Stated, Table
from simulators.identification.history import Run
from simulators.identification.response import rounded
from simulators.linear.equations import limits_of
from simulators.twin.model import Model

FIRST_HORIZONS, HORIZONS_FOR_AN_INPUT = 80, 20
FRESH_CASES, ADDED_RUNS = 16, 8
LEARNING_NOISE = 0.02  # of an output's spread, since identification is made for noisy readings
BEYOND_SEEN = 0.1  # of the range that the runs covered
LEAST_MARGIN = 0.01  # of the tag's own range
WIDENINGS = (1.0, 1.25, 1.6, 2.0, 2.5, 3.2, 4.0, 6.0, 10.0)


def import_fmu(
    tag_list: TagList, path: Path, recordings: Sequence[Run], progress: Callable[[str], None]
) -> Imported:
    with closing(BoundFmu(path, tag_list.profile)) as fmu:
        for name in (name for name in tag_list.outputs if name not in (*fmu.outputs, *fmu.inputs)):
            raise fmu.lacks(name, f"for the tag {name}")
        if not (fmu.outputs and fmu.profile.actuators.keys() & fmu.inputs):
            raise InputError(
                f"The profile needs an actuator that is an input of {path}, and an instrument on an output."
            )
        imported = _StandIn(tag_list, Experiments(fmu), progress).imported()
    if not recordings:
        return imported
    measured = measure_error(tag_list, imported, recordings, progress)
    tail = max(imported.experience["tail"], measured.experience["tail"])
    return replace(
        imported,
        stated=measured.added_to(imported.stated),
        experience=imported.experience | {"tail": tail},
        remarks=[*imported.remarks[:-1], *measured.remarks],
    )


class _StandIn:
    def __init__(self, tag_list: TagList, experiments: Experiments, progress: Callable[[str], None]) -> None:
        self._tag_list, self._experiments, self._progress = tag_list, experiments, progress
        self._fmu, self._runs = experiments.fmu, list[FmuRun]()

    def imported(self) -> Imported:
        experiments, wanted = (
            self._experiments,
            FIRST_HORIZONS + HORIZONS_FOR_AN_INPUT * len(self._fmu.inputs),
        )
        while self._horizons < wanted and len(self._runs) < 10 * wanted / HORIZONS_IN_A_RUN:
            self._progress(f"Running the FMU: {self._horizons:.0f} of {wanted} horizons")
            self._runs.append(experiments.run())
        first, designed = self._learnt(), len(self._runs)
        self._progress("Testing the stand-in on fresh runs")
        self._add_runs(list(misses(self._model(first), experiments, fresh_cases(experiments, FRESH_CASES))))
        second = self._learnt()
        self._progress("Testing the stand-in on more fresh runs")
        cases = fresh_cases(experiments, FRESH_CASES)
        if not cases:
            raise InputError(
                f"No run of {self._fmu.path} stayed inside the limits for a horizon when left alone, so a"
                " stand-in cannot be tested. Check the limits, the horizon and each actuator's `initial`."
            )
        tested = [(list(misses(self._model(one), experiments, cases)), one) for one in (first, second)]
        found, best = min(tested, key=lambda pair: sum(self._size(miss) ** 2 for miss in pair[0]))
        best, widening = self._widened_until_safe(best, cases)
        figures = list(self._figures(found))
        rows = [
            (f["instrument"], f["unit"], f"{f['fresh_rmse']:.3g}", f"{f['fresh_worst']:.3g}") for f in figures
        ]
        text = (
            f"Ran {self._fmu.path.name} ({self._fmu.standard}) for"
            f" {self._horizons:.0f} horizons: {designed} designed"
            f" runs, and {len(self._runs) - designed} more where the first stand-in was worst."
            " Its error in the"
            f" {spoken(self._fmu.horizon_s)} after each of {len(found)} moves, against fresh runs:"
            f"\n\n{table(('Instrument', 'Unit', 'RMSE', 'Worst'), rows)}"
        )
        return replace(best, tables=text, figures=figures, remarks=list(self._remarks(best, cases, widening)))

    @property
    def _horizons(self) -> float:
        return sum(len(run.outputs) for run in self._runs) / STEPS_IN_HORIZON

    def _learnt(self) -> Imported:
        fmu, profile = self._fmu, self._fmu.profile
        learning = for_learning(self._tag_list, fmu.inputs, fmu.outputs)
        identified = identify(learning, list(self._recordings()), self._progress)
        tags = {name: dict(keys) for name, keys in identified.stated.tags.items()}
        for name, keys in tags.items():
            keys.pop("period", None)
            if name in fmu.inputs:
                keys["initial"] = profile.tags[name].setting(rounded(self._experiments.home[name], 9))
            else:  # the real instrument's, which the FMU does not have
                keys["noise"] = rounded(max(keys["noise"], profile.instruments[name].noise_sd), 3)
        covered = {name: self._covered(name, own) for name, own in identified.experience["tags"].items()}
        return Imported(Stated(identified.stated.model, tags), identified.experience | {"tags": covered})

    def _covered(self, name: str, found: Table) -> Table:
        """Runs were cut short where they went far past a limit, so little beyond them can be believed."""
        profile, (low, high), (least, most) = self._fmu.profile, found["seen"], found["edges"]
        margin = LEAST_MARGIN * profile.tags[name].span
        if name in profile.actuators and not profile.tags[name].choices:
            least, most = low - margin, high + margin
        elif name in self._tag_list.outputs:
            margin, (lowest, highest) = max(margin, BEYOND_SEEN * (high - low)), limits_of(profile, name)
            least, most = max(least, min(low, lowest) - margin), min(most, max(high, highest) + margin)
        # How the outputs stand together in a plant with no upsets says nothing of a real one.
        kept = {key: value for key, value in found.items() if key != "relation"}
        return kept | {"edges": [rounded(least, 7), rounded(most, 7)]}

    def _recordings(self) -> Iterator[Run]:
        fmu, step_s, random = self._fmu, self._experiments.step_s, np.random.default_rng(0)
        is_number = [not fmu.profile.tags[name].choices for name in fmu.outputs]
        noise = LEARNING_NOISE * self._spreads * is_number
        for run in self._runs:
            times_s = step_s * np.arange(len(run.outputs), dtype=float)
            read = run.outputs + noise * random.standard_normal(run.outputs.shape)
            # An input changes just after a reading, so that reading does not show it.
            moved = {name: (times_s + 1e-3 * step_s, run.inputs(name)) for name in fmu.inputs}
            yield moved | {
                name: (times_s + step_s, own) for name, own in zip(fmu.outputs, read.T, strict=True)
            }

    @property
    def _spreads(self) -> np.typing.NDArray[np.float64]:
        return np.asarray(np.vstack([run.outputs for run in self._runs]).std(axis=0))

    def _size(self, miss: Miss) -> float:
        limited = [name in self._tag_list.outputs for name in self._fmu.outputs]
        return float((np.abs(miss.errors) / (self._spreads + 1e-300))[:, limited].max())

    def _add_runs(self, found: list[Miss]) -> None:
        """The worst move of each of the worst cases, and what may follow it."""
        worst = {id(miss.case): miss for miss in sorted(found, key=self._size)}
        for miss in sorted(worst.values(), key=self._size)[-ADDED_RUNS:]:
            self._runs.append(self._experiments.again(miss.case.run, miss.probe.settings))

    def _model(self, imported: Imported) -> Model:
        return Model(
            edit_profile(self._tag_list.path, lambda text: imported.edited(self._tag_list, text), write=False)
        )

    def _widened_until_safe(self, imported: Imported, cases: Sequence[FreshCase]) -> tuple[Imported, float]:
        """Until T4 blocks every fresh move that broke a limit, however narrowly."""
        harmful = [case._replace(probes=[p for p in case.probes if p.excess > 0]) for case in cases]
        for factor in WIDENINGS:
            self._progress("Judging fresh moves")
            harmful = admitted(self._model(wider := _widened(imported, factor)), self._experiments, harmful)
            if not any(case.probes for case in harmful):
                return wider, factor
        raise InputError(
            f"No stand-in follows {self._fmu.path} closely enough: with its"
            f" error widened {WIDENINGS[-1]:g} times,"
            " T4 still passes moves that break a limit. Narrow the actuators' `range` to where"
            " the plant is run."
        )

    def _figures(self, found: list[Miss]) -> Iterator[dict[str, object]]:
        errors = np.vstack([np.zeros((0, len(self._fmu.outputs))), *(miss.errors for miss in found)])
        for name, own in zip(self._fmu.outputs, errors.T, strict=True):
            if name in self._tag_list.outputs and len(own):
                figures = {
                    "fresh_rmse": float(np.sqrt(np.mean(own**2))),
                    "fresh_worst": float(np.abs(own).max()),
                }
                yield {"instrument": name, "unit": self._fmu.profile.tags[name].unit, **figures}

    def _remarks(self, imported: Imported, cases: Sequence[FreshCase], widening: float) -> Iterator[str]:
        fmu, tags = self._fmu, self._fmu.profile.tags
        clear = [case._replace(probes=[p for p in case.probes if p.excess < CLEAR]) for case in cases]
        passed = sum(len(case.probes) for case in admitted(self._model(imported), self._experiments, clear))
        yield (
            f"That error is in the model{f', widened {widening:g} times' * (widening > 1)}."
            " T4 then blocks all"
            f" {sum(p.excess > 0 for case in cases for p in case.probes)} fresh moves that broke a limit, and"
            f" passes {passed} of {sum(len(case.probes) for case in clear)} that kept well clear."
        )
        for name in fmu.inputs:
            seen = imported.experience["tags"][name]["seen"]
            if not imported.experience["tags"][name]["largest_move"]:
                yield f"The runs do not show the effect of {name}: a move of it cannot be judged."
            elif seen[1] - seen[0] < 0.97 * tags[name].span:
                yield (
                    f"The runs covered {name} from {tags[name].show(seen[0])} to {tags[name].show(seen[1])}."
                    " T4 judges little further."
                )
        for name in (name for name, scale in fmu.conversions.items() if scale != (1.0, 0.0)):
            yield (
                f"{name} is converted from the"
                f" FMU's {fmu.variables[tags[name].fmu or name].unit} to {tags[name].unit}."
            )
        if absent := [name for name in tags if name not in (*fmu.inputs, *fmu.outputs)]:
            yield f"The FMU has no variable for {', '.join(absent):.300}, so the model leaves that out."
        yield "The FMU is taken to be the plant. Give --readings to add its error against the real one."


def _widened(imported: Imported, factor: float) -> Imported:
    """The states that drift are those of the error."""
    states = {
        name: state | {key: rounded(factor * state[key], 3) for key in ("sd", "drift") if "drift" in state}
        for name, state in imported.stated.model["states"].items()
    }
    return replace(
        imported, stated=imported.stated._replace(model=imported.stated.model | {"states": states})
    )
