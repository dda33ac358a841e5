"""T4: does every member stay inside the envelope, or count as a rescue?"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from console.gate.outlooks import amount, breaches, excess, remarks
from console.gate.ranking import score_of
from console.records.codes import Code
from console.records.verdicts import Consequence, Excursion, Finding, Harm, LimitOutlook
from profiles.schema.profile import Profile
from simulators.twin.estimate import Offset
from simulators.twin.rollout import Floats, Rollout, Side

# Two runs take different steps, so equal peaks differ by the solver's error. As a share of the excess:
NO_WORSE_WITHIN = 1e-3
# No valve moves at once, so a rescue first drifts a little further out. A limit with no `recover_within`
# would block them all, so there it may, by this share of the standard deviation of where the plant is now.
UNSEEN_RISE = 0.1

Flags = NDArray[np.bool_]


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


@dataclass(frozen=True)
class Run:
    """A roll-out with the sides that its rows stand for."""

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
class Trial:
    """A move's runs on one set of draws."""

    no_action: Run
    whole: Run
    partial: Sequence[tuple[str, Run]] = ()  # each way of stopping early, with the last write that landed
    offsets: Sequence[Offset] = ()  # the estimate's


def assess(profile: Profile, trial: Trial, applying: Collection[str], reached: Collection[str]) -> Assessment:
    """`applying` are the limits in force, and `reached` those that the move's actuators have a path to."""
    moves_sound = trial.whole.sound and all(run.sound for _, run in trial.partial)
    if not (moves_sound and trial.no_action.comparable):
        who = "some members with no action" if moves_sound else "some members"
        message = f"The model diverged or ran out of steps for {who}, so the consequence is not known."
        return Assessment.refused(Code.NOT_EVALUABLE, "model", message)
    members = len(trial.whole.rollout.failed)
    findings: list[Finding] = []
    warnings: list[str] = []
    outlooks = []
    for row, side in enumerate(trial.whole.sides):
        outlook = _outlook(profile, trial, row, side.limit in reached) if side.limit in applying else None
        if outlook:
            outlooks.append(outlook)
            findings += breaches(profile, outlook, members)
            warnings += remarks(outlook, trial.whole.rollout, row)
        if side.limit in applying and side.limit in reached:
            findings += _check_partial(profile, trial, row)
            findings += () if outlook and outlook.failing else _check_offsets(profile, trial, row)
    return Assessment(
        tuple(findings),
        tuple(warnings),
        Consequence(horizon_s=profile.consequence.horizon, members=members, limits=tuple(outlooks)),
        None if findings else score_of(profile, trial.whole.rollout.miss),
    )


def harm_prevented(consequence: Consequence | None) -> Harm | None:
    """For the typical member: how much further past a limit the move goes than no action."""
    for outlook in sorted(consequence.limits if consequence else (), key=lambda o: -o.failing):
        unmoved = excess(outlook, outlook.no_action.typical) if outlook.no_action else 0.0
        further = excess(outlook, outlook.with_action.typical) - max(unmoved, 0.0)
        if outlook.status != "unreachable" and further > NO_WORSE_WITHIN * max(unmoved, 0.0):
            return Harm(limit=outlook.limit, by=further, unit=outlook.unit)
    return None


def _no_worse(peak: Floats, than: Floats) -> Flags:
    allowed: Floats = np.maximum(than, 0.0) * (1 + NO_WORSE_WITHIN)
    return peak <= allowed


def _failing(recover_within_s: float | None, run: Rollout, no_action: Rollout, row: int) -> Flags:
    peak, start, back_s = run.peak[row], run.start[row], run.back_s[row]
    # With `than` at or below zero, "no worse" means inside, so each rescue needs its own run to be outside.
    passes: Flags = peak <= 0
    if recover_within_s is not None:
        passes |= _no_worse(peak, no_action.peak[row]) & (back_s <= run.left_s[row] + recover_within_s)
    elif (outside := start > 0).any():
        start = np.where(outside, start + UNSEEN_RISE * start[outside].std(), start)
    passes |= _no_worse(peak, start) & np.isfinite(back_s)
    return ~passes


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


def _outlook(profile: Profile, trial: Trial, row: int, reached: bool) -> LimitOutlook | None:
    side, run, excursion = trial.whole.sides[row], trial.whole.rollout, trial.whole.excursions[row]
    if excursion is None:
        return None
    limit = profile.envelope[side.limit]
    failing = (
        int(_failing(limit.recover_within, run, trial.no_action.rollout, row).sum())
        if excursion.outside
        else 0
    )
    if not failing:
        status = "rescued" if excursion.outside else "inside"
    elif not reached:
        status = "unreachable"
    else:
        status = "breached" if 2 * failing >= len(run.failed) else "at_risk"
    return LimitOutlook.model_validate(
        {
            **side._asdict(),
            "unit": limit.unit,
            "horizon_s": profile.horizon_s(side.limit),
            "with_action": excursion,
            "no_action": trial.no_action.excursions[row],
            "failing": failing,
            "status": status,
        }
    )


def _check_partial(profile: Profile, trial: Trial, row: int) -> Iterator[Finding]:
    limit = trial.whole.sides[row].limit
    for last_written, run in trial.partial:
        peak, unmoved = run.rollout.peak[row], trial.no_action.rollout.peak[row]
        worse = int((~_no_worse(peak, unmoved)).sum())
        if worse:
            code = Code.ENVELOPE_BREACHED if 2 * worse >= len(peak) else Code.ENVELOPE_AT_RISK
            by = amount((peak - np.maximum(unmoved, 0)).max(), profile.envelope[limit].unit)
            message = (
                f"If the move stops after {last_written}, {limit} goes up to {by} further past its limit "
                f"than with no action ({worse} of {len(peak)} runs)."
            )
            yield Finding.of(code, limit, message)


def _check_offsets(profile: Profile, trial: Trial, row: int) -> Iterator[Finding]:
    side = trial.whole.sides[row]
    for offset in trial.offsets:
        nearer = offset.by if side.kind == "max" else -offset.by
        if offset.limit != side.limit or nearer <= 0:
            continue
        peak, unmoved = (run.rollout.peak[row] + nearer for run in (trial.whole, trial.no_action))
        if not _no_worse(peak, unmoved).all():
            jump = amount(offset.jump, profile.instruments[offset.instrument].unit)
            past = amount(peak.max(), profile.envelope[side.limit].unit)
            message = (
                f"{profile.title(offset.instrument)} jumped by {jump}, and nothing has confirmed that. If it "
                f"is off, {side.limit} goes up to {past} past its limit. Flag it while it is checked."
            )
            yield Finding.of(Code.ENVELOPE_AT_RISK, side.limit, message)
