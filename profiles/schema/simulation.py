"""The simulated plant's trips, its faults and the demo's story. The gate takes no credit for a trip."""

from typing import Literal, Self

from pydantic import Field, model_validator

from profiles.expressions import Expression
from profiles.schema.fields import (
    Count,
    Delay,
    Duration,
    Name,
    Number,
    Positive,
    Section,
    Setting,
    Symbol,
    Text,
)

FMU_PREFIX = "fmu."  # a `change` fault's target that names a variable of the FMU


class Trip(Section):
    """An independent protection. Once it acts it holds its inputs, whatever is written."""

    description: Text = Field("", description="What it does.")
    when: Expression = Field(description="A condition over the model's true values.")
    set: dict[Symbol, Number] = Field(description="The model inputs or quantities that it forces.")
    resets_when: Expression | None = Field(None, description="A condition over the model that releases it.")


class Simulation(Section):
    """The simulated plant's own behaviour."""

    sensor_lag: Delay | None = Field(None, description="Instruments' lag; by default a quarter of a scan.")
    trips: dict[Name, Trip] = Field({}, description="Trips and interlocks.")
    fmu_timeout: Duration | None = Field(
        None, description="How long one run of an FMU may take. Default: 30 s."
    )
    fmu_memory_mb: Count | None = Field(
        None, ge=200, description="The memory that it may use. Default: 2000."
    )


FaultKind = Literal[
    "stale",
    "freeze",
    "drift",
    "shift",
    "bad",
    "stuck",
    "no_answer",
    "link_lost",
    "controller_stopped",
    "change",
]


class Fault(Section):
    """Something that goes wrong in a simulated plant."""

    kind: FaultKind = Field(description="What goes wrong.")
    target: Name | None = Field(None, description="The instrument, actuator or model quantity.")
    value: Number | None = Field(
        None,
        description="`change`: the new value. `shift`: the offset. `drift`: the offset gained a minute. "
        "`no_answer`: seconds until the write lands; left out, it never does.",
    )
    at: Delay = Field(0.0, description="Plant time from the start.")
    when: Expression | None = Field(None, description="After `at`, wait for this condition over the model.")
    over: Delay = Field(0.0, description="A `change` ramps over this time.")
    lasts: Duration | None = Field(None, description="It clears by itself after this time.")

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if self.target is None and self.kind not in ("link_lost", "controller_stopped"):
            raise ValueError(f"A `{self.kind}` fault needs a `target`.")
        if self.value is None and self.kind in ("change", "shift", "drift"):
            raise ValueError(f"A `{self.kind}` fault needs a `value`.")
        return self


class Story(Section):
    """It schedules faults and nothing else: what is proposed, and each verdict, follow from them."""

    format: Literal[1] = Field(1, description="The version of this file format.")
    start: dict[Name, Setting] = Field({}, description="Tags and model quantities that start elsewhere.")
    faults: tuple[Fault, ...] = Field((), max_length=1000, description="What goes wrong, and when.")

    situation: Text = Field("", max_length=76, description="Demo: one line that sets the scene.")
    opens_after: Delay = Field(0.0, description="Demo: plant time that has passed at the first screen.")
    opens_when: Expression | None = Field(None, description="Demo: then run on until this rule holds.")
    loses: Name | None = Field(None, description="Demo: the instrument that is stale at the first screen.")
    fast: Positive = Field(20.0, le=1000, description="Demo: the speed that one key switches to.")
