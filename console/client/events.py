"""Events read from the journal: each with its end and its acknowledgement, and grouped into bursts."""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from typing import TypeVar

from console.records import facts
from console.records.views import EventView, FactView

BURST_GAP_S = 300.0  # an event that begins within this time of the last belongs to its burst

Listed = TypeVar("Listed", bound=EventView)


class LoggedEvent(EventView):
    """Its `wall_time` is when it began."""

    ended: FactView | None = None
    acknowledgement: FactView | None = None


def logged_events(found: Iterable[FactView], current: Sequence[EventView], speed: float) -> list[LoggedEvent]:
    """From facts of `EVENT_KINDS`, oldest first, and the overview's events, which may be older than those."""
    events = {view.fact: LoggedEvent(**dict(view)) for view in current}
    ends, acknowledgements = dict[int, FactView](), dict[int, FactView]()
    latest, unacknowledged = dict[tuple[str, str], int](), list[int]()
    for fact in found:
        match body := facts.BODIES[fact.kind].model_validate(fact.data):
            case facts.EventBegan():
                late = timedelta(seconds=max(fact.plant_s - body.since_s, 0.0) / (speed or 1.0))
                began = (datetime.fromisoformat(fact.wall_time) - late).isoformat(timespec="milliseconds")
                view = body.view(fact, active=False, acknowledged=False)
                events[fact.fact] = LoggedEvent(**dict(view) | {"wall_time": began})
                latest |= {(body.topic, name): fact.fact for name in body.names}
                unacknowledged.append(fact.fact)
            case facts.EventEnded():
                ends |= {latest.pop((body.topic, name), 0): fact for name in body.names}
            case facts.Acknowledged():
                acknowledgements |= {number: fact for number in unacknowledged if number <= body.through}
                unacknowledged = [number for number in unacknowledged if number > body.through]
    active = {*latest.values(), *(view.fact for view in current if view.active)}
    return [
        event.model_copy(
            update={
                "active": number in active,
                "ended": None if number in active else ends.get(number),
                "acknowledged": event.acknowledged or number in acknowledgements,
                "acknowledgement": acknowledgements.get(number),
            }
        )
        for number, event in events.items()
    ]


def bursts(events: Iterable[Listed]) -> list[list[Listed]]:
    """Oldest first. The first of each burst is its first-out."""
    found: list[list[Listed]] = []
    for event in sorted(events, key=lambda event: (event.since_s, event.fact)):
        if found and event.since_s - found[-1][-1].since_s <= BURST_GAP_S:
            found[-1].append(event)
        else:
            found.append([event])
    return found


def subject(event: EventView) -> str:
    """In a word or two, such as "TI101 failed"."""
    name = f"{event.count:,} tags" if event.count > 1 else "".join(event.names)
    words = {
        "trip": "{} tripped",
        "limit": "{} crossed",
        "instrument": "{} failed",
        "link": "plant unreadable",
    }
    return words[event.topic].format(name)
