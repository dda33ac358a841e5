"""Forms for a step on one proposal. Each is bound to the proposal that was on screen when it opened."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import NamedTuple

from textual import events
from textual.binding import Binding
from textual.content import Content
from textual.widget import Widget

from console.client.client import StationError
from console.records.views import ActuatorBounds, ProposalView, Verb
from console.tui.dialogs.form import Form
from console.tui.keys import bind
from console.tui.links import StationProposal, leave
from console.tui.proposal_detail import ProposalDetail
from console.tui.session import ConsoleSession
from console.tui.text import ALARM, QUIET, Block, most_needed, paragraph, plain
from console.tui.typed import seconds_to_clock_time, typed_number
from console.tui.widgets.fields import Choice, Field, labelled
from console.tui.widgets.lines import Pager
from console.tui.wording import detail
from profiles.errors import InputError

LEAST_ROOM = 3


class Words(NamedTuple):
    heading: str
    label: str
    hint: str
    done: str


WORDS: dict[Verb, Words] = {
    "escalate": Words("Escalate to a supervisor", "Reason", "what you need, and why", "Escalated"),
    "approve": Words("Approve and sign", "Reason", "why it should be made", "Approved"),
    "refuse": Words("Refuse", "Reason", "why it should not be made", "Refused"),
    "instruct": Words("Reply to the operator", "Instruction", "what the operator should do", "Replied to"),
    "decline": Words("Decline", "Reason", "why not; the next shift reads this", "Declined"),
    "withdraw": Words("Withdraw", "Reason", "why you take it back", "Withdrew"),
    "execute": Words("Execute: write to the plant", "", "", "Commanded"),
    "answer": Words("Answer", "Answer", "the advisor reads this", "Answered"),
    "settle": Words("Settle an unknown write", "Reason", "what you checked", "Settled"),
    "clear": Words("Clear a failed move", "Reason", "what was mended", "Cleared"),
}
UNDO_WAIVED = Words("Leave the move in place", "Reason", "why it need not be undone", "Left in place")


class StepForm(Form[int]):
    """Asks for a reason. It closes with the number of the fact that it made."""

    BINDINGS = [
        Binding("pagedown", "turn_page(1)", priority=True),
        Binding("pageup", "turn_page(-1)", priority=True),
    ]

    def __init__(self, session: ConsoleSession, details: ProposalDetail, verb: Verb) -> None:
        self.words = UNDO_WAIVED if verb == "clear" and details.entry.view.undo_due else WORDS[verb]
        super().__init__(session, details.entry.link, self.words.heading)
        self.details, self.verb, self.submits = details, verb, verb
        self.shown: ProposalView = details.entry.view
        self._pager = Pager()

    def showing(self) -> Sequence[StationProposal]:
        return [self.details.entry]

    def about(self, width: int) -> Sequence[Content]:
        """Nobody's words are cut. What does not fit is shown a page at a time."""
        heading = detail.heading(self.details.entry.view, width, 6)
        objection = paragraph("", plain(words, ALARM), width, 2) if (words := self.objection()) else []
        room = max(self.room(width) - len(heading) - len(objection), LEAST_ROOM)
        found = list(detail.blocks(self.details, width, brief=True, with_reasons=False))
        reasons = detail.reasons(self.details, width)
        if self.verb == "decline" and self.shown.record.get("objective"):
            key = self.session.keys["target"]
            hint = f"If the target itself should differ for now, press esc and then {key}."
            found.append(Block(2, paragraph("", plain(hint, QUIET), width)))
        essential = sum(len(block.lines) for block in found if block.priority <= 1)
        lines = [*most_needed(found, max(room - len(reasons) - 1, essential)), *reasons]
        return [*heading, *self._pager.page(lines, room), *objection]

    def hints(self) -> list[tuple[str, str]]:
        return [("pagedown", "read on"), ("escape", "cancel")] if self.is_unread else super().hints()

    @property
    def is_unread(self) -> bool:
        """Whether this step commits a person to words of which they have not seen the end."""
        return self.verb in ("approve", "execute") and self._pager.unread

    def action_turn_page(self, by: int) -> None:
        self._pager.turn(by)
        self.draw()

    def on_mouse_scroll_down(self) -> None:
        self.action_turn_page(1)

    def on_mouse_scroll_up(self) -> None:
        self.action_turn_page(-1)

    def send(self) -> None:
        if self.is_unread:
            self.action_turn_page(1)
        else:
            super().send()

    def on_mount(self) -> None:
        self.about(self.app.size.width - 4)  # a key may come before the first layout has counted the pages

    def objection(self) -> str | None:
        if self.details.entry.view.step != self.shown.step:
            return "It has moved on to another step. Press esc and look again."
        return None

    def fields(self) -> Iterable[Widget]:
        if self.verb == "settle":
            found = [("go by the read-back now", None), ("it landed", True), ("it did not land", False)]
            yield labelled("The write", Choice(found, id="landed"))
        if self.verb in ("decline", "refuse"):
            kinds = [("risk", "risk"), ("cost", "cost"), ("principle", "principle")]
            yield labelled("Kind", Choice(kinds, id="kind"))
            yield labelled(
                "Look again", Field(hint="optional: 30min, 14:30, or a rule such as TAG > 60", id="again")
            )
        yield labelled(self.words.label, Field(hint=self.words.hint, id="reason"))

    def first_field(self) -> str:
        return "reason"

    async def submit(self) -> int:
        return await self.link.client.verb(
            self.shown.fact, self.verb, self.reason(), password=None, **self.more()
        )

    def reason(self) -> str:
        if objection := self.objection():
            raise InputError(objection)
        return self.needed("reason", "an answer" if self.verb == "answer" else "a reason")

    def more(self) -> dict[str, object]:
        more = {choice.id or "": choice.value for choice in self.query(Choice)}
        if self.query("#again") and self.text("again").strip():
            wait_s = self.parsed("again", seconds_to_clock_time)
            more["look_again"] = self.text("again").strip() if wait_s is None else f"{wait_s:.3f}s"
        return more


