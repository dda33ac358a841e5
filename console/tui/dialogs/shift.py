"""Forms for the shift log: a note, a temporary target, and accepting the handover."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial

from textual.content import Content
from textual.widget import Widget

from console.client.handover import Handover
from console.client.handover_sections import sections
from console.records.views import ActuatorBounds, TargetView
from console.tui.dialogs.form import Form
from console.tui.session import ConsoleSession
from console.tui.text import BLANK, CAUTION, QUIET, STRONG, figure, joined, line, paragraph, plain
from console.tui.typed import seconds_until, typed_number
from console.tui.widgets.fields import Choice, Field, labelled
from profiles.durations import spoken
from profiles.errors import InputError

MOST_NOTE_LINES = 8


class WriteNote(Form[int]):
    submits = "write it"

    def __init__(self, session: ConsoleSession) -> None:
        super().__init__(session, session.link, "Note in the shift log")
        self._text = ""

    def about(self, width: int) -> Sequence[Content]:
        """A note that is longer than its field can be read here as it is typed."""
        is_long = plain(self._text).cell_length > width - 20
        typed = paragraph("", self._text, width)[-MOST_NOTE_LINES:] if is_long else []
        return [plain("The next shift reads this. It cannot be changed afterwards.", QUIET), *typed, BLANK]

    def fields(self) -> Iterable[Widget]:
        yield labelled("Note", Field(hint="what happened, or what to watch", id="text"))

    def on_input_changed(self) -> None:
        self._text = self.text("text")
        self.draw()

    async def submit(self) -> int:
        return await self.link.client.note(self.needed("text", "the note's text"))


class SetTarget(Form[int]):
    """The profile's own value ends a temporary target."""

    submits = "set it"

    def __init__(self, session: ConsoleSession, targets: Sequence[TargetView]) -> None:
        super().__init__(session, session.link, "Temporary target")
        self._gauges = {
            g.name: g for g in (session.overview.gauges if session.overview else ()) if g.kind == "target"
        }
        missed = (
            at for at, t in enumerate(targets) if t.name in self._gauges and not self._gauges[t.name].inside
        )
        changed = (at for at, target in enumerate(targets) if target.temporary)
        options = [(target.name, target) for target in targets]
        self._choice = Choice(options, next(missed, next(changed, 0)), id="target")
        self._typed = "", ""

    def about(self, width: int) -> Sequence[Content]:
        target = self._choice.value
        gauge, temporary = self._gauges.get(target.name), target.temporary
        now = plain(f"now about {figure(gauge.value)}", "" if gauge.inside else CAUTION) if gauge else None
        aim = f"{figure(target.value, digits=6)} ± {figure(target.tolerance, target.unit, 6)}"
        lines = paragraph(
            "", joined([line(plain(target.name, STRONG), f" {aim}"), now, target.description]), width, 2
        )
        if temporary:
            set_by = f"Set by {temporary.by} for another {spoken(temporary.ends_in_s)}: {temporary.reason}"
            lines += paragraph("", set_by, width, 2)
            lines.append(plain(f"To end it now, give the profile's value, {temporary.usual:g}."))
        bounds = [
            f"{word} {bound:g}"
            for word, bound in (("from", target.min), ("to", target.max))
            if bound is not None
        ]
        allowed = f"It may be set {' '.join(bounds)}. " if bounds else ""
        return [
            *lines,
            *paragraph("", plain(f"{allowed}It changes ranking and advice, and no limit.", QUIET), width),
            self._outcome(target),
        ]

    def fields(self) -> Iterable[Widget]:
        yield labelled("Target", self._choice)
        yield labelled("Value", Field(hint="today's value; ↑ to choose another target", id="value"))
        yield labelled("Until", Field(hint="such as 2h, or 14:30", id="lasts"))
        yield labelled("Reason", Field(hint="the next shift and the advisor read this", id="reason"))

    def first_field(self) -> str:
        return "value"

    def on_choice_changed(self) -> None:
        self.draw()

    def on_input_changed(self) -> None:
        self._typed = self.text("value"), self.text("lasts")
        self.draw()

    def _outcome(self, target: TargetView) -> Content:
        """What has been typed so far, as it will be taken."""
        parts = []
        with suppress(InputError):
            value = _typed_value(self._typed[0], target)
            parts.append(f"Aim {target.name} at {figure(value, target.unit, 6)}")
            lasts_s, now = seconds_until(self._typed[1]), datetime.now().astimezone()
            end = (now + timedelta(seconds=lasts_s + 0.5)).astimezone()
            day = {0: "today", 1: "TOMORROW"}.get((end.date() - now.date()).days, f"{end:%d %b}")
            is_clock_true = self.link.overview is not None and self.link.overview.speed == 1
            parts.append(
                f" for {spoken(lasts_s)}"
                + (f", until {day} {end:%H:%M}" if is_clock_true else " of plant time")
            )
        return plain("".join(parts), STRONG)

    async def submit(self) -> int:
        target, client = self._choice.value, self.link.client
        self.needed("value", "a value")
        value = self.parsed("value", partial(_typed_value, target=target))
        if target.temporary and value == target.temporary.usual:
            return await client.end_target(target.name, self.needed("reason", "a reason"))
        self.needed("lasts", "an end, such as 2h or 14:30")
        lasts_s = self.parsed("lasts", seconds_until)
        return await client.set_target(
            target.name, value, f"{lasts_s:.3f}s", self.needed("reason", "a reason")
        )


def _typed_value(text: str, target: TargetView) -> float:
    return typed_number(text, ActuatorBounds(name=target.name, unit=target.unit, now=None))


class AcceptHandover(Form[int]):
    """It is bound to the handover that was on screen."""

    submits = "accept"

    def __init__(self, session: ConsoleSession, handover: Handover) -> None:
        super().__init__(session, session.link, "Accept the handover")
        self._head = handover.now.head
        counts = (
            (title, sum(each.level != "plain" for each in lines)) for title, _, lines in sections(handover)
        )
        self._open = ", ".join(f"{title.lower()} ({count:,})" for title, count in counts if count)

    def about(self, width: int) -> Sequence[Content]:
        name = self.link.overview.you.name if self.link.overview else ""
        lines = paragraph(
            "", f"The journal will say that {name} has read the handover, and takes over.", width
        )
        return [
            *lines,
            *(paragraph(plain("Mind ", CAUTION), self._open, width, 3) if self._open else ()),
            BLANK,
        ]

    def fields(self) -> Iterable[Widget]:
        yield labelled("Remark", Field(hint="optional", id="remark"))

    async def submit(self) -> int:
        return await self.link.client.accept_handover(self._head, self.text("remark"))
