"""Events read from the journal, each with its end and its acknowledgement."""

from collections.abc import Iterable, Sequence

from console.records import facts
from console.records.events import EventView
from console.records.views import FactView


class LoggedEvent(EventView):
    recorded: str | None = None  # when; unless that is before the facts that were read
    ended: FactView | None = None
    acknowledgement: FactView | None = None


def logged_events(found: Iterable[FactView], current: Sequence[EventView]) -> list[LoggedEvent]:
    """From facts of `EVENT_KINDS`, oldest first, and the overview's events, which may be older than those."""
    events = {view.fact: LoggedEvent(**dict(view)) for view in current}
    ends, acknowledgements = dict[int, FactView](), dict[int, FactView]()
    latest, unacknowledged = dict[tuple[str, str], int](), list[int]()
    for fact in found:
        match body := facts.BODIES[fact.kind].model_validate(fact.data):
            case facts.EventBegan():
                view = body.view(fact, active=False, acknowledged=False)
                events[fact.fact] = LoggedEvent(**dict(view), recorded=fact.wall_time)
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
