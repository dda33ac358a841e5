"""The upper part of the propose form: what the gate would say of the move as it now stands."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from itertools import zip_longest
from typing import Any

from textual.content import Content
from textual.dom import DOMNode

from console.client.client import StationError
from console.records.forecasts import Forecast
from console.records.previews import Preview
from console.records.verdicts import Exploration, Finding
from console.records.views import ActuatorBounds, Capability, UnavailableAction
from console.tui.links import StationLink
from console.tui.plots.forecasts import drawings
from console.tui.polling import LatestAnswer, Question
from console.tui.text import BLANK, CAUTION, QUIET, Block, fitted, line, most_needed, paragraph, plain
from console.tui.widgets.lines import greyed
from console.tui.wording import preview, verdicts
from profiles.schema.fields import Setting

PREVIEW_EVERY_S, RANGE_EVERY_S = 1.5, 4.0
MAX_LINES, PLOT_LINES, LEAST_PLOT_LINES = 24, 8, 5
TWO_PLOTS_WIDTH = 130


class WhatIf:
    def __init__(self, link: StationLink, action: Capability) -> None:
        self._link, self._action = link, action
        self._units = {bounds.name: bounds.unit for bounds in action.actuators}
        self._preview = LatestAnswer[Preview](lambda asked: link.client.preview(asked), PREVIEW_EVERY_S)
        self._range = LatestAnswer[Exploration | None](
            lambda asked: link.client.preview_range(asked), RANGE_EVERY_S
        )
        self._no_action = LatestAnswer[Forecast | None](lambda _: link.client.forecast(), PREVIEW_EVERY_S)
        self._problem = ""
        self._changed: Callable[[], None] = lambda: None
        self._plotted: tuple[Forecast | None, int, int, list[Content]] = None, 0, 0, []

    def start(self, owner: DOMNode, changed: Callable[[], None]) -> None:
        """Follow the plant for as long as the owner lives."""
        self._changed = changed
        for latest in (self._preview, self._range, self._no_action):
            following: Callable[[], Any] = partial(latest.follow, changed)
            owner.run_worker(following)

    def record(self, grounds: Mapping[str, str], values: Mapping[str, Setting]) -> Question:
        action = self._action
        move: Question = {"decision": "run_procedure", "procedure": action.name}
        if action.kind == "action":
            move = {"decision": "act", "action": action.name, "set": dict(values)}
        return {**move, **grounds, "evidence": action.evidence, "reason": "What if."}

    def ask(self, grounds: Mapping[str, str], values: Mapping[str, Setting], problem: str = "") -> None:
        """`problem` says why what was typed cannot be read."""
        is_move, self._problem = bool(values) or self._action.kind != "action", problem
        self._preview.ask(self.record(grounds, values) if is_move else None)
        self._no_action.ask(None if is_move else {})
        if self._action.kind == "action" and (tried := self._for_range(values)):
            self._range.ask(self.record(grounds, tried))
        if not is_move:
            self._changed()

    def _for_range(self, values: Mapping[str, Setting]) -> dict[str, Setting]:
        """An actuator's range depends on the others' values, and not on its own."""
        named = [bounds for bounds in self._action.actuators if bounds.name in values or not values]
        return {b.name: _allowed(b, values.get(b.name) if len(named) > 1 else None) for b in named}

    async def flaw_in(self, record: Question) -> Finding | None:
        """Why the record would be invalid. Where that cannot be found out, the gate will say."""
        found = self._preview.answer if self._preview.answered == record else None
        with suppress(StationError):
            found = found or await self._link.client.preview(record)
        return found.verdict.failed[0] if found and found.verdict.first_failed_tier == "T0" else None

    def lines(self, width: int, room: int) -> list[Content]:
        """Always as many, so that the form keeps its size while the verdict changes."""
        room, blocks = min(max(room, 1), MAX_LINES), list(self._blocks(width))
        essential, helpful = (sum(len(b.lines) for b in blocks if b.priority <= most) for most in (1, 2))
        words = most_needed(blocks, max(room - PLOT_LINES, min(helpful, room - LEAST_PLOT_LINES)))
        if essential > room - LEAST_PLOT_LINES:
            words = most_needed(blocks, room)
        plot = self._plot(width, room - len(words))
        shown = [*words, *(map(greyed, plot) if self._preview.is_overtaken else plot)]
        return shown + [BLANK] * (room - len(shown))

    def _blocks(self, width: int) -> Iterator[Block]:
        action, latest = self._action, self._preview
        if latest.answer and latest.answered:
            move = verdicts.settings(latest.answered.get("set", {}), self._units) or action.name
            for priority, lines in preview.blocks(latest.answer, move, width):
                yield Block(priority, [*map(greyed, lines)] if latest.is_overtaken else lines)
        elif problem := self._problem or latest.error:
            yield Block(0, paragraph(plain("No what-if: ", CAUTION), problem, width, 2))
        else:
            invitation = "Type a value to see its verdict and forecast. Nothing is filed yet."
            yield Block(0, paragraph("", plain("Judging…" if latest.asked else invitation, QUIET), width))
            if action.description:
                yield Block(2, paragraph("", action.description, width, 2))
            if isinstance(action, UnavailableAction):
                yield Block(1, paragraph(plain("Blocked for now ", CAUTION), action.message, width, 2))
        if action.safe_state:
            lead = "Only its safe state can pass now: " if action.only_safe_state else "Its safe state: "
            safe_state = verdicts.settings(action.safe_state, self._units)
            yield Block(
                3 if action.only_safe_state else 8, paragraph(plain(lead, QUIET), safe_state, width, 2)
            )
        if found := self._range.answer:
            text = verdicts.safe_range(found, self._units)
            # That no value passes is no news beside a block that comes before T4.
            is_news = any(found.safe_range.values()) or not (latest.answer and latest.answer.prediction_only)
            yield Block(
                1 if is_news else 3,
                paragraph("", greyed(text) if self._range.is_overtaken else text, width, 2),
            )
        elif self._range.answered != self._range.asked:
            yield Block(1, [plain("Searching for the safe range…", QUIET)])

    def _plot(self, width: int, height: int) -> list[Content]:
        found = self._preview.answer
        forecast = found.forecast if found else self._no_action.answer
        if self._plotted[0] is not forecast or self._plotted[1:3] != (width, height):
            plots = drawings(forecast, (found.prediction_only or found.verdict) if found else None)
            count = min(1 + (width >= TWO_PLOTS_WIDTH), len(plots))
            sides = [draw(width // count - count + 1, height) for draw in plots[:count]]
            rows = zip_longest(*sides, fillvalue=BLANK)
            self._plotted = (
                forecast,
                width,
                height,
                [line(*(fitted(s, width // count) for s in r)) for r in rows],
            )
        return self._plotted[3]


def _allowed(bounds: ActuatorBounds, value: Setting | None) -> Setting:
    """A value that T0 accepts, as near as may be to this one or else to the present one."""
    value = bounds.now if value is None else value
    if bounds.choices:
        return value if value in bounds.choices and value is not None else bounds.choices[0]
    low, high = bounds.min or 0.0, bounds.max or 0.0
    return min(max(value, low), high) if isinstance(value, int | float) else low
