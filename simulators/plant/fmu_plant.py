"""An FMU as the hidden truth of a simulated plant.

The profile's model is replaced by one whose states only hold what the FMU last gave. Limits, targets, trips
and faults' conditions are then worked out as for any other plant.
"""

import json
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from profiles.errors import InputError, nearest
from profiles.loading import restore_profile
from profiles.references import terms_of
from profiles.schema.profile import Profile
from profiles.schema.simulation import FMU_PREFIX
from simulators.fmu.bound import BoundFmu, Leg, Legs, joined
from simulators.fmu.supervision import limits_in_words
from simulators.plant.process import Process
from simulators.twin.model import Model


def without_dynamics(
    fmu: BoundFmu, paths: Callable[[BoundFmu], list[list[str]]] | None = None
) -> tuple[Profile, list[str]]:
    """That profile, and its state for each of the FMU's outputs. It adds to those what limits need.

    `paths` gives the inputs behind each output. Its rate then names them, with too little weight to matter.
    """
    profile, table = fmu.profile, json.loads(fmu.profile.canonical)
    tags, symbols = table["instruments"] | table["actuators"], dict[str, str]()
    for place, name in enumerate((*fmu.inputs, *fmu.outputs)):
        # Where a tag stands for one name of the model, limits can go on reading that name.
        given = (tags[name].pop(key, "") for key in ("drives", "measures"))
        free = [own for own in given if own in profile.symbols and own not in symbols.values()]
        free = [own for own in free if profile.inputs.get(own, name) == name]
        symbols[name] = free[0] if free else f"fmu_tag_{place}"
        tags[name]["drives" if name in fmu.inputs else "measures"] = symbols[name]
    for name, calm in fmu.calm.items():
        tags[name]["initial"] = profile.tags[name].setting(calm)
    for hazard in table["hazards"].values():
        for cause in hazard["causes"].values():
            cause.pop("modelled_by", None)
    table.pop("drawing", None)
    needed = list(_still_needed(fmu, symbols))
    watched = [name for name in needed if name in fmu.variables]
    states = [*(symbols[name] for name in fmu.outputs), *watched]
    fmu.watch(watched)
    kept = set(needed).difference(watched)
    model: dict[str, Any] = {
        "equations": {name: text for name, text in table["model"]["equations"].items() if name in kept},
        "parameters": {name: own.value for name, own in profile.model.parameters.items() if name in kept},
        "states": {},
    }
    first = np.nan_to_num(fmu.run((), [Leg(fmu.calm, 0.0)])[0]).tolist()
    for name, value, inputs in zip(states, first, paths(fmu) if paths else [[]] * len(states), strict=True):
        rate = " + ".join(f"1e-30 * {symbols[tag]}" for tag in inputs) or "0"
        model["states"][name] = {"value": value, "rate": rate}
    return restore_profile(json.dumps(table | {"model": model}), profile.folder), states


def _still_needed(fmu: BoundFmu, symbols: Mapping[str, str]) -> Iterator[str]:
    """The names that no tag gives: each a variable of the FMU, or else a parameter or an equation."""
    profile = fmu.profile
    waiting = [name for trip in profile.simulation.trips.values() for name in trip.set]
    for key, term in terms_of(profile):
        if key[0] not in ("model", "drawing") and not (key[0] == "instruments" and key[1] in symbols):
            waiting += term.names
    # A tag list's limited instrument stands for itself, but must still come from the FMU.
    known = {
        *symbols.values(),
        *(n for n in profile.inputs if profile.model.states or n in profile.actuators),
    }
    while waiting:
        if (name := waiting.pop()) in known:
            continue
        known.add(name)
        if name not in fmu.variables and name not in profile.model.parameters:
            if name not in profile.model.equations or name in profile.instruments:
                raise fmu.lacks(name, "for the profile's limits, targets, trips or instruments")
            waiting += profile.model.equations[name].names
        yield name


class FmuModel(Model):
    """Give it to a simulated plant in place of the profile's own model."""

    def __init__(self, profile: Profile, path: Path, tell: Callable[[str], None]) -> None:
        tell(limits_in_words(profile.simulation))
        self.fmu = BoundFmu(path, profile)
        held, self.output_states = without_dynamics(self.fmu)
        super().__init__(held, tell)


class FmuProcess(Process):
    """Besides tags, a name may be any input or tunable parameter of the FMU, after `fmu.`."""

    _model: FmuModel

    def __init__(self, model: FmuModel, start: Mapping[str, float], random: np.random.Generator) -> None:
        for name in start:
            check_settable(model, name)
        super().__init__(model, start, 0.0, random)
        self._changed: dict[str, float] = {}
        self._past: Legs | None = model.fmu.at_rest(self._settings())
        self._pending = Leg(self._settings(), 0.0)
        self._catch_up()

    def get(self, name: str) -> float:
        if not name.startswith(FMU_PREFIX):
            return super().get(name)
        return self._changed.get(name, self._model.fmu.variables[name.removeprefix(FMU_PREFIX)].start or 0.0)

    def set(self, name: str, value: float) -> None:
        if name in self._model.output_states:  # a trip's, which `without_dynamics` found in the FMU
            name = FMU_PREFIX + name
        if name.startswith(FMU_PREFIX):
            self._changed[name] = value
        else:
            super().set(name, value)

    def advance(self, seconds: float) -> None:
        """The FMU catches up at each scan and each change, so that it has few legs to remember."""
        if (settings := self._settings() | self._changed) != self._pending.settings and self._pending.step_s:
            self._catch_up()
        self._pending = Leg(settings, round(self._pending.step_s + seconds, 12))

    def wander(self, seconds: float) -> None:
        self._catch_up()

    def _catch_up(self) -> None:
        """An FMU that has refused to go on leaves the readings bad."""
        leg = Leg(self._pending.settings, round(self._pending.step_s, 8))
        self._pending = leg._replace(step_s=0.0)
        if self._past is not None:
            values = self._model.fmu.run(self._past, [leg])[0]
            self.batch[[self._rows[name] for name in self._model.output_states], 0] = values
            self._past = None if np.isnan(values).any() else joined(self._past, [leg])

    def _settings(self) -> dict[str, Any]:
        values = self._outside | self.controls.actual
        return {name: values[name] for name in self._model.fmu.inputs}


def check_settable(model: Model, name: str) -> None:
    """Raises InputError if the name is one that this true plant cannot be given a value for."""
    if not isinstance(model, FmuModel):
        if name.startswith(FMU_PREFIX):
            raise InputError(f"{name} names a variable of an FMU, and this plant has none. Give --fmu FILE.")
        return
    profile, fmu = model.profile, model.fmu
    settable = [FMU_PREFIX + own for own, variable in fmu.variables.items() if variable.is_settable]
    settable += [own for own in profile.settable if own not in profile.model.quantities]
    if name not in settable:
        raise InputError(
            f"'{name}' cannot be set while {fmu.path} is the plant. Name a tag, or an input or tunable"
            f" parameter of the FMU after `{FMU_PREFIX}`.{nearest(name, settable)}"
        )
