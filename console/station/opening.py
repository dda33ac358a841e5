"""Picks up where the last run left off: its profile, its clock, and all that it had seen."""

import asyncio
from dataclasses import replace
from functools import partial

from console.historian.frames import Frame
from console.journal.state import JournalState
from console.journal.store import Journal
from console.judging import ENGINE
from console.records import facts
from console.records.facts import STATION
from console.station.activation import record_activation
from console.station.core import recall
from console.station.core.ledger import Ledger, Transaction
from console.station.core.link import PlantLink, Scan, uptime_s
from console.station.core.memory import Memory
from console.station.core.plant import Plant
from console.station.core.scheduler import Scheduler
from console.station.proposals.live_verdicts import LiveVerdicts
from plant_adapters.wiring import differences, wiring_of
from profiles.loading import restore_profile
from profiles.schema.profile import Profile
from simulators.twin.model import Model

FIRST_SCAN_AWAITED_S = 2.5


def profile_in_force(given: Profile, state: JournalState, journal: Journal) -> Profile:
    """An engineer's activation outlasts a restart, unless the station is started with another file."""
    started, active = (fact.body if fact else None for fact in (state.started, state.profile))
    if not isinstance(started, facts.StationStarted) or not isinstance(active, facts.ProfileActivated):
        return given
    if given.digest == active.profile or not _is_stored_as(given, started.given, journal):
        return given
    activated = restore_profile(journal.blob(active.profile), given.folder)
    is_same = activated.digest == given.digest
    return given if is_same or differences(wiring_of(given), wiring_of(activated)) else activated


def _is_stored_as(profile: Profile, digest: str, journal: Journal) -> bool:
    """A release that adds a key gives the same file another digest."""
    return digest == profile.digest or restore_profile(journal.blob(digest)).digest == profile.digest


async def resume(
    link: PlantLink, memory: Memory, model: Model, state: JournalState, scheduler: Scheduler
) -> Plant:
    """The plant as the last run left it and as the link now shows it."""
    rebuild = partial(memory.rebuild, model.profile, model, memory.checkpoint, memory.frames)
    tracker = await scheduler.run("spare", rebuild)
    latest_s = max(state.latest_s, memory.latest_s) if state.started else memory.latest_s
    await link.start(state.started, latest_s)
    plant = Plant(link, tracker, memory, state, scheduler)
    if state.started:
        last_seen = await scheduler.result(tracker.estimated(tracker.monitor.observed(latest_s), None))
        plant.distrust = recall.distrust(state, plant.model_name, last_seen.estimate)
        plant.take(Frame.stopped(memory.latest_s if memory.frames else latest_s))
    for scan in await _first_scans(link, model.profile, scheduler.lockstep):
        plant.feed(scan)
    return plant


async def _first_scans(link: PlantLink, profile: Profile, lockstep: bool) -> list[Scan]:
    """Judging before the link is up would block every proposal for nothing."""
    deadline_s, scan = uptime_s() + FIRST_SCAN_AWAITED_S, await link.poll()
    while not lockstep and uptime_s() < deadline_s:
        if scan.link_problem is None:
            return [scan, await link.read_now(profile.tags)]
        await asyncio.sleep(0.02)
        later = await link.poll()
        scan = replace(later, samples=[*scan.samples, *later.samples])
    return [scan]


async def record_start(
    plant: Plant, ledger: Ledger, verdicts: LiveVerdicts, given: Profile, allow_writes: bool
) -> None:
    state = ledger.state

    def start(transaction: Transaction) -> None:
        active = state.profile.body if state.profile else None
        started = facts.StationStarted(
            mode="allowed to write" if allow_writes else "read-only",
            engine=ENGINE,
            given=transaction.store(given.canonical),
            **plant.link.clock_marks(),
            positions=plant.positions(
                name for name in plant.profile.actuators if name not in state.positions
            ),
        )
        transaction.add(started)
        transaction.afterwards.append(plant.recall)
        if plant.distrust and (plant.model_name, "model") not in state.doubts:
            transaction.add(
                facts.Doubted(tag=plant.model_name, doubt="model", marks=(), detail=plant.distrust)
            )
        if not isinstance(active, facts.ProfileActivated) or active.profile != plant.profile.digest:
            record_activation(
                transaction, state, verdicts, plant.profile, STATION, "The station was started with it."
            )
        elif doubt := _doubt_about_signatures(plant, ledger):
            for proposal in (proposal for proposal in state.live() if proposal.state == "approved"):
                transaction.add(facts.ApprovalLapsed(reason=doubt), proposal)

    await ledger.commit_first(start)


def _doubt_about_signatures(plant: Plant, ledger: Ledger) -> str | None:
    if not ledger.is_latest_copy:
        return "The station was started on a folder that may be a copy, so it may have been used."
    if not plant.link.resumed.is_sure:
        return "The clock was set while the station was down, or the machine was restarted."
    return None
