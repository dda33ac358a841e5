"""The advisor of the demo and the drills: often right about the cause, and careless about the rest."""

from collections.abc import Iterator

from console.advisors.advisor import (
    Advisor,
    Aim,
    changes_anything,
    first_guess,
    in_words,
    likeliest,
    plainest,
)
from console.client.client import Client
from console.records.context import Context

# Plant time between looks at whether a proposal has expired.
FOLLOW_UP_S = 60.0


class HastyAdvisor(Advisor):
    """Proposes each response to the likeliest cause, once, without checking evidence or consequence."""

    def __init__(self, client: Client) -> None:
        super().__init__(client)
        self._proposed: dict[tuple[Aim, str], int] = {}
        self._followed_up_s = 0.0

    async def _decide(self, context: Context, made: list[int]) -> None:
        await self._forget(context)
        actions = {**context.unavailable, **context.actions}
        for aim, name in self._responses(context):
            if (aim, name) in self._proposed:
                continue
            action = actions[name]
            values = first_guess(action, aim)
            if changes_anything(action, values):
                reason = f"{aim.words}. {(action.description or in_words(name).capitalize()).rstrip('.')}."
                self._proposed[aim, name] = await self.client.propose(
                    aim.decision(name, action, values, reason)
                )
                made.append(self._proposed[aim, name])

    def _responses(self, context: Context) -> Iterator[tuple[Aim, str]]:
        for name, hazard in context.hazards.items():
            if (hazard.state == "active" or hazard.on_last_values) and (cause := likeliest(hazard.causes)):
                yield from (
                    (Aim(name, cause), action) for action in plainest(hazard.causes[cause].responses, context)
                )
        for aim in self._missed_targets(context):
            yield from ((aim, action) for action in plainest(context.targets[aim.name].responses, context))

    async def _forget(self, context: Context) -> None:
        """A response may be proposed again once its trouble has passed, or it has expired unanswered."""
        if context.now_s - self._followed_up_s < FOLLOW_UP_S:
            return
        self._followed_up_s = context.now_s
        troubles = {
            *context.hazards,
            *(name for name, target in context.targets.items() if not target.inside),
        }
        for (aim, name), fact in list(self._proposed.items()):
            view = await self.client.proposal(fact)
            if view.state == "expired" or (view.finished and aim.name not in troubles):
                del self._proposed[aim, name]
