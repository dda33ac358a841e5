"""Puts a profile in force: open proposals are judged again under it, and approvals lapse."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from console.gate.record import read_record
from console.journal.state import JournalState
from console.records import facts
from console.records.refusals import Conflict
from console.records.views import Actor
from console.station.core.ledger import Ledger, Transaction
from console.station.core.plant import Plant
from console.station.core.scheduler import Scheduler
from console.station.core.tracker import Tracker
from console.station.proposals.deadlines import expire
from console.station.proposals.live_verdicts import LiveVerdicts
from plant_adapters.wiring import differences, wiring_of
from profiles.schema.profile import Profile
from simulators.twin.model import Model

Vet = Callable[[Model], None]  # raises InputError for a profile that is not fit to judge with


@dataclass(frozen=True)
class Activation:
    connected: Profile  # the one that the adapter was made with
    vet: Vet
    plant: Plant
    ledger: Ledger
    verdicts: LiveVerdicts
    scheduler: Scheduler
    _turn: asyncio.Lock = field(default_factory=asyncio.Lock)

    async def activate(self, actor: Actor, profile: Profile, reason: str) -> int:
        plant, memory = self.plant, self.plant.memory
        _require_same_wiring(self.connected, profile)
        model = await self.scheduler.run("spare", partial(Model, profile))
        await self.scheduler.run("spare", partial(self.vet, model))
        async with self._turn:
            # A new profile starts as a restart does, from all that the station has seen.
            await plant.read_now(profile.tags)
            plant.copies = []
            try:
                checkpoint = await memory.save(plant.tracker)
                rebuild = partial(memory.rebuild, profile, model, checkpoint, checkpoint.frames)
                tracker = await self.scheduler.run("spare", rebuild)
                return await self.ledger.commit(partial(self._change, actor, tracker, reason))
            finally:
                plant.copies = None

    def _change(self, actor: Actor, tracker: Tracker, reason: str, transaction: Transaction) -> int:
        profile, state = tracker.profile, self.ledger.state
        if profile.digest == self.plant.profile.digest:
            raise Conflict(f"{profile.name} {profile.version} is in force already, with the same content.")
        if busy := [c.number for c in state.unfinished.values() if c.state in ("sent", "unknown")]:
            raise Conflict(f"The write of proposal {busy[0]} must be read back or settled first.")
        transaction.afterwards.append(partial(self.plant.adopt, tracker, self.plant.copies or []))
        return record_activation(transaction, state, self.verdicts, profile, actor, reason)


def _require_same_wiring(connected: Profile, profile: Profile) -> None:
    if profile.name != connected.name:
        raise Conflict(f"This station serves {connected.name}, and that profile is for {profile.name}.")
    if changed := differences(wiring_of(connected), wiring_of(profile)):
        raise Conflict(
            f"The profile changes how the plant is reached or read ({', '.join(changed[:5])}). "
            "Restart the station with it instead."
        )


def record_activation(
    transaction: Transaction,
    state: JournalState,
    verdicts: LiveVerdicts,
    profile: Profile,
    by: Actor | str,
    reason: str,
) -> int:
    digest = transaction.store(profile.canonical)
    activated = facts.ProfileActivated(
        profile=digest, name=profile.name, version=profile.version, reason=reason
    )
    number = transaction.add(activated, by=by)
    for proposal in state.live():
        if _has_other_steps(profile, proposal.proposed):
            expire(
                transaction,
                proposal,
                verdicts.verdict(proposal),
                "The new profile changes what it would move.",
            )
        elif proposal.state == "approved":
            transaction.add(facts.ApprovalLapsed(reason="It was given under another profile."), proposal)
    return number


def _has_other_steps(profile: Profile, proposed: facts.Proposed) -> bool:
    """Its title and its facts name the moves as first read, so it cannot stay live as another move."""
    submission = read_record(profile, proposed.record, proposed.id)
    kind = submission.decision.decision if submission.decision else None
    return kind is not None and (kind, submission.moves) != (proposed.decision, proposed.moves)
