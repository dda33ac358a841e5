"""T4 past the horizon: a move that brings a later breach passes only if undoing it in time would hold."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from console.gate.consequence import Assessment, Risks, over_the_risk
from console.gate.outlooks import past, risk_finding
from console.gate.rescue import NO_LONGER_WITHIN, Flags, no_worse
from console.records.codes import Code
from console.records.verdicts import Finding
from profiles.durations import spoken
from profiles.schema.profile import Profile
from simulators.twin.rollout import Rollout, Side


@dataclass(frozen=True)
class PastHorizon:
    """Some members that pass within the horizon, followed far past it with the move and with no action."""

    profile: Profile
    sides: Sequence[Side]
    rows: Sequence[int]  # the sides that the move answers for
    moved: Rollout
    no_action: Rollout
    beyond_s: float = 0.0  # how far past its horizon each limit has been judged already

    @cached_property
    def brought_on(self) -> list[int]:
        """The sides that the move breaks later, where no action would not, or not so soon or so far."""
        moved, idle = self.moved, self.no_action
        sooner = moved.left_s * (1 + NO_LONGER_WITHIN) < idle.left_s
        worse = ~no_worse(moved.peak, idle.peak) | sooner | ~self._outside_later(idle)
        # A run that the move makes diverge has not been shown to stay inside.
        counts = ((self._outside_later(moved) & worse) | (moved.failed & ~idle.failed)).sum(axis=1)
        members = self.profile.consequence.members
        return [row for row in self.rows if counts[row] > members * self.profile.risk(self.sides[row].limit)]

    @property
    def undo_by_s(self) -> float:
        return min(self._horizon_s(row) for row in self.brought_on)

    def postponed(self, within: Assessment) -> Assessment:
        """For a move that brings no later breach. One that would come anyway is worth a note."""
        late = self._outside_later(self.moved)
        outlooks = within.consequence.limits if within.consequence else ()
        noted = {outlook.limit for outlook in outlooks if not outlook.holds}
        rows = [row for row in self.rows if late[row].all() and self.sides[row].limit not in noted]
        notes = [f"Past the horizon, {self._breach(row)}, as with no action." for row in rows]
        return replace(within, warnings=(*within.warnings, *notes))

    def irreversible(self, within: Assessment) -> Assessment:
        return self._blocked(within, self._findings(self.brought_on, "This move cannot be undone."))

    def undone(self, within: Assessment, risks: Risks, later: Rollout, idle: Rollout) -> Assessment:
        """`risks` are those of being worse than no action, a horizon after the undoing.

        `later` and `idle` follow some typical members as far as `moved` does, undone and with no action.
        """
        deadline = spoken(self.undo_by_s)
        findings = [
            risk_finding(
                self.profile,
                self.sides[row],
                risks[row],
                f"Past the horizon, {self._breach(self.brought_on[0])}. Even if the move is undone after "
                f"{deadline}, {self.sides[row].limit} goes past its limit",
            )
            for row in over_the_risk(self.profile, self.sides, risks)
        ]
        lasting = (~no_worse(later.peak, idle.peak) & self._outside_later(later)) | (
            later.failed & ~idle.failed
        )
        carried_on = [row for row in self.brought_on if lasting[row].mean() >= 0.5]
        findings = findings or [
            *self._findings(carried_on, f"Undoing it after {deadline} does not stop that.")
        ]
        if findings:
            return self._blocked(within, findings)
        note = f"Undo this move within {deadline}. Left in place, {self._breach(self.brought_on[0])}."
        return replace(within, warnings=(note, *within.warnings), undo_by_s=self.undo_by_s)

    def _outside_later(self, run: Rollout) -> Flags:
        return np.asarray(run.back_s > [[self._horizon_s(row)] for row in range(len(self.sides))])

    def _horizon_s(self, row: int) -> float:
        return self.profile.horizon_s(self.sides[row].limit) + self.beyond_s

    def _breach(self, row: int) -> str:
        side, late = self.sides[row], self._outside_later(self.moved)[row]
        if not late.any():
            return f"the model cannot show that {side.limit} stays inside"
        first_s = self.moved.left_s[row, late].min()
        when = f"in {spoken(first_s)}" if first_s > self._horizon_s(row) else "again"
        return f"{side.limit} may go {past(side, self.profile.envelope[side.limit].unit)} {when}"

    def _findings(self, rows: Sequence[int], why: str) -> Iterator[Finding]:
        for row in rows:
            message = f"Past the horizon, {self._breach(row)}. {why}"
            yield Finding.of(Code.ENVELOPE_AT_RISK, self.sides[row].limit, message)

    @staticmethod
    def _blocked(within: Assessment, findings: Iterator[Finding] | list[Finding]) -> Assessment:
        return replace(within, findings=tuple(findings), score=None)
