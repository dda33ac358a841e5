"""What the pages are given in playback, in place of the present's session and link."""

import re
from datetime import datetime

from textual.content import Content

from console.client.client import Client
from console.records.views import Overview
from console.tui.host import ConsoleHost
from console.tui.links import StationLink
from console.tui.session import ConsoleSession
from console.tui.text import ALARM, CAUTION, line, plain
from console.tui.wording.status import status

STATUS_LINES_READ = 12


class PlaybackLink(StationLink):
    """One station at a recorded time. It is lost, and signed in, whenever the present's link is."""

    def __init__(self, present: StationLink, time: datetime, overview: Overview) -> None:
        super().__init__(present.client.at(time))
        self.present, self.tags, self.trend = present, dict(present.tags), present.trend
        self.show(time, present.client.at(time), overview)

    @property
    def silent_s(self) -> float:
        return self.present.silent_s

    @property
    def lost(self) -> bool:
        self.error, self.signed_in = self.present.error, self.present.signed_in
        return self.present.lost

    def show(self, time: datetime, client: Client, overview: Overview) -> None:
        """The steps that were open then say what was waiting. The client would refuse to take them."""
        self.time, self.client = time, client
        proposals = tuple(
            view.model_copy(update={"verbs": view.verbs_then or ()}) for view in overview.proposals
        )
        self._heard(overview.model_copy(update={"proposals": proposals}))


class PastSession(ConsoleSession):
    def __init__(self, present: ConsoleSession, link: PlaybackLink) -> None:
        super().__init__([link], ConsoleHost(), present.keys)
        self.present, self.bell = present, present.bell
        self._live = present
        self._known = list(self._abnormal(80))  # those of the present's lines that are not news

    def present_lines(self, width: int) -> list[Content]:
        """The first of what is wrong now, and the first that has come up since playback began."""
        lead = plain(" NOW ", f"reverse {ALARM}")
        lines = self._abnormal(width - lead.cell_length - 1)
        self._known = [gist for gist in self._known if gist in lines]
        news = [gist for gist in [*lines][1:] if gist not in self._known]
        return [line(lead, " ", lines[gist]) for gist in [*lines][:1] + news[:1]]

    def _abnormal(self, width: int) -> dict[str, Content]:
        """By their first words, without the figures that change."""
        lines = status(self._live, width, STATUS_LINES_READ)
        return {
            re.sub(r"(?<![#\w])[\d.]+( \w+)?", "", text.plain)[:32]: text
            for text in lines
            if any(span.style in (ALARM, CAUTION) and span.start < 4 for span in text.spans)
        }
