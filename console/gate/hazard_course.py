"""What a hazard's rule will do along predicted paths."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from console.gate.rescue import Flags
from console.records.codes import Code
from console.records.verdicts import Finding
from profiles.durations import spoken
from profiles.expressions import Expression
from profiles.rules import truths
from profiles.schema.goals import Condition
from simulators.twin.rollout import Floats

FORESEEN_SHARE = 0.25  # of the members, for a hazard or a breach to count as foreseen
RETURNING_SHARE = 0.02  # the most that may see a hazard come back after its response is undone
CLEARED_SHARE = 0.9


def reached_by_s(times_s: Floats, share: float) -> float | None:
    """When this share of the members has got there, given each one's time. None if that never happens."""
    time_s = float(np.sort(times_s)[int(share * len(times_s))])
    return time_s if time_s < np.inf else None


@dataclass(frozen=True)
class HazardCourse:
    """`readings` are what its tags will read, as [time, member] or broadcast to that. NaN is unknown."""

    name: str
    hazard: Condition
    times_s: Floats  # evenly spaced
    readings: Mapping[str, Floats]
    members: int

    def foreseen_s(self) -> float | None:
        return reached_by_s(self._onsets_s(self._holds(self.hazard.when) == 1), FORESEEN_SHARE)

    def clears_in_s(self) -> float | None:
        """From when nearly every member is clear of it for good."""
        hazard = self.hazard
        clear = self._holds(hazard.when) == 0
        if hazard.clears_when:
            clear = (self._holds(None) == 0) | (self._all([hazard.clears_when]) == 1)
        for_good = np.logical_and.accumulate(clear[::-1])[::-1]
        return reached_by_s(self._first_s(for_good), CLEARED_SHARE)

    def check_stays_away(self) -> Iterator[Finding]:
        active = self._holds(self.hazard.when)
        back_s = self._onsets_s(active == 1)
        if (first_s := reached_by_s(back_s, RETURNING_SHARE)) is not None:
            is_likely = reached_by_s(back_s, 0.5) is not None
            message = f"{self.name} {'comes' if is_likely else 'may come'} back in {spoken(first_s)}."
            yield Finding.of(Code.HAZARD_RETURNS, self.name, message)
        elif reached_by_s(self._onsets_s(active != 0), RETURNING_SHARE) is not None:
            unknown = ", ".join(name for name, values in self.readings.items() if np.isnan(values).any())
            message = (
                f"The model cannot say what {unknown} will read, so {self.name} is not shown to stay away."
            )
            yield Finding.of(Code.NOT_EVALUABLE, self.name, message)

    def _holds(self, rule: Expression | None) -> Floats:
        """The rule, where the hazard applies."""
        return self._all(each for each in (rule, self.hazard.applies_when) if each)

    def _all(self, rules: Iterable[Expression]) -> Floats:
        """[time, member]: 0 where any term is false, else NaN where any is unknown, else 1."""
        found = np.ones((len(self.times_s), self.members))
        for term in (term for rule in rules for term in rule.terms):
            truth = truths(term, self.readings)
            found = np.where((truth == 0) | (found == 0), 0.0, truth * found)
        return found

    def _onsets_s(self, holding: Flags) -> Floats:
        """[member]: when the rule has first held for the hazard's `on_delay`."""
        count = np.cumsum(holding, axis=0)
        in_a_row: Floats = count - np.maximum.accumulate(np.where(holding, 0, count), axis=0)
        return self._first_s(in_a_row > self.hazard.on_delay // self.times_s[1])

    def _first_s(self, flags: Flags) -> Floats:
        return np.asarray(np.where(flags, self.times_s[:, None], np.inf).min(axis=0))
