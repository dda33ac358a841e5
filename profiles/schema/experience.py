"""What the history behind a learnt model covered."""

from statistics import NormalDist

from pydantic import Field

from profiles.schema.fields import Duration, Name, NonNegative, Number, Positive, Section, Span

BAND_RISK, TAIL_RISK = 0.05, 0.001


class Relation(Section):
    """How a tag stood with others: near `offset` plus each of them times its weight."""

    weights: dict[Name, Number] = Field(min_length=1, max_length=20, description="By the other tag's name.")
    offset: Number = Field(description="The constant term.")
    within: Positive = Field(description="Further from that sum than this, the plant is outside experience.")


class Covered(Section):
    """What the history showed of one tag."""

    seen: tuple[Number, Number] = Field(description="Its lowest and highest value, for messages.")
    edges: Span = Field(description="Beyond these, a reading or a proposed value is outside experience.")
    largest_move: NonNegative | None = Field(
        None, description="For an actuator: a larger move is outside experience. 0 if it never moved."
    )
    largest_change: NonNegative | None = Field(
        None, description="For a modelled instrument: `check` looks into older jumps only if they are larger."
    )
    largest_jump: NonNegative | None = Field(
        None,
        description="For a modelled instrument: an unexplained jump up to this size casts no doubt on it.",
    )
    relation: Relation | None = Field(None, description="How it stood with other tags.")


class Experience(Section):
    """Written by `profile identify` and `profile import`. T4 judges nothing beyond it."""

    history: Duration | None = Field(None, description="How much usable history the model was learnt from.")
    memory: Duration = Field(description="How far back `check` reads, for the model's slowest response.")
    tail: Number = Field(
        1.0,
        ge=1,
        description="How many times further out than a normal distribution's the errors lie at a chance of"
        " 0.001. T4 widens the model by that at such a risk, and not at all at 0.05.",
    )
    tags: dict[Name, Covered] = Field({}, max_length=5000, description="The tags that are watched.")

    def widening(self, risk: float) -> float:
        band, tail, own = (NormalDist().inv_cdf(chance) for chance in (BAND_RISK, TAIL_RISK, risk))
        return 1 + (self.tail - 1) * max((own - band) / (tail - band), 0.0)
