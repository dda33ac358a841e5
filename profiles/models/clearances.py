"""How near a jointed arm comes to a person, a keep-out zone and the table.

Each link is a rod of `link_radius`. The profile supplies the person's place (`person_x`, `person_y`), and the
zone's centre (`zone_x`, `zone_y`) and half sizes (`zone_half_x`, `zone_half_y`). Both are seen from above, so
they count as having every height. This adds `separation`, `zone_clearance` (negative inside the zone) and
`arm_height`, all in metres.
"""

from collections.abc import Sequence
from itertools import pairwise

from profiles.tracing import ModelBuilder, Term, call

# Seen from above, an upright link has no length. This keeps the divisions by its length defined.
TINY = 1e-9

Point = Sequence[Term | float]


def add_clearances(model: ModelBuilder, corners: Sequence[Point]) -> None:
    """`corners` are the bends in the arm's centre line, from the shoulder to the tool."""
    to_person, to_zone = [], []
    for link, (start, end) in enumerate(pairwise(corners), 1):
        dx = model.equation(f"span{link}_x", end[0] - start[0])
        dy = model.equation(f"span{link}_y", end[1] - start[1])
        to_person.append(model.equation(f"person_gap{link}", _squared_distance(model, start, dx, dy)))
        to_zone.append(model.equation(f"zone_gap{link}", _zone_gap(model, start, dx, dy)))
    radius = model["link_radius"]
    model.equation("separation", call("sqrt", call("min", *to_person)) - radius)
    model.equation("zone_clearance", call("min", *to_zone) - radius)
    # The last corner is the flat end of the arm, which has a limit of its own.
    model.equation("arm_height", call("min", *(corner[2] for corner in corners[:-1])) - radius)


def _squared_distance(model: ModelBuilder, start: Point, dx: Term, dy: Term) -> Term:
    """From the person to the nearest point of a link."""
    x, y = model["person_x"] - start[0], model["person_y"] - start[1]
    along = call("clip", (x * dx + y * dy) / (dx**2 + dy**2 + TINY), 0, 1)
    return (x - along * dx) ** 2 + (y - along * dy) ** 2


def _zone_gap(model: ModelBuilder, start: Point, dx: Term, dy: Term) -> Term:
    """How far each side of the zone could move out before it touched a link.

    A segment misses a rectangle only if there is a gap along x, along y, or across the segment.
    """
    x, y = start[0] + dx / 2 - model["zone_x"], start[1] + dy / 2 - model["zone_y"]
    half_x, half_y = model["zone_half_x"], model["zone_half_y"]
    width, depth = call("abs", dx), call("abs", dy)
    across = (call("abs", x * dy - y * dx) - half_x * depth - half_y * width - TINY) / (width + depth + TINY)
    return call("max", call("abs", x) - half_x - width / 2, call("abs", y) - half_y - depth / 2, across)
