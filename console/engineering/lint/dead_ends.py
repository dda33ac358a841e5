"""Finds hazards that one bad instrument would leave with no response, and ways forward that do not hold."""

from collections.abc import Iterable, Iterator

from console.engineering.lint.flaws import Flaw, Lint
from console.gate.evidence import tags_needed
from profiles.dependencies import behind_limits, sources
from profiles.expressions import Expression
from profiles.schema.goals import Cause, Condition, Hazard
from profiles.schema.profile import Profile
from profiles.schema.tags import Instrument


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


def check_ways_forward(profile: Profile) -> Iterator[Flaw]:
    for name, tag in profile.instruments.items():
        if tag.stand_in and (problem := _why_unlike(profile, name, tag.stand_in)):
            fix = "Name an instrument on the same quantity, and compare the two with `agrees_with`."
            yield Flaw(Lint.STAND_IN_UNLIKE, ("instruments", name, "stand_in"), problem, fix)
    for name, hazard in profile.hazards.items():
        for cause_name, cause in hazard.causes.items():
            if cause.modelled_by and _behind(profile, cause).isdisjoint(cause.modelled_by):
                yield Flaw(
                    Lint.CAUSE_UNMODELLED,
                    ("hazards", name, "causes", cause_name, "modelled_by"),
                    f"In the model, {', '.join(cause.modelled_by)} cannot bring on {cause_name}, so T4 does"
                    " not cover that cause.",
                    "Name the quantity or input through which the cause acts, or remove `modelled_by`.",
                )


def _why_unlike(profile: Profile, name: str, other: str) -> str | None:
    pair = {tag: profile.instruments[tag] for tag in (name, other)}
    own, others = (each.measures for each in pair.values())
    if own and others and str(own) != str(others):
        return f"{other} measures {others}, so it may rule out a hazard that {name}, on {own}, would show."
    if not any(each.agrees_with and each.agrees_with.instrument in pair for each in pair.values()):
        return f"Nothing compares {other} with {name}, so it would stand in although it read wrong."
    return None


def _behind(profile: Profile, cause: Cause) -> set[str]:
    """What moves its rule in the model. Where the model does not know that rule, what moves any limit."""
    tags = [profile.tags[name] for name in cause.when.names]
    measured = [tag.measures for tag in tags if isinstance(tag, Instrument) and tag.measures]
    driven = {tag.drives for tag in tags if tag.drives}
    return sources(profile, measured) | driven or behind_limits(profile, profile.envelope)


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
