"""Checks of what is connected to what. They need no simulation."""

from collections.abc import Iterator

from console.engineering.lint.flaws import Flaw, Lint
from console.gate.hazard import response_actuators
from profiles.dependencies import sources
from profiles.schema.profile import Profile


def check_structure(profile: Profile) -> Iterator[Flaw]:
    if profile.actions and not profile.envelope:
        yield Flaw(
            Lint.NO_ENVELOPE,
            ("actions",),
            "The profile has actions but no safety limit, so T4 blocks every move.",
            "Add an [envelope.NAME] table with `of` and `min` or `max`.",
        )
    yield from _actions(profile)
    yield from _actuators(profile)
    yield from _hazards(profile)
    yield from _limits(profile)
    yield from _unfollowed_rules(profile)
    yield from _drafts(profile)


def _drafts(profile: Profile) -> Iterator[Flaw]:
    for group, entries in (("envelope", profile.envelope), ("hazards", profile.hazards)):
        for name in (name for name, entry in entries.items() if entry.draft):
            yield Flaw(
                Lint.DRAFT_UNREVIEWED,
                (group, name, "draft"),
                f"{name} is a draft that nobody has reviewed.",
                "Check it against the plant's design, then remove `draft = true`.",
            )


def _actions(profile: Profile) -> Iterator[Flaw]:
    listed = {name for target in profile.targets.values() for name in target.responses}
    listed |= {name for h in profile.hazards.values() for c in h.causes.values() for name in c.responses}
    undoable = {name for hazard in profile.hazards for name in response_actuators(profile, hazard)}
    for name, action in profile.actions.items():
        if not action.reversible and not action.recovery.strip():
            yield Flaw(
                Lint.NO_RECOVERY_PATH,
                ("actions", name, "reversible"),
                f"{name} is not reversible and names no recovery, so T3 always blocks it.",
                "Give its `recovery`, or `reversible = true` if moving back undoes it.",
                is_error=True,
            )
        if name not in listed and undoable.isdisjoint(action.actuators):
            yield Flaw(
                Lint.ACTION_UNUSED,
                ("actions", name),
                f"No cause or target lists {name}, so T2 always blocks it.",
                "Add it to the `responses` of each cause or target that it serves.",
            )


def _actuators(profile: Profile) -> Iterator[Flaw]:
    for name in dict.fromkeys(name for action in profile.actions.values() for name in action.actuators):
        if why := profile.unmodelled.get(name):
            drives = profile.actuators[name].drives
            model_it = f"Use '{drives}' in" if drives else "Give it `drives`, and use that in"
            yield Flaw(
                Lint.ACTUATOR_UNMODELLED,
                ("actuators", name, "drives"),
                f"{why}, so T4 blocks every move of it.",
                f"{model_it} the rate of a state that it acts on."
                " Or say why it is harmless in `affects_no_limit`.",
            )


def _unfollowed_rules(profile: Profile) -> Iterator[Flaw]:
    for name, limit in profile.envelope.items():
        read = [
            tag
            for tag in (limit.applies_when.names if limit.applies_when else ())
            if tag in profile.instruments
        ]
        if unknown := [
            t for t in read if not (profile.instruments[t].measures or profile.instruments[t].drives)
        ]:
            yield Flaw(
                Lint.RULE_UNMODELLED,
                ("envelope", name, "applies_when"),
                f"The model does not know {', '.join(unknown)}, so T4 assumes that any move may bring"
                f" {name} into force.",
                "Give it `measures` if it follows from the model, or `drives` if no move can change it.",
            )


def _hazards(profile: Profile) -> Iterator[Flaw]:
    for name, hazard in profile.hazards.items():
        if hazard.fallback.strip():
            continue
        answered = any(cause.responses for cause in hazard.causes.values())
        lacks = (
            "no fallback for when every response is blocked" if answered else "no response and no fallback"
        )
        yield Flaw(
            Lint.HAZARD_UNANSWERED,
            ("hazards", name),
            f"{name} has {lacks}.",
            "Say in `fallback` what people do through the control system.",
            is_error=not answered,
        )


def _limits(profile: Profile) -> Iterator[Flaw]:
    model = profile.model
    unknown = {*model.states, *model.disturbances, *(name for name, p in model.parameters.items() if p.sd)}
    seen = sources(profile, (i.measures for i in profile.instruments.values() if i.measures))
    for name, limit in profile.envelope.items():
        behind = sources(profile, [limit.of]) & unknown
        if behind and behind.isdisjoint(seen):
            yield Flaw(
                Lint.LIMIT_UNINFORMED,
                ("envelope", name, "of"),
                f"No instrument tells anything about {limit.of}, even through the model, so {name} is judged"
                " on declared values alone.",
                f"Add an instrument whose `measures` depends on {' or '.join(sorted(behind)[:4])}.",
            )
