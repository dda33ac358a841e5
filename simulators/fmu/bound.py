"""An FMU in a profile's terms: its tags' names and units."""

import threading
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from profiles.durations import spoken
from profiles.errors import nearest
from profiles.schema.profile import Profile
from profiles.schema.simulation import FMU_PREFIX
from profiles.units import conversion, units_differ
from simulators.fmu.archive import FmuError
from simulators.fmu.supervision import FmuChild

STEPS_IN_HORIZON, MOST_HALVINGS = 60, 9
CONVERGED = 0.002  # of a variable's movement in the trial run
MOST_SETTLING_HORIZONS = 8
AT_REST = 1e-3  # the change in a horizon, as a share of an instrument's range


class FmuVariable(NamedTuple):
    unit: str
    start: float | None
    is_settable: bool  # while the FMU runs


class Leg(NamedTuple):
    """Settings, and then so many steps. A setting is a tag's, or names a variable after `fmu.`."""

    settings: Mapping[str, float]
    step_s: float
    steps: int = 1


# An FMU's state is all that has been done to it, since few can save one. The first settings are its start.
Legs = tuple[Leg, ...]


def joined(past: Legs, legs: Sequence[Leg]) -> Legs:
    """So that a plant that is left alone has no more to remember as time passes."""
    kept = list(past)
    for leg in legs:
        if kept and kept[-1][:2] == leg[:2]:
            kept[-1] = leg._replace(steps=kept[-1].steps + leg.steps)
        else:
            kept.append(leg)
    return tuple(kept)


