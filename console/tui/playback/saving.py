"""The forms that take something away from playback: an incident page, or a drill."""

import io
import re
import subprocess
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from textual.app import SuspendNotSupported
from textual.content import Content
from textual.widget import Widget

from console.tui.dialogs.form import Form
from console.tui.host import ConsoleHost
from console.tui.playback.player import Player
from console.tui.text import BLANK, paragraph
from console.tui.widgets.fields import Choice, Field, labelled
from profiles.durations import parse_duration
from profiles.errors import InputError


def _span_s(text: str) -> float:
    try:
        return 0.0 if text.strip() == "0" else parse_duration(text.strip())
    except ValueError:
        raise InputError(f"Give a duration such as 30min or 2h, not {text!r:.30}.") from None


class _Saving(Form[str]):
    """It closes with a sentence that says where the result is."""

    submits = "save"

    def __init__(self, player: Player, heading: str) -> None:
        super().__init__(player.session, player.link, heading)
        self.player, self.time = player, player.link.time.astimezone()
        plant = re.sub(r"\W+", "-", player.link.name).strip("-")
        self.stem = f"{plant:.30}-{self.time:%Y%m%d-%H%M%S}"

    def new_path(self, field: str) -> Path:
        path = Path(self.needed(field, "a name")).expanduser().absolute()
        if path.exists():
            raise InputError(f"{path} exists already. Give another name.")
        return path


class ExportIncident(_Saving):
    def __init__(self, player: Player) -> None:
        super().__init__(player, "Export an incident page")

    def about(self, width: int) -> Sequence[Content]:
        words = f"What the consoles showed at {self.time:%H:%M:%S}, with the trends and facts around it."
        return [*paragraph("", words, width), BLANK]

    def fields(self) -> Iterable[Widget]:
        yield labelled("Before", Field("30min", id="before"))
        yield labelled("After", Field("15min", id="after"))
        if not self.app.is_web:
            yield labelled("File", Field(f"incident-{self.stem}.html", id="file"))

    async def submit(self) -> str:
        from console.engineering.pages import save
        from console.engineering.report.incident import incident_page

        spans_s, link = (self.parsed("before", _span_s), self.parsed("after", _span_s)), self.player.link
        path = None if self.app.is_web else self.new_path("file")
        page = await incident_page(link.present.client, link.time, *spans_s, link.trend.kept)
        if path is None:  # a browser's user has no say over this machine's files
            name = f"incident-{self.stem}.html"
            self.app.deliver_binary(io.BytesIO(page.encode()), save_filename=name, mime_type="text/html")
            return f"Your browser is saving {name}."
        save(path, page)
        return f"Saved {path}"


class MakeDrill(_Saving):
    def __init__(self, player: Player) -> None:
        super().__init__(player, "Make a drill")
        # A drill takes over the terminal, which a console that someone works from must never give up.
        is_alone = player.session.present is not None and type(player.session.present.host) is ConsoleHost
        may_start = is_alone and self.session.role(self.link) == "instructor"
        options = [("start it here; this console waits meanwhile", True)] * may_start
        self._starts = Choice([*options, ("only save it", False)], id="then")

    def about(self, width: int) -> Sequence[Content]:
        words = f"Its simulated plant starts as this one was estimated to be at {self.time:%H:%M:%S}."
        return [*paragraph("", f"{words} Nothing done in it can reach the real one.", width), BLANK]

    def fields(self) -> Iterable[Widget]:
        if not self.app.is_web:
            yield labelled("Folder", Field(f"drill-{self.stem}", id="folder"))
            yield labelled("Then", self._starts)

    async def submit(self) -> str:
        if self.app.is_web:
            raise InputError(f"In a terminal, run: plantgate playback drill {self.time.isoformat()}")
        folder = self.new_path("folder")
        path = (await self.link.client.drill_files()).save(folder)
        if self._starts.value:
            try:
                with self.app.suspend():
                    subprocess.run(
                        [sys.executable, "-P", "-m", "console.cli", "drill", "run", path], check=False
                    )
            except SuspendNotSupported:
                pass
        return f"Saved. To run it: plantgate drill run {path}"
