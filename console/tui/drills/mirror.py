"""The trainee's screen, as styled text that can be sent to the instructor's and drawn there."""

from typing import Any

from rich.text import Text
from textual.app import App
from textual.content import Content
from textual.geometry import Region
from textual.strip import Strip

from console.records.base import printable
from console.records.drills import ScreenLine
from console.tui.dialogs.form import Form
from console.tui.dialogs.login import Login


def capture(app: App[Any]) -> tuple[ScreenLine, ...]:
    """A form is drawn over the page behind it. A password is masked by its own field."""
    width, height = app.size
    rows, stack = [Strip.blank(width)] * height, app.screen_stack
    is_over_a_page = bool(stack) and isinstance(stack[-1], Form) and not isinstance(stack[-1], Login)
    for screen in stack[-2 if is_over_a_page else -1 :]:
        for widget in screen.query("*"):
            if not (widget.region.area and widget.is_on_screen):
                continue
            placed, seen = widget.region, screen.find_widget(widget).visible_region
            crop = Region(seen.x - placed.x, seen.y - placed.y, seen.width, seen.height)
            for y, strip in zip(seen.line_range, widget.render_lines(crop), strict=False):
                rows[y] = Strip.join([rows[y].crop(0, seen.x), strip, rows[y].crop(seen.right, width)])
    return tuple(tuple((part.text, str(part.style or "")) for part in row.simplify()) for row in rows)


def shown(line: ScreenLine) -> Content:
    return Content.from_rich_text(Text.assemble(*((printable(text), style) for text, style in line)))
