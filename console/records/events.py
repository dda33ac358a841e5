"""An event as it is shown, and the grouping of events into bursts."""

from collections.abc import Iterable
from typing import Literal, TypeVar

from console.records.base import Record

EventTopic = Literal["trip", "limit", "instrument", "link"]

BURST_GAP_S = 300.0  # an event that begins within this time of the last belongs to its burst
MOVED_BY_TRIP_WITHIN_S = 15.0  # an actuator that moves this near to a trip's start is taken as moved by it

_SUBJECTS: dict[EventTopic, str] = {
    "trip": "{} tripped",
    "limit": "{} crossed",
    "instrument": "{} failed",
    "link": "plant unreadable",
}


class EventView(Record):
    """A trip, a limit crossing, or the loss of instruments or of the link."""

    fact: int
    topic: EventTopic
    names: tuple[str, ...]  # its limit, or the first few of its tags
    count: int = 1  # of those, in all
    summary: str
    wall_time: str  # when it began
    since_s: float  # the same, by the plant clock
    active: bool
    acknowledged: bool
    repeats: int = 0  # how many times in a row it has come back soon after it ended
    first_out: str | None = None  # the first of its burst, in words, if that is another and is known

    @property
    def subject(self) -> str:
        """In a word or two, such as "TI101 failed"."""
        return _SUBJECTS[self.topic].format(f"{self.count:,} tags" if self.count > 1 else "".join(self.names))


Listed = TypeVar("Listed", bound=EventView)


def bursts(events: Iterable[Listed]) -> list[list[Listed]]:
    """Oldest first. The first of each burst is its first-out."""
    found: list[list[Listed]] = []
    for event in sorted(events, key=lambda event: (event.since_s, event.fact)):
        if found and event.since_s - found[-1][-1].since_s <= BURST_GAP_S:
            found[-1].append(event)
        else:
            found.append([event])
    return found
