"""The plant as a plan's later steps would find it, for the checks that need no prediction."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from console.gate.moves import reading_of
from console.gate.record import Submission
from console.records.snapshot import Move, ProposalContext, Snapshot
from profiles.schema.profile import Profile

Position = tuple[float, float]  # a time from now, and where an actuator goes then


def as_each_step_finds_it(
    profile: Profile,
    snapshot: Snapshot,
    moves: Sequence[Move],
    after_s: Sequence[float],
    still_s: Callable[[str], float] = lambda _: 0.0,
) -> Iterator[Snapshot]:
    """Actuators stand where earlier steps put them, and travel counts from then. Instruments read as now.

    `still_s` is how long a plan under way has left an actuator alone. A step that is due is judged on the
    travel really made, but one that is waiting must not be blocked by travel that will have expired by then.
    """
    at_s, readings = 0.0, snapshot.readings
    moved: dict[str, list[Position]] = {}
    for move, wait_s in zip(moves, after_s, strict=True):
        at_s += wait_s
        origins = dict(snapshot.origins)
        if travel := profile.actions[move.action].max_travel:
            origins[move.action] = {
                name: _origin(
                    snapshot, move.action, name, moved.get(name, ()), at_s, travel.within, still_s(name)
                )
                for name in move.values
            }
        yield snapshot.model_copy(update={"readings": readings, "origins": origins})
        for name, value in move.values.items():
            if not profile.actuators[name].momentary:
                readings = readings | {name: replace(reading_of(snapshot, name), value=value)}
                moved.setdefault(name, []).append((at_s, value))


def left_alone_s(submission: Submission, context: ProposalContext, actuator: str) -> float:
    """At least this long has passed since the plan last moved it, or else since the plan was proposed."""
    since_s = context.waited_s
    for place in reversed(range(context.step)):
        if actuator in submission.moves[place].values:
            break
        since_s += submission.after_s[place]
    return since_s


def _origin(
    snapshot: Snapshot,
    action: str,
    name: str,
    moved: Sequence[Position],
    at_s: float,
    window_s: float,
    still_s: float,
) -> tuple[float, float]:
    """The lowest and highest value at which the window may find the actuator when it opens."""
    now = reading_of(snapshot, name).value or 0.0
    if at_s > 0 and at_s + still_s >= window_s:
        value = next((value for moved_s, value in reversed(moved) if moved_s < at_s - window_s), now)
        return value, value
    origin = snapshot.origins.get(action, {}).get(name, now)
    values = [*(origin if isinstance(origin, tuple) else (origin,)), *([now] if at_s else ())]
    return min(values), max(values)
