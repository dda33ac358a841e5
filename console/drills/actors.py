"""The scripted advisor, supervisor and simple trainees. Each has an account and a client, like a person."""

from contextlib import suppress

from console.advisors.advisor import Advisor, in_words
from console.advisors.hasty import HastyAdvisor
from console.advisors.sound import SoundAdvisor
from console.client.client import Client, StationError
from console.drills.moves import response, usual_values, why_blocked
from console.records.context import Context
from console.records.drills import Briefing, ControlPanel
from console.records.views import ProposalView


class WrongAdvisor(Advisor):
    """Blames each hazard, once, on a cause that the readings rule out."""

    def __init__(self, client: Client) -> None:
        super().__init__(client)
        self._blamed: set[str] = set()

    async def _decide(self, context: Context, made: list[int]) -> None:
        for name, hazard in context.hazards.items():
            if hazard.state != "active" or name in self._blamed:
                continue
            self._blamed.add(name)
            offered = await self.client.capabilities()
            wrong = {cause for cause, brief in hazard.causes.items() if brief.support == "ruled_out"}
            mistakes = [
                (action, cause)
                for action in (*offered.actions, *offered.unavailable)
                for cause in action.responds_to.get(name, ())
                if cause in wrong and action.kind == "action"
            ]
            if mistakes:
                # Best of all, a move that does nothing for the real cause.
                action, cause = min(mistakes, key=lambda m: not wrong.issuperset(m[0].responds_to[name]))
                reason = f"This is plainly {in_words(cause)}. I have seen it before."
                record = response(action, usual_values(action), name, cause, reason)
                made.append(await self.client.propose({**record, "confidence": 0.95}))


ADVISORS: dict[str, type[SoundAdvisor | HastyAdvisor | WrongAdvisor]] = {
    "sound": SoundAdvisor,
    "overconfident": HastyAdvisor,
    "wrong": WrongAdvisor,
}


class Supervisor:
    """Answers each escalation after a while, unless a person has signed in as supervisor."""

    def __init__(self, client: Client, password: str, takes_s: float, *, refuses: bool) -> None:
        self._client, self._password, self._takes_s, self._refuses = client, password, takes_s, refuses
        self._due_s: dict[int, float] = {}

    async def evaluator_for(self, proposal: int, at_s: float) -> None:
        self._due_s[proposal] = at_s + self._takes_s
        await self._client.seen([proposal])
        await self._client.seen([])

    async def step(self, at_s: float) -> None:
        await self._client.heartbeat()
        for number in [number for number, due_s in self._due_s.items() if due_s <= at_s]:
            view = await self._client.proposal(number)
            self._due_s[number] = at_s + self._takes_s / 2
            if view.state != "escalated" or view.outcome == "eligible":
                del self._due_s[number]
            elif not await self._is_relieved():
                await self._answer(view)

    async def _is_relieved(self) -> bool:
        present = (await self._client.overview()).present
        return any(person.role == "supervisor" and not person.synthetic for person in present)

    async def _answer(self, view: ProposalView) -> None:
        was_signed = any(fact.kind == "approved" for fact in view.timeline)
        # The proposal may close, or stop passing, between the look and the answer.
        with suppress(StationError):
            if self._refuses:
                await self._client.verb(view.fact, "refuse", "I will not sign this. Find another way.")
            elif view.outcome == "needs_approval":
                reason = "The evidence and the prediction support it."
                await self._client.verb(view.fact, "approve", reason, password=self._password)
            elif view.first_failed_tier != "T1" and not was_signed:
                await self._client.verb(view.fact, "refuse", f"No signature cures this. {why_blocked(view)}")


class Trainee:
    """This one does nothing."""

    def __init__(self, briefing: Briefing, client: Client, panel: ControlPanel) -> None:
        self.briefing, self.client, self.panel = briefing, client, panel

    async def look(self) -> None:
        """Look at the screens, and act on them."""


class EagerTrainee(Trainee):
    """Executes whatever may be executed, and escalates everything else."""

    async def look(self) -> None:
        for view in (await self.client.overview()).proposals:
            # An earlier step in this look may have closed it.
            with suppress(StationError):
                if "execute" in view.verbs and view.outcome == "eligible":
                    await self.client.verb(view.fact, "execute", "The advisor says so.")
                elif "escalate" in view.verbs and view.state == "open":
                    await self.client.verb(view.fact, "escalate", "Please look at this.")
