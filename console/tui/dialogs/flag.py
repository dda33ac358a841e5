"""Flagging an instrument as suspect, and lifting the flag."""

from collections.abc import Iterable, Sequence

from textual.content import Content
from textual.widget import Widget

from console.records.views import InstrumentView
from console.tui.dialogs.form import Form
from console.tui.session import ConsoleSession
from console.tui.text import BLANK
from console.tui.typed import seconds_until
from console.tui.widgets.fields import Field, labelled
from console.tui.wording.tags import instrument_lines


class Flag(Form[int]):
    def __init__(self, session: ConsoleSession, tag: InstrumentView) -> None:
        self.submits = "lift the flag" if tag.flagged_by else "flag it"
        super().__init__(session, session.link, "Lift the flag" if tag.flagged_by else "Flag as suspect")
        self._tag = tag

    def about(self, width: int) -> Sequence[Content]:
        return [*instrument_lines(self._tag, width), BLANK]

    def fields(self) -> Iterable[Widget]:
        if not self._tag.flagged_by:
            yield labelled(
                "For", Field(hint="optional: 8h, or 14:30; otherwise until it is lifted", id="for")
            )
        yield labelled("Reason", Field(hint="what you saw", id="reason"))

    def first_field(self) -> str:
        return "reason"

    async def submit(self) -> int:
        reason = self.needed("reason", "a reason")
        if self._tag.flagged_by:
            return await self.link.client.unflag(self._tag.name, reason)
        for_s = self.parsed("for", seconds_until) if self.text("for").strip() else None
        return await self.link.client.flag(self._tag.name, reason, for_s=for_s)
