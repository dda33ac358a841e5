"""The one small picture of the plant from which an advisor decides."""

from operator import not_
from typing import Literal

from pydantic import Field

from console.records.base import Record
from console.records.codes import Code
from console.records.verdicts import absent_unless_set
from console.records.views import Budget, Effect, Outcome, State
from profiles.schema.fields import Setting

Support = Literal["supported", "unknown", "ruled_out"]
Direction = Literal["raise", "lower"]


class CauseBrief(Record):
    support: Support
    # While it is unknown: whether its rule holds on the last values, trusted or not. A hint, never evidence.
    on_last_values: bool | None = absent_unless_set()
    reads: tuple[str, ...] | None = absent_unless_set()  # the tags in its rule
    responses: tuple[str, ...] | None = absent_unless_set()


class HazardBrief(Record):
    """A hazard that is not ruled out, or that is coming."""

    state: Literal["active", "unknown", "foreseen"]
    in_s: float | None = absent_unless_set()  # until a foreseen one, or a breach, comes
    on_last_values: bool | None = absent_unless_set()
    cleared_when: str  # a rule to wait on
    causes: dict[str, CauseBrief] = {}
    fallback: str | None = absent_unless_set()


class GaugeBrief(Record):
    """A limit's or a target's quantity, by the estimate."""

    estimate: float
    min: float | None = absent_unless_set()
    max: float | None = absent_unless_set()
    inside: bool
    leaves_in_s: float | None = absent_unless_set()
    responses: tuple[str, ...] | None = absent_unless_set()
    temporary: str | None = absent_unless_set()  # why a person has moved this target for a while


class DeclinedBrief(Record):
    """Routine advice that a person turned down. More of the same is not shown until its grounds change."""

    fact: int
    actions: tuple[str, ...]
    purpose: str  # its target, or the hazard whose response it would undo
    by: str
    reason: str


class ReadingBrief(Record):
    value: Setting | None
    unit: str | None = absent_unless_set()
    problem: Code | None = absent_unless_set()
    age_s: float | None = absent_unless_set()  # given with a problem


class BoundsBrief(Record):
    now: Setting | None  # the value last written
    position: Setting | None = absent_unless_set()  # where it really is, by a read-back node of its own
    min: float | None = absent_unless_set()
    max: float | None = absent_unless_set()
    choices: tuple[Setting, ...] | None = absent_unless_set()
    typical: Setting | None = absent_unless_set()
    normal: Setting | None = absent_unless_set()  # what a restoring move goes back to
    # Where there is no typical value: which way the nominal model says helps each hazard or target.
    helps: dict[str, Direction] | None = absent_unless_set()


class ActionBrief(Record):
    """One that is blocked and would answer no present trouble has only its code."""

    description: str | None = absent_unless_set()
    set: dict[str, BoundsBrief] = Field({}, exclude_if=not_)
    evidence: tuple[str, ...] = Field((), exclude_if=not_)
    needs_approval: bool = Field(False, exclude_if=not_)
    restores: tuple[str, ...] = Field((), exclude_if=not_)  # hazards whose response it could undo
    safe_state: dict[str, Setting] | None = absent_unless_set()
    only_safe_state: bool = Field(False, exclude_if=not_)  # every other value is blocked for now
    procedure: bool | None = absent_unless_set()
    blocked: Code | None = absent_unless_set()
    why: str | None = absent_unless_set()


class AttemptBrief(Record):
    """An earlier decision, and what became of it."""

    fact: int
    what: str
    action: str | None = absent_unless_set()
    outcome: Outcome
    state: State
    codes: tuple[Code, ...] | None = absent_unless_set()
    effect: Effect | None = absent_unless_set()
    answer: str | None = absent_unless_set()
    instruction: str | None = absent_unless_set()  # a supervisor's


class Context(Record):
    plant: str
    goal: str
    now_s: float
    head: int  # the latest fact
    synthetic: bool
    problem: str | None = absent_unless_set()  # with the link or the model
    notices: tuple[str, ...] = Field((), exclude_if=not_)
    tripped: tuple[str, ...] = Field((), exclude_if=not_)  # the tags of trips that are acting
    hazards: dict[str, HazardBrief] = {}
    foreseen: dict[str, HazardBrief] = Field({}, exclude_if=not_)
    off_normal: dict[str, str] = Field({}, exclude_if=not_)  # actuator: the hazard whose response moved it
    limits: dict[str, GaugeBrief] = {}
    targets: dict[str, GaugeBrief] = {}
    readings: dict[str, ReadingBrief] = {}
    actions: dict[str, ActionBrief] = {}
    unavailable: dict[str, ActionBrief] = {}  # blocked for now
    declined: tuple[DeclinedBrief, ...] = Field((), exclude_if=not_)
    tried: tuple[AttemptBrief, ...] = ()
    budget: Budget | None = absent_unless_set()  # people have none
