"""The instructor's screen: the hidden truth, and the means to change it."""

import asyncio
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from textual.binding import Binding
from textual.containers import VerticalScroll
from textual.content import Content
from textual.widget import Widget

from console.records.drills import (
    InstructorCommand,
    InstructorControl,
    InstructorView,
    TrueValue,
    on_the_clock,
)
from console.tui.drills.frame import DrillFrame
from console.tui.settings import Settings
from console.tui.text import ALARM, CAUTION, QUIET, STRONG, fitted, line, paragraph, plain, rule
from console.tui.widgets.fields import Field
from console.tui.widgets.lines import Lines
from profiles.errors import InputError
from profiles.stories import FAULT_FORM

LOOK_EVERY_S = 0.5
COLUMN = 39


class InstructorKey(NamedTuple):
    do: Literal["inject", "clear", "pause", "speed", "snapshot", "back"]
    label: str
    asks: str = ""


COMMANDS = {
    "i": InstructorKey(
        "inject", "inject", f"Fault, as {FAULT_FORM}. Kinds include stale, freeze, shift, stuck, change"
    ),
    "c": InstructorKey("clear", "clear", "Number of the fault to clear"),
    "space": InstructorKey("pause", "pause"),
    "f": InstructorKey("speed", "speed", "Plant seconds in a real second"),
    "s": InstructorKey("snapshot", "snapshot"),
    "b": InstructorKey("back", "go back", "Number of the snapshot to go back to"),
}


class InstructorApp(DrillFrame[None]):
    AUTO_FOCUS = ""
    BINDINGS = [
        *(Binding(key, f"command('{key}')", priority=True) for key in COMMANDS),
        Binding("escape", "cancel"),
    ]

    def __init__(self, settings: Settings, control: InstructorControl) -> None:
        super().__init__(settings)
        self._control = control
        self._truth: InstructorView | None = None
        self._asking: InstructorKey | None = None
        self._trouble = self._refusal = ""
        self._words, self._question, self._answer = Lines(), Lines(), Field(id="answer")
        self._scroll = VerticalScroll(self._words)
        self._answer.styles.height = 1

    def body(self) -> Iterable[Widget]:
        return self._scroll, self._question, self._answer

    def heading(self) -> Sequence[str]:
        if (truth := self._truth) is None:
            return ["instructor"]
        pace = f"speed ×{truth.speed:g}" if truth.speed else "paused"
        clock = f"{on_the_clock(truth.at_s)} of {on_the_clock(truth.lasts_s)}"
        return "instructor", clock, pace, truth.trainee, truth.title

    def hints(self) -> Sequence[tuple[str, str]]:
        if self._asking:
            return ("enter", self._asking.label), ("escape", "cancel")
        return [*((key, command.label) for key, command in COMMANDS.items()), ("q", "quit")]

    def on_mount(self) -> None:
        self._ask(None)
        self.run_worker(self._follow())

    def draw(self) -> None:
        super().draw()
        self._words.show(lambda width: list(self._lines(width)), grey=bool(self._trouble))
        self._question.show(self._question_lines)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "command" or self._asking is None

    def action_command(self, key: str) -> None:
        command, self._refusal = COMMANDS[key], ""
        if command.asks:
            self._ask(command)
        else:
            self.run_worker(self._send(InstructorCommand(do=command.do)))

    def action_cancel(self) -> None:
        self._refusal = ""
        self._ask(None)

    def on_input_submitted(self) -> None:
        if self._asking:
            self.run_worker(self._send(InstructorCommand(do=self._asking.do, what=self._answer.value)))

    def _ask(self, command: InstructorKey | None) -> None:
        self._asking, self._answer.value, self._answer.display = command, "", command is not None
        self.screen.set_focus(self._answer if command else self._scroll)
        self.draw()

    async def _send(self, command: InstructorCommand) -> None:
        try:
            self._truth, self._refusal = await self._control.send(command), ""
        except InputError as error:
            self._refusal = str(error)
            self.draw()
        else:
            self._ask(None)

    async def _follow(self) -> None:
        while not self._trouble:
            try:
                self._truth = await self._control.send(InstructorCommand(do="look"))
            except InputError as error:
                self._trouble = str(error)
            self.draw()
            await asyncio.sleep(LOOK_EVERY_S)

    def _question_lines(self, width: int) -> list[Content]:
        texts = (
            plain(self._trouble or self._refusal, ALARM),
            plain(self._asking.asks if self._asking else ""),
        )
        return [row for text in texts if text for row in paragraph("", text, width, 3)]

    def _lines(self, width: int) -> Iterator[Content]:
        if (truth := self._truth) is None:
            return
        yield rule(plain("Faults", STRONG), width)
        for number, fault in enumerate(truth.faults, 1):
            yield from paragraph(f"{number:>2} ", fault, width)
        for fault in truth.coming:
            yield from paragraph("   ", fault, width)
        if truth.tripped:
            yield plain(f"   Tripped: {', '.join(truth.tripped)}", ALARM)
        if truth.snapshots_s:
            saved = ", ".join(f"{n} at {on_the_clock(at_s)}" for n, at_s in enumerate(truth.snapshots_s, 1))
            yield from paragraph(plain("Snapshots ", STRONG), saved, width)
        yield rule(plain("Latest facts", STRONG), width)
        yield from (fitted(summary, width) for summary in truth.latest)
        yield rule(line(plain("True", STRONG), plain(", and as shown; ! is abnormal", QUIET)), width)
        cells = [_cell(value) for value in sorted(truth.values, key=lambda value: not value.abnormal)]
        across = max(width // COLUMN, 1)
        yield from (line(*cells[first : first + across]) for first in range(0, len(cells), across))
        yield rule(plain("To sign in as supervisor", STRONG), width)
        yield from paragraph("", truth.supervisor_login, width)


def _cell(value: TrueValue) -> Content:
    name = plain(f"{'!' if value.abnormal else ' '}{value.name}", CAUTION if value.abnormal else "")
    return fitted(
        line(fitted(name, 15), " ", fitted(value.true, 14), " ", plain(value.shown.partition(" ")[0], QUIET)),
        COLUMN,
    )
