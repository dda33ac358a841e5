"""The control system's panel with its trip buttons, and the call to the technician."""

from collections.abc import Iterable, Sequence

from textual.content import Content
from textual.widget import Widget

from console.records.drills import ControlPanel, PanelActuator
from console.records.views import ActuatorBounds, InstrumentView
from console.tui.dialogs.form import Form
from console.tui.session import ConsoleSession
from console.tui.text import BLANK, CAUTION, QUIET, STRONG, line, paragraph, plain
from console.tui.typed import typed_number
from console.tui.widgets.fields import Choice, Field, labelled
from console.tui.wording.verdicts import setting
from profiles.errors import InputError, nearest
from profiles.schema.fields import Setting

ACTUATORS_IN_VIEW = 6


class PanelForm(Form[int]):
    submits = "move it"

    def __init__(self, session: ConsoleSession, panel: ControlPanel, first: str | None) -> None:
        super().__init__(session, session.link, "Control system")
        self._panel = panel
        names = [actuator.name for actuator in panel.actuators()]
        start = names.index(first) if first in names else 0
        self._actuator = Choice([(name, n) for n, name in enumerate(names)], start, id="actuator")

    def about(self, width: int) -> Sequence[Content]:
        actuators, chosen = self._panel.actuators(), self._actuator.value
        top = max(min(chosen - ACTUATORS_IN_VIEW // 2, len(actuators) - ACTUATORS_IN_VIEW), 0)
        room = max(len(actuator.name) for actuator in actuators)
        rows = [_actuator_line(actuator, room, n == chosen) for n, actuator in enumerate(actuators)][
            top : top + ACTUATORS_IN_VIEW
        ]
        warning = (
            f"No gate checks a move made here. {actuators[chosen].name} takes {actuators[chosen].allowed}."
        )
        return [*rows, *paragraph("", plain(warning, CAUTION), width)]

    def fields(self) -> Iterable[Widget]:
        yield labelled("Actuator", self._actuator)
        yield labelled("New value", Field(id="value"))
        yield labelled("Reason", Field(hint="why by hand", id="reason"))

    def on_choice_changed(self) -> None:
        self.draw()

    async def submit(self) -> int:
        actuator = self._panel.actuators()[self._actuator.value]
        value = _typed(self.needed("value", "a value"), actuator)
        return await self._panel.set_by_hand(actuator.name, value, self.needed("reason", "a reason"))


class PressTrip(Form[int]):
    submits = "trip the plant"

    def __init__(self, session: ConsoleSession, panel: ControlPanel) -> None:
        super().__init__(session, session.link, "Trip panel")
        self._panel = panel
        self._button = Choice([(button.name, button) for button in panel.trip_buttons()], id="trip")

    def about(self, width: int) -> Sequence[Content]:
        button = self._button.value
        then = (
            "It holds until it is reset." if button.can_be_reset else "It cannot be reset, so the drill ends."
        )
        return [
            *paragraph(
                "", line(button.description, " " * bool(button.description), plain(then, CAUTION)), width
            ),
            BLANK,
        ]

    def fields(self) -> Iterable[Widget]:
        yield labelled("Trip", self._button)
        yield labelled("Reason", Field(hint="why nothing less will do", id="reason"))

    def first_field(self) -> str:
        return "trip" if len(self._panel.trip_buttons()) > 1 else "reason"

    def on_choice_changed(self) -> None:
        self.draw()

    async def submit(self) -> int:
        return await self._panel.press_trip(self._button.value.name, self.needed("reason", "a reason"))


class CallTechnician(Form[int]):
    submits = "call"

    def __init__(self, session: ConsoleSession, panel: ControlPanel, tags: Sequence[InstrumentView]) -> None:
        super().__init__(session, session.link, "Call the technician")
        self._panel = panel
        options = [(_tag_label(tag), tag.name) for tag in sorted(tags, key=lambda tag: tag.problem is None)]
        self._tag = Choice(options, id="tag")

    def about(self, width: int) -> Sequence[Content]:
        words = "Choose with ← and →. The technician takes one job at a time, and tells you what was found."
        return [*paragraph("", words, width), BLANK]

    def fields(self) -> Iterable[Widget]:
        yield labelled("To", self._tag)
        yield labelled("Reason", Field(hint="what you saw", id="reason"))

    async def submit(self) -> int:
        return await self._panel.call_technician(self._tag.value, self.needed("reason", "a reason"))


def _tag_label(tag: InstrumentView) -> str:
    return f"{tag.name} {tag.description:.28}" + (f" ({tag.problem.words})" if tag.problem else "")


def _actuator_line(actuator: PanelActuator, room: int, is_chosen: bool) -> Content:
    name = plain(f"{'▶' if is_chosen else ' '} {actuator.name:<{room}}  ", STRONG if is_chosen else "")
    position = f", position {actuator.position}" if actuator.position else ""
    return line(name, plain(f"{actuator.description:<30.29}", QUIET), actuator.shown, position)


def _typed(text: str, actuator: PanelActuator) -> Setting:
    if not actuator.choices:
        return typed_number(
            text, ActuatorBounds(name=actuator.name, unit=actuator.unit, now=actuator.setting)
        )
    choices = {setting(choice).casefold(): choice for choice in actuator.choices}
    if text.casefold() not in choices:
        raise InputError(f"{actuator.name} does not take {text!r:.30}.{nearest(text, choices)}")
    return choices[text.casefold()]
