"""Puts a profile in force: open proposals are judged again under it, and approvals lapse."""

from functools import partial

from console.gate.record import read_record
from console.records import facts
from console.records.refusals import Conflict
from console.records.views import Actor
from console.station.core.ledger import Transaction
from console.station.proposals.deadlines import expire
from console.station.unit import Unit
from profiles.schema.profile import Profile
from simulators.twin.model import Model

# What an adapter learns from the profile once, when it is made.
_WIRING = ("node", "type", "stamped", "period", "sampled_at", "momentary", "method")


async def activate(unit: Unit, connected: Profile, actor: Actor, profile: Profile, reason: str) -> int:
    """`connected` is the profile that the adapter was made with."""
    _require_same_wiring(connected, profile)
    model = await unit.work.run("spare", partial(Model, profile))
    # A steady tag may be in none of the recent scans that the new watch starts from.
    await unit.plant.read_now(profile.tags)

    def change(transaction: Transaction) -> int:
        if profile.digest == unit.profile.digest:
            raise Conflict(f"{profile.name} {profile.version} is in force already, with the same content.")
        if busy := [c.number for c in unit.state.unfinished.values() if c.state in ("sent", "unknown")]:
            raise Conflict(f"The write of proposal {busy[0]} must be read back or settled first.")
        transaction.afterwards.append(partial(unit.plant.adopt, profile, model))
        return record_activation(unit, transaction, profile, actor, reason)

    return await unit.ledger.commit(change)


def _require_same_wiring(connected: Profile, profile: Profile) -> None:
    if profile.name != connected.name:
        raise Conflict(f"This station serves {connected.name}, and that profile is for {profile.name}.")
    changed = [name for name in profile.tags if _wiring(profile, name) != _wiring(connected, name)]
    if profile.connection != connected.connection:
        changed.insert(0, "[connection]")
    if changed:
        raise Conflict(
            f"The profile changes how the plant is reached ({', '.join(changed[:5])}). "
            "Restart the station with it instead."
        )


def _wiring(profile: Profile, name: str) -> list[object]:
    tag, actuator = profile.tags.get(name), profile.actuators.get(name)
    return [*(getattr(tag, key, None) for key in _WIRING), actuator and actuator.readback.node, not actuator]


def record_activation(
    unit: Unit, transaction: Transaction, profile: Profile, by: Actor | str, reason: str
) -> int:
    digest = transaction.store(profile.canonical)
    activated = facts.ProfileActivated(
        profile=digest, name=profile.name, version=profile.version, reason=reason
    )
    number = transaction.add(activated, by=by)
    for case in unit.state.live():
        if _has_other_steps(profile, case.proposed):
            expire(unit, transaction, case, "The new profile changes what it would move.")
        elif case.state == "approved":
            transaction.add(facts.ApprovalLapsed(reason="It was given under another profile."), case)
    return number


def _has_other_steps(profile: Profile, proposed: facts.Proposed) -> bool:
    """Its title and its facts name the moves as first read, so it cannot stay live as another move."""
    submission = read_record(profile, proposed.record, proposed.id)
    kind = submission.decision.decision if submission.decision else None
    return kind is not None and (kind, submission.moves) != (proposed.decision, proposed.moves)
