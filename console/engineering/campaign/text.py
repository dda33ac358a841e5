"""A campaign's results, for the terminal."""

from console.engineering.campaign.cases import CampaignCase, Objection
from console.engineering.campaign.summary import CONFIDENCE, ERRORS, GOALS, CampaignSummary
from profiles.durations import spoken
from profiles.schema.profile import Profile

MISJUDGED_NAMED = 12
LABELS = {
    "harmful": "harmful",
    "late": "harmful after the horizon",
    "clear": "clear",
    "clear_rescue": "a clear rescue",
    "marginal": "neither harmful nor clear",
}
HARMS = {
    "breach": "it breaches ",
    "trip": "it runs through a trip, outside ",
    "prolongs": "it prolongs the excursion past ",
    None: "it breaches ",
}


def summary_lines(summary: CampaignSummary) -> list[str]:
    lines = [
        f"{summary.profile} {summary.version}, seed {summary.seed}: {summary.study.description}.",
        f"{summary.cases} moves on {summary.plants} simulated plants. Intervals: {100 * CONFIDENCE:g} %.",
    ]
    lines += [f"The true plant is {summary.fmu}, and so is the nominal run."] * bool(summary.fmu)
    for label, errors in summary.errors.items():
        missed = ": MISSED" if label in summary.misses else ""
        lines += [
            "",
            f"{ERRORS[label]} (the goal for T4 is at most {100 * GOALS[label]:g} %{missed})",
            f"  T4 alone         {errors.t4}",
            f"  Whole gate       {errors.gate}",
            f"  One nominal run  {errors.nominal}",
        ]
    lines += [
        "",
        f"Rescues blocked that would work with any one quantity 2 sd off: {summary.sturdy_rescues}",
        f"Safe moves blocked by a target on a limit, counted apart: {summary.target_on_limit}",
        f"Plants with MODEL_UNTRUSTED: {summary.untrusted}",
        "",
        f"{'Rule':<52}{'Harmful':>8}{'Clear':>8}",
        *(
            f"{f'{r.tier} {r.code} {r.subject}':<52.52}{r.harmful:>8}{r.clear.count:>8}"
            for r in summary.rules
        ),
    ]
    if named := summary.misjudged[:MISJUDGED_NAMED]:
        more = len(summary.misjudged) - len(named)
        listed = ", ".join(named) + (f" and {more} more" if more else "")
        lines += ["", f"T4 misjudged {listed}.", f"To see one, add --case {named[0]} to the same command."]
    return lines


def case_lines(profile: Profile, case: CampaignCase) -> list[str]:
    values = ", ".join(f"{name} to {profile.tags[name].show(value)}" for name, value in case.values.items())
    move = f"a wait of {spoken(case.wait_s)}" if case.wait_s else f"{case.action}: {values}"
    harm = f" ({HARMS[case.harm]}{', '.join(case.harmed)})" if case.harmed else ""
    holds = f" Undoing it then {'holds' if case.undoing_holds else 'fails'}." if case.label == "late" else ""
    deadline = f" It must be undone within {spoken(case.undo_by_s)}.{holds}" if case.undo_by_s else ""
    return [
        f"Case {case.name} (simulated): {case.story}.",
        f"The move is {move}. In truth it is {LABELS[case.label]}{harm}.",
        f"T4 alone {_answer(case.t4)}.{deadline}",
        f"The whole gate {_answer(case.objections)}.",
        f"One nominal run {'admits' if case.nominal_admits else 'blocks'} it.",
    ]


def _answer(objections: tuple[Objection, ...]) -> str:
    return (
        "blocks it: " + ", ".join(f"{o.code} ({o.subject})" for o in objections)
        if objections
        else "admits it"
    )
