"""A person's own proposal: first the action, then its values and grounds."""

import uuid
from collections.abc import Iterable, Sequence
from functools import partial

from textual.binding import Binding
from textual.content import Content
from textual.widget import Widget
from textual.widgets import Input

from console.records.views import ActuatorBounds, Capabilities, Capability, Overview, UnavailableAction
from console.tui.dialogs.form import Form
from console.tui.dialogs.what_if import WhatIf
from console.tui.links import StationLink
from console.tui.polling import Question
from console.tui.session import ConsoleSession
from console.tui.text import CAUTION, QUIET, STRONG, figure, joined, plain
from console.tui.typed import nudged, typed_number
from console.tui.widgets.fields import Choice, Field, labelled
from console.tui.widgets.rows import Rows
from console.tui.wording.verdicts import setting
from profiles.errors import InputError
from profiles.schema.fields import Setting


def new_id() -> str:
    return f"console-{uuid.uuid4().hex[:12]}"


def grounds(action: Capability, overview: Overview | None) -> list[tuple[str, dict[str, str]]]:
    """The reasons that the action can be proposed for. Those that the plant supports now come first."""
    hazards = {hazard.name: hazard for hazard in (*overview.foreseen, *overview.hazards)} if overview else {}
    options: list[tuple[int, str, dict[str, str]]] = []
    for name, causes in action.responds_to.items():
        for cause in causes:
            supported = hazards[name].causes.get(cause, False) if name in hazards else False
            order, word = {True: (0, ""), None: (1, " (unknown now)"), False: (3, " (not shown now)")}[
                supported
            ]
            options.append((order, f"{name}, from {cause}{word}", {"hazard": name, "cause": cause}))
    options += [(4 if hazards else 2, f"to hold {target}", {"objective": target}) for target in action.serves]
    options += [
        (3 if name in hazards else 1, f"to undo the response to {name}", {"restore": name})
        for name in action.restores
    ]
    return [(label, fields) for _, label, fields in sorted(options, key=lambda option: option[0])]


def _action_row(action: Capability, width: int) -> Content:
    blocked = (
        plain(f"blocked: {action.code.words}", CAUTION) if isinstance(action, UnavailableAction) else None
    )
    marks = [
        "procedure" if action.kind == "procedure" else None,
        "safe state only" if action.only_safe_state else None,
        "needs approval" if action.needs_approval else None,
    ]
    return joined([plain(action.name, STRONG), blocked, *marks, plain(action.description, QUIET)])


class ChooseAction(Form[Capability]):
    def __init__(self, session: ConsoleSession, link: StationLink, capabilities: Capabilities) -> None:
        super().__init__(session, link, "Propose a move")
        self._rows = Rows[Capability](lambda action: (action.kind, action.name), _action_row, id="actions")
        self._rows.show([*capabilities.actions, *capabilities.unavailable])

    def fields(self) -> Iterable[Widget]:
        yield self._rows

    def hints(self) -> list[tuple[str, str]]:
        return [("down", "choose an action"), ("enter", "go on"), ("escape", "cancel")]

    def on_mount(self) -> None:
        self.set_focus(self._rows)

    def on_rows_opened(self) -> None:
        self.dismiss(self._rows.selected)

    async def action_enter(self) -> None:
        self.dismiss(self._rows.selected)


