"""Finds the hazards that one bad instrument would leave with no response that can pass."""

from collections.abc import Iterable, Iterator

from console.engineering.lint.flaws import Flaw, Lint
from console.gate.evidence import tags_needed
from profiles.expressions import Expression
from profiles.schema.goals import Cause, Condition, Hazard
from profiles.schema.profile import Profile


def check_dead_ends(profile: Profile) -> Iterator[Flaw]:
    """A signal that gives the plant's mode is left out: like the link, no move may do without it."""
    modes = {name for action in profile.actions for name in _mode_tags(profile, action)}
    fallible = [name for name, tag in profile.instruments.items() if not (tag.choices and name in modes)]
    for name, hazard in profile.hazards.items():
        if vital := [tag for tag in fallible if _is_vital(profile, hazard, tag)]:
            which = vital[0] if len(vital) == 1 else f"any one of {', '.join(vital)}"
            yield Flaw(
                Lint.NO_WAY_FORWARD,
                ("hazards", name),
                f"If {which} fails, {name} can be left with no way forward: every response is blocked.",
                "Give a response a `safe_state`, the instrument a `stand_in`, or a rival `modelled_by`.",
            )


def _is_vital(profile: Profile, hazard: Hazard, tag: str) -> bool:
    """Whether some cause that has responses loses them all with this instrument."""
    unknown = set() if profile.instruments[tag].stand_in else {tag}
    answered = [cause for cause in hazard.causes.values() if cause.responses]
    actions = {a for cause in answered for a in cause.responses if unknown.isdisjoint(_mode_tags(profile, a))}
    if any(profile.actions[action].safe_state for action in actions):
        return False
    if tag in profile.inputs.values() or unknown & _read_by(hazard):
        return bool(answered)

    def passes(cause: Cause, action: str) -> bool:
        needed = {*_read_by(cause), *tags_needed(profile, action, ())}
        rivals = (rival for rival in hazard.causes.values() if unknown & _read_by(rival))
        return unknown.isdisjoint(needed) and all(r.modelled_by or action in r.responses for r in rivals)

    return not all(any(passes(cause, a) for a in actions.intersection(cause.responses)) for cause in answered)


def _mode_tags(profile: Profile, name: str) -> set[str]:
    action = profile.actions[name]
    return _names([action.permitted_when, *(profile.actuators[a].writable_when for a in action.actuators)])


def _read_by(condition: Condition) -> set[str]:
    return _names([condition.when, condition.applies_when])


def _names(rules: Iterable[Expression | None]) -> set[str]:
    return {name for rule in rules if rule for name in rule.names}
