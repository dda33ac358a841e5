"""Instruments and actuators. Inside plantgate every value is a float: true is 1, a label is its number."""

import math
from operator import not_
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from profiles.errors import nearest
from profiles.expressions import Expression
from profiles.schema.fields import (
    Count,
    Delay,
    Duration,
    Flag,
    Name,
    NonNegative,
    Number,
    Positive,
    Section,
    Setting,
    Span,
    Symbol,
    Text,
)
from profiles.schema.parts import Address, Part


def _distinct(ends: tuple[float, float]) -> tuple[float, float]:
    if ends[0] == ends[1]:
        raise ValueError("The two ends are the same. Write the counts at the low and high ends of `range`.")
    return ends


def _label(text: str) -> str:
    if not (text.strip() and text.isprintable() and len(text) <= 200):
        raise ValueError(f"{text!r:.70} cannot be a label. Use up to 200 printable characters.")
    return text


Label = Annotated[str, AfterValidator(_label)]
Counts = Annotated[tuple[Number, Number], AfterValidator(_distinct)]


class Tag(Part):
    description: Text = Field("", description="What people call it.")
    node: Text | None = Field(None, description="Its OPC UA node, as `nsu=URI;s=NAME`.")
    column: Text | None = Field(None, description="Its heading in a readings file, if not the tag's name.")
    fmu: Text | None = Field(None, description="Its variable in an FMU, if not the tag's name.")
    type: Literal["number", "boolean", "enumeration"] = Field("number", description="The kind of value.")
    values: dict[Label, Count] = Field({}, description="An enumeration's labels and their numbers.")
    unit: Text = Field("", description="The engineering unit.")
    range: Span | None = Field(None, description="`[low, high]`. A number needs one.")
    raw_range: Counts | None = Field(None, description="The controller's counts at the two ends of `range`.")
    drives: Symbol | None = Field(None, description="The model input that takes this tag's value.")
    initial: Setting | None = Field(None, description="Its value in the calm plant, where simulations start.")

    @model_validator(mode="after")
    def _fits_its_type(self) -> Self:
        if self.type == "number" and self.range is None:
            raise ValueError("A number needs `range = [low, high]`.")
        if (self.type == "enumeration") != bool(self.values):
            raise ValueError('`values = { LABEL = 0, … }` and `type = "enumeration"` go together.')
        if self.raw_range and self.type != "number":
            raise ValueError("Only a number can have `raw_range`.")
        if self.bit is not None and (self.type == "number" or not set(self.choices) <= {0, 1}):
            raise ValueError('A bit is 0 or 1. Give it `type = "boolean"`.')
        if self.initial is not None and not self.accepts(self.number(self.initial)):
            raise ValueError(f"`initial` is outside {self.allowed}.")
        return self

    @property
    def address(self) -> Address | None:
        """Tags that share a node are the same value only if this is equal too."""
        return self.within_node(self.node) if self.node else None

    @property
    def bounds(self) -> tuple[float, float]:
        if self.type == "enumeration":
            return float(min(self.values.values())), float(max(self.values.values()))
        return self.range or (0.0, 1.0)

    @property
    def span(self) -> float:
        return self.bounds[1] - self.bounds[0]

    @property
    def choices(self) -> tuple[float, ...]:
        """Every value of a boolean or an enumeration; none for a number."""
        return (0.0, 1.0) if self.type == "boolean" else tuple(map(float, self.values.values()))

    @property
    def allowed(self) -> str:
        if self.choices:
            return ", ".join(map(self.show, self.choices))
        return f"{self.bounds[0]:g} to {self.show(self.bounds[1])}"

    @property
    def start(self) -> float:
        """`initial`, or else mid-range for a number and the first choice for the rest."""
        if self.initial is not None:
            return self.number(self.initial)
        return self.choices[0] if self.choices else sum(self.bounds) / 2

    def accepts(self, value: float) -> bool:
        return value in self.choices if self.choices else self.bounds[0] <= value <= self.bounds[1]

    def number(self, setting: object) -> float:
        """The float for a value as written. A boolean or a string is not a number, nor the reverse."""
        if self.type == "enumeration" and isinstance(setting, str):
            if setting not in self.values:
                raise ValueError(f"{setting!r:.40} is not one of its values.{nearest(setting, self.values)}")
            return float(self.values[setting])
        numeric = isinstance(setting, int | float) and abs(setting) < 1e300
        if not numeric or isinstance(setting, bool) != (self.type == "boolean"):
            wanted = {"number": "a finite number", "boolean": "true or false", "enumeration": "a label"}
            raise ValueError(f"It takes {wanted[self.type]}, not {setting!r:.40}.")
        return float(str(setting)) if self.type != "boolean" else float(setting is True)

    def setting(self, value: float) -> Setting:
        """The reverse of `number`."""
        if self.type == "boolean":
            return value != 0
        return next((label for label, number in self.values.items() if number == value), value)

    def show(self, value: float) -> str:
        """The value for people, with its unit, to about a ten-thousandth of the range."""
        if self.type != "number":
            setting = self.setting(value)
            return str(setting).lower() if isinstance(setting, bool) else str(setting)
        decimals = max(0, 4 - math.ceil(math.log10(self.span)))
        return f"{round(value, decimals) + 0.0:.10g} {self.unit}".rstrip()


