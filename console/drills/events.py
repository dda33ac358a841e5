"""The facts that a drill adds to the journal."""

from typing import Literal

from console.records.facts import DrillEvent
from console.records.views import Actor

DRILL = Actor(name="drill", role="instructor", synthetic=True)
TECHNICIAN = Actor(name="technician", role="engineer", synthetic=True)
INSTRUCTOR = Actor(name="instructor", role="instructor")

# The trainee can read the journal, so "truth" and "ended" are recorded only once the drill is over.
Happening = Literal[
    "began", "hand", "call", "mended", "not_mended", "no_fault", "snapshot", "went_back", "truth", "ended"
]


def event(happening: Happening, what: str, at_s: float, **detail: object) -> DrillEvent:
    """`at_s` is on the drill's clock, which starts at the opening and goes back with a snapshot."""
    return DrillEvent(what=what, detail={"happening": happening, "at_s": round(at_s, 3), **detail})
