"""What the search for a way forward found, for a person to propose as their own."""

from collections.abc import Sequence

from textual.content import Content

from console.records.previews import WayForward
from console.tui.dialogs.form import Form
from console.tui.dialogs.propose import new_id
from console.tui.links import StationLink
from console.tui.session import ConsoleSession
from console.tui.text import BLANK, CAUTION, QUIET, STRONG, paragraph, plain
from console.tui.wording.verdicts import most_telling, outlook_lines
from profiles.durations import spoken

MAX_OBSTACLES = 3  # as many as a small terminal has room for


class Way(Form[int | None]):
    submits = "propose"

    def __init__(self, session: ConsoleSession, link: StationLink, way: WayForward) -> None:
        super().__init__(session, link, "A way forward" if way.proposal else "No move to propose")
        self._way, self._id = way, new_id()

    def hints(self) -> list[tuple[str, str]]:
        return [("enter", "propose"), ("escape", "cancel")] if self._way.proposal else [("escape", "close")]

    def about(self, width: int) -> Sequence[Content]:
        way = self._way
        lines = [*paragraph("", way.summary, width, 3), BLANK]
        for step in way.steps:
            lines += paragraph("", plain(step, STRONG), width, 2)
        if verdict := way.verdict:
            for outlook in most_telling(verdict.consequence)[:2]:
                lines += outlook_lines(outlook, width, brief=False)
            if verdict.outcome == "needs_approval":
                lines.append(plain("It needs a supervisor's signature.", CAUTION))
            if verdict.undo_by_s:
                lines.append(plain(f"It must be undone within {spoken(verdict.undo_by_s)}.", CAUTION))
            return [
                *lines,
                plain("The gate judges it afresh. Nothing is written until it is executed.", QUIET),
            ]
        for finding in way.obstacles[:MAX_OBSTACLES]:
            lines += paragraph(plain(f"For the {finding.owner}: ", CAUTION), finding.message, width, 3)
        for fallback in way.fallbacks:
            lines += paragraph(plain("Fallback: ", STRONG), fallback, width, 2)
        return lines

    async def submit(self) -> int | None:
        proposal = self._way.proposal
        return await self.link.client.propose({"id": self._id, **proposal}) if proposal else None
