"""Who is there, and what is on their screens. Both lapse without fresh heartbeats, in real time."""

import time
from collections.abc import Iterable

from console.records.views import Actor, Presence

PRESENT_FOR_S = 15.0


class Attendance:
    def __init__(self) -> None:
        self._heard: dict[str, tuple[float, Actor]] = {}
        self._showing: dict[str, frozenset[int]] = {}

    def note_call(self, actor: Actor) -> None:
        self._heard[actor.name] = time.monotonic(), actor

    def show(self, actor: Actor, proposals: Iterable[int]) -> None:
        self.note_call(actor)
        self._showing[actor.name] = frozenset(proposals)

    def leave(self, name: str) -> None:
        self._heard.pop(name, None)
        self._showing.pop(name, None)

    def present(self) -> tuple[Presence, ...]:
        since_s = time.monotonic() - PRESENT_FOR_S
        for name in [name for name, (heard_s, _) in self._heard.items() if heard_s < since_s]:
            self.leave(name)
        actors = (actor for _, (_, actor) in sorted(self._heard.items()))
        return tuple(Presence(name=a.name, role=a.role, synthetic=a.synthetic) for a in actors)

    def on_screen(self) -> set[int]:
        return {number for shown in self._showing.values() for number in shown}