class Signing(StepForm):
    """A supervisor's step. At another person's terminal it uses a login of its own, which ends with it."""

    def __init__(self, session: ConsoleSession, details: ProposalDetail, verb: Verb) -> None:
        super().__init__(session, details, verb)
        you = self.link.overview.you if self.link.overview else None
        self._own_name = you.name if you and you.role == "supervisor" else None

    def fields(self) -> Iterable[Widget]:
        name, password = (self._own_name, "") if self._own_name else self.session.host.signer or ("", "")
        yield labelled("Supervisor", Field(name, id="name"))
        yield labelled("Password", Field(password, password=True, id="password"))
        yield from super().fields()

    def first_field(self) -> str:
        return next((name for name in ("name", "password") if not self.text(name)), "reason")

    async def submit(self) -> int:
        if self.verb == "approve":
            await self.details.fetch_facts()  # they hold the reason for the escalation
            self.draw()
            if self.is_unread:
                raise InputError("Read why it was escalated, and then sign.")
        try:
            return await self._sign()
        except StationError as error:
            if error.status in (401, 403):
                self.ask_again("password")
            raise

    async def _sign(self) -> int:
        name = self.needed("name", "the supervisor's name")
        self.needed("password", "the password")
        password, reason, more = self.text("password"), self.reason(), self.more()
        signed = password if self.verb == "approve" else None
        if name == self._own_name and signed:
            return await self.link.client.verb(self.shown.fact, self.verb, reason, password=signed, **more)
        visitor = self.link.client.another()
        try:
            await visitor.login(name, password)
            return await visitor.verb(self.shown.fact, self.verb, reason, password=signed, **more)
        finally:
            await leave(visitor)


class Instruct(StepForm):
    """A supervisor's reply. A changed value makes it a counter-proposal."""

    @property
    def _proposed(self) -> dict[str, object]:
        return dict(self.shown.record["set"]) if self.shown.decision == "act" else {}

    @property
    def _numbers(self) -> list[str]:
        return [name for name, value in self._proposed.items() if not isinstance(value, bool | str)]

    def fields(self) -> Iterable[Widget]:
        for at, name in enumerate(self._numbers):
            hint = f"optional: a value to propose in place of {self._proposed[name]:g}"
            yield labelled(name, Field(hint=hint, id=f"value{at}"))
        yield from super().fields()

    def more(self) -> dict[str, object]:
        values = self._proposed
        for at, name in enumerate(self._numbers):
            if self.text(f"value{at}").strip():
                bounds = ActuatorBounds(name=name, unit=self.details.units.get(name, ""), now=None)
                values[name] = self.parsed(f"value{at}", partial(typed_number, bounds=bounds))
        return {} if values == self._proposed else {"set": values}


class SignedInstruct(Signing, Instruct):
    """The same, at an operator's terminal."""


class Execute(StepForm):
    """Only its own key sends the move. Enter does nothing, since it is pressed out of habit."""

    BINDINGS = [bind("confirm", "confirm")]

    def fields(self) -> Iterable[Widget]:
        return ()

    def objection(self) -> str | None:
        view = self.details.entry.view
        if self.link.lost:
            return "The station is lost, so this verdict is old. Nothing can be sent."
        if not self.busy and ("execute" not in view.verbs or view.outcome != "eligible"):
            return "This proposal has changed, and cannot be executed now. Press esc."
        return super().objection()

    def hints(self) -> list[tuple[str, str]]:
        if self.is_unread:
            return super().hints()
        send = (self.session.keys.keys["confirm"], f"yes, send #{self.shown.fact} to the plant")
        return [*([] if self.objection() else [send]), ("escape", "cancel")]

    async def action_enter(self) -> None:
        """Never sends."""
        self.action_turn_page(1)

    def on_key(self, event: events.Key) -> None:
        """Any other letter is a no."""
        if event.is_printable and self.app.screen is self:
            self.action_cancel()

    def action_confirm(self) -> None:
        if not self.objection() and not self.is_unread:
            self.send()

    def reason(self) -> str:
        return "Confirmed at the console."

    def more(self) -> dict[str, object]:
        return {"step": self.shown.step[0]} if self.shown.step else {}
