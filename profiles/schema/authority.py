"""What may be moved, by whom, how far, and for how long a proposal or signature stands."""

from typing import Literal

from pydantic import Field

from profiles.expressions import Expression
from profiles.schema.fields import Count, Duration, Flag, Name, Positive, Section, Setting, Text

Proposer = Literal["advisor", "operator", "supervisor"]


class Travel(Section):
    """Small moves add up."""

    amount: Positive = Field(description="Furthest an actuator may get from where the window found it.")
    within: Duration = Field(description="The window.")


class Expectation(Section):
    """How plantgate tells that a move worked."""

    that: Expression = Field(description="A rule that becomes true if it did.")
    within: Duration = Field(description="How long that may take.")


class SafeState(Section):
    """Values that are safe whatever the plant is doing. Ignorance never blocks a signed move to them."""

    set: dict[Name, Setting] = Field(
        min_length=1, description="The action's actuators, and their safe values."
    )
    basis: Text = Field(pattern=r"\S", description="Where the site has shown them to be safe in any state.")


class Action(Section):
    """A move that can be proposed."""

    description: Text = Field("", description="What it does, in the operator's words.")
    actuators: tuple[Name, ...] = Field(min_length=1, max_length=16, description="In the order written.")
    authority: Literal["operator", "supervisor"] = Field(description="`supervisor` needs a signature.")
    proposers: tuple[Proposer, ...] = Field(
        ("advisor", "operator", "supervisor"), description="Who may propose it. Others are not shown it."
    )
    permitted_when: Expression | None = Field(None, description="A rule for the modes that allow it.")
    procedure_only: Flag = Field(False, description="It may be used only as a step of a procedure.")
    evidence: tuple[Name, ...] = Field((), description="Instruments that must be cited and healthy.")
    requires: tuple[Expression, ...] = Field((), description="Rules that must all be true.")
    max_step: Positive | None = Field(None, description="Largest change of an actuator in one move.")
    max_travel: Travel | None = Field(None, description="Largest change over several moves.")
    reversible: Flag = Field(False, description="Moving back undoes it. If not, it needs a `recovery`.")
    recovery: Text = Field("", description="How to recover from it, if it is not reversible.")
    expect: Expectation | None = Field(None, description="Without one, a move's effect is unknown.")
    retry_when: Expression | None = Field(
        None, description="A failed move is free again once this turns true."
    )
    typical: dict[Name, Setting] = Field({}, description="The usual values: a first guess, judged like any.")
    safe_state: SafeState | None = Field(None, description="The way out when too little is known.")


class ProcedureStep(Section):
    """One move of a procedure. The next is offered once this one is confirmed and its `expect` is met."""

    action: Name = Field(description="The action.")
    set: dict[Name, Setting] = Field(min_length=1, description="Its actuators' values.")


class Procedure(Section):
    """Moves in a fixed order. Each is gated on fresh readings and commanded by a person."""

    description: Text = Field("", description="What it achieves.")
    steps: tuple[ProcedureStep, ...] = Field(min_length=1, max_length=100, description="In order.")


class Approval(Section):
    """A supervisor's signature."""

    valid_for: Duration = Field(300.0, description="How long a signature stands.")


class Proposals(Section):
    """Rules for every proposal."""

    lifetime: Duration = Field(600.0, description="How long one stays live.")
    observed_within: Positive = Field(
        0.05, le=1, description="Share of range by which `observed` may differ."
    )


class Escalation(Section):
    """What happens to an escalation that nobody has seen."""

    unseen_after: Duration = Field(120.0, description="Then it goes to the next supervisor.")
    supervisors: tuple[Name, ...] = Field((), description="The order of asking; default all, by name.")
    notify_env: Text | None = Field(None, description="Environment variable that holds Apprise URLs.")


class Advisors(Section):
    """Budgets, counted for each advisor apart."""

    window: Duration = Field(600.0, description="The time over which budgets are counted.")
    decisions: Count = Field(120, ge=1, description="Decisions in a window.")
    dry_runs: Count = Field(240, ge=0, description="Dry runs in a window.")
    live: Count = Field(50, ge=1, description="Live proposals at once, repeats aside.")
