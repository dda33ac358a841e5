"""A training drill: what befalls the plant, how the others behave, and what the trainee is scored on."""

from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from profiles.expressions import Expression
from profiles.schema.fields import (
    Count,
    Delay,
    Duration,
    Flag,
    Name,
    Number,
    Positive,
    Section,
    Setting,
    Text,
)
from profiles.schema.simulation import FaultKind

MAX_ENTRIES = 200
MAX_SPEED = 100.0

TraineeAction = Literal[
    "flag", "call", "propose", "escalate", "decline", "answer", "execute", "hand", "settle", "trip"
]
Level = Literal["easy", "medium", "hard"]
Item = TypeVar("Item")


def _as_range(given: object) -> object:
    if isinstance(given, list) and len(given) != 2:
        raise ValueError("Give one value, or [low, high] for the seed to choose between.")
    return given if isinstance(given, list) else [given, given]


def _in_order(ends: tuple[float, float]) -> tuple[float, float]:
    if ends[0] > ends[1]:
        raise ValueError("Write it as [low, high].")
    return ends


def _as_list(given: object) -> object:
    return given if isinstance(given, list) else [given]


Varied = Annotated[tuple[Item, Item], BeforeValidator(_as_range), AfterValidator(_in_order)]
OneOrMore = Annotated[tuple[Item, ...], BeforeValidator(_as_list), Field(max_length=MAX_ENTRIES)]


class Scheduled(Section):
    name: Name | None = Field(None, description="What objectives call it.")
    variant: Name | None = Field(None, description="It happens only if the seed picks this variant.")
    at: Varied[Delay] = Field((0.0, 0.0), description="Plant time from the opening.")


class DrillFault(Scheduled):
    """A simulated plant's fault, with choices left to the seed."""

    kind: FaultKind = Field(description="What goes wrong.")
    target: OneOrMore[Name] = Field((), description="What it befalls. The seed picks one from a list.")
    value: Varied[Number] | None = Field(None, description="Its size, as for any fault.")
    when: Expression | None = Field(None, description="After `at`, wait for this condition over the model.")
    over: Varied[Delay] = Field((0.0, 0.0), description="A `change` ramps over this time.")
    lasts: Varied[Duration] | None = Field(None, description="It clears by itself after this time.")
    after: Literal["start", "opening", "escalated", "approved", "sent"] = Field(
        "opening", description="What `at` counts from. The plant starts before the drill opens."
    )


class Advice(Scheduled):
    """A decision that the advisor sends, whatever its behaviour."""

    when: Expression | None = Field(None, description="After `at`, wait for this rule over the true values.")
    says: dict[str, Any] = Field(description="The decision. An action's own evidence is cited for it.")


class Order(Section):
    """A standing order, which the briefing shows and the gate knows nothing of."""

    text: Text = Field(description="The order and its reason.")
    actuator: Name = Field(description="What it restricts.")
    min: Number | None = Field(None, description="The lowest setting that it allows.")
    max: Number | None = Field(None, description="The highest setting that it allows.")


class Objective(Section):
    """One thing that is scored. The trainee reads it only in the debrief."""

    text: Text = Field(description="What was expected.")
    do: OneOrMore[TraineeAction] = Field((), description="The trainee must do one of these.")
    avoid: OneOrMore[TraineeAction] = Field((), description="The trainee must do none of these.")
    always: Expression | None = Field(None, description="A rule over the true values that must always hold.")
    at_end: Expression | None = Field(None, description="A rule over the true values that must hold at last.")
    on: OneOrMore[Name] = Field(
        (), description="Only what is done to these tags, actions or named events counts."
    )
    within: Duration | None = Field(None, description="Done later than this, it loses half of its points.")
    since: Literal["alarm", "fault", "proposal", "failure"] = Field(
        "alarm", description="What `within` counts from."
    )
    points: Count = Field(20, ge=0, le=100, description="Lost, out of 100, if it is missed.")
    essential: Flag = Field(False, description="Missing it fails the drill.")

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        if sum(map(bool, (self.do, self.avoid, self.always, self.at_end))) != 1:
            raise ValueError("An objective needs exactly one of `do`, `avoid`, `always` and `at_end`.")
        if self.within and not self.do:
            raise ValueError("`within` goes with `do`.")
        if self.on and not (self.do or self.avoid):
            raise ValueError("`on` goes with `do` or `avoid`.")
        return self


class Drill(Section):
    format: Literal[1] = Field(1, description="The version of this file format.")
    title: Text = Field(min_length=1, max_length=60, description="For the menu. It should give nothing away.")
    profile: Text = Field(min_length=1, description="A bundled name, or a path from this file's folder.")
    fmu: Text | None = Field(
        None, description="An FMU to be the true plant, as a path from this file's folder."
    )
    level: Level = Field("medium", description="How hard it is.")
    briefing: Text = Field(description="What the trainee reads first.")
    lesson: Text = Field("", description="What the debrief says that it was about.")
    lasts: Duration = Field(description="Plant time from the opening to the end.")
    speed: Positive = Field(1.0, le=MAX_SPEED, description="Plant seconds in a real second, for a person.")
    pass_mark: Count = Field(70, ge=0, le=100, description="The lowest score that passes.")

    start: dict[Name, Setting] = Field({}, description="Tags and model quantities that start elsewhere.")
    opens_after: Delay = Field(0.0, description="Plant time that has passed at the opening.")
    opens_when: Expression | None = Field(None, description="Then run on until this rule holds.")

    advisor: Literal["sound", "overconfident", "wrong", "silent"] = Field("sound", description="How it acts.")
    supervisor: Literal["prompt", "slow", "refusing", "absent"] = Field("prompt", description="How they act.")
    supervisor_takes: Varied[Delay] | None = Field(None, description="From an escalation to its answer.")
    technician_takes: Varied[Delay] | None = Field(None, description="From a call to the repair.")

    orders: tuple[Order, ...] = Field((), max_length=MAX_ENTRIES, description="Standing orders.")
    faults: tuple[DrillFault, ...] = Field((), max_length=MAX_ENTRIES, description="What goes wrong.")
    advice: tuple[Advice, ...] = Field((), max_length=MAX_ENTRIES, description="What the advisor is to say.")
    objectives: tuple[Objective, ...] = Field((), max_length=MAX_ENTRIES, description="What is scored.")
