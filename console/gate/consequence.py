"""T4: is each limit's chance of failing within the risk that the profile accepts?"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from console.gate.outlooks import breach, excess, remarks, stopping_short
from console.gate.ranking import excursion_of, score_of
from console.gate.rescue import NO_WORSE_WITHIN
from console.records.codes import Code
from console.records.verdicts import Consequence, Excursion, Finding, Harm, LimitOutlook
from profiles.schema.profile import Profile
from simulators.twin.risk.mixture import Risk
from simulators.twin.rollout import Rollout, Side

Risks = Mapping[int, Risk]  # by the row of each side that was judged


@dataclass(frozen=True)
class Assessment:
    """T4's answer for one move. It has a score only if nothing failed."""

    findings: tuple[Finding, ...] = ()
    warnings: tuple[str, ...] = ()
    consequence: Consequence | None = None
    score: float | None = None
    undo_by_s: float | None = None

    @classmethod
    def refused(cls, code: Code, subject: str, message: str) -> "Assessment":
        return cls(findings=(Finding.of(code, subject, message),))

    @classmethod
    def diverged(cls, who: str) -> "Assessment":
        message = f"The model diverged or ran out of steps for {who}, so the consequence is not known."
        return cls.refused(Code.NOT_EVALUABLE, "model", message)

    def supposing(self, *clauses: str) -> "Assessment":
        """With its findings said to hold only if these do."""
        lead = f"If {' and '.join(clauses)}: " if clauses else ""
        return replace(
            self, findings=tuple(f.model_copy(update={"message": lead + f.message}) for f in self.findings)
        )


@dataclass(frozen=True)
class Run:
    """A roll-out of the plain members, with the sides that its rows stand for."""

    sides: Sequence[Side]
    rollout: Rollout

    @cached_property
    def sound(self) -> bool:
        margins = self.rollout
        return not (margins.failed.any() or np.isnan(margins.peak).any()) and bool(
            np.isfinite(margins.miss).all()
        )

    @cached_property
    def comparable(self) -> bool:
        """As the no-action run. A runaway may diverge once it is outside: its peak is then understated."""
        peak = self.rollout.peak
        has_left = (peak[:, self.rollout.failed] > 0).any(axis=0)
        return bool(has_left.all() and (peak < np.inf).all())

    @cached_property
    def excursions(self) -> list[Excursion | None]:
        """For each side; None for one that never applies along the way."""
        return [_excursion(side, self.rollout, row) for row, side in enumerate(self.sides)]


@dataclass(frozen=True)
class MoveRollouts:
    """What the roll-outs of one move showed."""

    no_action: Run
    whole: Run
    risks: Risks  # of the sides in force
    failing: Sequence[int]  # for each side, how many of the plain members fail
    partial: Sequence[tuple[str, Risks]] = ()  # each way of stopping early, with the last write that landed
    objections: Mapping[int, str] = field(default_factory=dict)  # why a side's excursion is no rescue
    beyond_s: float = 0.0  # how far past its horizon each limit was followed


def assess(profile: Profile, rollouts: MoveRollouts, reached: Collection[str]) -> Assessment:
    """`reached` are the limits that the move's actuators have a path to."""
    sides, run = rollouts.whole.sides, rollouts.whole.rollout
    too_risky = set(over_the_risk(profile, sides, rollouts.risks))
    findings: list[Finding] = []
    warnings: list[str] = []
    outlooks = []
    for row, risk in rollouts.risks.items():
        side = sides[row]
        if outlook := _outlook(profile, rollouts, row, row in too_risky, side.limit in reached):
            outlooks.append(outlook)
            warnings += remarks(outlook, run, row)
        if row in too_risky and side.limit in reached:
            findings.append(breach(profile, side, risk, outlook, rollouts.objections.get(row, "")))
    for last_written, risks in rollouts.partial:
        for row in over_the_risk(profile, sides, risks):
            findings.append(stopping_short(profile, sides[row], risks[row], last_written))
    consequence = Consequence(
        horizon_s=profile.consequence.horizon + rollouts.beyond_s,
        members=len(run.failed),
        limits=tuple(outlooks),
        excursion=excursion_of(profile, sides, rollouts.risks, reached, run, rollouts.no_action.rollout)
        or None,
    )
    return Assessment(
        tuple(findings), tuple(warnings), consequence, None if findings else score_of(profile, run.miss)
    )


def over_the_risk(profile: Profile, sides: Sequence[Side], risks: Risks) -> Iterator[int]:
    """The rows at fault. A limit's two sides share its risk, so the greater answers for their sum."""
    for row, risk in risks.items():
        limit = sides[row].limit
        both = [other.chance for at, other in risks.items() if sides[at].limit == limit]
        if not (sum(both) if risk.chance == max(both) else risk.chance) <= profile.risk(limit):
            yield row


def harm_prevented(consequence: Consequence | None) -> Harm | None:
    """For the typical member: how much further past a limit the move goes than no action."""
    for outlook in sorted(consequence.limits if consequence else (), key=lambda o: -o.failing):
        unmoved = excess(outlook, outlook.no_action.typical) if outlook.no_action else 0.0
        further = excess(outlook, outlook.with_action.typical) - max(unmoved, 0.0)
        if outlook.status != "unreachable" and further > NO_WORSE_WITHIN * max(unmoved, 0.0):
            return Harm(limit=outlook.limit, by=further, unit=outlook.unit)
    return None


def _excursion(side: Side, run: Rollout, row: int) -> Excursion | None:
    peak = run.peak[row]
    applying = np.sort(peak[np.isfinite(peak)])
    if not len(applying):
        return None
    sign = 1 if side.kind == "max" else -1
    outside = int(np.count_nonzero(peak > 0))
    return Excursion(
        worst=side.bound + sign * applying[-1],
        worst_at_s=run.peak_s[row, peak.argmax()],
        typical=side.bound + sign * applying[len(applying) // 2],
        outside=outside,
        first_out_s=run.left_s[row].min() if outside else None,
    )


def _outlook(
    profile: Profile, rollouts: MoveRollouts, row: int, too_risky: bool, reached: bool
) -> LimitOutlook | None:
    side, excursion, risk = rollouts.whole.sides[row], rollouts.whole.excursions[row], rollouts.risks[row]
    if excursion is None:
        return None
    if not too_risky:
        # Only a safe state passes while plants that do not fail stay outside.
        staying_out = int(np.isinf(rollouts.whole.rollout.back_s[row]).sum()) if excursion.outside else 0
        rescued = "no_worse" if staying_out > rollouts.failing[row] else "rescued"
        status = rescued if excursion.outside > rollouts.failing[row] else "inside"
    elif not reached:
        status = "unreachable"
    else:
        status = "breached" if risk.is_likely else "at_risk"
    return LimitOutlook.model_validate(
        {
            **side._asdict(),
            "unit": profile.envelope[side.limit].unit,
            "horizon_s": profile.horizon_s(side.limit) + rollouts.beyond_s,
            "with_action": excursion,
            "no_action": rollouts.no_action.excursions[row],
            "failing": rollouts.failing[row],
            "risk": risk.chance,
            "status": status,
        }
    )