class Propose(Form[int]):
    """The verdict, the safe range and the forecast follow the values as they are typed."""

    BINDINGS = [
        Binding("pageup", "nudge(1)", priority=True),
        Binding("pagedown", "nudge(-1)", priority=True),
        Binding("shift+up", "nudge(0.1)", priority=True),
        Binding("shift+down", "nudge(-0.1)", priority=True),
    ]
    submits = "propose"

    def __init__(self, session: ConsoleSession, link: StationLink, action: Capability) -> None:
        super().__init__(session, link, f"Propose {action.name}")
        self._action = action
        self._why = Choice(grounds(action, link.overview) or [("no hazard or target lists it", {})], id="why")
        actuators = action.actuators if action.kind == "action" else ()
        self._settings = {bounds: _value_field(bounds, f"value-{n}") for n, bounds in enumerate(actuators)}
        self._numbers = {
            field: bounds for bounds, field in self._settings.items() if isinstance(field, Field)
        }
        self._what_if = WhatIf(link, action)
        self._last: tuple[Question, str] = ({}, "")

    def fields(self) -> Iterable[Widget]:
        yield labelled("For", self._why)
        yield from (labelled(bounds.name, field) for bounds, field in self._settings.items())
        yield labelled("Reason", Field(hint="why this move", id="reason"))

    def first_field(self) -> str:
        return "value-0" if self._settings else "why"

    def hints(self) -> list[tuple[str, str]]:
        onward, cancel = super().hints()
        return [onward, *[("pageup", "raise"), ("pagedown", "lower")] * bool(self._numbers), cancel]

    def about(self, width: int) -> Sequence[Content]:
        return self._what_if.lines(width, self.room(width))

    def on_mount(self) -> None:
        self._what_if.start(self, self.draw)
        self._ask()

    def on_input_changed(self, event: Input.Changed) -> None:
        if event.input in self._numbers:
            self._ask()

    def on_choice_changed(self) -> None:
        self._ask()

    def on_mouse_scroll_up(self) -> None:
        self.call_later(self.action_nudge, 1)

    def on_mouse_scroll_down(self) -> None:
        self.call_later(self.action_nudge, -1)

    async def action_nudge(self, steps: float) -> None:
        """The number that has the keys, or else the first."""
        field = next(
            (each for each in self._numbers if each is self.focused), next(iter(self._numbers), None)
        )
        if field is not None:
            await field.caught_up()
            field.value = nudged(field.value, self._numbers[field], steps)
            field.action_end()

    def _ask(self) -> None:
        try:
            self._what_if.ask(self._why.value, self._values())
        except InputError as error:
            self._what_if.ask(self._why.value, {}, str(error))

    def _values(self) -> dict[str, Setting]:
        """An actuator whose field is empty is left where it is."""
        return {
            bounds.name: field.value if isinstance(field, Choice) else typed_number(field.value, bounds)
            for bounds, field in self._settings.items()
            if isinstance(field, Choice) or field.value.strip()
        }

    async def submit(self) -> int:
        for field, bounds in self._numbers.items():
            if field.value.strip():
                self.parsed(field.id or "", partial(typed_number, bounds=bounds))
        if self._settings and not self._values():
            self.needed("value-0", f"a value for {self._action.actuators[0].name}")
        record = self._what_if.record(self._why.value, self._values())
        if flaw := await self._what_if.flaw_in(record):
            at_fault = (field for bounds, field in self._settings.items() if bounds.name in flaw.message)
            self.set_focus(next(at_fault, self._why))
            raise InputError(flaw.message)
        record |= {"reason": self.needed("reason", "a reason")}
        # Sent again after a lost reply, the same content keeps its id, and so makes one proposal.
        if record != self._last[0]:
            self._last = record, new_id()
        return await self.link.client.propose({"id": self._last[1], **record})


def _value_field(bounds: ActuatorBounds, name: str) -> Field | Choice[Setting]:
    now = "unknown" if bounds.now is None else setting(bounds.now, bounds.unit)
    if bounds.choices:
        options = [(f"{setting(choice)} (now {now})", choice) for choice in bounds.choices]
        moves = [index for index, choice in enumerate(bounds.choices) if choice != bounds.now]
        return Choice(options, moves[0] if moves else 0, id=name)
    known = bounds.min is not None and bounds.max is not None
    allowed = (
        f"; {figure(bounds.min or 0)} to {figure(bounds.max or 0, bounds.unit)} is allowed" if known else ""
    )
    normal = (
        "" if bounds.normal in (None, bounds.now) else f", normal {setting(bounds.normal or 0, bounds.unit)}"
    )
    return Field(hint=f"now {now}{normal}{allowed}", id=name)
