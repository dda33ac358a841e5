"""The instructor's screen: the hidden truth, and the means to change it."""

import asyncio
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple, cast

from textual.binding import Binding
from textual.containers import VerticalScroll
from textual.content import Content
from textual.widget import Widget

from console.records.drills import (
    FaultChoice,
    InstructorCommand,
    InstructorControl,
    InstructorView,
    TrueValue,
    on_the_clock,
)
from console.records.views import ActuatorBounds
from console.tui.drills.frame import DrillFrame
from console.tui.drills.mirror import shown
from console.tui.settings import Settings
from console.tui.text import ALARM, CAUTION, QUIET, STRONG, fitted, line, paragraph, plain, rule, spread
from console.tui.typed import typed_number
from console.tui.widgets.fields import Field
from console.tui.widgets.lines import Lines
from console.tui.widgets.rows import Rows
from profiles.errors import InputError
from profiles.stories import FAULT_FORM

LOOK_EVERY_S = 0.5
COLUMN = 39
LABELS = {
    "i": "inject",
    "c": "clear",
    "w": "watch",
    "n": "note",
    "space": "pause",
    "f": "speed",
    "s": "save",
    "b": "back",
}
SENT = {"c": "clear", "n": "comment", "space": "pause", "f": "speed", "s": "snapshot", "b": "back"}
QUESTIONS = {
    "c": "Number of the fault to clear:",
    "n": "A comment for the debrief. The trainee does not see it until then:",
    "f": "Plant seconds in a real second:",
    "b": "Number of the snapshot to go back to:",
}
PICK_A_FAULT = f"Type to narrow the list and choose with ↑ ↓, or type {FAULT_FORM}"


class InstructorPrompt(NamedTuple):
    """What an answer that is being typed is for."""

    label: str
    asks: str
    answer: Callable[[str], None]


