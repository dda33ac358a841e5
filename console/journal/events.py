"""The latest event of each trip, limit and instrument, and of the link, as the fold of their facts."""

from collections.abc import Iterator
from typing import NamedTuple, get_args

from console.records import facts
from console.records.events import EventTopic, EventView, bursts
from console.records.facts import Fact


class Onset(NamedTuple):
    fact: Fact
    body: facts.EventBegan


class EventRegister:
    def __init__(self) -> None:
        self.began: dict[tuple[EventTopic, str], Onset] = {}
        self.ended: dict[tuple[EventTopic, str], Fact] = {}
        self.active: dict[EventTopic, dict[str, Onset]] = {topic: {} for topic in get_args(EventTopic)}
        self.acknowledged_through = 0
        self._views: list[EventView] | None = None

    def apply(self, fact: Fact) -> None:
        self._views = None
        match body := fact.body:
            case facts.EventBegan():
                for name in body.names:
                    self.began[body.topic, name] = self.active[body.topic][name] = Onset(fact, body)
            case facts.EventEnded():
                for name in body.names:
                    self.ended[body.topic, name] = fact
                    self.active[body.topic].pop(name, None)
            case facts.Acknowledged():
                self.acknowledged_through = body.through

    def views(self, most: int) -> list[EventView]:
        """Those that are active or not yet acknowledged, in the order that they began.

        Past `most`, it keeps the trips and limits, the first that is not acknowledged, and the latest.
        """
        if self._views is None:
            self._views = list(self._listed())
        first = next((view for view in self._views if not view.acknowledged), None)
        latest = len(self._views) - most
        return [
            v
            for at, v in enumerate(self._views)
            if at >= latest or v is first or v.topic in ("trip", "limit")
        ]

    def _listed(self) -> Iterator[EventView]:
        active = {onset.fact.number for onsets in self.active.values() for onset in onsets.values()}
        onsets = {onset.fact.number: onset for onset in self.began.values()}
        views = (
            body.view(
                fact.view(with_data=False), active=n in active, acknowledged=n <= self.acknowledged_through
            )
            for n, (fact, body) in onsets.items()
        )
        for burst in bursts(views):
            # An event that has come back has replaced an earlier one here, which may have been the first.
            first_out = None if any(view.repeats for view in burst) else burst[0].subject
            for view in (view for view in burst if view.active or not view.acknowledged):
                yield view if view is burst[0] else view.model_copy(update={"first_out": first_out})
