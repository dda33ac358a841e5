"""The one process that owns a plant. Every caller comes in here, as an `Actor`."""

import asyncio
import math
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AsyncExitStack, ExitStack
from functools import partial
from pathlib import Path
from typing import Self

from console.journal.cases import Case
from console.records import facts, views
from console.records.decisions import MAX_TEXT_CHARACTERS
from console.records.forecasts import Forecast
from console.records.parsing import storable
from console.records.refusals import Conflict, Forbidden, Unusable
from console.records.verdicts import Exploration
from console.records.views import Actor, Notice, ProposalView, ReasonKind, Verb
from console.station import activation, opening
from console.station.accounts import roles
from console.station.accounts.access import may_see
from console.station.accounts.presence import PRESENT_FOR_S
from console.station.core.ledger import Ledger, Transaction
from console.station.core.plant import Plant, memory_s
from console.station.core.scheduler import Scheduler
from console.station.non_actions import receipts
from console.station.operator_commands import Order, Verbs
from console.station.proposals.budgets import Budgets
from console.station.proposals.deadlines import Deadlines
from console.station.proposals.intake import Intake
from console.station.proposals.live_verdicts import Docket
from console.station.scan_cycle import Routine
from console.station.unit import Unit
from console.station.views.archive import Archive, Query
from console.station.views.forecast_cache import Foresight
from console.station.views.instruments import Instruments, require_tag
from console.station.views.listing import listed
from console.station.views.screens import Screens
from console.station.write.sender import Courier
from plant_adapters.interface import Adapter
from profiles.schema.profile import Profile
from simulators.twin.model import Model

LONGEST_CYCLE_S = 0.1
SHORTEST_CYCLE_S = 0.01
MAX_ON_SCREEN = 500


