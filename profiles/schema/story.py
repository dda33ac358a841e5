"""What befalls a simulated plant, and where the demo joins it."""

from typing import Literal

from pydantic import Field

from profiles.expressions import Expression
from profiles.schema.fields import Delay, Name, Positive, Section, Setting, Text
from profiles.schema.simulation import Fault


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
