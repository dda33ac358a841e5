"""The station as it stood at a recorded time, from the same folds and views as the present."""

import asyncio
import math
from collections import OrderedDict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext
from datetime import UTC, datetime, timedelta
from functools import cached_property, lru_cache, partial

from console.journal.checkpoint import Checkpoint, fold_at
from console.journal.database import JournalError
from console.journal.state import JournalState
from console.journal.store import Journal, wall_time
from console.records import facts
from console.records.drills import DrillFiles
from console.records.refusals import Forbidden, NotFound, Unavailable, Unusable
from console.records.views import Actor, HazardView, Overview, PlaybackView, Presence, ProposalView
from console.station.accounts.presence import Attendance
from console.station.core.evaluation import Evaluation
from console.station.core.ledger import Ledger, LedgerReader
from console.station.core.plant import Plant
from console.station.core.recall import memory_s
from console.station.core.scheduler import Scheduler
from console.station.proposals.live_verdicts import LiveVerdicts
from console.station.proposals.transitions import Transitions
from console.station.views.archive import Archive
from console.station.views.drill_files import drill_files
from console.station.views.past_plant import LOST, NOT_RECORDED, PastLink, ReplayedPlant, replay
from console.station.views.station_views import StationViews, Turn
from profiles.durations import spoken
from profiles.loading import restore_profile
from profiles.schema.profile import Profile
from simulators.twin.model import Model

MOMENTS_KEPT = 8
CLOCKS_AGREE_WITHIN = timedelta(seconds=2)
OLD_ESTIMATE_S = 120.0
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class Playback:
    """It has threads and connections of its own, so that the present never waits for it."""

    def __init__(
        self, plant: Plant, ledger: Ledger, scheduler: Scheduler, turn: Turn, drill: str | None
    ) -> None:
        self._plant, self._ledger, self._present, self._turn, self.drill = (
            plant,
            ledger,
            scheduler,
            turn,
            drill,
        )
        self.scheduler = Scheduler(scheduler.lockstep)
        self._moments: OrderedDict[datetime, asyncio.Future[PastViews]] = OrderedDict()
        self._earlier_model = lru_cache(maxsize=2)(self._restore_model)
        self._wanted: dict[str, PastViews] = {}  # by caller, the moment that they last asked for
        self._searching = asyncio.Lock()

    @cached_property
    def journals(self) -> tuple[Journal, Journal, Journal]:
        """For folding, for pages and for searches."""
        return self._ledger.open_reader(), self._ledger.open_reader(), self._ledger.open_reader()

    async def at(self, actor: Actor, time: datetime) -> "PastViews":
        if time > (now := datetime.now(UTC)) + CLOCKS_AGREE_WITHIN:
            raise Unusable(f"{time.isoformat()} is in the future. The station's time is {wall_time()}.")
        time = min(time, now)
        if time not in self._moments:
            async with self._turn(actor) if actor.role == "advisor" else nullcontext():
                self._moments.setdefault(time, asyncio.ensure_future(self._build(time)))
                await asyncio.wait([building := self._moments[time]])
        else:
            building = self._moments[time]
        while len(self._moments) > MOMENTS_KEPT:
            self._moments.popitem(last=False)
        try:
            past = self._wanted[actor.name] = await asyncio.shield(building)
        except Exception:
            self._moments.pop(time, None)
            raise
        if actor.role == "advisor" and not _withheld(self._plant.profile) <= _withheld(past.profile):
            raise Forbidden(
                "The profile of that time offered advisors an action that they may no longer use."
            )
        return past

    @asynccontextmanager
    async def search_turn(self, past: "PastViews", actor: Actor) -> AsyncIterator[None]:
        """Someone who steps quickly through the record must not leave a queue of searches behind."""
        async with self._turn(actor) if actor.role == "advisor" else nullcontext(), self._searching:
            if self._wanted.get(actor.name) is not past:
                raise Unavailable("You have since asked for another time. Ask again for this one.")
            yield

    async def _build(self, time: datetime) -> "PastViews":
        plant, journal = self._plant, self.journals[0]
        newest = self._ledger.state.head, plant.now_s, plant.memory.frames, plant.tracker.model
        await self._present.run("record", lambda: None)  # then every frame so far is on disk
        try:
            state, recorded, first = await self.scheduler.run(
                "disk", partial(self._read, journal, time, *newest)
            )
        except JournalError as error:
            raise Unavailable(str(error)) from error
        view = PlaybackView(recorded_since=first, has_readings=recorded.gap is None)
        return PastViews(self, plant, LedgerReader(state, self._ledger.reader), recorded, time, view)

    def _read(
        self, journal: Journal, time: datetime, newest: int, now_s: float, frames: int, model: Model
    ) -> tuple[JournalState, ReplayedPlant, str]:
        activations = journal.facts(kinds=[facts.ProfileActivated.kind], limit=1)
        first = activations[0].wall_time if activations else wall_time()
        head = min(journal.head_at(wall_time(time)), newest)
        in_force = journal.facts(
            kinds=[facts.ProfileActivated.kind], before=head + 1, newest_first=True, limit=1
        )
        if not in_force or not isinstance(activated := in_force[0].body, facts.ProfileActivated):
            raise NotFound(f"Nothing is on record for {wall_time(time)}. The record begins at {first}.")
        if activated.profile != model.profile.digest:
            model = self._earlier_model(activated.profile)
        since_s = journal.value("SELECT plant_s FROM facts WHERE number = ?", head)
        until_s = journal.value("SELECT min(plant_s) FROM facts WHERE plant_s > ?", since_s) or math.inf
        wall_ms = (time - _EPOCH) // timedelta(milliseconds=1)
        recorded = replay(self._plant.memory.data, model, wall_ms, (since_s, min(until_s, now_s)), frames)
        key = recorded.key
        start = (
            Checkpoint(head=key.head, hash="", proposals=key.proposals, others=key.others) if key else None
        )
        return fold_at(journal, head, memory_s(model.profile), start), recorded, first

    def _restore_model(self, digest: str) -> Model:
        return Model(restore_profile(self.journals[0].blob(digest), self._plant.profile.folder))


