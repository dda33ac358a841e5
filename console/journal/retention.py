"""Which facts the station's state rests on, as one table.

A running station follows the table fact by fact, for its checkpoint. `survey` turns the same table into SQL,
for a start without one. A kind of fact that the state must remember needs a row here, and nothing else.
"""

from collections import defaultdict, deque
from collections.abc import Hashable, Iterable, Iterator
from typing import Literal, NamedTuple

from console.records import facts
from console.records.base import Role
from console.records.facts import Fact

MAX_RECENT = 20_000  # of one kind


class Retained(NamedTuple):
    span: Literal["latest", "recent", "all"]
    bodies: tuple[type[facts.Body], ...]
    by: tuple[str, ...] = ()  # the latest for each value of these fields
    by_each: str | None = None  # or for each name in this field, which is a list or a mapping
    only_with: str | None = None  # a field that must not be zero
    role: Role | None = None  # of the author


_WRITE_OUTCOMES = (facts.Confirmed, facts.NotConfirmed, facts.Settled)

RETAINED = (
    Retained("latest", (facts.StationStarted, facts.ProfileActivated, facts.JournalRecovered)),
    Retained("latest", (facts.LinkLost, facts.LinkRestored, facts.Acknowledged)),
    Retained("latest", (facts.BandsWidened,), by=("model",)),
    Retained("latest", (facts.AccountChanged,), by=("account", "change")),
    Retained("latest", (facts.Flagged, facts.Unflagged, facts.Tripped, facts.TripReset), by=("tag",)),
    Retained("latest", (facts.Doubted, facts.DoubtEnded), by=("tag", "doubt")),
    Retained("latest", (facts.HazardChanged,), by=("hazard",)),
    Retained("latest", (facts.LimitCrossed, facts.LimitRegained), by=("limit",)),
    Retained("latest", (facts.TargetChanged, facts.TargetEnded), by=("target",)),
    Retained("latest", (facts.InstrumentFailed, facts.InstrumentRestored), by_each="tags"),
    # Where each actuator stands, and how far it has travelled.
    Retained("latest", (facts.OutsideChange, facts.OffNormal, facts.BackToNormal), by=("actuator",)),
    Retained("latest", (facts.StationStarted, *_WRITE_OUTCOMES), by_each="positions"),
    Retained("recent", (facts.OutsideChange, *_WRITE_OUTCOMES)),
    # Advisors' budgets.
    Retained("recent", (facts.Proposed, facts.DryRun), role="advisor"),
    # A time that only the time of day vouches for makes "recent" reach further back.
    Retained("all", (facts.StationStarted,), only_with="unproved_s"),
)

_ROWS_OF = {body: [row for row in RETAINED if body in row.bodies] for body in facts.BODIES.values()}


def recent_since_s(now_s: float, memory_s: float, leaps: Iterable[tuple[float, float]]) -> float:
    """`leaps` are the time and the unproved seconds of each such start, latest first."""
    since_s = now_s - memory_s
    for start_s, unproved_s in leaps:
        since_s -= unproved_s if start_s >= since_s else 0.0
    return since_s


class FactReference(NamedTuple):
    """A fact about a proposal is of use only with all of that proposal's facts."""

    number: int
    proposal: int | None
    plant_s: float


class RetainedFacts:
    def __init__(self) -> None:
        self._kept: dict[Hashable, FactReference] = {}
        self._recent = defaultdict[str, deque[FactReference]](lambda: deque(maxlen=MAX_RECENT))
        self._leaps: list[tuple[float, float]] = []

    def apply(self, fact: Fact) -> None:
        body, reference = fact.body, FactReference(fact.number, fact.proposal, fact.plant_s)
        self._kept["the head, which gives the time"] = reference._replace(proposal=None)
        for row in _ROWS_OF[type(body)]:
            if row.role in (None, fact.role) and (row.only_with is None or getattr(body, row.only_with)):
                if row.span == "recent":
                    self._recent[body.kind].append(reference)
                else:
                    self._kept |= {(body.kind, subject): reference for subject in _subjects(row, fact)}
        if isinstance(body, facts.StationStarted) and body.unproved_s:
            self._leaps.append((fact.plant_s, body.unproved_s))

    def forget(self, now_s: float, memory_s: float) -> None:
        since_s = recent_since_s(now_s, memory_s, reversed(self._leaps))
        for references in self._recent.values():
            while references and references[0].plant_s < since_s:
                references.popleft()

    def __iter__(self) -> Iterator[FactReference]:
        yield from self._kept.values()
        for references in self._recent.values():
            yield from references


def _subjects(row: Retained, fact: Fact) -> Iterable[Hashable]:
    if row.span == "all":
        return [fact.number]
    return getattr(fact.body, row.by_each) if row.by_each else [tuple(getattr(fact.body, f) for f in row.by)]
