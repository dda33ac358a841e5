"""What the careful advisor makes of one context, and what it asks a person."""

from console.advisors.advisor import in_words
from console.records.codes import WHOLE_PLANT
from console.records.context import Context, HazardBrief


def foremost(context: Context) -> tuple[str, HazardBrief]:
    return min(context.hazards.items(), key=lambda each: each[1].state != "active")


def is_holding(context: Context) -> bool:
    return all(limit.leaves_in_s is None for limit in context.limits.values()) and not context.problem


def situation_of(context: Context) -> object:
    diagnoses = tuple(
        (name, hazard.state, *(cause.support for cause in hazard.causes.values()))
        for name, hazard in (context.hazards | context.foreseen).items()
    )
    unhealthy = tuple(name for name, reading in context.readings.items() if reading.problem)
    return (
        diagnoses,
        tuple(context.actions),
        unhealthy,
        target_bands(context),
        len(context.declined),
        context.tripped,
    )


def target_bands(context: Context) -> object:
    return tuple((name, target.min, target.max) for name, target in context.targets.items())


def link_is_down(context: Context) -> bool:
    """Every console says so already."""
    return any(each.problem in WHOLE_PLANT for each in context.readings.values())


def is_diagnosed(hazard: HazardBrief) -> bool:
    return [cause.support for cause in hazard.causes.values() if cause.support != "ruled_out"] == [
        "supported"
    ]


def is_understood(context: Context) -> bool:
    """Nothing is left for a person to find out or to mend."""
    is_healthy = not context.problem and not any(each.problem for each in context.readings.values())
    return is_healthy and all(map(is_diagnosed, context.hazards.values()))


def suiting_every_cause(hazard: HazardBrief) -> list[str]:
    lists = [cause.responses or () for cause in hazard.causes.values() if cause.support != "ruled_out"]
    return [name for name in (lists[0] if lists else ()) if all(name in each for each in lists)]


def question_about(context: Context, name: str) -> str:
    hazard = context.hazards[name]
    out = [f"{tag} ({reading.problem.words})" for tag, reading in context.readings.items() if reading.problem]
    standing = [in_words(each) for each, cause in hazard.causes.items() if cause.support != "ruled_out"]
    if out:
        return f"To deal with {in_words(name)} I need {', '.join(out)}. Can someone have that put right?"
    if context.problem:
        return f"No response to {in_words(name)} can be judged. Can someone see to this? {context.problem}"
    if not standing:
        return f"No cause in the profile explains {in_words(name)}. Can someone look at the plant?"
    if len(standing) > 1:
        return (
            f"{in_words(name).capitalize()} may come from {' or '.join(standing)}. Can someone check which?"
        )
    return f"No response to {in_words(name)} passes. Can you act through the control system?"
