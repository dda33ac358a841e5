"""The debrief in the terminal: the score, the timeline and the plots."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from textual.binding import Binding
from textual.containers import VerticalScroll
from textual.content import Content
from textual.widget import Widget

from console.records.drills import Comment, Debrief, DebriefPlot, measures, on_the_clock
from console.tui.drills.frame import DrillFrame, prose
from console.tui.plots.chart import Chart, Level, Trace, draw
from console.tui.settings import Settings
from console.tui.text import ALARM, BLANK, CAUTION, QUIET, STRONG, joined, paragraph, plain, rule
from console.tui.widgets.fields import Field, labelled
from console.tui.widgets.lines import Lines
from profiles.errors import InputError

PLOT_LINES = 14
PARTS = ("score", "timeline", "plots")


class DebriefApp(DrillFrame[None]):
    BINDINGS = [
        *(Binding(str(number), f"part('{part}')") for number, part in enumerate(PARTS, 1)),
        Binding("c", "comment", priority=True),
        Binding("escape", "close"),
    ]

    def __init__(
        self, settings: Settings, debrief: Debrief, page: str, keep: Callable[[Debrief], None]
    ) -> None:
        """`keep` stores it again, with a comment that has been added."""
        super().__init__(settings)
        self.debrief, self._page, self._part = debrief, page, PARTS[0]
        self._words = Lines()
        self._scroll = VerticalScroll(self._words)
        self._keep, self._problem, self._field = keep, "", Field(id="comment")
        self._box = labelled("Comment", self._field)
        self._box.display, self._box.styles.height = False, 1

    def body(self) -> Iterable[Widget]:
        return [self._scroll, self._box]

    def heading(self) -> Sequence[str]:
        return f"debrief: {self._part}", self.debrief.briefing.title, self.debrief.result.trainee

    def hints(self) -> Sequence[tuple[str, str]]:
        if self._box.display:
            return ("enter", "add it to the debrief"), ("escape", "cancel")
        return [
            *((str(n), part) for n, part in enumerate(PARTS, 1)),
            ("down", "scroll"),
            ("c", "comment"),
            ("q", "done"),
        ]

    def on_mount(self) -> None:
        self.action_part(self._part)
        self._scroll.focus()

    def action_part(self, part: str) -> None:
        self._part = part
        source = {"score": self._score, "timeline": self._timeline, "plots": self._plots}[part]
        self._words.show(lambda width: list(source(width)))
        self._scroll.scroll_home(animate=False)
        self.draw()

    def action_comment(self) -> None:
        self._box.display = True
        self.screen.set_focus(self._field)
        self.draw()

    def action_close(self) -> None:
        if not self._box.display:
            self.exit()
        self._box.display, self._field.value = False, ""
        self.screen.set_focus(self._scroll)
        self.draw()

    def on_input_submitted(self) -> None:
        if text := self._field.value.strip():
            self.debrief, self._problem = self.debrief.with_comment(Comment(text=text)), ""
            try:
                self._keep(self.debrief)
            except InputError as error:
                self._problem = str(error)
        self.action_close()
        self.action_part("score")

    def _score(self, width: int) -> Iterator[Content]:
        debrief, result = self.debrief, self.debrief.result
        yield from paragraph("", plain(debrief.headline, STRONG if result.passed else ALARM), width)
        for warning in filter(None, (result.unsound, self._problem)):
            yield from paragraph("", plain(warning, CAUTION), width)
        yield BLANK
        yield from prose(debrief.lesson, width)
        for comment in result.comments:
            yield from paragraph(plain(f"Comment {comment.when}: ", STRONG), comment.text, width)
        yield from [BLANK] * bool(result.comments)
        for mark in result.marks:
            tone = ALARM if mark.fails else CAUTION if mark.lost else QUIET
            yield from paragraph(plain(f"{-mark.lost or 'ok':>4} ", tone), plain(mark.what, STRONG), width)
            yield from paragraph(" " * 5, mark.explained, width)
        yield plain("     Numbers in brackets are facts in the timeline.", QUIET)
        yield BLANK
        figures = (f"{name}: {value}" for name, value in [*measures(result), ("Seed", str(result.seed))])
        yield from paragraph("", joined(figures), width)
        yield from paragraph("", plain(f"As a page: {self._page}", QUIET), width)

    def _timeline(self, width: int) -> Iterator[Content]:
        is_abandoned = False
        for event in self.debrief.timeline:
            if event.abandoned and not is_abandoned:
                yield rule(plain("Attempts that were gone back on", STRONG), width)
            is_abandoned = event.abandoned
            tone = {"true": CAUTION, "trainee": STRONG}.get(event.lane, QUIET)
            lead = plain(f"{on_the_clock(event.at_s):>6} {event.lane:<9}", tone)
            yield from paragraph(lead, f"{event.text} [{event.fact}]", width)

    def _plots(self, width: int) -> Iterator[Content]:
        for plot in self.debrief.plots:
            yield from draw(_chart(plot, self.debrief), width, PLOT_LINES)
            yield BLANK


def _chart(plot: DebriefPlot, debrief: Debrief) -> Chart:
    """Other courses are drawn as thin bands, so that they can be told from the trainee's without colour."""
    own, *others = plot.courses
    traces = [
        Trace(
            course.label, "dotted" if number == 0 else "solid", course.times_s, course.values, course.values
        )
        for number, course in enumerate(others)
    ]
    return Chart(
        title=plot.title,
        unit=plot.unit,
        span_s=(0.0, debrief.briefing.lasts_s),
        traces=[*traces, Trace(own.label, "line", own.times_s, own.values, own.values)],
        levels=[
            Level(f"{value:g}", value, side, not label.startswith("target "))
            for label, side, value in plot.limits
        ],
        marks_s=debrief.moves_s,
        origin="start",
    )
