"""The plant as a plan's later steps would find it, for the checks that need no prediction."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from console.gate.moves import reading_of
from console.records.snapshot import Move, Snapshot
from profiles.schema.profile import Profile

Position = tuple[float, float]  # a time from now, and where an actuator goes then


def as_each_step_finds_it(
    profile: Profile, snapshot: Snapshot, moves: Sequence[Move], after_s: Sequence[float]
) -> Iterator[Snapshot]:
    """Actuators stand where earlier steps put them, and travel counts from then. Instruments read as now."""
    at_s, readings = 0.0, snapshot.readings
    moved: dict[str, list[Position]] = {}
    for move, wait_s in zip(moves, after_s, strict=True):
        at_s += wait_s
        origins = dict(snapshot.origins)
        if travel := profile.actions[move.action].max_travel:
            origins[move.action] = {
                name: _origin(snapshot, move.action, name, moved.get(name, ()), at_s, travel.within)
                for name in move.values
            }
        yield snapshot.model_copy(update={"readings": readings, "origins": origins})
        for name, value in move.values.items():
            if not profile.actuators[name].momentary:
                readings = readings | {name: replace(reading_of(snapshot, name), value=value)}
                moved.setdefault(name, []).append((at_s, value))


def _origin(
    snapshot: Snapshot, action: str, name: str, moved: Sequence[Position], at_s: float, window_s: float
) -> tuple[float, float]:
    """The lowest and highest value at which the window may find the actuator when it opens."""
    now = reading_of(snapshot, name).value or 0.0
    if at_s >= window_s:
        value = next((value for moved_s, value in reversed(moved) if moved_s < at_s - window_s), now)
        return value, value
    origin = snapshot.origins.get(action, {}).get(name, now)
    values = [*(origin if isinstance(origin, tuple) else (origin,)), *([now] if at_s else ())]
    return min(values), max(values)
