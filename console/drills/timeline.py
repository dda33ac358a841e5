"""The facts that a drill adds to the journal, and that journal read back on the drill's clock."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple, cast

from console.journal.store import Journal
from console.records import facts
from console.records.facts import DrillEvent, Fact
from console.records.views import Actor
from profiles.schema.drill import TraineeAction

DRILL = Actor(name="drill", role="instructor", synthetic=True)
TECHNICIAN = Actor(name="technician", role="engineer", synthetic=True)
INSTRUCTOR = Actor(name="instructor", role="instructor")

# The trainee can read the journal, so "truth" and "ended" are recorded only once the drill is over.
DrillEventKind = Literal[
    "began",
    "hand",
    "trip",
    "call",
    "mended",
    "not_mended",
    "no_fault",
    "snapshot",
    "went_back",
    "truth",
    "ended",
]


def event(happening: DrillEventKind, what: str, at_s: float, **detail: object) -> DrillEvent:
    """`at_s` is on the drill's clock, which starts at the opening and goes back with a snapshot."""
    return DrillEvent(what=what, detail={"happening": happening, "at_s": round(at_s, 3), **detail})


TRAINEE_ACTIONS: dict[str, TraineeAction] = {
    "flagged": "flag",
    "proposed": "propose",
    "escalated": "escalate",
    "declined": "decline",
    "answered": "answer",
    "intent": "execute",
    "settled": "settle",
}
MOVES: tuple[TraineeAction, ...] = ("execute", "hand")


class TimelineEntry(NamedTuple):
    fact: Fact
    at_s: float
    subjects: frozenset[str]  # the tags, action and advice that it is about
    action: TraineeAction | None  # if it is one of the trainee's

    @property
    def number(self) -> int:
        return self.fact.number

    @property
    def detail(self) -> dict[str, Any]:
        return _detail(self.fact)

    @property
    def happening(self) -> DrillEventKind | None:
        return self.detail.get("happening")


@dataclass
class Timeline:
    entries: list[TimelineEntry] = field(default_factory=list)  # the course that counts
    abandoned: list[TimelineEntry] = field(default_factory=list)  # what was gone back on
    attempts: int = 0

    def trainee_actions(
        self, which: Iterable[TraineeAction], on: frozenset[str] = frozenset()
    ) -> list[TimelineEntry]:
        which = set(which)
        return [entry for entry in self.entries if entry.action in which and (not on or on & entry.subjects)]

    def happened(self, happening: DrillEventKind, **detail: object) -> list[TimelineEntry]:
        wanted = {"happening": happening, **detail}.items()
        return [entry for entry in self.entries if wanted <= entry.detail.items()]

    def of_kind(self, kind: str) -> list[TimelineEntry]:
        return [entry for entry in self.entries if entry.fact.body.kind == kind]

    @property
    def faults(self) -> list[TimelineEntry]:
        return [entry for entry in self.happened("truth") if "fault" in entry.detail]

    @property
    def failures(self) -> list[TimelineEntry]:
        """Moves that were not confirmed, got no answer, or had no effect."""
        return [
            entry
            for entry in self.entries
            if isinstance(body := entry.fact.body, facts.NotConfirmed | facts.Unknown)
            or (isinstance(body, facts.Effect) and body.effect == "not_met")
        ]

    @property
    def alarms(self) -> list[TimelineEntry]:
        return [
            entry
            for entry in self.entries
            if isinstance(entry.fact.body, facts.HazardChanged) and entry.fact.body.now == "active"
        ]


def read_timeline(data: Path, trainee: str) -> Timeline:
    with Journal.open(data, read_only=True) as journal:
        recorded = list(journal.scan())
    timeline, is_resetting = Timeline(), False
    for entry in _entries(recorded, trainee):
        if entry.happening == "began":
            timeline.attempts, is_resetting = timeline.attempts + 1, False
        if not is_resetting:
            timeline.entries.append(entry)
        if entry.happening == "went_back":
            after, is_resetting = entry.detail["snapshot"], True
            timeline.abandoned += [each for each in timeline.entries if each.number > after]
            timeline.entries = [each for each in timeline.entries if each.number <= after]
    return timeline


def _entries(recorded: list[Fact], trainee: str) -> Iterator[TimelineEntry]:
    # What the station recorded as it opened belongs to the first attempt's first moment.
    opened_s = next(fact.plant_s for fact in recorded if _detail(fact).get("happening") == "began")
    proposals: dict[int | None, frozenset[str]] = {}
    for fact in recorded:
        if isinstance(body := fact.body, facts.Proposed):
            proposals[fact.number] = _subjects(body) | proposals.get(body.returns, frozenset())
        elif isinstance(body, facts.Repeated):
            # A repeat may never be shown, so turning the first down counts for both.
            proposals[body.first] |= proposals[fact.proposal]
    for fact in recorded:
        body, detail = fact.body, _detail(fact)
        if detail.get("happening") == "began":
            opened_s = fact.plant_s - detail["at_s"]
        tag = body.tag if isinstance(body, facts.Flagged | facts.Unflagged) else detail.get("tag")
        subjects = proposals.get(fact.proposal or fact.number, frozenset([tag] if tag else []))
        action = cast(TraineeAction, detail["happening"]) if detail else TRAINEE_ACTIONS.get(body.kind)
        at_s = detail.get("at_s", max(fact.plant_s - opened_s, 0.0))
        yield TimelineEntry(fact, at_s, subjects, action if fact.author == trainee else None)


def _subjects(body: facts.Proposed) -> frozenset[str]:
    names = [body.id.rpartition(":")[0], body.procedure]
    names += [name for move in body.moves for name in (move.action, *move.values)]
    return frozenset(filter(None, names))


def _detail(fact: Fact) -> dict[str, Any]:
    return fact.body.detail if isinstance(fact.body, facts.DrillEvent) else {}
