"""The one process that owns a plant. Every caller comes in here, as an `Actor`."""

import asyncio
import math
import time
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import AsyncExitStack, ExitStack
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Self

from console.historian.recorder import Retention
from console.journal.proposal_state import ProposalState
from console.judging.evaluator import Evaluator
from console.judging.planning import way_forward
from console.records import facts, views
from console.records.context import DeclinedBrief
from console.records.previews import Preview, WayForward
from console.records.refusals import Unusable
from console.records.snapshot import ProposalContext
from console.records.verdicts import Exploration
from console.records.views import Actor, Notice, ProposalView, ReasonKind, Verb
from console.station import opening
from console.station.accounts import roles
from console.station.accounts.presence import PRESENT_FOR_S, Attendance
from console.station.activation import Activation, Vet
from console.station.core.ledger import Ledger, Transaction
from console.station.core.link import PlantLink
from console.station.core.memory import Memory
from console.station.core.plant import Plant
from console.station.core.recall import memory_s
from console.station.core.scheduler import Scheduler
from console.station.core.wording import given_words
from console.station.exclusion import claim_actuators
from console.station.non_actions.alternatives import Alternatives
from console.station.non_actions.missed import MissedOpportunities
from console.station.non_actions.reproposal import Reproposal
from console.station.operator_commands import OperatorCommand, OperatorCommands
from console.station.outcomes.effects import Effects
from console.station.outcomes.forecasts import score_forecasts
from console.station.outcomes.off_normal import OffNormalList, check_undoing
from console.station.outcomes.readback import ReadbackChecks
from console.station.plant_log import PlantLog
from console.station.proposals import receipts
from console.station.proposals.arrivals import Arrivals
from console.station.proposals.budgets import Budgets
from console.station.proposals.deadlines import Deadlines
from console.station.proposals.intake import Intake
from console.station.proposals.live_verdicts import LiveVerdicts
from console.station.proposals.movements import Movements
from console.station.proposals.previews import Previews
from console.station.proposals.rejudging import Rejudging
from console.station.proposals.transitions import Transitions
from console.station.scan_cycle import ScanCycle
from console.station.shift.commands import ShiftCommands
from console.station.shift.declined import DeclinedAdvice, is_calm
from console.station.shift.events import EventRecorder
from console.station.shift.limits import LimitReadings
from console.station.shift.replies import CounterProposals
from console.station.shift.targets import TemporaryTargets
from console.station.views.archive import Archive
from console.station.views.instruments import require_tag
from console.station.views.playback import Playback
from console.station.views.playback_recording import PlaybackRecording
from console.station.views.station_views import StationViews
from console.station.write.execution import Execution
from console.station.write.permit import NO_HEARTBEAT, shows_a_stop
from console.station.write.sender import CommandSender
from plant_adapters.interface import Adapter
from plant_adapters.wiring import wiring_of
from profiles.errors import InputError
from profiles.schema.fields import Setting
from profiles.schema.profile import Profile
from simulators.twin.model import Model

LONGEST_CYCLE_S = 0.1
SHORTEST_CYCLE_S = 0.01
MAX_ON_SCREEN = 500


@dataclass(frozen=True)
class Options:
    allow_writes: bool = False
    model: Model | None = None  # the profile's, if it has been compiled already
    drill: str | None = None
    is_private: bool = False  # the plant was made for this station alone, as in a demo
    lockstep: bool = False  # nothing runs between calls, and real time plays no part
    supervisors: Callable[[], Sequence[str]] = tuple
    notify: Callable[[Notice], None] | None = None  # it must not block
    vet: Vet = lambda _: None
    retention: Retention = field(default_factory=Retention)


