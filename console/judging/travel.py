"""Remembers where actuators have stood, whoever moved them, for as long as any action counts travel."""

from bisect import bisect_right, insort
from itertools import takewhile
from operator import attrgetter
from typing import NamedTuple

from profiles.schema.profile import Profile

Origin = float | tuple[float, float]  # a pair is the lowest and the highest that it may have been


class _Position(NamedTuple):
    """A value that was reached between two times. They are equal if the change was seen."""

    earliest_s: float
    latest_s: float
    value: float


_BY_TIME = attrgetter("latest_s")


class TravelLog:
    def __init__(self, profile: Profile) -> None:
        self._windows = {
            name: (action.max_travel.within, action.actuators)
            for name, action in profile.actions.items()
            if action.max_travel
        }
        self._memory_s = max((window_s for window_s, _ in self._windows.values()), default=0.0)
        self._positions: dict[str, list[_Position]] = {
            actuator: [] for _, actuators in self._windows.values() for actuator in actuators
        }
        self._unseen_since_s: dict[str, float] = {}

    def record(self, actuator: str, at_s: float, value: float) -> None:
        earliest_s = min(self._unseen_since_s.pop(actuator, at_s), at_s)
        positions = self._positions.get(actuator)
        if positions is None or (
            positions and positions[-1].latest_s <= at_s and positions[-1].value == value
        ):
            return
        insort(positions, _Position(earliest_s, at_s, value), key=_BY_TIME)
        del positions[: _in_force(positions, at_s - self._memory_s)]

    def lose_sight(self, actuator: str, since_s: float) -> None:
        """Its next value may have been reached at any time from this one on."""
        self._unseen_since_s.setdefault(actuator, since_s)

    def origins(self, now_s: float) -> dict[str, dict[str, Origin]]:
        """By action, where each actuator stood when the window opened, or when it was first seen."""
        return {
            action: {
                name: _origin(seen, now_s - window_s) for name in actuators if (seen := self._positions[name])
            }
            for action, (window_s, actuators) in self._windows.items()
        }


def _origin(positions: list[_Position], at_s: float) -> Origin:
    first = _in_force(positions, at_s)
    later = (positions[index] for index in range(first + 1, len(positions)))
    values = [positions[first].value, *(p.value for p in takewhile(lambda p: p.earliest_s <= at_s, later))]
    return values[0] if min(values) == max(values) else (min(values), max(values))


def _in_force(positions: list[_Position], at_s: float) -> int:
    return max(0, bisect_right(positions, at_s, key=_BY_TIME) - 1)
