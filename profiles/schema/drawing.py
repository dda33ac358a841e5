"""A view from above, for equipment that moves."""

from pydantic import Field

from profiles.expressions import Expression
from profiles.schema.fields import Name, Section, Span, Text

Point = tuple[Expression, Expression]


class Zone(Section):
    """A fixed rectangle, such as a keep-out area."""

    x: Span = Field(description="Its extent across.")
    y: Span = Field(description="Its extent up the screen.")


class Drawing(Section):
    """A plan view. A point is `[x, y]`, two expressions over the model."""

    unit: Text = Field("m", description="The unit of length.")
    x: Span = Field(description="The extent shown across.")
    y: Span = Field(description="The extent shown up the screen.")
    path: Point = Field(description="The point whose predicted path is drawn.")
    body: tuple[Point, ...] = Field((), max_length=16, description="Points joined by lines, such as joints.")
    markers: dict[Name, Point] = Field({}, max_length=16, description="Labelled points, such as a person.")
    zones: dict[Name, Zone] = Field({}, max_length=16, description="Labelled rectangles.")

    @property
    def points(self) -> tuple[Point, ...]:
        """The path's point, then the body, then the markers."""
        return (self.path, *self.body, *self.markers.values())
