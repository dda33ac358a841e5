"""Follows a hazard or a cause through time: its delay, its latch, and the gaps in what is known."""

from collections.abc import Sequence
from typing import Any

from profiles.rules import Values, holds
from profiles.schema.goals import Condition


class ConditionTracker:
    def __init__(self, condition: Condition) -> None:
        self._condition = condition
        self._true_since_s: float | None = None
        # What was last settled. None means that it may have become active while we could not see.
        self._settled: bool | None = None
        self.was_active = False

    def update(self, at_s: float, values: Values) -> bool | None:
        """True is active, False ruled out, and None unknown."""
        condition = self._condition
        applies = holds(condition.applies_when, values) if condition.applies_when else True
        raised = holds(condition.when, values)
        if applies is False:
            self._true_since_s, self._settled = None, False
            return False
        if applies is None or raised is None:
            return self._lose_sight()
        if raised:
            self._true_since_s = at_s if self._true_since_s is None else self._true_since_s
            if at_s - self._true_since_s >= condition.on_delay:
                self._settled = self.was_active = True
            return self._settled
        self._true_since_s = None
        cleared = holds(condition.clears_when, values) if condition.clears_when else True
        if cleared:
            self._settled = False
        return None if cleared is None and self._settled else self._settled

    def save(self) -> tuple[str, float | None, bool | None, bool]:
        return self._rules(), self._true_since_s, self._settled, self.was_active

    def restore(self, saved: Sequence[Any]) -> None:
        """What was settled under other rules is not known under these."""
        rules, true_since_s, settled, was_active = saved
        self.was_active |= was_active
        if rules == self._rules():
            self._true_since_s, self._settled = true_since_s, settled

    def _rules(self) -> str:
        return self._condition.model_dump_json(include={"when", "applies_when", "on_delay", "clears_when"})

    def _lose_sight(self) -> bool | None:
        self._true_since_s = None
        self._settled = self._settled or None
        return None
