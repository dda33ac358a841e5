"""Picking a drill."""

from collections.abc import Iterable, Mapping, Sequence

from textual.binding import Binding
from textual.content import Content
from textual.widget import Widget

from console.records.drills import Briefing
from console.tui.drills.frame import DrillFrame, briefing_lines
from console.tui.settings import Settings
from console.tui.text import QUIET, STRONG, line, plain, rule, spread
from console.tui.widgets.lines import Picture
from console.tui.widgets.rows import Rows

BRIEFING_LINES = 9


class Menu(DrillFrame[str]):
    """Exits with the chosen drill's name."""

    BINDINGS = [Binding("enter", "choose", priority=True)]

    def __init__(
        self,
        settings: Settings,
        briefings: Sequence[Briefing],
        trainee: str,
        best: Mapping[str, str],
        first: str | None = None,
    ) -> None:
        super().__init__(settings)
        self._briefings, self._trainee, self._best, self._first = briefings, trainee, best, first
        self._rows = Rows[Briefing](lambda briefing: briefing.name, self._row, holds_order=False)
        self._briefing = Picture()
        self._briefing.styles.height = BRIEFING_LINES

    def body(self) -> Iterable[Widget]:
        return self._rows, self._briefing

    def heading(self) -> Sequence[str]:
        return "choose one", "simulated plants only", self._trainee

    def hints(self) -> Sequence[tuple[str, str]]:
        return ("up", "previous"), ("down", "next"), ("enter", "start"), ("q", "quit")

    def on_mount(self) -> None:
        self._rows.show(self._briefings)
        self._rows.select(self._first)
        self._rows.focus()

    def on_rows_moved(self) -> None:
        self._briefing.show(self._preview)

    def on_rows_opened(self) -> None:
        self.action_choose()

    def action_choose(self) -> None:
        if self._rows.selected:
            self.exit(self._rows.selected.name)

    def _row(self, briefing: Briefing, width: int) -> Content:
        left = line(plain(f"{briefing.level:<7}{briefing.plant:<9.8}", QUIET), briefing.title)
        return spread(left, plain(self._best.get(briefing.name, "")), width)

    def _preview(self, width: int, height: int) -> list[Content]:
        chosen = self._rows.selected
        return [rule(plain(chosen.title, STRONG), width), *briefing_lines(chosen, width)] if chosen else []
