"""T4's findings and warnings for one limit, in words."""

from collections.abc import Iterator

import numpy as np

from console.records.codes import Code
from console.records.verdicts import Finding, LimitOutlook, chance_in_words
from profiles.durations import spoken
from profiles.schema.profile import Profile
from simulators.twin.risk.mixture import Risk
from simulators.twin.rollout import Rollout, Side


def excess(outlook: LimitOutlook, value: float) -> float:
    return value - outlook.bound if outlook.kind == "max" else outlook.bound - value


def amount(value: float, unit: str, digits: int = 3) -> str:
    return f"{float(f'{value:.{digits}g}'):g} {unit}".rstrip()


def past(side: Side | LimitOutlook, unit: str) -> str:
    """As in "above its 90 degC limit"."""
    return f"{'above' if side.kind == 'max' else 'below'} its {amount(side.bound, unit, 6)} limit"


def breach(profile: Profile, side: Side, risk: Risk, outlook: LimitOutlook | None, objection: str) -> Finding:
    if outlook and outlook.failing:
        what = _crossing(outlook)
    else:
        what = f"{side.limit} may go {past(side, profile.envelope[side.limit].unit)}"
        what += " and not recover" if outlook and outlook.with_action.outside else ""
    return risk_finding(profile, side, risk, what, objection)


def stopping_short(profile: Profile, side: Side, risk: Risk, last_written: str) -> Finding:
    limit = past(side, profile.envelope[side.limit].unit)
    what = (
        f"If it stops after {last_written}, {side.limit} goes further or longer {limit} than with no action"
    )
    return risk_finding(profile, side, risk, what)


def risk_finding(profile: Profile, side: Side, risk: Risk, what: str, then: str = "") -> Finding:
    """`what` happens with this risk, which is too high. It names the explanation that the risk comes from."""
    odds = f"risk {chance_in_words(risk.chance, least=0.0)}"
    if not risk.is_likely:
        odds += (
            f"; at most {chance_in_words(profile.risk(side.limit), least=0.0).removeprefix('about ')} passes"
        )
    sentences = [f"{what} ({odds}).", then]
    if risk.mostly and risk.mostly.hypothesis:
        sentences.insert(0, f"If {risk.mostly.hypothesis}:")
    if risk.mostly and risk.mostly.offsets:
        sentences.append(f"Flag {risk.mostly.instrument}, and lift the flag once it has been checked.")
    code = Code.ENVELOPE_BREACHED if risk.is_likely else Code.ENVELOPE_AT_RISK
    return Finding.of(code, side.limit, " ".join(filter(None, sentences)))


def remarks(outlook: LimitOutlook, run: Rollout, row: int) -> Iterator[str]:
    if outlook.status == "unreachable" and outlook.failing:
        yield f"{_crossing(outlook)}, whatever this move does."
    elif outlook.status == "no_worse":
        yield f"{_crossing(outlook)}, and may not come back. That is no worse than no action."
    elif outlook.status == "rescued":
        back_s = run.back_s[row]
        yield f"{_crossing(outlook)}, and is back inside by {spoken(back_s[np.isfinite(back_s)].max())}."


def later_than_crossing(profile: Profile, left_s: float, limit: str, status: str) -> str:
    """Why a move's last safe moment comes after the plant has left this limit."""
    when = f"{limit} passes its limit in {spoken(left_s)}" if left_s else f"{limit} is past its limit now"
    if status == "unreachable":
        return f"{when}, and this move cannot change that."
    within_s = profile.envelope[limit].recover_within
    allowed = f"it may be outside for {spoken(within_s)}" if within_s else "it goes no further out"
    return f"{when}. A later move passes only because {allowed}."


def _crossing(outlook: LimitOutlook) -> str:
    """Which limit, when, and by how much."""
    run, limit = outlook.with_action, past(outlook, outlook.unit)
    by = f"by up to {amount(excess(outlook, run.worst), outlook.unit)}"
    if run.first_out_s:
        return f"{outlook.limit} goes {limit} in {spoken(run.first_out_s)}, {by}"
    later = f" in {spoken(run.worst_at_s)}" if run.worst_at_s else ""
    return f"{outlook.limit} is {limit} now, {'and ' if later else ''}{by}{later}"
