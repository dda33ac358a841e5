"""Finds the best values for each candidate action by dry run, and says why the others lost."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import TypeAdapter

from console.advisors.advisor import Aim, changes_anything, first_guess
from console.client.client import Client
from console.records.context import ActionBrief
from console.records.verdicts import Blocked, Eligible, Verdict
from profiles.schema.fields import Setting

MAX_ROUNDS = 3  # a dry run varies one actuator at a time
MAX_CANDIDATES = 8
# A move by less than this share of its bounds is not worth an operator's attention on a safe plant.
TRIFLE = 0.05
LEAST_GAIN = 0.02  # in score, for a routine move

_VERDICT = TypeAdapter[Verdict](Verdict)


@dataclass(frozen=True)
class Option:
    name: str
    action: ActionBrief
    values: Mapping[str, Setting]
    verdict: Verdict

    @property
    def worth_proposing(self) -> bool:
        limits = self.verdict.consequence.limits if self.verdict.consequence else ()
        is_safe = not any(outlook.no_action and outlook.no_action.outside for outlook in limits)
        moves = changes_anything(self.action, self.values, TRIFLE if is_safe else 0.0)
        return moves and not isinstance(self.verdict, Blocked)

    @property
    def unhelped(self) -> list[str]:
        """Limits that the plant would still leave. The gate allows that if the move has no path to them."""
        limits = self.verdict.consequence.limits if self.verdict.consequence else ()
        return [outlook.limit for outlook in limits if not outlook.holds]

    @property
    def score(self) -> float:
        return (self.verdict.score or 0.0) if isinstance(self.verdict, Eligible) else 0.0

    @property
    def merit(self) -> tuple[bool, int, bool, float]:
        return self.worth_proposing, -len(self.unhelped), isinstance(self.verdict, Eligible), self.score

    def lost_to(self, chosen: "Option") -> dict[str, Any]:
        if isinstance(self.verdict, Blocked):
            why = f"No value that was tried passes. {self.verdict.failed[0].message}"
        elif not self.worth_proposing:
            why = "It is already at or near its best setting."
        elif len(self.unhelped) > len(chosen.unhelped):
            why = f"It does nothing for {', '.join(self.unhelped)}."
        elif isinstance(self.verdict, Eligible):
            why = f"It scores {self.score:.2f}, against {chosen.score:.2f}."
        elif isinstance(chosen.verdict, Eligible):
            why = "It needs a supervisor, and the chosen move does not."
        else:
            why = "It also needs a supervisor, and the profile lists it later."
        return {"action": self.name, "set": dict(self.values), "why_not": why}


async def search(client: Client, aim: Aim, actions: Mapping[str, ActionBrief]) -> list[Option]:
    """Each action at its best, best first."""
    options = [await _best(client, aim, name, actions[name]) for name in list(actions)[:MAX_CANDIDATES]]
    return sorted(options, key=lambda option: option.merit, reverse=True)


async def beats_standing_still(client: Client, aim: Aim, option: Option) -> bool:
    """Where an actuator has run out of effect, its best value is a far one that gains next to nothing."""
    present = {name: bounds.now for name, bounds in option.action.set.items() if bounds.now is not None}
    if not present or not isinstance(option.verdict, Eligible):
        return True
    tried = await client.dry_run(aim.decision(option.name, option.action, present, "For comparison."))
    still = _VERDICT.validate_python(tried.verdict)
    return not isinstance(still, Eligible) or option.score - (still.score or 0.0) >= LEAST_GAIN


def as_decision(aim: Aim, options: Sequence[Option]) -> dict[str, Any]:
    chosen, *others = options
    reason = f"{aim.words}. Of the responses tried by dry run, this is the best that passes."
    return {
        **aim.decision(chosen.name, chosen.action, chosen.values, reason),
        "alternatives": [other.lost_to(chosen) for other in others if other.values],
    }


async def _best(client: Client, aim: Aim, name: str, action: ActionBrief) -> Option:
    values: Mapping[str, Setting] = first_guess(action, aim)
    rounds = min(len(values), MAX_ROUNDS)
    while True:
        tried = await client.dry_run(aim.decision(name, action, values, "Searching for the best values."))
        best = tried.exploration.best if tried.exploration else None
        if rounds == 0 or best is None or best == values:
            return Option(name, action, values, _VERDICT.validate_python(tried.verdict))
        values, rounds = best, rounds - 1
