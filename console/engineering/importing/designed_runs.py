"""Gives an FMU's runs to identification, and suits what comes back to a model of a simulator."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from console.engineering.identify.tag_list import TagList
from console.engineering.importing.imported import Imported, for_learning
from simulators.fmu.experiments import Experiments, FmuRun
from simulators.identification.equations import Stated, Table, stated
from simulators.identification.experience import experience
from simulators.identification.history import Run, on_grid
from simulators.identification.learning import Identification, learn
from simulators.identification.response import rounded
from simulators.linear.equations import limits_of
from simulators.twin.rollout import Floats

BEYOND_SEEN = 0.1  # of the range that the runs covered
LEAST_MARGIN = 0.01  # of the tag's own range


@dataclass(frozen=True)
class DesignedRuns:
    tag_list: TagList
    experiments: Experiments
    runs: tuple[FmuRun, ...]
    progress: Callable[[str], None]

    @cached_property
    def spreads(self) -> Floats:
        """[output]"""
        return np.asarray(np.vstack([run.outputs for run in self.runs]).std(axis=0))

    def learnt(self, outputs: Sequence[str], noise: float) -> Identification:
        """`noise` is added to the runs, as a share of each output's spread.

        Without any, the error model would follow a poor response from step to step, and hide it from the
        search. No other output helps to forecast these, since a simulator has no upsets for one to show.
        """
        fmu = self.experiments.fmu
        every, wanted = (for_learning(self.tag_list, fmu.inputs, n).profile for n in (fmu.outputs, outputs))
        history = on_grid(every, list(self._recordings(noise)), outputs, is_designed=True)
        return learn(wanted, history, outputs, self.progress)

    def imported(self, found: Identification, widening: float = 1.0) -> Imported:
        fmu, profile = self.experiments.fmu, self.tag_list.profile
        learning = for_learning(self.tag_list, fmu.inputs, fmu.outputs).profile
        (model, tags), covered = stated(learning, found), experience(learning, found)
        for name in fmu.inputs:
            tags[name]["initial"] = profile.tags[name].setting(rounded(self.experiments.home[name], 9))
        for name in found.instruments:  # the real instrument's, which the FMU does not have
            tags[name]["noise"] = rounded(profile.instruments[name].noise_sd, 3)
        # The states that drift are those of the error.
        for state in (state for state in model["states"].values() if "drift" in state):
            state |= {key: rounded(widening * state[key], 3) for key in ("sd", "drift")}
        edges = {name: self._covered(name, own) for name, own in covered["tags"].items()}
        return Imported(Stated(model, tags), covered | {"tags": edges})

    def _recordings(self, noise: float) -> Iterator[Run]:
        fmu, step_s, random = self.experiments.fmu, self.experiments.step_s, np.random.default_rng(0)
        sds = noise * self.spreads * [not fmu.profile.tags[name].choices for name in fmu.outputs]
        for run in self.runs:
            times_s = step_s * np.arange(len(run.outputs), dtype=float)
            read = run.outputs + sds * random.standard_normal(run.outputs.shape)
            # An input changes just after a reading, so that reading does not show it.
            moved = {name: (times_s + 1e-3 * step_s, run.inputs(name)) for name in fmu.inputs}
            yield moved | {n: (times_s + step_s, own) for n, own in zip(fmu.outputs, read.T, strict=True)}

    def _covered(self, name: str, found: Table) -> Table:
        """Runs were cut short where they went far past a limit, so little beyond them can be believed."""
        profile, (low, high), (least, most) = self.tag_list.profile, found["seen"], found["edges"]
        margin = LEAST_MARGIN * profile.tags[name].span
        if name in profile.actuators and not profile.tags[name].choices:
            least, most = low - margin, high + margin
        elif name in self.tag_list.outputs:
            margin, (lowest, highest) = max(margin, BEYOND_SEEN * (high - low)), limits_of(profile, name)
            least, most = max(least, min(low, lowest) - margin), min(most, max(high, highest) + margin)
        # How the tags stand together in a plant with no upsets says nothing of a real one.
        kept = {key: value for key, value in found.items() if key != "relation"}
        return kept | {"edges": [rounded(least, 7), rounded(most, 7)]}


def with_outputs_of(found: Identification, other: Identification, names: Sequence[str]) -> Identification:
    """Both must be from the same runs, so that they scale the inputs alike."""
    return replace(found, instruments={**found.instruments, **{n: other.instruments[n] for n in names}})
