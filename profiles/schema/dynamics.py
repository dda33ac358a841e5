"""The equations that predict the plant."""

from functools import cached_property
from graphlib import TopologicalSorter
from typing import Any, Literal, Self

from pydantic import Field, ModelWrapValidatorHandler, field_validator, model_validator

from profiles.durations import SECONDS_PER_UNIT
from profiles.expressions import Expression
from profiles.model_error import with_error
from profiles.schema.fields import (
    Count,
    Delay,
    Duration,
    NonNegative,
    Number,
    Positive,
    Risk,
    Section,
    Symbol,
    Text,
)
from profiles.tracing import expand

USUAL_RISK = 0.001
MAX_STATES = 5000


class Quantity(Section):
    """A parameter: constant, and known to within `sd`. A bare number is known exactly."""

    value: Number = Field(description="The best estimate before any reading.")
    sd: NonNegative = Field(0.0, description="How well it is known, as a standard deviation.")
    min: Number | None = Field(
        None,
        description="Estimates and draws are never below this. Without it, a constant that a rate divides by"
        " keeps its sign, and a factor under a rate's root stays at or above zero.",
    )
    max: Number | None = Field(None, description="Estimates and draws are never above this.")
    unit: Text = Field("", description="The engineering unit.")
    description: Text = Field("", description="What it is, and where the figure comes from.")

    @model_validator(mode="before")
    @classmethod
    def _bare_number(cls, given: Any) -> Any:
        return given if isinstance(given, dict | Quantity) else {"value": given}

    @model_validator(mode="after")
    def _within_its_bounds(self) -> Self:
        if (self.min is not None and self.value < self.min) or (
            self.max is not None and self.value > self.max
        ):
            raise ValueError("`value` must lie between `min` and `max`.")
        return self


class Disturbance(Quantity):
    """An unknown input that wanders."""

    drift: NonNegative = Field(0.0, description="Its random walk, per square root of `time_unit`.")


class State(Quantity):
    """A quantity that the equations advance."""

    rate: Expression = Field(description="Its derivative, per `time_unit`.")
    drift: NonNegative = Field(0.0, description="Error of `rate` as a random walk, per root of `time_unit`.")


class GainError(Section):
    """How far an input's effect may differ from the equations'."""

    sd: Positive = Field(description="As a share of each move.")
    usual: Number = Field(description="The input's value before any reading.")


class ErrorTerms(Section):
    """The error of the equations that grows with a move. `profile fit` writes it."""

    lasts: Positive = Field(description="The time in which an error is forgotten, in `time_unit`.")
    speed: dict[Symbol, Positive] = Field({}, description="By state: the sd of the logarithm of its speed.")
    gain: dict[Symbol, GainError] = Field({}, description="By the name that an actuator `drives`.")


class Dynamics(Section):
    """The model. Its inputs are the names that tags give in `drives`."""

    time_unit: Literal["s", "min", "h", "d"] = Field("s", description="The unit of time in rates and delays.")
    function: Text | None = Field(
        None, exclude=True, description="A `plantgate.models` entry point that adds states and equations."
    )
    parameters: dict[Symbol, Quantity] = Field({}, max_length=10_000, description="Constants.")
    disturbances: dict[Symbol, Disturbance] = Field({}, max_length=1000, description="Unknown inputs.")
    equations: dict[Symbol, Expression] = Field(
        {}, max_length=20_000, description="Named terms, in any order."
    )
    states: dict[Symbol, State] = Field({}, max_length=MAX_STATES, description="What evolves in time.")
    error: ErrorTerms | None = Field(None, exclude=True, description="Adds states for the equations' error.")

    @model_validator(mode="before")
    @classmethod
    def _trace(cls, given: Any) -> Any:
        return expand(given) if isinstance(given, dict) and isinstance(given.get("function"), str) else given

    @model_validator(mode="wrap")
    @classmethod
    def _add_error(cls, given: Any, validate: ModelWrapValidatorHandler[Self]) -> Self:
        if (error := (model := validate(given)).error) is None:
            return model
        gain = {name: (each.sd, each.usual) for name, each in error.gain.items()}
        return validate(with_error(model.model_dump(mode="json"), error.lasts, error.speed, gain))

    @field_validator("states", mode="before")
    @classmethod
    def _few_enough(cls, given: Any) -> Any:
        if isinstance(given, dict) and len(given) > MAX_STATES:
            raise ValueError(
                f"The model has {len(given):,} states; the limit is {MAX_STATES:,}. Lump some together, or"
                " split the unit in two profiles."
            )
        return given

    @property
    def unit_s(self) -> float:
        return SECONDS_PER_UNIT[self.time_unit]

    @cached_property
    def quantities(self) -> dict[str, Quantity]:
        """States, then disturbances, then parameters."""
        return {**self.states, **self.disturbances, **self.parameters}

    @cached_property
    def equation_order(self) -> tuple[str, ...]:
        """Each equation after those that it reads."""
        reads = {name: [n for n in e.names if n in self.equations] for name, e in self.equations.items()}
        return tuple(TopologicalSorter(reads).static_order())


class ConsequenceSettings(Section):
    """How tier T4 looks ahead."""

    horizon: Duration = Field(3600.0, description="How far ahead the envelope must hold.")
    risk: Risk = Field(
        USUAL_RISK,
        exclude_if=lambda risk: risk == USUAL_RISK,  # so that a profile without the key keeps its digest
        description="The largest chance of breaking a limit that still passes.",
    )
    lateness: Delay | None = Field(
        None,
        description="How late a person may be with each step of a plan. Default: a twentieth of the horizon.",
    )
    members: Count = Field(256, ge=1, le=16384, description="How many plausible plants are rolled out.")
    seed: Count = Field(
        0, ge=0, description="Fixes the draws, so a verdict changes only when the plant does."
    )

    @property
    def late_s(self) -> float:
        return self.horizon / 20 if self.lateness is None else self.lateness