class Station:
    """Get one from `open`. A call gives what was asked for, or raises a `Refusal` and changes nothing."""

    def __init__(
        self, unit: Unit, given: Profile, archive: Archive, deadlines: Deadlines, drill: str | None
    ) -> None:
        self._unit, self._given, self._deadlines = unit, given, deadlines
        self._held = AsyncExitStack()
        courier = Courier(unit)
        self._routine = Routine(unit, deadlines, courier)
        self._verbs = Verbs(unit, self._routine, deadlines, courier)
        self._budgets = Budgets(unit)
        self._intake = Intake(unit, self._budgets)
        self._foresight, self._instruments = Foresight(unit), Instruments(unit)
        self._screens = Screens(unit, self._foresight, self._instruments, drill)
        self._archive = archive

    @classmethod
    async def open(
        cls,
        profile: Profile,
        data: Path,
        adapter: Adapter,
        *,
        allow_writes: bool = False,
        model: Model | None = None,
        drill: str | None = None,
        lockstep: bool = False,
        supervisors: Callable[[], Sequence[str]] = tuple,
        notify: Callable[[Notice], None] | None = None,
    ) -> Self:
        """In lockstep nothing runs between calls, and real time plays no part. `notify` must not block."""
        async with AsyncExitStack() as held:
            files, work = held.enter_context(ExitStack()), Scheduler(lockstep)
            held.push_async_callback(adapter.close)
            held.push_async_callback(work.close)
            ledger = await Ledger.open(
                data, files, adapter, work, memory_s=memory_s(profile), actuators=profile.actuators
            )
            state, reader = ledger.state, ledger.reader
            pages, searcher = ledger.open_reader(), ledger.open_reader()
            in_force = opening.profile_in_force(profile, state, reader)
            if model is None or in_force is not profile:
                model = await work.run("spare", partial(Model, in_force))
            await adapter.start()
            scans = await opening.first_scans(adapter, profile, lockstep)
            plant = Plant(adapter, in_force, model, state)
            plant.recall()
            for scan in scans:
                plant.feed(scan)
            unit = Unit(ledger, plant, Docket(plant, state, work), work, allow_writes)
            await opening.record_start(unit, profile)
            archive, deadlines = Archive(unit, pages, searcher), Deadlines(unit, supervisors, notify)
            station = cls(unit, profile, archive, deadlines, drill)
            await opening.warm_up(unit)
            await station.step()
            held.push_async_callback(ledger.save_checkpoint, only_if_due=False)
            held.push_async_callback(work.wait_for, "sending", profile.connection.timeout)
            station._held = held.pop_all()
        return station

    async def close(self) -> None:
        await self._held.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def step(self) -> None:
        await self._routine.step()

    async def run(self) -> None:
        """Step until cancelled."""
        while True:
            await self.step()
            per_scan_s = self.profile.connection.scan / max(self._unit.plant.adapter.speed, 1.0)
            await asyncio.sleep(min(LONGEST_CYCLE_S, max(SHORTEST_CYCLE_S, per_scan_s / 2)))

    @property
    def profile(self) -> Profile:
        return self._unit.profile

    @property
    def model(self) -> Model:
        return self._unit.plant.model

    @property
    def head(self) -> int:
        return self._unit.state.head

    @property
    def now_s(self) -> float:
        return self._unit.now_s

    # Deciding

    def may(self, actor: Actor, act: str) -> None:
        roles.require(actor, act)
        self._note(actor)

    async def propose(self, actor: Actor, raw: object) -> int:
        self.may(actor, "propose")
        return await self._intake.propose(actor, raw)

    async def dry_run(self, actor: Actor, raw: object) -> views.DryRun:
        self.may(actor, "make a dry run")
        return await self._intake.dry_run(actor, raw)

    async def verb(
        self,
        actor: Actor,
        fact: int,
        verb: Verb,
        reason: str,
        *,
        landed: bool | None = None,
        look_again: str | None = None,
        kind: ReasonKind | None = None,
        step: int | None = None,
    ) -> int:
        """`step` is the step of a procedure, from 1, that the person was shown."""
        self.may(actor, verb)
        case = self._case(actor, fact)
        condition = receipts.asked_for(self.profile, look_again, self.now_s) if look_again else None
        seen = case.step if step is None else step - 1
        order = Order(actor, case, verb, _words(reason), seen, self.profile.digest, landed, kind, condition)
        return await self._verbs.take(order)

    async def flag(self, actor: Actor, name: str, reason: str, *, for_s: float | None = None) -> int:
        self.may(actor, "flag an instrument")
        require_tag(self.profile, name)
        if for_s is not None and not 0 < for_s < math.inf:
            raise Unusable("A flag lasts for a time longer than zero, or until it is cleared.")
        until_s = None if for_s is None else self.now_s + for_s
        return await self._change_flag(actor, facts.Flagged(tag=name, reason=_words(reason), until_s=until_s))

    async def unflag(self, actor: Actor, name: str, reason: str) -> int:
        self.may(actor, "flag an instrument")
        require_tag(self.profile, name)
        return await self._change_flag(actor, facts.Unflagged(tag=name, reason=_words(reason)))

    async def _change_flag(self, actor: Actor, change: facts.Flagged | facts.Unflagged) -> int:
        def add(transaction: Transaction) -> int:
            if isinstance(change, facts.Unflagged) and change.tag not in self._unit.state.flags:
                raise Conflict(f"{change.tag} is not flagged.")
            transaction.afterwards.append(self._unit.plant.apply_flags)
            return transaction.add(change, by=actor)

        number = await self._unit.ledger.commit(add)
        await self._unit.work.attempt("judging", self._routine.rejudging.run)
        return number

    async def activate(self, actor: Actor, profile: Profile, reason: str) -> int:
        self.may(actor, "activate a profile")
        return await activation.activate(self._unit, self._given, actor, profile, _words(reason))

    async def record(self, author: Actor | str, note: facts.Note, proposal: int | None = None) -> int:
        """For the API and drills: something that happened outside the station's own work."""
        about = None if proposal is None else self._unit.ledger.case(proposal)
        return await self._unit.ledger.commit(lambda transaction: transaction.add(note, about, author))

    # Presence

    async def heartbeat(self, actor: Actor) -> None:
        self._unit.attendance.hear(actor)

    async def leave(self, actor: Actor) -> None:
        self._unit.attendance.leave(actor.name)

    async def seen(self, actor: Actor, proposals: Sequence[int]) -> int:
        """A console reports what it shows. Each person counts once, and once more after an escalation."""
        self.may(actor, "report a screen")
        if len(proposals) > MAX_ON_SCREEN:
            raise Unusable(f"A screen can report at most {MAX_ON_SCREEN} proposals.")
        cases = [self._unit.ledger.case(number) for number in dict.fromkeys(proposals)]
        self._unit.attendance.show(actor, proposals)

        def add(transaction: Transaction) -> None:
            for case in cases:
                if case.seen_by.get(actor.name, -1) < case.escalation:
                    transaction.add(facts.Seen(), case, actor)

        await self._unit.ledger.commit(add)
        return self.head

    # Looking

    async def overview(self, actor: Actor, *, proposals: bool = True) -> views.Overview:
        await self.heartbeat(actor)
        gauges, model_problem = await self._foresight.gauges()
        if not proposals:
            return self._screens.overview(actor, [], gauges, model_problem)
        for case in self._unit.state.live():
            await self._foresight.count_down(case, wait_for_first=False)
        await self._routine.rejudging.catch_up(self._unit.state.live())
        return self._screens.overview(actor, listed(self._unit, actor), gauges, model_problem)

    async def proposal(self, actor: Actor, fact: int) -> ProposalView:
        case = self._case(actor, fact)
        await self._foresight.count_down(case, wait_for_first=True)
        await self._routine.rejudging.catch_up([case])
        return self._screens.proposals(actor, [case], timeline=True)[0]

    async def tried(self, actor: Actor, limit: int = 10) -> list[ProposalView]:
        """The caller's latest decisions, newest first."""
        self._note(actor)
        own = [c for c in reversed(self._unit.state.cases.values()) if c.proposed.proposer.name == actor.name]
        await self._routine.rejudging.catch_up(own[:limit])
        return self._screens.proposals(actor, own[:limit])

    async def budget(self, actor: Actor) -> views.Budget:
        self._note(actor)
        return self._budgets.left(actor)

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

    async def read_back(self, actuators: Collection[str]) -> Mapping[str, float | None]:
        """Where these actuators are now, by their read-back nodes. None for one that cannot be read."""
        plant = self._unit.plant
        if plant.link().problem or not actuators:
            return dict.fromkeys(actuators)
        return await plant.adapter.read_back(actuators)

    async def history(self, actor: Actor, name: str, span_s: float = 1800.0) -> views.History:
        self._note(actor)
        return self._instruments.history(name, span_s)

    async def capabilities(self, actor: Actor) -> views.Capabilities:
        self._note(actor)
        return self._unit.plant.moment().hearing.capabilities(actor.role)

    async def forecast(self, actor: Actor, fact: int | None = None) -> Forecast | None:
        return await self._foresight.forecast(None if fact is None else self._case(actor, fact))

    async def explore(self, actor: Actor, fact: int) -> Exploration | None:
        case = self._case(actor, fact)
        async with self._budgets.turn(actor):
            return await self._foresight.explore(case)

    async def non_actions(self, actor: Actor, *, after: int = 0, limit: int = 500) -> list[views.Receipt]:
        """Oldest first: those after a fact, or else the latest."""
        self._note(actor)
        return await self._archive.receipts(actor, after, limit)

    async def fact(self, actor: Actor, number: int) -> views.FactDetail:
        self._note(actor)
        return self._archive.detail(actor, number)

    async def wait_for_facts(self, after: int, timeout_s: float) -> int:
        """The head, once it is past `after` or the time, in real seconds, is up."""
        return await self._unit.ledger.wait_past(after, timeout_s)

    async def wait_for_end(self, actor: Actor, fact: int, timeout_s: float) -> ProposalView:
        """Also returns when its write becomes unknown, or when a wait is found to be unsafe."""
        case, deadline_s = self._case(actor, fact), time.monotonic() + timeout_s
        while not _is_worth_waking_for(case) and (left_s := deadline_s - time.monotonic()) > 0:
            await self.wait_for_facts(self.head, min(left_s, PRESENT_FOR_S / 2))
            self._note(actor)
        return await self.proposal(actor, fact)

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
    ) -> list[views.FactView]:
        self._note(actor)
        query = Query(after, before, limit, newest_first, kinds, proposal, author, text)
        return await self._archive.page(actor, query)

    def _note(self, actor: Actor) -> None:
        """An advisor has no console, so any call shows that it is running."""
        if actor.role == "advisor":
            self._unit.attendance.hear(actor)

    def _case(self, actor: Actor, number: int) -> Case:
        self._note(actor)
        case = self._unit.ledger.case(number)
        if not may_see(self.profile, actor, case):
            raise Forbidden(f"Proposal {number} is not shown to advisors.")
        return case


def _is_worth_waking_for(case: Case) -> bool:
    is_blocked = case.judged is not None and case.judged.verdict.outcome == "blocked"
    return case.is_finished or case.state == "unknown" or (is_blocked and case.move is None)


def _words(reason: str) -> str:
    if not reason.strip():
        raise Unusable("Give a reason. It goes in the journal, under your name.")
    if len(reason) > MAX_TEXT_CHARACTERS:
        raise Unusable(f"The reason is longer than the limit of {MAX_TEXT_CHARACTERS} characters.")
    return str(storable(reason.strip()))
