"""T4's findings and warnings for one limit, in words."""

from collections.abc import Iterator

from console.records.codes import Code
from console.records.verdicts import Finding, LimitOutlook
from profiles.durations import spoken
from profiles.schema.profile import Profile
from simulators.twin.rollout import Rollout

# A member counts as heading for a limit if its closing speed would reach it in this many more horizons.
HEADING_HORIZONS = 3


def excess(outlook: LimitOutlook, value: float) -> float:
    return value - outlook.bound if outlook.kind == "max" else outlook.bound - value


def amount(value: float, unit: str, digits: int = 3) -> str:
    return f"{float(f'{value:.{digits}g}'):g} {unit}".rstrip()


def _crossing(outlook: LimitOutlook) -> str:
    """Which limit, when, and by how much."""
    run, bound = outlook.with_action, amount(outlook.bound, outlook.unit, 6)
    way = "above" if outlook.kind == "max" else "below"
    when = (
        f"goes {way} its {bound} limit in {spoken(run.first_out_s)}"
        if run.first_out_s
        else f"is {way} its {bound} limit now"
    )
    return f"{outlook.limit} {when}, by up to {amount(excess(outlook, run.worst), outlook.unit)}"


def breaches(profile: Profile, outlook: LimitOutlook, members: int) -> Iterator[Finding]:
    if outlook.status in ("breached", "at_risk"):
        code = Code.ENVELOPE_BREACHED if outlook.status == "breached" else Code.ENVELOPE_AT_RISK
        message = f"{_crossing(outlook)} ({outlook.failing} of {members} runs)."
        within_s = profile.envelope[outlook.limit].recover_within
        if within_s and outlook.no_action and outlook.no_action.outside:
            message += f" A rescue must be no worse than no action, and back within {spoken(within_s)}."
        yield Finding.of(code, outlook.limit, message)


def remarks(outlook: LimitOutlook, run: Rollout, row: int) -> Iterator[str]:
    if outlook.status == "unreachable":
        yield f"{_crossing(outlook)}, whatever this move does."
    elif outlook.status == "rescued":
        yield f"{_crossing(outlook)}, and is back inside by {spoken(run.back_s[row].max())}."
    elif (
        outlook.status == "inside"
        and (run.end_rate[row] * (HEADING_HORIZONS * outlook.horizon_s) > -run.end[row]).any()
    ):
        limit = amount(outlook.bound, outlook.unit, 6)
        horizon = spoken(outlook.horizon_s)
        yield f"{outlook.limit} is still heading for its {limit} limit as the {horizon} horizon ends."