class Agreement(Section):
    """Two healthy instruments that differ by more than this are both distrusted."""

    instrument: Name = Field(description="The other instrument.")
    within: Positive = Field(description="The largest difference, in this instrument's unit.")


class SampledAt(Part):
    """When a late value was sampled. A readings file may give it in a `NAME.sampled_at` column."""

    node: Text | None = Field(None, description="A DateTime node that holds the time of the sample.")
    ago: Duration = Field(description="The usual time from sample to result; used when no time is given.")


class Instrument(Tag):
    """Something that plantgate reads and never writes."""

    max_age: Duration = Field(10.0, description="Longest time without proof that the value is current.")
    stamped: Flag = Field(False, description="The server restamps it every scan, so a still stamp is stale.")
    frozen_after: Duration | None = Field(
        None, description="Longest time without a change. Left out, it is learnt from a noisy signal."
    )
    measures: Expression | None = Field(None, description="What it reads, as an expression over the model.")
    noise: NonNegative | None = Field(None, description="Standard deviation; 0.2 % of range if left out.")
    bias: NonNegative = Field(0.0, description="Standard deviation of a steady calibration error.")
    timed_within: Duration | None = Field(
        None,
        description="How closely its source timestamp, or a file's time, marks when the value was true. "
        "Left out, a reading is taken to trail the plant by up to a scan.",
    )
    period: Duration | None = Field(None, description="Time between results, for an analyser or laboratory.")
    sampled_at: SampledAt | None = Field(None, description="For a value that arrives after its sample.")
    agrees_with: Agreement | None = Field(None, description="A redundant instrument.")
    stand_in: Name | None = Field(
        None,
        description="A redundant instrument that serves in its rules and evidence while it is unhealthy.",
    )
    normal: Span | None = Field(None, description="The normal band, for display only.")
    trip: Flag = Field(
        False, exclude_if=not_, description="A boolean that is true while a trip or an interlock acts."
    )

    @model_validator(mode="after")
    def _trip_is_boolean(self) -> Self:
        if self.trip and self.type != "boolean":
            raise ValueError('A trip is true while it acts. Add type = "boolean", or remove `trip`.')
        return self

    @model_validator(mode="after")
    def _timing_fits(self) -> Self:
        if self.timed_within and self.sampled_at:
            raise ValueError("`sampled_at` already dates this value. Remove `timed_within`.")
        if self.timed_within and self.timed_within > self.max_age:
            raise ValueError("`timed_within` is longer than `max_age`. Shorten it, or remove it.")
        return self

    @property
    def noise_sd(self) -> float:
        if self.noise is not None:
            return self.noise
        return 0.002 * self.span if self.type == "number" else 0.0


class Readback(Part):
    """Where and how a written value is confirmed."""

    node: Text | None = Field(None, description="The node to read back, if not the one written.")
    raw_range: Counts | None = Field(None, description="Its counts, if they are not the actuator's.")
    tolerance: NonNegative = Field(0.0, description="Largest difference that still confirms the write.")
    within: Delay = Field(0.0, description="How long the value may take to arrive, as when it ramps.")

    @property
    def is_apart(self) -> bool:
        """Whether it is another node, or another part of the one that is written."""
        return bool(self.node) or (self.index, self.member, self.bit) != (None, None, None)


class Success(Section):
    """Which of a method's outputs says that a call worked."""

    output: Text | Annotated[Count, Field(ge=0)] = Field(0, description="Its name, or its place from 0.")
    values: tuple[Setting, ...] = Field(
        min_length=1, description="Any other value means that the call failed."
    )


class Method(Section):
    """An OPC UA method. Actuators that name the same one are its arguments, in the profile's order."""

    object: Text = Field(description="The node of the object that owns the method.")
    node: Text = Field(description="The method's node.")


class Actuator(Tag):
    """Something that an action moves."""

    writable_when: Expression | None = Field(None, description="A rule, such as the loop's mode.")
    readback: Readback = Field(Readback(), description="By default the written node must hold the value.")
    momentary: Flag = Field(False, description="A boolean command that resets itself.")
    pulse: Duration = Field(1.0, description="How long a momentary command stays true in the model.")
    affects_no_limit: Text | None = Field(
        None, min_length=1, description="Why it cannot affect any limit. Needed if it drives nothing."
    )
    method: Method | None = Field(None, description="Call this instead of writing; momentary passes nothing.")
    success: Success | None = Field(None, description="For a method that reports failure in an output.")

    @model_validator(mode="after")
    def _fits_its_command(self) -> Self:
        if self.success and not self.method:
            raise ValueError("`success` is about a method's outputs. Give `method` too, or remove it.")
        if self.readback.raw_range and self.type != "number":
            raise ValueError("Only a number's read-back can have `raw_range`.")
        if self.momentary and self.type != "boolean":
            raise ValueError('A momentary command needs `type = "boolean"`.')
        return self

    @property
    def readback_address(self) -> Address | None:
        """Where it is read back, if that is not where it is written."""
        node = self.readback.node or self.node
        address = self.readback.within_node(node) if node and self.readback.is_apart else None
        return None if address == self.address else address
