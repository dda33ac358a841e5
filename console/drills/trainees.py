"""Scripted trainees. Each is given what a person is: the briefing, the station's API and the floor."""

from contextlib import suppress

from console.client.client import Client, StationError
from console.records.drills import Briefing, Floor


class Trainee:
    """This one does nothing."""

    def __init__(self, briefing: Briefing, client: Client, floor: Floor) -> None:
        self.briefing, self.client, self.floor = briefing, client, floor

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