class Station(StationViews):
    """Get one from `open`. A call gives what was asked for, or raises a `Refusal` and changes nothing."""

    _ledger: Ledger

    def __init__(
        self,
        given: Profile,
        adapter: Adapter,
        plant: Plant,
        ledger: Ledger,
        scheduler: Scheduler,
        options: Options,
    ) -> None:
        self._held, state = AsyncExitStack(), ledger.state
        verdicts, self._budgets = LiveVerdicts(plant, state), Budgets(plant, ledger, scheduler)
        transitions = Transitions(plant, state, verdicts, options.allow_writes)
        archive = Archive(plant, ledger, scheduler, ledger.open_reader(), ledger.open_reader())
        turn, drill = self._budgets.turn, options.drill
        super().__init__(plant, ledger, transitions, Attendance(), scheduler, archive, turn, drill)
        self.playback = Playback(plant, ledger, scheduler, turn, drill)
        arrivals, log = Arrivals(plant, state, verdicts), PlantLog(plant, ledger, scheduler)
        deadlines = Deadlines(plant, state, verdicts, transitions, options.supervisors, options.notify)
        sender = CommandSender(adapter, plant, ledger, scheduler)
        self._rejudging = Rejudging(plant, ledger, verdicts, self._attendance, scheduler)
        self._readback = ReadbackChecks(plant, ledger, transitions)
        targets = TemporaryTargets(plant, ledger)
        self._declined = DeclinedAdvice(plant, ledger, self._forecasts)
        self._cycle = cycle = ScanCycle(
            plant,
            ledger,
            verdicts,
            scheduler,
            closing_rules=(Movements(plant, state).check, deadlines.check),
            other_rules=(
                sender.tidy_up,
                log.check_hazards,
                log.check_freezes,
                targets.check,
                Effects(plant, state, verdicts).check,
                partial(check_undoing, plant, state),
                OffNormalList(plant, state).check,
            ),
            jobs={
                "events": partial(ledger.commit, EventRecorder(plant, ledger, LimitReadings(plant)).check),
                "read-back": self._readback.run,
                "judging": self._rejudging.run,
                "estimating": log.check_estimate,
                "declined advice": self._declined.run,
                "scoring forecasts": partial(score_forecasts, plant, ledger, scheduler),
                "alternatives": Alternatives(plant, ledger, verdicts, arrivals).run,
                "looking again": Reproposal(plant, ledger, verdicts, arrivals).run,
                "missed opportunities": MissedOpportunities(plant, ledger, verdicts).run,
                "recording for playback": PlaybackRecording(
                    plant, ledger, verdicts, self._attendance, scheduler
                ).run,
            },
        )
        self._execution = Execution(
            plant, ledger, verdicts, transitions, sender, scheduler, cycle.bring_up_to_date
        )
        self._commands = OperatorCommands(
            plant, ledger, verdicts, transitions, self._rejudging, deadlines, cycle
        )
        self._activation = Activation(given, options.vet, plant, ledger, verdicts, scheduler)
        self._intake = Intake(plant, ledger, arrivals, self._budgets)
        self._previews = Previews(plant, verdicts, self._budgets)
        self._counter_proposals = CounterProposals(plant, ledger, verdicts, transitions, arrivals)
        self.shift = ShiftCommands(ledger, targets, self._rejudging)

    @classmethod
    async def open(cls, profile: Profile, data: Path, adapter: Adapter, **given: Any) -> Self:
        """Takes the fields of `Options`."""
        options = Options(**given)
        async with AsyncExitStack() as held:
            files, scheduler, link = (
                held.enter_context(ExitStack()),
                Scheduler(options.lockstep),
                PlantLink(adapter),
            )
            held.push_async_callback(adapter.close)
            held.push_async_callback(scheduler.close)
            ledger = await Ledger.open(
                data, files, link, scheduler, memory_s=memory_s(profile), actuators=profile.actuators
            )
            if options.allow_writes and not options.is_private:
                servers = await scheduler.run("spare", lambda: getattr(adapter, "identities", ()))
                link.warnings = claim_actuators(data, servers, wiring_of(profile).targets, files)
            in_force, model = opening.profile_in_force(profile, ledger.state, ledger.reader), options.model
            if model is None or in_force is not profile:
                model = await scheduler.run("spare", partial(Model, in_force))
            await scheduler.run("spare", partial(options.vet, model))
            memory = await scheduler.run(
                "record", partial(Memory, data, profile, scheduler, options.retention)
            )
            files.callback(memory.close)
            plant = await opening.resume(link, memory, model, ledger.state, scheduler)
            # Only a link that is up shows that the plant is simulated, as in a demo or a drill.
            if options.allow_writes and not (link.synthetic or shows_a_stop(profile.connection)):
                raise InputError(NO_HEARTBEAT)
            station = cls(profile, adapter, plant, ledger, scheduler, options)
            held.push_async_callback(station.playback.scheduler.close)
            await opening.record_start(plant, ledger, station._verdicts, profile, options.allow_writes)
            await station.step()
            held.push_async_callback(lambda: memory.save(plant.tracker))
            held.push_async_callback(ledger.save_checkpoint, only_if_due=False)
            held.push_async_callback(scheduler.wait_for, "sending", profile.connection.timeout)
            station._held = held.pop_all()
        return station

    async def close(self) -> None:
        await self._held.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def step(self) -> None:
        await self._cycle.step()

    async def run(self) -> None:
        """Step until cancelled."""
        while True:
            await self.step()
            per_scan_s = self.profile.connection.scan / max(self._plant.link.speed, 1.0)
            await asyncio.sleep(min(LONGEST_CYCLE_S, max(SHORTEST_CYCLE_S, per_scan_s / 2)))

    @property
    def model(self) -> Model:
        return self._plant.tracker.model

    @property
    def notices(self) -> tuple[str, ...]:
        """What people should know about the connection."""
        return self._plant.link.notices

    # Deciding

    def may(self, actor: Actor, act: str) -> None:
        roles.require(actor, act)
        self._note(actor)

    async def propose(self, actor: Actor, raw: object) -> int:
        self.may(actor, "propose")
        return await self._intake.propose(actor, raw)

    async def dry_run(self, actor: Actor, raw: object) -> views.DryRunView:
        self.may(actor, "make a dry run")
        return await self._intake.dry_run(actor, raw)

    async def preview(self, actor: Actor, raw: object) -> Preview:
        self.may(actor, "preview a move")
        return await self._previews.preview(actor, raw)

    async def preview_range(self, actor: Actor, raw: object) -> Exploration | None:
        self.may(actor, "preview a move")
        return await self._previews.safe_range(actor, raw)

    async def way_forward(self, actor: Actor, without: Collection[str] = ()) -> WayForward:
        """Searched on the spare lane, so that no verdict waits for it. It proposes nothing."""
        self.may(actor, "make a dry run")
        async with self._budgets.turn(actor):
            context = ProposalContext(
                role=actor.role, procedures_under_way=self._verdicts.procedures_under_way()
            )
            judge, declined = self._plant.judge, {a for each in self.declined(actor) for a in each.actions}

            def search(evaluator: Evaluator) -> WayForward:
                profile = judge.with_targets(evaluator.snapshot.targets).profile
                left_out = {*without, *(declined if declined and is_calm(evaluator) else ())}
                return way_forward(profile, evaluator, context, without=left_out, procedures=True)

            return await self._plant.predict("spare", search)

    def declined(self, actor: Actor) -> list[DeclinedBrief]:
        """Routine advice whose grounds have not changed since. It binds advisors, and never a person."""
        return self._declined.briefs(actor) if actor.role == "advisor" else []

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
        action: str | None = None,
        values: dict[str, Setting] | None = None,
    ) -> int:
        """`step` is the step of a procedure, from 1, that the person was shown.

        With `values`, and perhaps another `action`, an instruction is a counter-proposal.
        """
        self.may(actor, verb)
        proposal = self._proposal_state(actor, fact)
        condition = receipts.asked_for(self.profile, look_again, self.now_s) if look_again else None
        seen = proposal.step if step is None else step - 1
        if verb == "execute":
            return await self._execution.execute(actor, proposal, given_words(reason), seen)
        if verb == "settle":
            return await self._readback.settle(actor, proposal, given_words(reason), landed)
        order = OperatorCommand(
            actor, proposal, verb, given_words(reason), seen, self.profile.digest, kind, condition
        )
        if verb == "instruct" and (action or values):
            await self._cycle.bring_up_to_date()
            return await self._counter_proposals.make(order, action, values or {})
        return await self._commands.take(order)

    async def flag(self, actor: Actor, name: str, reason: str, *, for_s: float | None = None) -> int:
        self.may(actor, "flag an instrument")
        require_tag(self.profile, name)
        if for_s is not None and not 0 < for_s < math.inf:
            raise Unusable("A flag lasts for a time longer than zero, or until it is cleared.")
        until_s = None if for_s is None else self.now_s + for_s
        return await self._commands.change_flag(
            actor, facts.Flagged(tag=name, reason=given_words(reason), until_s=until_s)
        )

    async def unflag(self, actor: Actor, name: str, reason: str) -> int:
        self.may(actor, "flag an instrument")
        require_tag(self.profile, name)
        return await self._commands.change_flag(actor, facts.Unflagged(tag=name, reason=given_words(reason)))

    async def activate(self, actor: Actor, profile: Profile, reason: str) -> int:
        self.may(actor, "activate a profile")
        return await self._activation.activate(actor, profile, given_words(reason))

    async def record(self, author: Actor | str, note: facts.Ancillary, proposal: int | None = None) -> int:
        """For the API and drills: something that happened outside the station's own work."""
        about = None if proposal is None else self._ledger.proposal(proposal)
        return await self._ledger.commit(lambda transaction: transaction.add(note, about, author))

    # Presence

    async def heartbeat(self, actor: Actor) -> None:
        self._attendance.note_call(actor)

    async def leave(self, actor: Actor) -> None:
        self._attendance.leave(actor.name)

    async def seen(self, actor: Actor, proposals: Sequence[int]) -> int:
        """A console reports what it shows. Each person counts once, and once more after an escalation."""
        self.may(actor, "report a screen")
        if len(proposals) > MAX_ON_SCREEN:
            raise Unusable(f"A screen can report at most {MAX_ON_SCREEN} proposals.")
        shown = [self._ledger.proposal(number) for number in dict.fromkeys(proposals)]
        self._attendance.show(actor, proposals)

        def add(transaction: Transaction) -> None:
            for proposal in shown:
                if proposal.seen_by.get(actor.name, -1) < proposal.escalation:
                    transaction.add(facts.Seen(), proposal, actor)

        await self._ledger.commit(add)
        return self.head

    # Looking

    async def tried(self, actor: Actor, limit: int = 10) -> list[ProposalView]:
        """The caller's latest decisions, newest first."""
        self._note(actor)
        own = [c for c in reversed(self._state.proposals.values()) if c.proposed.proposer.name == actor.name]
        await self._judge_outdated(own[:limit])
        return self._screens.proposals(actor, own[:limit])

    async def budget(self, actor: Actor) -> views.Budget:
        self._note(actor)
        return self._budgets.left(actor)

    async def read_back(self, actuators: Collection[str]) -> Mapping[str, float | None]:
        """Where these actuators are now, by their read-back nodes. None for one that cannot be read."""
        plant = self._plant
        return dict.fromkeys(actuators) if plant.link_state.problem else await plant.link.read_back(actuators)

    async def capabilities(self, actor: Actor) -> views.Capabilities:
        self._note(actor)
        return await self._plant.predict("arrivals", lambda evaluator: evaluator.capabilities(actor.role))

    async def wait_for_facts(self, after: int, timeout_s: float) -> int:
        """The head, once it is past `after` or the time, in real seconds, is up."""
        return await self._ledger.wait_past(after, timeout_s)

    async def wait_for_end(self, actor: Actor, fact: int, timeout_s: float) -> ProposalView:
        """Also returns when its write becomes unknown, or when a wait is found to be unsafe."""
        proposal, deadline_s = self._proposal_state(actor, fact), time.monotonic() + timeout_s
        while not _is_worth_waking_for(proposal) and (left_s := deadline_s - time.monotonic()) > 0:
            await self.wait_for_facts(self.head, min(left_s, PRESENT_FOR_S / 2))
            self._note(actor)
        return await self.proposal(actor, fact)

    async def _judge_outdated(self, proposals: Iterable[ProposalState]) -> None:
        await self._rejudging.catch_up(proposals)


def _is_worth_waking_for(proposal: ProposalState) -> bool:
    is_blocked = proposal.judged is not None and proposal.judged.verdict.outcome == "blocked"
    return proposal.is_finished or proposal.state == "unknown" or (is_blocked and proposal.move is None)