class BoundFmu:
    """`inputs` are the actuators and the instruments on its inputs. `outputs` are the other instruments."""

    def __init__(self, path: Path, profile: Profile) -> None:
        self.path, self.profile, self.horizon_s = path, profile, max(profile.horizons_s)
        self._child = child = FmuChild(path, profile.simulation)
        self.close = child.close
        self.variables = {name: FmuVariable(*own) for name, own in child.description["variables"].items()}
        self._is_co_simulation = child.description["kind"] == "CoSimulation"
        kind = "co-simulation" if self._is_co_simulation else "model exchange"
        self.standard = f"FMI {child.description['version']} {kind}"
        self._names = {name: tag.fmu or name for name, tag in profile.tags.items()}
        self._check_names()
        found = {name: self.variables[own] for name, own in self._names.items() if own in self.variables}
        self.inputs = tuple(name for name, variable in found.items() if variable.is_settable)
        self.outputs = tuple(name for name in found if name not in self.inputs)
        self.conversions = {name: self._conversion(name, variable.unit) for name, variable in found.items()}
        self.calm = {name: self._calm(name, found[name].start) for name in self.inputs}
        self.failure = ""  # why the last run ended early
        self._past: Legs | None = None  # of the child's instance
        self._lock = threading.Lock()

    def watch(self, variables: Sequence[str]) -> None:
        """Adds these to the outputs, by their own names after `fmu.`. Call it before any run."""
        self.outputs += tuple(FMU_PREFIX + name for name in variables)

    def run(self, past: Legs, legs: Sequence[Leg]) -> NDArray[np.float64]:
        """[step, output] for the legs that follow this past. NaN from where the FMU would not go on."""
        return self._run(past, legs, self._step_s)

    def at_rest(self, settings: Mapping[str, float]) -> Legs:
        """Once it has settled. One that never does, such as a batch, is taken as it starts."""
        start: Legs = (Leg({**self.calm, **settings}, 0.0),)
        spans = np.array([tag.span if (tag := self.profile.tags.get(n)) else 0.0 for n in self.outputs])
        past, hold = start, Leg(start[0].settings, self.horizon_s / 4, 4)
        before = first = self.run((), start)[-1]
        for count in range(MOST_SETTLING_HORIZONS):
            rows = self.run(past, [hold])
            if np.isnan(rows).any() and not count:
                raise self.refusal(hold.settings, f"in its first {spoken(self.horizon_s)}")
            # A variable with no tag has no range, so its change is held against how far it has come.
            sizes = np.where(spans > 0, spans, np.abs(rows[-1] - first) + 1e-3 * np.abs(first))
            if (np.abs(rows - before) <= AT_REST * sizes).all():
                return past
            past, before = joined(past, [hold]), rows[-1]
        return start

    def refusal(self, settings: Mapping[str, float], when: str) -> FmuError:
        tags = self.profile.tags
        values = ", ".join(
            f"{name} at {tags[name].show(value)}" for name, value in settings.items() if name in tags
        )
        return FmuError(f"{self.path} failed {when}, with {values}: {self.failure}")

    def _run(self, past: Legs, legs: Sequence[Leg], step_s: float) -> NDArray[np.float64]:
        rows = np.full((sum(leg.steps for leg in legs), len(self.outputs)), np.nan)
        with self._lock:
            replayed = () if past and past == self._past else past
            sent = [(self._in_its_terms(leg.settings), *leg[1:]) for leg in (*replayed, *legs)]
            request: dict[str, object] = {"legs": sent, "skip": len(replayed)}
            if replayed or not past:
                watched = [self._variable(name) for name in self.outputs]
                request["start"] = {"watched": watched, "start": sent[0][0], "step_s": step_s}
            self._past = None
            answer = self._child.ask(request)
            if "failure" in answer:
                self.failure = f"{answer['failure'].rstrip('.'):.200}.{self._child.last_words}"
            else:
                self._past = joined(past, legs)
        rows[: len(answer["rows"])] = np.reshape(answer["rows"], (len(answer["rows"]), len(self.outputs)))
        factors, offsets = np.reshape([self.conversions.get(n, (1.0, 0.0)) for n in self.outputs], (-1, 2)).T
        return np.asarray(rows * factors + offsets)

    @cached_property
    def _step_s(self) -> float:
        """Co-simulation may have no error control, so its step is halved until that makes no difference."""
        step_s = look_s = self.horizon_s / STEPS_IN_HORIZON
        if not self._is_co_simulation:
            return step_s
        tags = self.profile.tags
        moved = {
            n: v if tags[n].choices else v + 0.05 * (max(tags[n].bounds, key=lambda end: abs(end - v)) - v)
            for n, v in self.calm.items()
        }
        legs = [Leg(self.calm, look_s, 2), Leg(moved, look_s, STEPS_IN_HORIZON // 2)]
        coarse = self._run((), legs, step_s)
        for _ in range(MOST_HALVINGS):
            fine = self._run((), legs, step_s := step_s / 2)
            if (np.abs(fine - coarse) <= CONVERGED * np.ptp(fine, axis=0) + 1e-7 * np.abs(fine)).all():
                break
            coarse = fine
        return step_s

    def _variable(self, name: str) -> str:
        return self._names.get(name) or name.removeprefix(FMU_PREFIX)

    def _in_its_terms(self, settings: Mapping[str, float]) -> dict[str, float]:
        scales = {name: self.conversions.get(name, (1.0, 0.0)) for name in settings}
        return {self._variable(n): (settings[n] - offset) / factor for n, (factor, offset) in scales.items()}

    def _check_names(self) -> None:
        for name, tag in self.profile.tags.items():
            actuator, own = self.profile.actuators.get(name), self._names[name]
            if own not in self.variables and (tag.fmu or (actuator and not actuator.affects_no_limit)):
                raise self.lacks(own, f"for the tag {name}")
            if actuator and own in self.variables and not self.variables[own].is_settable:
                raise FmuError(
                    f"{name} is an actuator, but '{own}' is neither an input of {self.path} nor a tunable"
                    " parameter. Make it an input, and export the FMU again."
                )

    def lacks(self, variable: str, purpose: str) -> FmuError:
        return FmuError(
            f"{self.path} has no scalar variable '{variable}' {purpose}. A tag names its variable with"
            f' fmu = "name".{nearest(variable, self.variables)}'
        )

    def _conversion(self, name: str, unit: str) -> tuple[float, float]:
        """The factor and offset from the FMU's unit to the tag's."""
        wanted = self.profile.tags[name].unit
        if (unit, wanted) == ("1", "%"):
            return 100.0, 0.0
        if not (unit and wanted and units_differ(unit, wanted)):
            return 1.0, 0.0
        if found := conversion(unit, wanted):
            return found
        raise FmuError(
            f"{self.path} has {self._names[name]} in {unit}, which cannot be converted to"
            f" the {wanted} of {name}."
            " Give the FMU a variable in the tag's unit."
        )

    def _calm(self, name: str, start: float | None) -> float:
        """The tag's `initial`, or else the variable's start value."""
        tag, (factor, offset) = self.profile.tags[name], self.conversions[name]
        value = np.nan if start is None else float(f"{start * factor + offset:.12g}")
        return value if tag.initial is None and tag.accepts(value) else tag.start
