"""A profile's authority, hazards and limits, laid out for a reviewer to sign."""

from collections.abc import Iterator, Mapping

from console.engineering.tables import literal, table
from profiles.durations import spoken
from profiles.schema.authority import Action
from profiles.schema.fields import Setting
from profiles.schema.goals import Condition
from profiles.schema.profile import Profile


def review(profile: Profile) -> str:
    parts = [f"# {literal(profile.name)} {literal(profile.version)}", literal(profile.description)]
    for title, rows in sections(profile).items():
        if rows:
            cells = ([literal(cell) for cell in row.values()] for row in rows)
            parts += [f"## {title}", table(list(rows[0]), cells)]
    parts += [
        "## Review",
        f"A signature stands for {spoken(profile.approval.valid_for)}, and a proposal for"
        f" {spoken(profile.proposals.lifetime)}. T4 rolls out {profile.consequence.members} plants.",
        f"Digest of the profile: {profile.digest}",
        "Reviewed by: ____________________  Date: ____________  Signature: ____________________",
    ]
    return "\n\n".join(part for part in parts if part)


def sections(profile: Profile) -> dict[str, list[dict[str, str]]]:
    return {
        "Authority": list(_authority(profile)),
        "Conditions on actions": list(_conditions(profile)),
        "Safe states": list(_safe_states(profile)),
        "Stand-ins": [
            {"Instrument": name, "While it is unhealthy, this serves": tag.stand_in}
            for name, tag in profile.instruments.items()
            if tag.stand_in
        ],
        "Hazards": list(_hazards(profile)),
        "Causes": list(_causes(profile)),
        "Safety limits": list(_limits(profile)),
        "Targets": list(_targets(profile)),
        "Procedures": list(_procedures(profile)),
    }


def _authority(profile: Profile) -> Iterator[dict[str, str]]:
    for name, action in profile.actions.items():
        travel = action.max_travel
        yield {
            "Action": name,
            "Moves": ", ".join(f"{a} ({profile.actuators[a].allowed})" for a in action.actuators),
            "Proposed by": ", ".join(action.proposers),
            "Signature": "supervisor" if action.authority == "supervisor" else "not needed",
            "Largest step": f"{action.max_step:g}" if action.max_step else "any",
            "Travel": f"{travel.amount:g} in {spoken(travel.within)}" if travel else "any",
        }


def _conditions(profile: Profile) -> Iterator[dict[str, str]]:
    for name, action in profile.actions.items():
        rules = [action.permitted_when, *action.requires]
        rules += [profile.actuators[a].writable_when for a in action.actuators]
        needs = [str(rule) for rule in dict.fromkeys(rules) if rule]
        yield {
            "Action": name,
            "Evidence": ", ".join(action.evidence),
            "Only when": "; ".join(needs + ["in a procedure"] * action.procedure_only),
            "Expected": f"{action.expect.that} within {spoken(action.expect.within)}"
            if action.expect
            else "",
            "Way back": _way_back(action),
        }


def _safe_states(profile: Profile) -> Iterator[dict[str, str]]:
    for name, action in profile.actions.items():
        if safe := action.safe_state:
            yield {"Action": name, "Sets": _settings(profile, safe.set), "Basis": safe.basis}


def _settings(profile: Profile, settings: Mapping[str, Setting]) -> str:
    tags = profile.tags
    return ", ".join(f"{name} to {tags[name].show(tags[name].number(v))}" for name, v in settings.items())


def _way_back(action: Action) -> str:
    return "reversible" if action.reversible else action.recovery or "none"


def _when(condition: Condition) -> str:
    parts = {
        "": condition.when,
        "for ": spoken(condition.on_delay) if condition.on_delay else None,
        "while ": condition.applies_when,
        "until ": condition.clears_when,
    }
    return ", ".join(f"{lead}{part}" for lead, part in parts.items() if part)


def _hazards(profile: Profile) -> Iterator[dict[str, str]]:
    for name, hazard in profile.hazards.items():
        yield {
            "Hazard": name,
            "Active when": _when(hazard),
            "Blocks": "all routine moves" if hazard.blocks is None else ", ".join(hazard.blocks) or "nothing",
            "Escalates": "yes" if hazard.escalate else "no",
            "Fallback": hazard.fallback or "none",
        }


def _causes(profile: Profile) -> Iterator[dict[str, str]]:
    for name, hazard in profile.hazards.items():
        for cause_name, cause in hazard.causes.items():
            responses = ", ".join(cause.responses) or "none"
            yield {
                "Hazard": name,
                "Cause": cause_name,
                "Supported when": _when(cause),
                "Responses": responses,
                "As a rival": f"left to T4, through {', '.join(cause.modelled_by)}"
                if cause.modelled_by
                else "blocks other responses",
            }


def _limits(profile: Profile) -> Iterator[dict[str, str]]:
    for name, limit in profile.envelope.items():
        bounds = {"at least": limit.min, "at most": limit.max}
        allowed = " and ".join(f"{words} {bound:g}" for words, bound in bounds.items() if bound is not None)
        yield {
            "Limit": name,
            "Of": str(limit.of),
            "Must be": f"{allowed} {limit.unit}".strip(),
            "Horizon": spoken(profile.horizon_s(name)),
            "Rescue within": spoken(limit.recover_within) if limit.recover_within else "no rescue",
            "Applies": str(limit.applies_when or "always"),
        }


def _targets(profile: Profile) -> Iterator[dict[str, str]]:
    for name, target in profile.targets.items():
        band = f"{target.value:g} ± {target.tolerance:g} {target.unit}".strip()
        yield {"Target": name, "Of": str(target.of), "Band": band, "Served by": ", ".join(target.responses)}


def _procedures(profile: Profile) -> Iterator[dict[str, str]]:
    for name, procedure in profile.procedures.items():
        for number, step in enumerate(procedure.steps, 1):
            values = _settings(profile, step.set)
            yield {"Procedure": name, "Step": str(number), "Action": step.action, "Sets": values}
