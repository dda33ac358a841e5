"""The control system's panel, and the call to the technician."""

from collections.abc import Iterable, Sequence

from textual.content import Content
from textual.widget import Widget

from console.records.drills import Dial, Floor
from console.records.views import ActuatorBounds, InstrumentView
from console.tui.desk import Desk
from console.tui.dialogs.form import Form
from console.tui.dialogs.propose import typed_number
from console.tui.text import BLANK, CAUTION, QUIET, STRONG, line, paragraph, plain
from console.tui.widgets.fields import Choice, Field, labelled
from console.tui.wording.ladder import setting
from profiles.errors import InputError, nearest
from profiles.schema.fields import Setting

DIALS_IN_VIEW = 6


class Panel(Form[int]):
    submits = "move it"

    def __init__(self, desk: Desk, floor: Floor, first: str | None) -> None:
        super().__init__(desk, desk.link, "Control system")
        self._floor = floor
        names = [dial.name for dial in floor.dials()]
        start = names.index(first) if first in names else 0
        self._actuator = Choice([(name, n) for n, name in enumerate(names)], start, id="actuator")

    def about(self, width: int) -> Sequence[Content]:
        dials, chosen = self._floor.dials(), self._actuator.value
        top = max(min(chosen - DIALS_IN_VIEW // 2, len(dials) - DIALS_IN_VIEW), 0)
        room = max(len(dial.name) for dial in dials)
        rows = [_dial_line(dial, room, n == chosen) for n, dial in enumerate(dials)][
            top : top + DIALS_IN_VIEW
        ]
        warning = f"No gate checks a move made here. {dials[chosen].name} takes {dials[chosen].allowed}."
        return [*rows, *paragraph("", plain(warning, CAUTION), width)]

    def fields(self) -> Iterable[Widget]:
        yield labelled("Actuator", self._actuator)
        yield labelled("New value", Field(id="value"))
        yield labelled("Reason", Field(hint="why by hand", id="reason"))

    def on_choice_changed(self) -> None:
        self.draw()

    async def submit(self) -> int:
        dial = self._floor.dials()[self._actuator.value]
        value = _typed(self.needed("value", "a value"), dial)
        return await self._floor.set_by_hand(dial.name, value, self.needed("reason", "a reason"))


class CallTechnician(Form[int]):
    submits = "call"

    def __init__(self, desk: Desk, floor: Floor, tags: Sequence[InstrumentView]) -> None:
        super().__init__(desk, desk.link, "Call the technician")
        self._floor = floor
        options = [(_tag_label(tag), tag.name) for tag in sorted(tags, key=lambda tag: tag.problem is None)]
        self._tag = Choice(options, id="tag")

    def about(self, width: int) -> Sequence[Content]:
        words = "Choose with ← and →. The technician takes one job at a time, and tells you what was found."
        return [*paragraph("", words, width), BLANK]

    def fields(self) -> Iterable[Widget]:
        yield labelled("To", self._tag)
        yield labelled("Reason", Field(hint="what you saw", id="reason"))

    async def submit(self) -> int:
        return await self._floor.call_technician(self._tag.value, self.needed("reason", "a reason"))


def _tag_label(tag: InstrumentView) -> str:
    return f"{tag.name} {tag.description:.28}" + (f" ({tag.problem.words})" if tag.problem else "")


def _dial_line(dial: Dial, room: int, is_chosen: bool) -> Content:
    name = plain(f"{'▶' if is_chosen else ' '} {dial.name:<{room}}  ", STRONG if is_chosen else "")
    position = f", position {dial.position}" if dial.position else ""
    return line(name, plain(f"{dial.description:<30.29}", QUIET), dial.shown, position)


def _typed(text: str, dial: Dial) -> Setting:
    if not dial.choices:
        return typed_number(text, ActuatorBounds(name=dial.name, unit=dial.unit, now=dial.setting))
    choices = {setting(choice).casefold(): choice for choice in dial.choices}
    if text.casefold() not in choices:
        raise InputError(f"{dial.name} does not take {text!r:.30}.{nearest(text, choices)}")
    return choices[text.casefold()]
