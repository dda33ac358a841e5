"""A drill with every choice made by a seed."""

import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from console.gate.record import read_record
from console.records.parsing import storable
from profiles.documents import DocumentError, Problem
from profiles.drills import DrillFile
from profiles.durations import spoken
from profiles.expressions import Expression
from profiles.schema.drill import Drill, DrillFault
from profiles.schema.profile import Profile
from profiles.schema.simulation import Fault
from simulators.plant.fmu_plant import FmuModel
from simulators.twin.model import Model

# Where a drill does not say how long people take: shares of its length.
PROMPT, SLOW, TECHNICIAN = (0.02, 0.04), (0.1, 0.15), (0.04, 0.07)


class PlannedFault(NamedTuple):
    name: str | None
    after: str
    fault: Fault


class PlannedAdvice(NamedTuple):
    name: str
    at_s: float
    when: Expression | None
    record: dict[str, Any]


@dataclass(frozen=True)
class DrillScenario:
    file: DrillFile
    model: Model
    seed: int
    faults: tuple[PlannedFault, ...]
    advice: tuple[PlannedAdvice, ...]
    supervisor_takes_s: float
    technician_takes_s: float
    true_model: Model  # the plant's: an FMU's, or else the gate's own

    @property
    def drill(self) -> Drill:
        return self.file.drill

    @property
    def profile(self) -> Profile:
        return self.file.profile

    def subjects(self, names: tuple[str, ...]) -> frozenset[str]:
        """An objective's `on`, with each fault's name joined by the target that the seed gave it."""
        targets = (planned.fault.target for planned in self.faults if planned.name in names)
        return frozenset([*names, *filter(None, targets)])


def draw(
    file: DrillFile, model: Model, seed: int, tell: Callable[[str], None] = lambda _: None
) -> DrillScenario:
    drill, dice = file.drill, random.Random(f"{file.drill.title} {seed}")
    if problems := [*_bad_advice(file), *_too_late(drill)]:
        raise DocumentError(file.document, problems)
    variants = sorted({trigger.variant for trigger in (*drill.faults, *drill.advice) if trigger.variant})
    chosen = (None, dice.choice(variants) if variants else None)
    faults = (PlannedFault(f.name, f.after, _fault(f, dice)) for f in drill.faults if f.variant in chosen)
    advice = (
        PlannedAdvice(a.name or f"advice-{n}", dice.uniform(*a.at), a.when, _cited(file.profile, a.says))
        for n, a in enumerate(drill.advice, 1)
        if a.variant in chosen
    )

    def takes_s(given: tuple[float, float] | None, shares: tuple[float, float]) -> float:
        return dice.uniform(*given) if given else drill.lasts * dice.uniform(*shares)

    supervisor_s = takes_s(drill.supervisor_takes, SLOW if drill.supervisor == "slow" else PROMPT)
    technician_s = takes_s(drill.technician_takes, TECHNICIAN)
    true_model = FmuModel(file.profile, file.fmu, tell) if file.fmu else model
    return DrillScenario(
        file, model, seed, tuple(faults), tuple(advice), supervisor_s, technician_s, true_model
    )


def _fault(varied: DrillFault, dice: random.Random) -> Fault:
    def between(ends: tuple[float, float] | None) -> float | None:
        if ends is None:
            return None
        return min(max(float(f"{dice.uniform(*ends):.4g}"), ends[0]), ends[1])

    # The loader has checked these, and durations are seconds by now.
    return Fault.model_construct(
        kind=varied.kind,
        target=dice.choice(varied.target) if varied.target else None,
        value=between(varied.value),
        at=between(varied.at) or 0.0,
        when=varied.when,
        over=between(varied.over) or 0.0,
        lasts=between(varied.lasts),
    )


def _cited(profile: Profile, says: dict[str, Any]) -> dict[str, Any]:
    action = profile.actions.get(str(says.get("action")))
    return {"decision": "act", "evidence": list(action.evidence), **says} if action else says


def _bad_advice(file: DrillFile) -> list[Problem]:
    return [
        Problem(("advice", number, "says"), finding.message)
        for number, advice in enumerate(file.drill.advice)
        for finding in read_record(
            file.profile, storable(_cited(file.profile, advice.says)), "advice"
        ).findings
    ]


def _too_late(drill: Drill) -> Iterator[Problem]:
    """A trainee would lose points for not answering something that never happened."""
    for key, triggers in (("faults", drill.faults), ("advice", drill.advice)):
        for number, trigger in enumerate(triggers):
            # How long the plant runs before `opens_when` holds is not known yet.
            from_start = isinstance(trigger, DrillFault) and trigger.after == "start"
            ends_s = drill.lasts + (drill.opens_after if from_start else 0.0)
            if trigger.at[1] >= ends_s and not (from_start and drill.opens_when):
                message = f"The drill ends after {spoken(ends_s)}. Give an earlier time, or a longer `lasts`."
                yield Problem((key, number, "at"), message)