class InstructorApp(DrillFrame[None]):
    AUTO_FOCUS = ""
    BINDINGS = [
        *(Binding(key, f"command('{key}')", priority=True) for key in LABELS),
        Binding("up", "choose(-1)", priority=True),
        Binding("down", "choose(1)", priority=True),
        Binding("escape", "cancel"),
    ]

    def __init__(self, settings: Settings, control: InstructorControl) -> None:
        super().__init__(settings)
        self._control = control
        self._truth: InstructorView | None = None
        self._asking: InstructorPrompt | None = None
        self._trouble = self._refusal = ""
        self._is_watching = False
        self._words, self._question, self._answer = Lines(), Lines(), Field(id="answer")
        self._scroll = VerticalScroll(self._words)
        self._choices = Rows[FaultChoice](
            lambda c: c.typed, _choice_row, empty="No fault matches.", holds_order=False
        )
        self._answer.styles.height = 1

    def body(self) -> Iterable[Widget]:
        return self._scroll, self._choices, self._question, self._answer

    def heading(self) -> Sequence[str]:
        if (truth := self._truth) is None:
            return ["instructor"]
        pace = f"speed ×{truth.speed:g}" if truth.speed else "paused"
        clock = f"{on_the_clock(truth.at_s)} of {on_the_clock(truth.lasts_s)}"
        return (
            "trainee's screen" if self._is_watching else "instructor",
            clock,
            pace,
            truth.trainee,
            truth.title,
        )

    def hints(self) -> Sequence[tuple[str, str]]:
        if self._asking:
            return ("enter", self._asking.label), ("escape", "cancel")
        return [*(LABELS | {"w": "truth"} if self._is_watching else LABELS).items(), ("q", "quit")]

    def on_mount(self) -> None:
        self._ask(None)
        self.run_worker(self._follow())

    def draw(self) -> None:
        super().draw()
        self._words.show(lambda width: list(self._lines(width)), grey=bool(self._trouble))
        self._question.show(self._question_lines)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return {"command": self._asking is None, "choose": self._choices.display}.get(action, True)

    def action_command(self, key: str) -> None:
        self._refusal = ""
        if key == "i":
            self._ask(InstructorPrompt("choose", PICK_A_FAULT, self._pick), picks=True)
            self.on_input_changed()
        elif key == "w":
            self._is_watching = not self._is_watching
            self._scroll.styles.scrollbar_size_vertical = 0 if self._is_watching else 1
            self.run_worker(self._look())
        elif asks := QUESTIONS.get(key):
            self._ask(InstructorPrompt(LABELS[key], asks, partial(self._send, SENT[key])))
        else:
            self._send(SENT[key], "")

    def action_choose(self, by: int) -> None:
        self._choices.action_step(by)

    def action_cancel(self) -> None:
        self._refusal = ""
        self._ask(None)

    def on_input_changed(self) -> None:
        if self._choices.display:
            self.run_worker(cast(Any, self._search), group="search", exclusive=True)

    async def on_input_submitted(self) -> None:
        if self._choices.display:
            await self._search()  # enter may have come before the last letter's answer
        if self._asking:
            self._asking.answer(self._answer.value.strip())

    def on_rows_opened(self) -> None:
        self._pick("")

    async def _search(self) -> None:
        with suppress(InputError):  # `_follow` says that the drill is over
            words = self._answer.value.partition("=")[0].partition("@")[0]
            found = (await self._control.send(InstructorCommand(do="search", what=words))).choices
            if [each.typed for each in found] != [each.typed for each in self._choices.items]:
                self._choices.restart(found)

    def _pick(self, typed: str) -> None:
        """A fault that is typed out in full goes in at once. A chosen one is asked for its value and time."""
        choice = next((each for each in self._choices.items if each.typed == typed), self._choices.selected)
        is_whole = choice is not None and choice.typed == typed and not choice.asks
        if choice is None or is_whole or "=" in typed or "@" in typed:
            self._send("inject", typed)
        elif choice.asks:
            self._ask(
                InstructorPrompt("next", f"{choice.words}. {choice.asks}:", partial(self._take_value, choice))
            )
        else:
            self._ask_when(choice, choice.typed)

    def _take_value(self, choice: FaultChoice, text: str) -> None:
        try:
            value = typed_number(text, ActuatorBounds(name="This fault", now=None))
        except InputError as error:
            self._refusal = str(error)
            self.draw()
        else:
            self._ask_when(choice, f"{choice.typed}={value!r}")

    def _ask_when(self, choice: FaultChoice, fault: str) -> None:
        asks = f"{choice.words}. In how long? Such as 2min, or nothing for now:"
        self._refusal = ""
        self._ask(
            InstructorPrompt(
                "inject", asks, lambda wait: self._send("inject", f"{fault}@{wait}" if wait else fault)
            )
        )

    def _ask(self, question: InstructorPrompt | None, *, picks: bool = False) -> None:
        self._asking, self._answer.value, self._answer.display = question, "", question is not None
        self._choices.display, self._scroll.display = picks, not picks
        self.screen.set_focus(self._answer if question else self._scroll)
        self.draw()

    def _send(self, do: str, what: str) -> None:
        async def send() -> None:
            try:
                await self._control.send(InstructorCommand.model_validate({"do": do, "what": what}))
            except InputError as error:
                self._refusal = str(error)
                self.draw()
            else:
                self._refusal = ""
                if what:
                    self._ask(None)
                await self._look()

        self.run_worker(send())

    async def _follow(self) -> None:
        while not self._trouble:
            await self._look()
            await asyncio.sleep(LOOK_EVERY_S)

    async def _look(self) -> None:
        try:
            self._truth = await self._control.send(
                InstructorCommand(do="watch" if self._is_watching else "look")
            )
        except InputError as error:
            self._trouble = str(error)
        self.draw()

    def _question_lines(self, width: int) -> list[Content]:
        texts = (
            plain(self._trouble or self._refusal, ALARM),
            plain(self._asking.asks if self._asking else ""),
        )
        return [row for text in texts if text for row in paragraph("", text, width, 3)]

    def _lines(self, width: int) -> Iterator[Content]:
        if (truth := self._truth) is None:
            return
        if self._is_watching:
            yield from map(shown, truth.screen)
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
        for comment in truth.comments[-2:]:
            yield fitted(line(plain(f"Comment {comment.when}: ", STRONG), comment.text), width)
        yield rule(plain("Latest facts", STRONG), width)
        yield from (fitted(summary, width) for summary in truth.latest)
        yield rule(line(plain("True", STRONG), plain(", and as shown; ! is abnormal", QUIET)), width)
        cells = [_cell(value) for value in sorted(truth.values, key=lambda value: not value.abnormal)]
        across = max(width // COLUMN, 1)
        yield from (line(*cells[first : first + across]) for first in range(0, len(cells), across))
        yield rule(plain("To sign in as supervisor", STRONG), width)
        yield from paragraph("", truth.supervisor_login, width)


def _choice_row(choice: FaultChoice, width: int) -> Content:
    return spread(plain(choice.words), plain(f"{choice.typed:.30}", QUIET), width)


def _cell(value: TrueValue) -> Content:
    name = plain(f"{'!' if value.abnormal else ' '}{value.name}", CAUTION if value.abnormal else "")
    return fitted(
        line(fitted(name, 15), " ", fitted(value.true, 14), " ", plain(value.shown.partition(" ")[0], QUIET)),
        COLUMN,
    )
