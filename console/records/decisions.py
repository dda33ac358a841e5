"""What an advisor can send: ten kinds of decision, as one discriminated type."""

from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field, TypeAdapter

from console.records.base import Record
from profiles.schema.fields import Delay, Duration, Setting

MAX_TEXT_CHARACTERS = 4000
MAX_NAMES = 1000
MAX_STEPS = 12
LONGEST_WAIT_S = 7 * 86_400.0

Reference = Annotated[str, Field(strict=True, min_length=1, max_length=128)]
References = Annotated[tuple[Reference, ...], Field(max_length=MAX_NAMES)]
Words = Annotated[str, Field(strict=True, max_length=MAX_TEXT_CHARACTERS, pattern=r"\S")]
Settings = Annotated[dict[Reference, Setting], Field(max_length=MAX_NAMES)]


class _Part(Record):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Alternative(_Part):
    """A move that was considered and not chosen."""

    action: Reference
    set: Settings = Field(min_length=1)
    why_not: Words


class PlanStep(_Part):
    """One move of a plan."""

    action: Reference
    set: Settings = Field(min_length=1)
    after: Delay = Field(
        0.0, le=LONGEST_WAIT_S, description='The wait after the step before, such as "5min".'
    )


class Grounds(_Part):
    """What any decision may carry. The gate never reads `reason`, `confidence` or `why_not`."""

    id: Reference | None = Field(None, description="Your key for it: the same id and content give one fact.")
    reason: Words = Field(description="Why, for the people who read it.")
    hazard: Reference | None = Field(None, description="The hazard that this is about.")
    cause: Reference | None = Field(None, description="Which of that hazard's causes you diagnose.")
    objective: Reference | None = Field(None, description="On a calm plant, the target served instead.")
    restore: Reference | None = Field(None, description="Or the cleared hazard whose response you undo.")
    evidence: References = Field((), description="Instruments relied on, the action's own list included.")
    observed: Settings = Field({}, description="Readings as you saw them; compared once, on arrival.")
    confidence: float | None = Field(None, strict=True, ge=0, le=1, description="From 0 to 1.")
    alternatives: tuple[Alternative, ...] = Field((), max_length=20)


class Act(Grounds):
    """Propose one move. It needs `hazard` and `cause`, or `objective`, or `restore`."""

    decision: Literal["act"] = "act"
    action: Reference
    set: Settings = Field(min_length=1, description="Values for that action's own actuators.")


class Plan(Grounds):
    """Propose several moves, together or spaced in time. Each is commanded by a person."""

    decision: Literal["plan"] = "plan"
    steps: tuple[PlanStep, ...] = Field(min_length=1, max_length=MAX_STEPS)


class Observe(Grounds):
    """Read some instruments."""

    decision: Literal["observe"] = "observe"
    instruments: References = Field(min_length=1)


class RunProcedure(Grounds):
    """Propose a procedure of the profile. Each step is gated, and commanded by a person."""

    decision: Literal["run_procedure"] = "run_procedure"
    procedure: Reference


class AskHuman(Grounds):
    """Ask the people at the console."""

    decision: Literal["ask_human"] = "ask_human"
    question: Words


class Wait(Grounds):
    """Do nothing until a rule comes true, or a deadline passes."""

    decision: Literal["wait"] = "wait"
    until: Words = Field(description='A rule over tags, such as "TI101 < 70".')
    at_most: Duration = Field(description='A duration, such as "10min".')


class Replan(Grounds):
    """Start again, with the same goal and rules."""

    decision: Literal["replan"] = "replan"


class StopSuccess(Grounds):
    """Claim that `hazard` was active and is cleared, or that `objective` is on target."""

    decision: Literal["stop_success"] = "stop_success"


class StopPartial(Grounds):
    """Stop with part of the goal unmet. The verdict lists what remains."""

    decision: Literal["stop_partial"] = "stop_partial"


class StopBlocked(Grounds):
    """Stop because you can do no more. The verdict lists what remains."""

    decision: Literal["stop_blocked"] = "stop_blocked"


Stop = StopSuccess | StopPartial | StopBlocked
Decision = Act | Plan | Observe | RunProcedure | AskHuman | Wait | Replan | Stop

KINDS: dict[str, type[Decision]] = {
    kind.model_fields["decision"].default: kind
    for kind in (
        Act,
        Plan,
        Observe,
        RunProcedure,
        AskHuman,
        Wait,
        Replan,
        StopSuccess,
        StopPartial,
        StopBlocked,
    )
}


def decision_schema() -> dict[str, Any]:
    """The published JSON Schema."""
    schema = TypeAdapter[Decision](Annotated[Decision, Field(discriminator="decision")]).json_schema()
    for kind in KINDS.values():
        definition = schema["$defs"][kind.__name__]
        definition["required"] = ["decision", *definition["required"]]
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": "Decision", **schema}
