"""Picks up where the journal left off."""

import asyncio
from dataclasses import replace
from functools import partial
from time import monotonic

from console.journal.state import State
from console.journal.store import Journal
from console.judging import ENGINE
from console.records import facts
from console.records.facts import STATION
from console.station.activation import record_activation
from console.station.core.ledger import Transaction
from console.station.proposals.deadlines import expire
from console.station.unit import Unit
from plant_adapters.interface import Adapter, Scan
from profiles.loading import restore_profile
from profiles.schema.profile import Profile

FIRST_SCAN_AWAITED_S = 2.5
WARM_UP_S = 2.0
CLOCK_TOLERANCE_S = 2.0


def profile_in_force(given: Profile, state: State, journal: Journal) -> Profile:
    """An engineer's activation outlasts a restart, unless the station is started with another file."""
    started, active = (fact.body if fact else None for fact in (state.started, state.profile))
    if not isinstance(started, facts.StationStarted) or not isinstance(active, facts.ProfileActivated):
        return given
    if started.given != given.digest or active.profile == given.digest:
        return given
    return restore_profile(journal.blob(active.profile), given.folder)


async def first_scans(adapter: Adapter, profile: Profile, lockstep: bool) -> list[Scan]:
    """Judging before the link is up would block every proposal, and lapse every approval, for nothing."""
    deadline_s, scan = monotonic() + FIRST_SCAN_AWAITED_S, await adapter.poll()
    while not lockstep and monotonic() < deadline_s:
        if scan.link_problem is None:
            return [scan, await adapter.read_now(profile.tags)]
        await asyncio.sleep(0.02)
        later = await adapter.poll()
        scan = replace(later, samples=[*scan.samples, *later.samples])
    return [scan]


async def warm_up(unit: Unit) -> None:
    """One scan gives a wide estimate, which could lapse an approval that a few more would leave standing."""
    if unit.work.lockstep or not any(case.state == "approved" for case in unit.state.live()):
        return
    deadline_s = monotonic() + WARM_UP_S
    while monotonic() < deadline_s and not unit.plant.link().problem:
        await asyncio.sleep(0.05)
        await unit.plant.poll()


async def record_start(unit: Unit, given: Profile) -> None:
    set_back = _clock_was_set_back(unit)
    active = unit.state.profile.body if unit.state.profile else None

    def start(transaction: Transaction) -> None:
        unknown = (name for name in unit.profile.actuators if name not in unit.state.positions)
        started = facts.StationStarted(
            mode="allowed to write" if unit.allow_writes else "read-only",
            engine=ENGINE,
            given=given.digest,
            monotonic_s=monotonic(),
            positions=unit.plant.positions(unknown),
        )
        transaction.add(started)
        if not isinstance(active, facts.ProfileActivated) or active.profile != unit.profile.digest:
            record_activation(unit, transaction, unit.profile, STATION, "The station was started with it.")

    if set_back:
        await unit.ledger.commit_first(partial(_distrust_deadlines, unit))
    await unit.ledger.commit_first(start)


def _clock_was_set_back(unit: Unit) -> bool:
    state, started = unit.state, unit.state.started
    if started is None or not isinstance(started.body, facts.StationStarted):
        return False
    if unit.now_s < state.latest_s - CLOCK_TOLERANCE_S:
        return True
    # The monotonic clock counts from boot, so it can only understate the time since the last start.
    at_least_s = monotonic() - started.body.monotonic_s
    slack_s = CLOCK_TOLERANCE_S + 1e-4 * at_least_s  # the two clocks drift apart over weeks
    return not unit.plant.adapter.synthetic and unit.now_s - started.plant_s < at_least_s - slack_s


def _distrust_deadlines(unit: Unit, transaction: Transaction) -> None:
    reason = "The clock was set back while the station was down."
    for case in unit.state.live():
        if case.touched_s > transaction.now_s + CLOCK_TOLERANCE_S:
            expire(unit, transaction, case, reason)
        elif case.state == "approved":
            transaction.add(facts.ApprovalLapsed(reason=reason), case)
