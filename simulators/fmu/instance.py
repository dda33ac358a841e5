"""One running instance of an FMU, through FMPy. Only the child process imports this."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from fmpy import instantiate_fmu

TOLERANCE = 1e-6
MOST_SOLVER_STEPS, MOST_EVENT_ITERATIONS = 100_000, 1000


class Instance:
    """Settings hold from one call to the next. Subclasses advance it."""

    kind = ""

    def __init__(
        self, folder: str, description: Any, watched: Sequence[str], start: Mapping[str, float], step_s: float
    ) -> None:
        self._description, self._step_s, self._time_s = description, step_s, 0.0
        self._is_fmi2 = description.fmiVersion == "2.0"
        self._variables = {variable.name: variable for variable in description.modelVariables}
        self._fmu = fmu = instantiate_fmu(folder, description, self.kind)
        places = defaultdict(list)
        for place, name in enumerate(watched):
            places[self._type(name)].append(place)
        self._getters = [
            (getattr(fmu, f"get{kind}"), [self._variables[watched[p]].valueReference for p in own], own)
            for kind, own in places.items()
        ]
        self._read = [0.0] * len(watched)
        self._settings: dict[str, float] = {}
        if self._is_fmi2:
            fmu.setupExperiment(tolerance=TOLERANCE, startTime=0.0)
        self._write(start)
        fmu.enterInitializationMode()
        fmu.exitInitializationMode()

    def set(self, settings: Mapping[str, float]) -> None:
        if changed := {name: value for name, value in settings.items() if self._settings.get(name) != value}:
            self._change(changed)

    def read(self) -> list[float]:
        for get, references, places in self._getters:
            for place, value in zip(places, get(references), strict=True):
                self._read[place] = float(value)
        return self._read.copy()

    def advance(self, seconds: float) -> None:
        """In steps no longer than the instance's own."""
        count = math.ceil(seconds / self._step_s - 1e-6)
        for _ in range(count):
            self._step(seconds / count)

    def free(self) -> None:
        with suppress(Exception):  # one that has failed need not answer
            self._fmu.terminate()
        self._fmu.freeInstance()

    def _step(self, seconds: float) -> None:
        raise NotImplementedError

    def _change(self, settings: Mapping[str, float]) -> None:
        self._write(settings)

    def _write(self, settings: Mapping[str, float]) -> None:
        for name, value in settings.items():
            kind = self._type(name)
            typed = value if kind.startswith(("Real", "Float")) else round(value)
            getattr(self._fmu, f"set{kind}")([self._variables[name].valueReference], [typed])
        self._settings.update(settings)

    def _type(self, name: str) -> str:
        kind: str = self._variables[name].type
        return kind if kind != "Enumeration" else "Integer" if self._is_fmi2 else "Int64"


class CoSimulation(Instance):
    """The FMU has its own solver. One with a fixed step is kept within half a step of the time."""

    kind = "CoSimulation"
    _owed_s = 0.0

    def advance(self, seconds: float) -> None:
        if not (fixed_s := self._fixed_step_s()):
            super().advance(seconds)
            return
        self._owed_s += seconds
        while self._owed_s > fixed_s / 2:
            self._step(fixed_s)
            self._owed_s -= fixed_s

    def _fixed_step_s(self) -> float | None:
        abilities, usual = self._description.coSimulation, self._description.defaultExperiment
        own_s = float(abilities.fixedInternalStepSize or 0.0)
        if abilities.canHandleVariableCommunicationStepSize and not own_s:
            return None
        own_s = own_s or float((usual and usual.stepSize) or self._step_s)
        return own_s * max(math.floor(self._step_s / own_s), 1)

    def _step(self, seconds: float) -> None:
        result = self._fmu.doStep(self._time_s, seconds)
        self._time_s += seconds
        if not self._is_fmi2 and result[1]:
            raise RuntimeError("it ended the simulation")


class ModelExchange(Instance):
    """The FMU gives rates and events, and CVODE integrates them."""

    kind = "ModelExchange"

    def __init__(
        self, folder: str, description: Any, watched: Sequence[str], start: Mapping[str, float], step_s: float
    ) -> None:
        from fmpy.sundials import CVodeSolver

        super().__init__(folder, description, watched, start, step_s)
        fmu, self._event_s = self._fmu, math.inf
        self._settle_events()
        self._solver = CVodeSolver(
            nx=description.numberOfContinuousStates,
            nz=description.numberOfEventIndicators,
            get_x=fmu.getContinuousStates,
            set_x=fmu.setContinuousStates,
            get_dx=self._rates,
            get_z=fmu.getEventIndicators,
            get_nominals=fmu.getNominalsOfContinuousStates,
            set_time=fmu.setTime,
            input=self,
            startTime=0.0,
            maxStep=step_s,
            relativeTolerance=TOLERANCE,
            maxNumSteps=MOST_SOLVER_STEPS,
        )

    def apply(self, time_s: float) -> None:
        """The solver asks for the inputs at this time. They hold still within a step."""

    def _rates(self, rates: Any, count: int) -> None:
        try:
            (self._fmu.getDerivatives if self._is_fmi2 else self._fmu.getContinuousStateDerivatives)(
                rates, count
            )
        except Exception:  # it would be lost in the solver's C code, which does take notice of NaN
            for row in range(count):
                rates[row] = math.nan

    def _step(self, seconds: float) -> None:
        fmu, end_s = self._fmu, self._time_s + seconds
        instant_s = 1e-12 * end_s
        while end_s - self._time_s > instant_s:
            until_s, has_crossed = min(end_s, self._event_s), False
            if until_s - self._time_s > instant_s:
                has_crossed, _, until_s = self._solver.step(self._time_s, until_s)
            self._time_s = until_s
            fmu.setTime(until_s)
            wants_event, has_ended = fmu.completedIntegratorStep()
            if has_ended:
                raise RuntimeError("it ended the simulation")
            if has_crossed or wants_event or until_s >= self._event_s:
                self._change({})

    def _change(self, settings: Mapping[str, float]) -> None:
        self._fmu.enterEventMode()
        self._write(settings)
        self._settle_events()
        self._solver.reset(self._time_s)

    def _settle_events(self) -> None:
        update = self._fmu.newDiscreteStates if self._is_fmi2 else self._fmu.updateDiscreteStates
        for _ in range(MOST_EVENT_ITERATIONS):
            is_unsettled, has_ended, _, _, has_next, next_s = update()
            if has_ended:
                raise RuntimeError("it ended the simulation")
            if not is_unsettled:
                self._event_s = next_s if has_next and next_s > self._time_s else math.inf
                self._fmu.enterContinuousTimeMode()
                return
        raise RuntimeError("its events never settle")
