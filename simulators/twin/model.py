"""A profile's equations, compiled. A batch is [variable, member]; times are seconds."""

import copy
import math
from array import array
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from profiles.schema.profile import Profile
from simulators.twin.compiler.program import Program
from simulators.twin.compiler.system import ModelGraph
from simulators.twin.drift import Drift
from simulators.twin.kernel_inputs import present, schedule_of
from simulators.twin.launcher import Entries, Launcher, Walk
from simulators.twin.rollout import Floats, Forcing, Values
from simulators.twin.solver.job import NODES
from simulators.twin.strokes import longest_strokes_s

# Relative error of a step. Tighter than a roll-out's, since errors add up over a long record.
TOLERANCE = 1e-7
_SIZE_IF_UNDECLARED = 1e-4


class Jacobians(NamedTuple):
    """Each is [member, row, variable or input]. Rates are per second. What is not finite is zero."""

    rates: Floats
    measures: Floats
    limits: Floats


class Model:
    """Serves the estimator, the ensemble and the simulated plant. It keeps no state: a batch is all of it.

    An input that is left out is NaN, and so fails whatever depends on it.

    A delay's hidden states hold only the outline of what is in transit. A batch from `with_history` has
    `history_rows` more rows, which hold it in detail from one call to the next.
    """

    def __init__(
        self,
        profile: Profile,
        on_compile: Callable[[str], None] | None = None,
        system: ModelGraph | None = None,
    ) -> None:
        """A `system` is the profile's, with some of its expressions replaced."""
        self.profile = profile
        self._system = system = system or ModelGraph(profile)
        program = Program(system)
        self.launcher = Launcher(program, on_compile or (lambda _: None))
        self._always, self._target_rows = program.always, program.target_rows
        self.states = system.states  # those declared, then the hidden ones of delays
        self.variables = system.states + system.constants
        self.inputs, self.instruments = system.inputs, system.instruments
        self.sides, self.targets = program.sides, tuple(profile.targets)
        self.trips, self.watched = tuple(profile.simulation.trips), system.watched
        self.stroke_s = longest_strokes_s(profile)
        self.drifting = program.motion.drifting
        self.history_rows, self.side_sizes = self.launcher.history_rows, program.side_sizes
        horizons_s = [profile.horizon_s(side.limit) for side in self.sides]
        self.longest_s = max(
            horizons_s + [profile.consequence.horizon] * bool(self.targets or not horizons_s)
        )
        self.horizons_s = (*horizons_s, *[self.longest_s] * len(self.trips))  # for each side, then each trip
        self.follows = frozenset(system.follows)
        self._hidden = slice(len(profile.model.states), len(system.states))

        self.mean, self.sd = self._declared("value", 0.0), self._declared("sd", 0.0)
        bounds = [system.bounds.get(name, (-math.inf, math.inf)) for name in self.variables]
        self.low, self.high = (np.array([pair[end] for pair in bounds], float) for end in (0, 1))
        self.drift_per_root_s = self._declared("drift", 0.0) / math.sqrt(profile.model.unit_s)
        self.calm_inputs = calm = {name: profile.tags[tag].start for name, tag in profile.inputs.items()}
        self.mean[self._hidden] = np.nan_to_num(self.start(calm)[self._hidden, 0], posinf=0.0, neginf=0.0)
        sizes = np.maximum(abs(self.mean), self.sd)[: len(self.states)]
        sizes = np.concatenate([sizes[: self._hidden.start], sizes[self._hidden][::NODES]])
        self.launcher.least_sizes[:] = np.where(sizes > 0, sizes, _SIZE_IF_UNDECLARED)

    @cached_property
    def drift(self) -> Drift:
        return Drift(self)

    @cached_property
    def side_scales(self) -> Floats:
        """[side]: what the solver's relative error is a share of. A difference is as rough as its terms."""
        rows, columns, [slopes] = self.derivatives("limits", self.start(self.calm_inputs), self.calm_inputs)
        is_state, limits = columns < self._hidden.start, list(self.profile.envelope)
        terms = abs(slopes[is_state]) * self.launcher.least_sizes[columns[is_state]]
        sizes = np.bincount(rows[is_state], terms, len(limits))[[limits.index(s.limit) for s in self.sides]]
        return np.asarray(np.maximum(sizes, self.side_sizes[: len(self.sides)]))

    @property
    def noise_rows(self) -> int:
        """How many standard normal numbers make one member's random walks."""
        return len(self.drifting) * self.drift.intervals

    def start(self, inputs: Values, batch: Floats | None = None) -> Floats:
        """The declared values as one member, or a copy of this batch, with every delay at rest."""
        rested = np.array(self.mean[:, None] if batch is None else batch, float)
        rested[len(self.variables) :] = 0.0
        rested[self._hidden] = self._apply("at_rest", rested, inputs)
        return rested

    def with_history(self, batch: Floats) -> Floats:
        """With rows to record the delays' sources in. So far, only the hidden states are known."""
        return np.concatenate([batch, np.zeros((self.history_rows, batch.shape[1]))])

    def advance(self, batch: Floats, inputs: Values, seconds: float, trends: Values | None = None) -> Floats:
        """A member that diverges, meets NaN or runs out of steps comes back as NaN."""
        if not 0 <= seconds < math.inf:
            raise ValueError(f"A model cannot advance by {seconds} s.")
        start, written = present(self, batch, inputs, Forcing(trends=trends) if trends else None)
        advanced: Floats = self.launcher.paths(start, np.array([[seconds, 1.0, *written]]), TOLERANCE)[0]
        return advanced

    def simulate(
        self, batch: Floats, times_s: Floats, inputs: Floats, tolerance: float = TOLERANCE, function: str = ""
    ) -> Floats:
        """Many advances in one call, from time 0: [time, variable, member], or a function's rows instead.

        `inputs` is [time, input]. Each row holds from the time before until its own.
        """
        schedule = schedule_of(times_s, inputs, len(self.inputs))
        return self.launcher.paths(self.launcher.start(batch), schedule, tolerance, function)

    def predict(
        self,
        batch: Floats,
        times_s: Floats,
        inputs: Floats,
        followed: Sequence[str] = (),
        steps: Floats | None = None,
        function: str = "measures",
    ) -> Floats:
        """Like `simulate`, for the readings: [time, instrument, member].

        After the inputs' columns come those of the `followed` disturbances. `steps` makes the random walks:
        [interval, quantity in `drifting`, member], of unit variance, over equal shares of the time.
        """
        schedule = schedule_of(times_s, inputs, len(self.inputs) + len(followed))
        if steps is not None and steps.shape[1:] != (len(self.drifting), batch.shape[1]):
            raise ValueError(f"The steps must be [interval, quantity, member], not {steps.shape}.")
        rows = array("q", map(list(self.profile.model.disturbances).index, followed))
        noise = None if steps is None else np.ascontiguousarray(steps, float)
        walk = Walk(self.launcher.ramps, max(schedule[-1, 0], 1e-9), noise, rows)
        return self.launcher.paths(self.launcher.start(batch), schedule, TOLERANCE, function, walk)

    def measure(self, batch: Floats, inputs: Values) -> Floats:
        """[instrument, member]"""
        return self._apply("measures", batch, inputs)

    def rates(self, batch: Floats, inputs: Values) -> Floats:
        """[variable, member], per second."""
        found = self._apply("exact_rates", batch, inputs)
        return np.concatenate([found, np.zeros((len(self.variables) - len(found), found.shape[1]))])

    def derivatives(self, of: str, batch: Floats, inputs: Values) -> Entries:
        """Exact and sparse. `Program.derivatives` lists what they may be of."""
        return self.launcher.derivatives(of, *present(self, batch, inputs))

    def jacobians(self, batch: Floats, inputs: Values) -> Jacobians:
        """Exact derivatives. The columns are the variables, then the inputs."""
        states, columns = len(self.states), len(self.variables) + len(self.inputs)
        found = self.derivatives("dynamics", batch, inputs).dense(states + len(self.instruments), columns)
        limits = self.derivatives("limits", batch, inputs).dense(len(self.profile.envelope), columns)
        return Jacobians(found[:, :states], found[:, states:], limits)

    def evaluate(self, batch: Floats, inputs: Values) -> dict[str, Floats]:
        """Every variable, input and equation by name."""
        equations = self._apply("equations", batch, inputs)
        given = [np.full(equations.shape[1], inputs.get(name, math.nan), float) for name in self.inputs]
        names = (*self.variables, *self.inputs, *self.profile.model.equations)
        return dict(zip(names, [*np.array(batch[: len(self.variables)]), *given, *equations], strict=True))

    def goals(self, batch: Floats, inputs: Values) -> tuple[dict[str, Floats], dict[str, Floats]]:
        """Each limit's `of`, and each target's."""
        rows, limits = self.shown(batch, inputs), self.profile.envelope
        return dict(zip(limits, rows, strict=False)), dict(
            zip(self.targets, rows[len(limits) :], strict=False)
        )

    def shown(self, batch: Floats, inputs: Values) -> Floats:
        """Rows for the limits, then the targets, then x and y of each point of the drawing."""
        return self._apply("shown", batch, inputs)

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
        for name, row in self._target_rows.items():
            settings[row] = self.profile.targets[name].value
        return settings

    def with_targets(self, values: Mapping[str, float]) -> "Model":
        """The same compiled code, aiming at these values. Its `profile` gives them too."""
        targets = {
            name: target.model_copy(update={"value": values.get(name, target.value)})
            for name, target in self.profile.targets.items()
        }
        model = copy.copy(self)
        model.profile = self.profile.model_copy(update={"targets": targets})
        return model

    @cached_property
    def _inputs_behind(self) -> dict[str, frozenset[str]]:
        return self._system.inputs_behind()

    def _apply(self, function: str, batch: Floats, inputs: Values) -> Floats:
        return self.launcher.apply(function, *present(self, batch, inputs))

    def _declared(self, key: str, default: float) -> Floats:
        found = [getattr(self.profile.model.quantities.get(name), key, None) for name in self.variables]
        return np.array([default if value is None else value for value in found], float)
