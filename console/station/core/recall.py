"""What a new tracker is told from the journal. It holds even if the record of readings has been lost."""

from collections.abc import Collection, Mapping

from console.historian.frames import Flags, Frame
from console.journal.state import RECENT_S, JournalState
from console.judging.travel import TravelLog
from console.station.core.link import Scan
from console.station.core.tracker import Tracker
from profiles.schema.profile import Profile
from simulators.twin.estimate import Doubt, Estimate

HAZARD_MEMORY_S = 86_400.0


def memory_s(profile: Profile) -> float:
    """How far back facts can still bear on a verdict or a budget."""
    windows = (action.max_travel.within for action in profile.actions.values() if action.max_travel)
    return max(RECENT_S, profile.advisors.window, *windows)


def travel_and_hazards(
    tracker: Tracker, state: JournalState, now_s: float, in_place_s: Mapping[str, float]
) -> None:
    monitor = tracker.monitor
    monitor.travel = travel = TravelLog(tracker.profile)
    recent = {movement.actuator for movement in state.movements}
    long_ago = (movement for name, movement in state.positions.items() if name not in recent)
    for _, actuator, before, after, earliest_s, latest_s in (*long_ago, *state.movements):
        for value in (after,) if before is None else (before, after):
            travel.lose_sight(actuator, earliest_s)
            travel.record(actuator, min(latest_s, now_s), value)
    for actuator in tracker.profile.actuators:
        travel.lose_sight(actuator, in_place_s[actuator])
    for name, (fact, change) in state.hazards.items():
        if change.now == "active" or now_s - fact.plant_s < HAZARD_MEMORY_S:
            monitor.remember_hazard(name)


def doubts_and_pulses(tracker: Tracker, state: JournalState, seen_until_s: float) -> None:
    for (tag, kind), (_, doubted) in state.doubts.items():
        for at_s, size in doubted.marks if kind == "jump" and tag in tracker.profile.instruments else ():
            tracker.recall(Doubt(tag, at_s, size))
    for write in (
        proposal.write
        for proposal in state.proposals.values()
        if proposal.write and proposal.write.at_s > seen_until_s
    ):
        for command, sent in zip(write.intent.commands, write.answers, strict=False):
            for name in command if sent.answer == "accepted" else ():
                if (actuator := tracker.profile.actuators.get(name)) and actuator.momentary:
                    tracker.take(Frame(Scan(write.at_s), event=("pulse", name)))


def frozen_unknown_to(tracker: Tracker, state: JournalState) -> set[str]:
    """Instruments that the journal holds to be frozen, and of which the tracker has no history."""
    frozen = {tag for tag, kind in state.doubts if kind == "frozen" and tag in tracker.profile.tags}
    return {tag for tag in frozen if tracker.monitor.health.reading(tag, state.latest_s).value is None}


def distrust(state: JournalState, model: str, last_seen: Estimate | None) -> str | None:
    """A long stop, or a lost record, takes away the readings that showed the model to be wrong.

    `last_seen` is the estimate at the last recorded reading. A kill may have come before its fact.
    """
    doubt = state.doubts.get((model, "model"))
    return doubt[1].detail if doubt else last_seen.untrusted if last_seen else None


def flags(state: JournalState, frozen: Collection[str], now_s: float) -> Flags:
    found = {
        tag: ("it was frozen when last seen, and has not moved", state.doubts[tag, "frozen"][1].marks[0][0])
        for tag in frozen
    }
    found |= {
        tag: (f"{flag.reason.rstrip('.')} ({fact.author})", fact.plant_s)
        for tag, (fact, flag) in state.flags.items()
    }
    return {tag: (why, min(since_s, now_s)) for tag, (why, since_s) in found.items()}
