"""A profile's equations, compiled. A batch is [variable, member]; times are seconds."""

import math
from collections.abc import Callable, Collection, Mapping
from functools import cached_property

import numpy as np

from profiles.schema.profile import Profile
from simulators.twin.compiler.program import Program
from simulators.twin.compiler.system import System
from simulators.twin.launcher import Launcher
from simulators.twin.rollout import Floats

# Relative error of a step. Tighter than a roll-out's, since filters and fits take differences of results.
TOLERANCE = 1e-7
_SIZE_IF_UNDECLARED = 1e-4


class Model:
    """Serves the estimator, the ensemble and the simulated plant. It keeps no state: a batch is all of it.

    An input that is left out is NaN, and so fails whatever depends on it.
    """

    def __init__(self, profile: Profile, on_compile: Callable[[str], None] | None = None) -> None:
        self.profile = profile
        self._system = system = System(profile)
        program = Program(system)
        self.launcher = Launcher(program, on_compile or (lambda _: None))
        self._always = program.always
        self.states = system.states  # those declared, then the hidden ones of delays
        self.variables = system.states + system.constants
        self.inputs, self.instruments = system.inputs, system.instruments
        self.sides, self.targets = program.sides, tuple(profile.targets)
        self.follows = frozenset(system.follows)
        self._hidden = slice(len(profile.model.states), len(system.states))

        self.mean, self.sd = self._declared("value", 0.0), self._declared("sd", 0.0)
        bounds = [system.bounds.get(name, (-math.inf, math.inf)) for name in self.variables]
        self.low, self.high = (np.array([pair[end] for pair in bounds], float) for end in (0, 1))
        self.drift_per_root_s = self._declared("drift", 0.0) / math.sqrt(profile.model.unit_s)
        calm = {name: profile.tags[tag].start for name, tag in profile.inputs.items()}
        self.mean[self._hidden] = np.nan_to_num(self.start(calm)[self._hidden, 0], posinf=0.0, neginf=0.0)
        sizes = np.maximum(abs(self.mean), self.sd)[: len(self.states)]
        self.launcher.least_sizes[:] = np.where(sizes > 0, sizes, _SIZE_IF_UNDECLARED)

    def start(self, inputs: Mapping[str, float], batch: Floats | None = None) -> Floats:
        """The declared values as one member, or a copy of this batch, with every delay at rest."""
        rested = np.array(self.mean[:, None] if batch is None else batch, float)
        rested[self._hidden] = self.launcher.apply("at_rest", rested, self.held(inputs))
        return rested

    def advance(self, batch: Floats, inputs: Mapping[str, float], seconds: float) -> Floats:
        """A member that diverges, meets NaN or runs out of steps comes back as NaN."""
        if not 0 <= seconds < math.inf:
            raise ValueError(f"A model cannot advance by {seconds} s.")
        schedule = np.array([[seconds, 1.0, *self.held(inputs)]], float)
        advanced: Floats = self.launcher.paths(batch, schedule, TOLERANCE)[0]
        return advanced

    def simulate(
        self, batch: Floats, times_s: Floats, inputs: Floats, tolerance: float = TOLERANCE
    ) -> Floats:
        """Many advances in one call, from time 0: [time, variable, member].

        `inputs` is [time, input]. Each row holds from the time before until its own.
        """
        times_s, inputs = np.asarray(times_s, float), np.asarray(inputs, float)
        if inputs.shape != (len(times_s), len(self.inputs)):
            raise ValueError(f"The inputs must be [time, input], not {inputs.shape}.")
        lengths_s = np.diff(times_s, prepend=0.0)
        if not (np.isfinite(lengths_s) & (lengths_s >= 0)).all():
            raise ValueError("The times must rise from 0.")
        if not len(times_s):
            return np.empty((0, *batch.shape))
        # The solver starts up only on a segment that is new and has some length.
        is_new = np.append(True, (inputs[1:] != inputs[:-1]).any(axis=1) | (lengths_s[:-1] == 0))
        return self.launcher.paths(
            batch, np.ascontiguousarray(np.column_stack([times_s, is_new, inputs])), tolerance
        )

    def measure(self, batch: Floats, inputs: Mapping[str, float]) -> Floats:
        """[instrument, member]"""
        return self.launcher.apply("measures", batch, self.held(inputs))

    def rates(self, batch: Floats, inputs: Mapping[str, float]) -> Floats:
        """[variable, member], per second."""
        rates = np.zeros(np.shape(batch))
        rates[: len(self.states)] = self.launcher.apply("exact_rates", batch, self.held(inputs))
        return rates

    def evaluate(self, batch: Floats, inputs: Mapping[str, float]) -> dict[str, Floats]:
        """Every variable, input and equation by name."""
        held = self.held(inputs)
        equations = self.launcher.apply("equations", batch, held)
        given = np.repeat(np.array(held, float)[:, None], equations.shape[1], axis=1)
        names = (*self.variables, *self.inputs, *self.profile.model.equations)
        return dict(zip(names, np.concatenate([batch, given, equations]), strict=True))

    def goals(
        self, batch: Floats, inputs: Mapping[str, float]
    ) -> tuple[dict[str, Floats], dict[str, Floats]]:
        """Each limit's `of`, and each target's."""
        rows, limits = self.shown(batch, inputs), self.profile.envelope
        return dict(zip(limits, rows, strict=False)), dict(
            zip(self.targets, rows[len(limits) :], strict=False)
        )

    def shown(self, batch: Floats, inputs: Mapping[str, float]) -> Floats:
        """Rows for the limits, then the targets, then x and y of each point of the drawing."""
        return self.launcher.apply("shown", batch, self.held(inputs))

    def reaches(self, inputs: Collection[str]) -> frozenset[str]:
        """The limits that these inputs have a path to in the equations."""
        return frozenset(
            name for name, behind in self._inputs_behind.items() if not behind.isdisjoint(inputs)
        )

    def held(self, inputs: Mapping[str, float]) -> list[float]:
        """The inputs' values, in the order of `self.inputs`."""
        return [inputs.get(name, math.nan) for name in self.inputs]

    def settings(self, always: Collection[str]) -> Floats:
        """The kernel's numbers, with these limits counting whatever their rules say."""
        settings = self.launcher.settings.copy()
        for name in self.follows.intersection(always):
            settings[self._always[name]] = 1.0
        return settings

    @cached_property
    def _inputs_behind(self) -> dict[str, frozenset[str]]:
        return self._system.inputs_behind()

    def _declared(self, key: str, default: float) -> Floats:
        found = [getattr(self.profile.model.quantities.get(name), key, None) for name in self.variables]
        return np.array([default if value is None else value for value in found], float)
