"""The frame of the screens that stand apart from a console: the menu, the debrief and the instructor's."""

from collections.abc import Iterable, Sequence
from typing import TypeVar

from textual.app import App, ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.content import Content
from textual.widget import Widget

from console.records.drills import Briefing
from console.tui.app import ConsoleApp
from console.tui.settings import Settings
from console.tui.text import BLANK, CAUTION, QUIET, STRONG, fitted, joined, line, paragraph, plain
from console.tui.themes import NO_COLOUR, THEMES, colour_is_off
from console.tui.widgets.lines import Lines
from console.tui.wording.bars import key_hints
from profiles.durations import spoken

Outcome = TypeVar("Outcome")


class DrillFrame(App[Outcome]):
    CSS_PATH = ConsoleApp.CSS_PATH
    ENABLE_COMMAND_PALETTE = False
    BINDINGS = [Binding("ctrl+c", "quit", priority=True), Binding("q", "quit")]

    def __init__(self, settings: Settings) -> None:
        super().__init__(ansi_color=colour_is_off() or None)
        self.animation_level = "none"
        self._title_bar, self._foot = Lines(id="title"), Lines()
        for theme in (*THEMES, NO_COLOUR):
            self.register_theme(theme)
        self.theme = NO_COLOUR.name if self.no_color else settings.theme

    def get_theme_variable_defaults(self) -> dict[str, str]:
        return {"quiet": "grey"}

    def body(self) -> Iterable[Widget]:
        raise NotImplementedError

    def heading(self) -> Sequence[str]:
        raise NotImplementedError

    def hints(self) -> Sequence[tuple[str, str]]:
        raise NotImplementedError

    def compose(self) -> ComposeResult:
        yield self._title_bar
        yield Vertical(*self.body(), id="body")
        yield self._foot

    def on_mount(self) -> None:
        self.draw()

    def draw(self) -> None:
        title = line(" ", joined([plain("DRILL", STRONG), *self.heading()]))
        self._title_bar.show(lambda width: [fitted(title, width)])
        self._foot.show(
            lambda width: [fitted(key_hints(self.hints(), width, 1), width).stylize_before("on $panel")]
        )


def prose(text: str, width: int) -> list[Content]:
    """An author's paragraphs, wrapped anew to this width."""
    parts = (paragraph("", " ".join(part.split()), width) for part in text.split("\n\n") if part.strip())
    return [row for rows in parts for row in (*rows, BLANK)]


def briefing_lines(briefing: Briefing, width: int) -> list[Content]:
    lead = plain("Standing order: ", CAUTION)
    orders = [row for order in briefing.orders for row in (*paragraph(lead, order.text, width), BLANK)]
    speed = f" at speed ×{briefing.speed:g}" * (briefing.speed != 1)
    terms = f"{spoken(briefing.lasts_s)} on the plant's clock{speed}. The pass mark is {briefing.pass_mark}."
    return [*prose(briefing.text, width), *orders, *paragraph("", plain(terms, QUIET), width)]
