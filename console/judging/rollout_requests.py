"""What one timing of a move must be judged on, and what stops it from being simulated at all."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby
from operator import or_

from console.gate.experience import check_move_experience
from console.gate.moves import changed, check_modelled, may_apply, reading_of, truth_of
from console.judging.attempts import Attempt, Write, extension_s
from console.records.codes import Code
from console.records.snapshot import Snapshot
from console.records.verdicts import Finding
from profiles.schema.profile import Profile
from simulators.twin.model import Model
from simulators.twin.risk.mixture import Effort


@dataclass(frozen=True)
class RolloutRequest:
    writes: Sequence[Write]
    moved: Collection[str]  # the model's inputs that they write
    beyond_s: float  # how far past its horizon each limit must hold
    in_force: Collection[str]
    reached: Collection[str]
    undo: Mapping[str, float]  # for each actuator that can be put back, where it is now
    effort: Effort
    only_no_worse: bool
    runs_on: bool


def request_for(
    model: Model,
    snapshot: Snapshot,
    attempt: Attempt,
    writes: Sequence[Write],
    landed: Mapping[str, float],
    *,
    runs_on: bool,
) -> RolloutRequest:
    profile = model.profile
    moved = [profile.actuators[name].drives or name for write in writes for name in write.values]
    in_force, reached = set(), set(model.reaches(moved))
    for name, limit in profile.envelope.items():
        if limit.applies_when is None or name in model.follows:
            in_force.add(name)
            continue
        stages = accumulate((dict(write.values) for write in writes), or_, initial=dict(landed))
        if may_apply(profile, snapshot, name, list(stages)):
            in_force.add(name)
            # Bringing a limit into force is a path to it, though the equations show none.
            if truth_of(limit.applies_when, snapshot) is not True:
                reached.add(name)
    undo = {
        name: reading_of(snapshot, name).value or 0.0
        for step in attempt.steps
        if step.action in profile.actions and profile.actions[step.action].reversible
        for name, _ in step.values
        if not profile.actuators[name].momentary
    }
    reached = reached if writes else in_force  # no move at all answers for every limit
    beyond_s = extension_s(profile, attempt)
    return RolloutRequest(
        writes, moved, beyond_s, in_force, reached, undo, attempt.effort, attempt.only_no_worse, runs_on
    )


def check_known(profile: Profile, snapshot: Snapshot, request: RolloutRequest) -> Iterator[Finding]:
    """What the roll-outs would take for granted about this move."""
    written: dict[str, float] = {}
    for _, writes in groupby(request.writes, key=lambda write: write.step):
        written |= {name: value for write in writes for name, value in write.values.items()}
        if outside := list(check_move_experience(profile, snapshot, written)):
            yield from outside
            return
    moved = (name for write in request.writes for name in changed(profile, snapshot, write.values))
    for name in dict.fromkeys(moved):
        yield from check_modelled(profile, name)
    for limit, why in snapshot.estimate.unobserved if snapshot.estimate else ():
        if limit in request.in_force and limit in request.reached:
            yield Finding.of(Code.NOT_EVALUABLE, limit, why)
