"""What must not happen, what should, and how trouble is recognised."""

from operator import not_
from typing import Self

from pydantic import Field, model_validator

from profiles.expressions import Expression
from profiles.schema.fields import Delay, Duration, Flag, Name, Number, Positive, Risk, Section, Symbol, Text


class Limit(Section):
    """A safety limit, checked at T4. It lies inside the settings of trips and interlocks."""

    description: Text = Field("", description="What it protects, and where the figure comes from.")
    of: Expression = Field(description="What is limited, as an expression over the model.")
    unit: Text = Field("", description="The engineering unit.")
    min: Number | None = Field(None, description="The lowest safe value.")
    max: Number | None = Field(None, description="The highest safe value.")
    recover_within: Duration | None = Field(
        None, description="Where doing nothing also leaves, a move may pass if it is back in this time."
    )
    applies_when: Expression | None = Field(None, description="A rule. While unknown, the limit applies.")
    horizon: Duration | None = Field(None, description="Its own horizon, instead of the profile's.")
    risk: Risk | None = Field(None, description="Its own accepted risk, instead of the profile's.")
    draft: Flag = Field(
        False, exclude_if=not_, description="It awaits review. It is in force, and lint warns."
    )

    @model_validator(mode="after")
    def _has_a_side(self) -> Self:
        if self.min is None and self.max is None:
            raise ValueError("A limit needs `min`, `max` or both.")
        if self.min is not None and self.max is not None and self.min >= self.max:
            raise ValueError("`min` must be below `max`.")
        return self


class Target(Section):
    """An operating specification. It ranks what passed (T5) and never blocks."""

    description: Text = Field("", description="What it is for.")
    of: Expression = Field(description="What is held, as an expression over the model.")
    unit: Text = Field("", description="The engineering unit.")
    value: Number = Field(description="Where it should be.")
    tolerance: Positive = Field(description="How far from `value` is still on target.")
    weight: Positive = Field(1.0, description="Its share of the score, against the other targets.")
    responses: tuple[Name, ...] = Field((), description="The routine actions that may serve it.")


class Condition(Section):
    description: Text = Field("", description="What people call it.")
    when: Expression = Field(description="The rule that makes it active.")
    applies_when: Expression | None = Field(None, description="While this is false, it is ruled out.")
    on_delay: Delay = Field(0.0, description="How long `when` must hold first.")
    clears_when: Expression | None = Field(None, description="Once active, it stays so until this holds.")


class Cause(Condition):
    """One explanation of a hazard."""

    responses: tuple[Name, ...] = Field((), description="The actions that suit this cause.")
    modelled_by: tuple[Symbol, ...] = Field(
        (),
        exclude_if=not_,
        description="The model's quantities or inputs through which it acts. With them it blocks no "
        "response to another cause: T4 decides, and a supervisor signs.",
    )


class Hazard(Condition):
    """An abnormal situation."""

    fallback: Text = Field("", description="What people do through the control system if nothing passes.")
    escalate: Flag = Field(False, description="While not ruled out, every move needs a supervisor.")
    blocks: tuple[Name, ...] | None = Field(None, description="Routine actions that it blocks; default all.")
    causes: dict[Name, Cause] = Field({}, description="Its rival explanations.")
    draft: Flag = Field(
        False, exclude_if=not_, description="It awaits review. It is in force, and lint warns."
    )
