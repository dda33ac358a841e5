"""The base of every form."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical, VerticalScroll
from textual.content import Content
from textual.geometry import Region
from textual.screen import ModalScreen
from textual.strip import Strip
from textual.widget import Widget

from console.tui.links import StationLink, StationProposal
from console.tui.session import ConsoleSession
from console.tui.text import ALARM, STRONG, joined, paragraph, plain
from console.tui.widgets.fields import Choice, Field
from console.tui.widgets.lines import Lines
from console.tui.wording.bars import click_action, key_hints
from profiles.errors import InputError

Result = TypeVar("Result")
Value = TypeVar("Value")
_FRAME_LINES = 3  # the border, and the line of keys


class Form(ModalScreen[Result | None]):
    """It closes with what `submit` returns. If that raises an `InputError`, it stays open and says why."""

    AUTO_FOCUS = ""
    BINDINGS = [
        Binding("escape", "cancel", priority=True),
        Binding("enter", "enter", priority=True),
        Binding("tab", "move(1)", priority=True),
        Binding("shift+tab", "move(-1)", priority=True),
        Binding("down", "arrow(1)", priority=True),
        Binding("up", "arrow(-1)", priority=True),
    ]
    submits = "send"

    def __init__(self, session: ConsoleSession, link: StationLink, heading: str) -> None:
        super().__init__()
        self.session, self.link, self._heading = session, link, heading
        self._problem, self.busy = "", False
        self._about, self._foot = Lines(), Lines()

    def fields(self) -> Iterable[Widget]:
        return ()

    def first_field(self) -> str:
        return self._inputs()[0].id or ""

    def about(self, width: int) -> Sequence[Content]:
        return ()

    async def submit(self) -> Result:
        raise NotImplementedError

    def showing(self) -> Sequence[StationProposal]:
        return ()

    def hints(self) -> list[tuple[str, str]]:
        onward = self.focused in self._inputs()[:-1]
        return [("enter", f"next, then {self.submits}" if onward else self.submits), ("escape", "cancel")]

    def compose(self) -> ComposeResult:
        with Vertical(id="form") as form:
            overview = self.link.overview
            simulated = "SIMULATED plant" if overview and overview.synthetic else None
            drill = "DRILL" if overview and overview.drill else None
            form.border_title = joined(
                [plain(self._heading, STRONG), overview.plant if overview else None, simulated, drill]
            )
            yield self._about
            yield VerticalScroll(*self.fields(), id="fields", can_focus=False)
            yield self._foot

    def on_mount(self) -> None:
        if self._inputs():
            self.set_focus(self.query_one(f"#{self.first_field()}"), scroll_visible=False)
        self.draw()

    def on_screen_resume(self, event: events.ScreenResume) -> None:
        event.refresh_styles = False  # they were applied when it was mounted

    async def on_click(self, event: events.Click) -> None:
        """A click on the page behind must not type its key into a field. It can acknowledge the bell."""
        if event.widget is self:
            event.prevent_default()
            if event.style.meta.get("@click") == click_action(self.session.keys.keys["acknowledge"]):
                await self.app.run_action("acknowledge")

    def on_resize(self) -> None:
        self.draw()

    def on_field_overfilled(self, event: Field.Overfilled) -> None:
        self._problem = event.problem
        self.draw()

    def on_descendant_focus(self) -> None:
        self._foot.show(self._foot_lines)

    def render_lines(self, crop: Region) -> list[Strip]:
        """The page behind, as it is. Textual would render and tint it anew on each repaint."""
        stack = self.app.screen_stack
        if self.styles.background.is_transparent and self in stack:
            behind = stack[stack.index(self) - 1]._compositor
            # While the terminal is resized, the two are laid out one after the other.
            if behind.size.region.contains_region(crop):
                strips = behind.render_strips()[slice(*crop.line_span)]
                return [strip.crop(*crop.column_span) for strip in strips]
        return super().render_lines(crop)

    def draw(self) -> None:
        self._about.show(self.about, grey=self.link.overview is not None and self.link.lost)
        self._foot.show(self._foot_lines)

    def room(self, width: int) -> int:
        """How many lines `about` may take and still leave the plant's status in sight above the form."""
        stack = self.app.screen_stack
        behind = stack[stack.index(self) - 1].query("#head").results(Lines) if self in stack else ()
        # The form may cover the head's last line, the tabs, but not the title bar above it.
        above = sum(len(head.lines) for head in behind)
        fields = min(len(self._inputs()), self.app.size.height * 2 // 5)
        return self.app.size.height - above - fields - len(self._problem_lines(width)) - _FRAME_LINES

    def text(self, name: str) -> str:
        return self.query_one(f"#{name}", Field).value

    def needed(self, name: str, what: str) -> str:
        if not self.text(name).strip():
            self.set_focus(self.query_one(f"#{name}"))
            raise InputError(f"Give {what}.")
        return self.text(name).strip()

    def parsed(self, name: str, parse: Callable[[str], Value]) -> Value:
        """A field's text as a value. If it cannot be read, the keys go back to that field."""
        try:
            return parse(self.text(name))
        except InputError:
            self.set_focus(self.query_one(f"#{name}"))
            raise

    def ask_again(self, name: str) -> None:
        field = self.query_one(f"#{name}", Field)
        field.clear()
        self.set_focus(field)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "arrow" or bool(self._inputs())

    def action_cancel(self) -> None:
        # What is on its way cannot be called back, so the form stays to give its outcome.
        if not self.busy:
            self.dismiss(None)

    async def action_move(self, by: int) -> None:
        await self._caught_up()
        if (fields := self._inputs()) and self.focused in fields:
            self.set_focus(fields[(fields.index(self.focused) + by) % len(fields)])

    async def action_arrow(self, by: int) -> None:
        await self.action_move(by)

    async def action_enter(self) -> None:
        fields = self._inputs()
        if self.focused in fields[:-1]:
            await self.action_move(1)
        else:
            await self._caught_up()
            self.send()

    def send(self) -> None:
        if not self.busy:
            self.busy, self._problem = True, ""
            self.draw()
            self.run_worker(self._send())

    async def _send(self) -> None:
        try:
            result = await self.submit()
        except InputError as error:
            self.busy, self._problem = False, str(error)
            self.draw()
        else:
            self.dismiss(result)

    async def _caught_up(self) -> None:
        if isinstance(self.focused, Field):
            await self.focused.caught_up()

    def _inputs(self) -> list[Widget]:
        return [widget for widget in self.walk_children(Widget) if isinstance(widget, Field | Choice)]

    def _problem_lines(self, width: int) -> list[Content]:
        return paragraph(plain("Not done: ", ALARM), self._problem, width, 3) if self._problem else []

    def _foot_lines(self, width: int) -> list[Content]:
        keys = plain("Waiting for the station…") if self.busy else key_hints(self.hints(), width)
        return [*self._problem_lines(width), keys]
