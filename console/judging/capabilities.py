"""What a role could propose now, and what is blocked for now. What it may never use is not shown."""

from collections.abc import Sequence

from console.gate.authority import check_permission, check_signature, reach
from console.gate.consequence import Assessment
from console.gate.evidence import check_health, tags_needed
from console.gate.hazard import check_response, check_routine
from console.gate.moves import reading_of
from console.gate.scope import check_modelled
from console.records.base import Role
from console.records.codes import Code
from console.records.snapshot import Snapshot, Standing
from console.records.verdicts import Finding
from console.records.views import ActuatorBounds, Capabilities, Capability, Unavailable
from profiles.schema.profile import Profile


def capabilities(
    profile: Profile, snapshot: Snapshot, role: Role, obstacle: Assessment | None
) -> Capabilities:
    permitted = {name for name, action in profile.actions.items() if role in action.proposers}
    offers = [
        (name, _capability(profile, snapshot, [name]))
        for name, action in profile.actions.items()
        if name in permitted and not action.procedure_only
    ]
    for name, procedure in profile.procedures.items():
        steps = [step.action for step in procedure.steps]
        if permitted.issuperset(steps):
            own = {"name": name, "description": procedure.description, "kind": "procedure", "actuators": ()}
            offers.append((steps[0], _capability(profile, snapshot, steps).model_copy(update=own)))
    usable, blocked = [], []
    for action, offer in offers:
        actuators = profile.actions[action].actuators
        findings = [
            *check_health(snapshot, tags_needed(profile, action, actuators)),
            *check_permission(profile, snapshot, Standing(role=role), action, actuators),
            *_lack_of_grounds(profile, snapshot, action, offer),
            *(check_modelled(profile, actuators[0]) if profile.unmodelled.keys() >= set(actuators) else ()),
            *(obstacle.findings if obstacle else ()),
        ]
        if findings:
            blocked.append(Unavailable(**dict(offer), code=findings[0].code, message=findings[0].message))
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
        typical=profile.actions[action].typical.get(name),
    )


def _lack_of_grounds(profile: Profile, snapshot: Snapshot, action: str, offer: Capability) -> list[Finding]:
    """What T2 says of the most promising hazard, cause or target that the action could be proposed for."""
    options = [
        list(check_response(profile, snapshot, action, hazard, cause))
        for hazard, causes in offer.responds_to.items()
        for cause in causes
    ]
    options += [list(check_routine(profile, snapshot, action, target)) for target in offer.serves]
    unlisted = [Finding.of(Code.RESPONSE_UNSUITED, action, f"No cause or target lists {action}.")]
    return min(options, key=len, default=unlisted)
