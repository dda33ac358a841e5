"""A person's own proposal: first the action, then its values and grounds."""

import uuid
from collections.abc import Iterable, Sequence

from textual.content import Content
from textual.widget import Widget

from console.records.views import ActuatorBounds, Capabilities, Capability, Overview, Unavailable
from console.tui.desk import Desk
from console.tui.dialogs.form import Form
from console.tui.links import Link
from console.tui.text import BLANK, CAUTION, QUIET, STRONG, figure, joined, paragraph, plain
from console.tui.typed import typed_number as typed_number
from console.tui.widgets.fields import Choice, Field, labelled
from console.tui.widgets.rows import Rows
from console.tui.wording.ladder import setting, settings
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
    blocked = plain(f"blocked: {action.code.words}", CAUTION) if isinstance(action, Unavailable) else None
    marks = [
        "procedure" if action.kind == "procedure" else None,
        "safe state only" if action.only_safe_state else None,
        "needs approval" if action.needs_approval else None,
    ]
    return joined([plain(action.name, STRONG), blocked, *marks, plain(action.description, QUIET)])


class ChooseAction(Form[Capability]):
    def __init__(self, desk: Desk, link: Link, capabilities: Capabilities) -> None:
        super().__init__(desk, link, "Propose a move")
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
    submits = "propose"

    def __init__(self, desk: Desk, link: Link, action: Capability) -> None:
        super().__init__(desk, link, f"Propose {action.name}")
        self._action = action
        self._why = Choice(grounds(action, link.overview) or [("no hazard or target lists it", {})], id="why")
        self._actuators = action.actuators if action.kind == "action" else ()
        self._last: tuple[dict[str, object], str] = ({}, "")

    def about(self, width: int) -> Sequence[Content]:
        action = self._action
        lines = paragraph("", action.description, width, 2) if action.description else []
        if isinstance(action, Unavailable):
            lines += paragraph(plain("Blocked for now ", CAUTION), action.message, width, 2)
        if action.safe_state:
            lead = plain(
                "Only its safe state can pass now: " if action.only_safe_state else "Its safe state: ", QUIET
            )
            lines += paragraph(
                lead, settings(action.safe_state, {b.name: b.unit for b in action.actuators}), width, 2
            )
        return [
            *lines,
            plain("The gate judges it first. Nothing is written until it is executed.", QUIET),
            BLANK,
        ]

    def fields(self) -> Iterable[Widget]:
        yield labelled("For", self._why)
        for number, bounds in enumerate(self._actuators):
            yield labelled(bounds.name, _value_field(bounds, f"value-{number}"))
        yield labelled("Reason", Field(hint="why this move", id="reason"))

    def first_field(self) -> str:
        return "value-0" if self._actuators else "why"

    async def submit(self) -> int:
        action = self._action
        record: dict[str, object] = {"decision": "run_procedure", "procedure": action.name}
        if action.kind == "action":
            record = {"decision": "act", "action": action.name, "set": self._values()}
        record |= {
            **self._why.value,
            "evidence": action.evidence,
            "reason": self.needed("reason", "a reason"),
        }
        # Sent again after a lost reply, the same content keeps its id, and so makes one proposal.
        if record != self._last[0]:
            self._last = record, new_id()
        return await self.link.client.propose({"id": self._last[1], **record})

    def _values(self) -> dict[str, Setting]:
        values = {}
        for number, bounds in enumerate(self._actuators):
            field = self.query_one(f"#value-{number}")
            if isinstance(field, Choice):
                values[bounds.name] = field.value
            elif isinstance(field, Field) and field.value.strip():
                try:
                    values[bounds.name] = typed_number(field.value, bounds)
                except InputError:
                    self.set_focus(field)
                    raise
        if not values:
            self.needed("value-0", f"a value for {self._actuators[0].name}")
        return values


def _value_field(bounds: ActuatorBounds, name: str) -> Widget:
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
