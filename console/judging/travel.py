"""Remembers where actuators have stood, whoever moved them, for as long as any action counts travel."""

from bisect import bisect_right, insort

from profiles.schema.profile import Profile


class TravelLog:
    def __init__(self, profile: Profile) -> None:
        self._windows = {
            name: (action.max_travel.within, action.actuators)
            for name, action in profile.actions.items()
            if action.max_travel
        }
        self._memory_s = max((window_s for window_s, _ in self._windows.values()), default=0.0)
        self._changes: dict[str, list[tuple[float, float]]] = {
            actuator: [] for _, actuators in self._windows.values() for actuator in actuators
        }

    def record(self, actuator: str, at_s: float, value: float) -> None:
        changes = self._changes.get(actuator)
        if changes is None or (changes and changes[-1][0] <= at_s and changes[-1][1] == value):
            return
        insort(changes, (at_s, value), key=lambda change: change[0])
        del changes[: _in_force(changes, at_s - self._memory_s)]

    def origins(self, now_s: float) -> dict[str, dict[str, float]]:
        """By action, where each actuator stood when the window opened, or when it was first seen."""
        return {
            action: {
                name: changes[_in_force(changes, now_s - window_s)][1]
                for name in actuators
                if (changes := self._changes[name])
            }
            for action, (window_s, actuators) in self._windows.items()
        }


def _in_force(changes: list[tuple[float, float]], at_s: float) -> int:
    return max(0, bisect_right(changes, at_s, key=lambda change: change[0]) - 1)