def _withheld(profile: Profile) -> set[str]:
    return {name for name, action in profile.actions.items() if "advisor" not in action.proposers}


class _PastAttendance(Attendance):
    def __init__(self, present: tuple[Presence, ...]) -> None:
        super().__init__()
        self._present = present

    def present(self) -> tuple[Presence, ...]:
        return self._present


class PastViews(StationViews):
    def __init__(
        self,
        playback: Playback,
        present: Plant,
        ledger: LedgerReader,
        recorded: ReplayedPlant,
        time: datetime,
        view: PlaybackView,
    ) -> None:
        state, status, scheduler = ledger.state, recorded.status, playback.scheduler
        started = state.started.body if state.started else None
        link = PastLink(recorded.now_s, bool(state.profile and state.profile.synthetic), status)
        plant = Plant(link, recorded.tracker, present.memory, state, scheduler)
        plant.distrust, ledger.trouble = status.distrust, status.trouble
        allowed = isinstance(started, facts.StationStarted) and started.mode == "allowed to write"
        super().__init__(
            plant,
            ledger,
            Transitions(plant, state, _on_show(plant, state, recorded), allowed),
            _PastAttendance(status.present),
            scheduler,
            Archive(plant, ledger, scheduler, *playback.journals[1:]),
            partial(playback.search_turn, self),
            playback.drill,
        )
        self.recorded, self._time, self._view = recorded, time, view

    async def overview(self, actor: Actor, *, proposals: bool = True) -> Overview:
        shown, recorded = await super().overview(actor, proposals=proposals), self.recorded
        notices = [*self._state.jumps().values(), *self._plant.link.notices]
        estimate = recorded.tracker.recorded
        if estimate.estimate and (age_s := self.now_s - estimate.at_s) > OLD_ESTIMATE_S:
            notices.append(f"Predictions rest on an estimate from {spoken(round(age_s))} before this time.")
        changes = {
            "wall_time": wall_time(self._time),
            "playback": self._view,
            "notices": tuple(notices),
            "proposals": tuple(map(_taking_no_command, shown.proposals)),
            "hazards": tuple(self._journalled(shown.hazards))
            if recorded.gap in (NOT_RECORDED, LOST)
            else shown.hazards,
        }
        return shown.model_copy(update=changes)

    async def proposal(self, actor: Actor, fact: int) -> ProposalView:
        return _taking_no_command(await super().proposal(actor, fact))

    async def drill_files(self, actor: Actor) -> DrillFiles:
        overview, estimate = (
            await self.overview(actor, proposals=False),
            self.recorded.tracker.recorded.estimate,
        )
        return await asyncio.to_thread(drill_files, self._plant, estimate, overview)

    def _journalled(self, unknown: tuple[HazardView, ...]) -> list[HazardView]:
        """The journal outlasts the readings, and knows which hazards were active."""
        active = {name for name, (_, change) in self._state.hazards.items() if change.now == "active"}
        return [
            each.model_copy(update={"active": True, "causes": {}}) for each in unknown if each.name in active
        ]


def _on_show(plant: Plant, state: JournalState, recorded: ReplayedPlant) -> LiveVerdicts:
    """Each live proposal's verdict as the consoles had it, unless the journal has a later one."""
    verdicts, observed = LiveVerdicts(plant, state), plant.observed()
    for proposal in state.live():
        on_record, at_s, verdict = recorded.verdicts.shown.get(proposal.number, (None, 0.0, None))
        if verdict is None or on_record != proposal.verdicts:
            at_s, verdict = proposal.judged_s, verdicts.verdict(proposal)
        asked = verdicts.submission(proposal), verdicts.context(proposal)
        snapshot = observed.model_copy(update={"at_s": at_s})
        verdicts.show(proposal, Evaluation(verdict, *asked, plant.profile, snapshot, plant.freshness))
    return verdicts


def _taking_no_command(view: ProposalView) -> ProposalView:
    return view.model_copy(update={"verbs": (), "verbs_then": view.verbs})
