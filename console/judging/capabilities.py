"""What a role could propose now, and what is blocked for now. What it may never use is not shown."""

from collections.abc import Sequence

from console.gate.authority import check_permission, check_signature, reach
from console.gate.evidence import check_health, tags_needed
from console.gate.hazard import (
    check_grounds,
    check_response,
    check_restore,
    check_routine,
    normal_values,
    response_actuators,
    state_of,
)
from console.gate.moves import check_modelled, reading_of, slack
from console.gate.record import move_of
from console.gate.safe_state import check_safe_state
from console.gate.tiers import lacks_only_approval
from console.judging.moves import MoveJudge
from console.records.base import Role
from console.records.codes import Code
from console.records.snapshot import Move, ProposalContext, Snapshot
from console.records.verdicts import Finding
from console.records.views import ActuatorBounds, Capabilities, Capability, UnavailableAction
from profiles.schema.profile import Profile


def capabilities(profile: Profile, snapshot: Snapshot, role: Role, judge: MoveJudge) -> Capabilities:
    permitted = {name for name, action in profile.actions.items() if role in action.proposers}
    offers = [
        (name, _capability(profile, snapshot, [name]))
        for name, action in profile.actions.items()
        if name in permitted and not action.procedure_only
    ]
    for name, procedure in profile.procedures.items():
        steps = [step.action for step in procedure.steps]
        if permitted.issuperset(steps):
            own: dict[str, object] = {
                "name": name,
                "description": procedure.description,
                "kind": "procedure",
                "actuators": (),
            }
            own |= {"safe_state": None, "restores": ()}
            offers.append((steps[0], _capability(profile, snapshot, steps).model_copy(update=own)))
    usable, blocked, unpredictable = [], [], judge.prediction.unpredictable
    for action, offer in offers:
        actuators = profile.actions[action].actuators
        findings = [
            *check_health(snapshot, tags_needed(profile, action, actuators)),
            *check_permission(profile, snapshot, ProposalContext(role=role), action, actuators),
            *_lack_of_grounds(profile, snapshot, judge, action, offer),
            *(check_modelled(profile, actuators[0]) if profile.unmodelled.keys() >= set(actuators) else ()),
            *(unpredictable.findings if unpredictable else ()),
        ]
        if (
            findings
            and offer.safe_state
            and _offers_its_safe_state(profile, snapshot, judge, role, action, offer)
        ):
            usable.append(offer.model_copy(update={"needs_approval": True, "only_safe_state": True}))
        elif findings:
            blocked.append(
                UnavailableAction(**dict(offer), code=findings[0].code, message=findings[0].message)
            )
        else:
            usable.append(offer)
    return Capabilities(actions=tuple(usable), unavailable=tuple(blocked))


def _capability(profile: Profile, snapshot: Snapshot, steps: Sequence[str]) -> Capability:
    name, action = steps[0], profile.actions[steps[0]]
    causes = {
        hazard_name: tuple(c for c, cause in hazard.causes.items() if name in cause.responses)
        for hazard_name, hazard in profile.hazards.items()
    }
    return Capability(
        name=name,
        description=action.description,
        needs_approval=any(any(check_signature(profile, snapshot, step)) for step in steps),
        evidence=tuple(dict.fromkeys(tag for step in steps for tag in profile.actions[step].evidence)),
        actuators=tuple(_bounds(profile, snapshot, name, actuator) for actuator in action.actuators),
        responds_to={hazard: suited for hazard, suited in causes.items() if suited},
        restores=tuple(h for h in profile.hazards if _undoing(profile, snapshot, name, h) is not None),
        safe_state=action.safe_state.set if action.safe_state else None,
        serves=tuple(
            target_name for target_name, target in profile.targets.items() if name in target.responses
        ),
    )


def _bounds(profile: Profile, snapshot: Snapshot, action: str, name: str) -> ActuatorBounds:
    actuator, now = profile.actuators[name], reading_of(snapshot, name).value
    low, high = (None, None) if actuator.choices else reach(profile, snapshot, action, name)
    return ActuatorBounds(
        name=name,
        unit=actuator.unit,
        now=None if now is None else actuator.setting(now),
        min=low,
        max=high,
        choices=(True,) if actuator.momentary else tuple(map(actuator.setting, actuator.choices)),
        normal=next(map(actuator.setting, normal_values(profile, snapshot, name)), None),
        typical=profile.actions[action].typical.get(name),
    )


def _undoing(profile: Profile, snapshot: Snapshot, action: str, hazard: str) -> Move | None:
    """The action's move back to normal, if a response to this hazard may have left something moved."""
    values = {}
    for name in response_actuators(profile, hazard).intersection(profile.actions[action].actuators):
        now, normal = reading_of(snapshot, name).value, normal_values(profile, snapshot, name)
        was_response = name in snapshot.normal or state_of(snapshot, hazard).was_active
        if (
            was_response
            and normal
            and now is not None
            and abs(now - normal[0]) > slack(profile.actuators[name])
        ):
            values[name] = normal[0]
    return Move(action=action, values=values) if values else None


def _offers_its_safe_state(
    profile: Profile, snapshot: Snapshot, judge: MoveJudge, role: Role, action: str, offer: Capability
) -> bool:
    move = move_of(profile, action, offer.safe_state or {})
    findings = list(check_safe_state(profile, snapshot, ProposalContext(role=role), move, in_procedure=False))
    return lacks_only_approval(findings) and any(judge.is_safe_state(move, h) for h in offer.responds_to)


def _lack_of_grounds(
    profile: Profile, snapshot: Snapshot, judge: MoveJudge, action: str, offer: Capability
) -> list[Finding]:
    """What T2 says of the most promising hazard, cause or target that the action could be proposed for."""
    options = [
        [
            *check_grounds(
                profile, snapshot, hazard, cause, is_foreseen=judge.foreseen_in_s(hazard) is not None
            ),
            *check_response(profile, snapshot, [action], hazard, cause),
        ]
        for hazard, causes in offer.responds_to.items()
        for cause in causes
    ]
    options += [
        list(check_restore(profile, snapshot, move, hazard))
        for hazard in offer.restores
        if (move := _undoing(profile, snapshot, action, hazard))
    ]
    options += [list(check_routine(profile, snapshot, action, target)) for target in offer.serves]
    unlisted = [Finding.of(Code.RESPONSE_UNSUITED, action, f"No cause or target lists {action}.")]
    return min(options, key=len, default=unlisted)
