"""The demo's keys, and its advice on what to press next. It reads the same verdicts as the person does."""

import os
import shlex
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from textual.app import App

from console.cli.stage.crew import Crew
from console.cli.stage.cues import SUPERVISOR
from console.records.views import Overview, ProposalView
from console.tui.host import Host, HostKey

LIVE = ("open", "escalated", "approved")


class Guide(Host):
    def __init__(self, crew: Crew, password: str) -> None:
        self.again = False
        self.signer = (SUPERVISOR, password)
        self._crew = crew
        self._password = password
        self._second_terminal = f"{_own_command()} console {crew.report.url}"
        self._is_fast = False
        self.keys = (
            HostKey("r", "restore instrument", self._restore, lambda _: bool(crew.report.lost)),
            HostKey("f", "fast/slow", self._change_speed),
            HostKey("R", "start again", self._start_again),
        )

    async def started(self, app: App[Any]) -> None:
        self._app = app

    def guidance(self, overview: Overview, selected: ProposalView | None) -> str | None:
        report = self._crew.report
        if report.tripped:
            return "Too late: the plant's own trip has acted.\nPress R to start again, or q to quit."
        if not report.begun:
            return f"{report.situation}\nThe advisor is looking. Press ? for the keys."
        if report.lost:
            return f"{report.situation} Press r to have {report.lost} restored.\n{self._supervisor_line}"
        return self._on_a_move(overview, selected) or self._on_the_outcome(overview)

    @property
    def _supervisor_line(self) -> str:
        return f"{SUPERVISOR} / {self._password}: {self._second_terminal}"

    def _on_a_move(self, overview: Overview, selected: ProposalView | None) -> str | None:
        if not overview.hazards or any(_is_under_way(proposal) for proposal in overview.proposals):
            return None
        best = _furthest_along(overview.proposals, selected)
        if best is None:
            return None
        if best.outcome == "eligible":
            step = "Press x to execute it, then y."
        elif best.state == "escalated":
            step = "Press a to sign here, or sign in a second terminal as:"
        else:
            step = "Press e to escalate it to the supervisor."
        if selected is None or selected.fact != best.fact:
            verdict = "may be made" if best.outcome == "eligible" else "needs only approval"
            step = f"Press ↑ or ↓ to select #{best.fact}, which {verdict}."
        return step if best.outcome == "eligible" else f"{step}\n{self._supervisor_line}"

    def _on_the_outcome(self, overview: Overview) -> str:
        pace = "slow it down" if overview.speed > 1 else "speed the plant up"
        if any(_is_under_way(proposal) for proposal in overview.proposals):
            return f"The move is made. Press f to {pace}, and watch for its effect."
        if overview.hazards:
            return f"No proposed move passes now. Press p to propose one,\nf to {pace}, or R to start again."
        return "No hazard is active. Press p to propose a move of your own,\nR to start again, or q to quit."

    async def _restore(self) -> str | None:
        self._crew.cue("restore")
        return None

    async def _change_speed(self) -> str | None:
        self._is_fast = not self._is_fast
        self._crew.cue("fast" if self._is_fast else "slow")
        return None

    async def _start_again(self) -> str | None:
        self.again = True
        self._app.exit()
        return None


def _is_under_way(proposal: ProposalView) -> bool:
    return proposal.state in ("sent", "confirmed", "done_outside") and proposal.effect in (None, "pending")


def _furthest_along(proposals: Sequence[ProposalView], selected: ProposalView | None) -> ProposalView | None:
    """The live move that is nearest to being made. Among equals, the person's own choice."""
    passing = [p for p in proposals if p.state in LIVE and p.decision == "act" and p.outcome != "blocked"]
    chosen = selected.fact if selected else None
    return min(
        passing,
        key=lambda p: (p.outcome != "eligible", p.state != "escalated", p.fact != chosen, p.fact),
        default=None,
    )


def _own_command() -> str:
    """How to start this plantgate from another terminal, which may not have it on its path."""
    script, found = Path(sys.executable).with_name("plantgate"), shutil.which("plantgate")
    if not script.exists() or (found and script.samefile(found)):
        return "plantgate"
    return shlex.quote(min(str(script), os.path.relpath(script), key=len))
