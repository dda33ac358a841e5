"""The responses that a profile spells out, for when the search has none: procedures and safe states."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from console.gate.hazard import state_of
from console.gate.hazard_course import FORESEEN_SHARE
from console.gate.moves import slack
from console.gate.record import move_of
from console.judging.attempts import Attempt, Step
from console.judging.planning.candidates import Candidates, Grounds
from console.judging.planning.staging import ends_of, position
from console.records.verdicts import Consequence

SOON = 3.0  # times as long as a person may be late


class SafeStateMove(NamedTuple):
    """In order of preference. With no prediction there is no excursion, and more steps are better."""

    excursion: float  # of the typical plant
    outside: int  # how many of the plants break each limit, summed
    leaves_the_hazard: bool
    effort: int
    record: dict[str, Any]
    is_predicted: bool


def passing_procedure(candidates: Candidates, grounds: Sequence[Grounds]) -> dict[str, Any] | None:
    for name, procedure in candidates.profile.procedures.items():
        actions = [step.action for step in procedure.steps]
        is_open = candidates.actions.keys() >= set(actions) and name not in candidates.without
        for each in grounds if is_open else ():
            record = {"decision": "run_procedure", "procedure": name, **each}
            submission = candidates.read(cited := {**record, "evidence": candidates.evidence(actions)})
            steps = Attempt.of_steps(submission.moves, submission.after_s).steps
            moves_anything = any(_moves_anything(candidates, step) for step in steps)
            if moves_anything and candidates.judge.judge(submission, candidates.context).passes:
                return cited
    return None


def best_safe_state(candidates: Candidates, hazards: Sequence[str]) -> SafeStateMove | None:
    """Singly or together. Those for a cause that is ruled out are tried last, and not for a coming hazard."""
    for is_suited in (True, False):
        found = [each for hazard in hazards for each in _safe_states(candidates, hazard, is_suited)]
        if found:
            return min(found, key=lambda each: each[:4])
    return None


def _safe_states(candidates: Candidates, hazard: str, suited_only: bool) -> Iterator[SafeStateMove]:
    profile, state = candidates.profile, state_of(candidates.snapshot, hazard)
    if state.active is False and not (suited_only and _is_urgent(candidates)):
        return
    causes = {
        n: c
        for n, c in profile.hazards[hazard].causes.items()
        if not suited_only or state.causes.get(n) is not False
    }
    declared = (
        Step(tuple(move_of(profile, name, action.safe_state.set).values.items()), name, 0.0)
        for name, action in candidates.actions.items()
        if action.safe_state and any(name in cause.responses for cause in causes.values())
    )
    steps = [step for step in declared if _moves_anything(candidates, step)]
    singles = {step: _judged(candidates, hazard, [step]) for step in steps}
    yield from filter(None, singles.values())
    # Each step takes a person time, so the one that does most alone goes first.
    steps.sort(key=lambda step: found[:3] if (found := singles[step]) else (math.inf,))
    if len(steps) > 1 and (together := _judged(candidates, hazard, steps)):
        yield together


def _judged(candidates: Candidates, hazard: str, steps: Sequence[Step]) -> SafeStateMove | None:
    state, causes = state_of(candidates.snapshot, hazard), candidates.profile.hazards[hazard].causes
    supported = (
        n for n, cause in causes.items() if state.causes.get(n) and steps[0].action in cause.responses
    )
    cause = next(supported, None)
    record = candidates.record(steps, {"hazard": hazard} | ({"cause": cause} if cause else {}))
    if not (submission := candidates.read(record)).moves:
        return None
    findings, assessment = candidates.judge.judge(submission, candidates.context)
    if assessment is None or assessment.findings:
        candidates.refuse(steps, (*findings, *(assessment.findings if assessment else ())))
        return None
    if (consequence := assessment.consequence) is None:
        return SafeStateMove(0.0, 0, True, -len(steps), record, False)
    if state.active and _adds_nothing(candidates, steps, consequence):
        return None
    excursion, leaves_the_hazard = consequence.harm
    outside = sum(outlook.with_action.outside for outlook in consequence.limits)
    return SafeStateMove(excursion, outside, leaves_the_hazard, len(steps), record, True)


def _adds_nothing(candidates: Candidates, steps: Sequence[Step], consequence: Consequence) -> bool:
    """Its actuators have responded already, the limits hold as it is, and it would not clear the hazard."""
    have_responded = candidates.snapshot.normal.keys() >= ends_of(steps).keys()
    holds = all(each.no_action and not each.no_action.outside for each in consequence.limits)
    return have_responded and holds and consequence.clears_hazard_in_s is None


def _is_urgent(candidates: Candidates) -> bool:
    """A safe state is drastic, so for a hazard that is only coming it waits until a limit is near."""
    prediction, soon_s = candidates.judge.prediction, SOON * candidates.profile.consequence.late_s
    times_s = (prediction.leaves_in_s(limit, FORESEEN_SHARE) for limit in prediction.limits_in_force)
    return any(time_s is not None and time_s <= soon_s for time_s in times_s)


def _moves_anything(candidates: Candidates, step: Step) -> bool:
    tags, snapshot = candidates.profile.actuators, candidates.snapshot
    return any(tags[n].momentary or abs(v - position(snapshot, n)) > slack(tags[n]) for n, v in step.values)
