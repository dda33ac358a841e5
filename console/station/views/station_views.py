"""Every read-only call, on one state of the journal and the plant: the present, or a recorded moment."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractAsyncContextManager
from datetime import tzinfo

from console.journal.proposal_state import ProposalState
from console.records import views
from console.records.forecasts import Forecast
from console.records.refusals import Forbidden
from console.records.verdicts import Exploration
from console.records.views import Actor, ProposalView
from console.station.accounts.presence import Attendance
from console.station.accounts.roles import may_see
from console.station.core.ledger import LedgerReader
from console.station.core.plant import Plant
from console.station.core.scheduler import Scheduler
from console.station.proposals.live_verdicts import LiveVerdicts
from console.station.proposals.transitions import Transitions
from console.station.views.archive import Archive, Query
from console.station.views.forecast_cache import ForecastCache
from console.station.views.instruments import Instruments
from console.station.views.listing import listed
from console.station.views.screens import Screens
from profiles.schema.profile import Profile

Turn = Callable[[Actor], AbstractAsyncContextManager[None]]  # held during a costly call


class StationViews:
    def __init__(
        self,
        plant: Plant,
        ledger: LedgerReader,
        transitions: Transitions,
        attendance: Attendance,
        scheduler: Scheduler,
        archive: Archive,
        turn: Turn,
        drill: str | None,
    ) -> None:
        self._plant, self._ledger, self._state = plant, ledger, ledger.state
        self._attendance, self._archive, self._turn = attendance, archive, turn
        self._verdicts: LiveVerdicts = transitions.verdicts
        self._forecasts = ForecastCache(plant, ledger.state, self._verdicts, scheduler)
        self._instruments = Instruments(plant, ledger.state, scheduler)
        self._screens = Screens(
            plant,
            ledger,
            self._verdicts,
            transitions,
            attendance,
            scheduler,
            self._forecasts,
            self._instruments,
            drill,
        )

    @property
    def profile(self) -> Profile:
        return self._plant.profile

    @property
    def head(self) -> int:
        return self._state.head

    @property
    def now_s(self) -> float:
        return self._plant.now_s

    async def overview(self, actor: Actor, *, proposals: bool = True) -> views.Overview:
        self._attendance.note_call(actor)
        outlook, shown = await self._forecasts.shown_outlook(), list[ProposalState]()
        if proposals:
            for proposal in self._state.live():
                await self._forecasts.count_down(proposal, wait_for_first=False)
            await self._judge_outdated(self._state.live())
            shown = listed(self._plant, self._state, self._verdicts, actor)
        return self._screens.overview(actor, shown, outlook)

    async def proposal(self, actor: Actor, fact: int) -> ProposalView:
        proposal = self._proposal_state(actor, fact)
        await self._forecasts.count_down(proposal, wait_for_first=True)
        await self._judge_outdated([proposal])
        return self._screens.proposals(actor, [proposal], timeline=True)[0]

    async def instruments(
        self,
        actor: Actor,
        names: Sequence[str] = (),
        *,
        text: str = "",
        problems_only: bool = False,
        offset: int = 0,
        limit: int | None = None,
    ) -> list[views.InstrumentView]:
        self._note(actor)
        return self._instruments.views(
            actor, self._instruments.select(names, text, problems_only)[offset:][:limit]
        )

    async def history(self, actor: Actor, name: str, span_s: float = 1800.0) -> views.TagHistory:
        self._note(actor)
        return await self._instruments.history(name, span_s)

    async def forecast(self, actor: Actor, fact: int | None = None) -> Forecast | None:
        return await self._forecasts.forecast(None if fact is None else self._proposal_state(actor, fact))

    async def explore(self, actor: Actor, fact: int) -> Exploration | None:
        proposal = self._proposal_state(actor, fact)
        async with self._turn(actor):
            return await self._forecasts.explore(proposal)

    async def non_actions(self, actor: Actor, *, after: int = 0, limit: int = 500) -> list[views.ReceiptView]:
        """Oldest first: those after a fact, or else the latest."""
        self._note(actor)
        return await self._archive.receipts(actor, after, limit)

    async def fact(self, actor: Actor, number: int) -> views.FactDetail:
        self._note(actor)
        return self._archive.detail(actor, number)

    async def facts(
        self,
        actor: Actor,
        *,
        after: int = 0,
        before: int | None = None,
        limit: int = 200,
        newest_first: bool = False,
        kinds: Sequence[str] = (),
        proposal: int | None = None,
        author: str = "",
        text: str = "",
        zone: tzinfo | None = None,
    ) -> list[views.FactView]:
        self._note(actor)
        query = Query(after, before, limit, newest_first, kinds, proposal, author, text, zone)
        return await self._archive.page(actor, query)

    async def _judge_outdated(self, proposals: Iterable[ProposalState]) -> None:
        """Only the present is judged again. The past keeps the verdicts that were recorded."""

    def _note(self, actor: Actor) -> None:
        """An advisor has no console, so any call shows that it is running."""
        if actor.role == "advisor":
            self._attendance.note_call(actor)

    def _proposal_state(self, actor: Actor, number: int) -> ProposalState:
        self._note(actor)
        proposal = self._ledger.proposal(number)
        if not may_see(self.profile, actor, proposal):
            raise Forbidden(f"Proposal {number} is not shown to advisors.")
        return proposal
