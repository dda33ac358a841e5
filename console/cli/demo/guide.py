"""The demo's keys, and its advice on what to press next. It reads the same verdicts as the person does."""

import os
import shutil
import sysconfig
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import oslex
from textual.app import App

from console.cli.demo.child import SUPERVISOR, Child
from console.records.views import Overview, ProposalView
from console.tui.host import ConsoleHost, HostKey
from console.tui.keys import Keymap


class Guide(ConsoleHost):
    def __init__(self, child: Child, password: str, keymap: Keymap) -> None:
        self.again = False
        self.signer = (SUPERVISOR, password)
        self._child = child
        self._key = keymap
        self._second_terminal = (
            f"In a second terminal, sign in as {SUPERVISOR} with password {password}:\n"
            f"{_own_command()} console {child.report.url}"
        )
        self._is_fast = False
        self.keys = (
            HostKey("r", "restore instrument", self._restore, lambda _: bool(child.report.lost)),
            HostKey("f", "fast/slow", self._change_speed),
            HostKey("R", "start again", self._start_again),
        )

    async def started(self, app: App[Any]) -> None:
        self._app = app

    def guidance(self, overview: Overview, selected: ProposalView | None) -> str | None:
        report, key = self._child.report, self._key
        pace = "slow the plant down" if overview.speed > 1 else "speed the plant up"
        if report.tripped:
            return "Too late: the plant's own trip has acted. Press R to start again."
        if not report.begun:
            return f"{report.situation} The advisor is looking.\nPress {key['help']} for help."
        if report.lost:
            return f"{report.situation} Press r to have {report.lost} restored.\n{self._second_terminal}"
        if any(proposal.state == "sent" or proposal.effect == "pending" for proposal in overview.proposals):
            return f"The move is made. Press f to {pace}, and watch for its effect."
        if not overview.hazards:
            return f"No hazard is active. Press {key['propose']} to propose a move, or R to start again."
        if best := _furthest_along(overview.proposals, selected):
            return self._towards(best, selected)
        return (
            f"No proposed move passes. Press {key['propose']} to propose one of your own,\n"
            f"f to {pace}, or R to start again."
        )

    def _towards(self, best: ProposalView, selected: ProposalView | None) -> str:
        key = self._key
        if selected is None or selected.fact != best.fact:
            standing = "may be made" if best.outcome == "eligible" else "needs only approval"
            return f"Press ↑ or ↓ to select #{best.fact}, which {standing}."
        if best.outcome == "eligible":
            return f"Press {key['execute']} to execute #{best.fact}, then {key['confirm']} to confirm."
        if best.state == "escalated":
            return f"Press {key['approve']} to sign here as the supervisor.\n{self._second_terminal}"
        return f"Press {key['escalate']} to escalate #{best.fact} to the supervisor, or ↓ to see the others."

    async def _restore(self) -> str | None:
        self._child.ask("restore")
        return None

    async def _change_speed(self) -> str | None:
        self._is_fast = not self._is_fast
        self._child.ask("fast" if self._is_fast else "slow")
        return None

    async def _start_again(self) -> str | None:
        self.again = True
        self._app.exit()
        return None


def _furthest_along(proposals: Sequence[ProposalView], selected: ProposalView | None) -> ProposalView | None:
    """The live move that is nearest to being made. Among equals, the person's own choice."""
    passing = [p for p in proposals if p.live and p.decision == "act" and p.outcome != "blocked"]
    chosen = selected.fact if selected else None
    return min(
        passing,
        key=lambda p: (p.outcome != "eligible", p.state != "escalated", p.fact != chosen, p.fact),
        default=None,
    )


def _own_command() -> str:
    """How to start this plantgate from another terminal, which may not have it on its path."""
    script, found = shutil.which("plantgate", path=sysconfig.get_path("scripts")), shutil.which("plantgate")
    if not script or (found and Path(script).samefile(found)):
        return "plantgate"
    with suppress(ValueError):  # no relative path leads to another drive
        script = min(script, os.path.relpath(script), key=len)
    return oslex.quote(script)
