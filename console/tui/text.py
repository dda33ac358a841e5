"""Text for the screen. Everything shown passes through `plain`, so nobody's words become markup."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from textual.content import Content

from console.records.base import printable

# Colour is kept for the abnormal, and always comes with a word.
ALARM = "bold $error"
CAUTION = "bold $warning"
STRONG = "bold"
QUIET = "$quiet"

MAX_CHARACTERS = 4500
BLANK = Content()


def plain(text: object, tone: str = "") -> Content:
    words = str(text)
    shown = printable(words[:MAX_CHARACTERS]) + ("…" if len(words) > MAX_CHARACTERS else "")
    return Content.styled(shown, tone) if tone else Content(shown)


def line(*parts: str | Content) -> Content:
    shown = [part if isinstance(part, Content) else plain(part) for part in parts if part]
    return shown[0] if len(shown) == 1 else BLANK.join(shown)


def joined(parts: Iterable[str | Content | None], between: str = " · ") -> Content:
    return plain(between, QUIET).join(line(part) for part in parts if part)


def fitted(text: str | Content, width: int) -> Content:
    """Exactly this wide."""
    return line(text).truncate(max(width, 0), ellipsis=True, pad=True)


def spread(left: Content, right: Content, width: int) -> Content:
    """One at each end of the line. The left gives way."""
    room = width - right.cell_length - 1
    return line(fitted(left, room), " ", right) if right else fitted(left, width)


def rule(title: str | Content, width: int) -> Content:
    start = line(plain("─ ", QUIET), title, " ").truncate(width, ellipsis=True)
    return start + plain("─" * (width - start.cell_length), QUIET)


def paragraph(lead: str | Content, body: str | Content, width: int, most: int | None = None) -> list[Content]:
    """Wrapped beside its lead, so that no line of someone's words can pass for one of ours."""
    lead, body = line(lead), line(body)
    room = max(width - lead.cell_length, 8)
    if most is not None:
        body = body.truncate(room * (most + 1))
    rows = [body] if body.cell_length <= room else [row.rstrip() for row in body.wrap(room)]
    if most is not None and len(rows) > most:
        rows[most - 1 :] = [(rows[most - 1] + " " + rows[most] + "…").truncate(room, ellipsis=True)]
    indent = " " * lead.cell_length
    return [line(indent if number else lead, row) for number, row in enumerate(rows)]


class Block(NamedTuple):
    """Lines that are shown whole or not at all. Priority 0 is the last to go."""

    priority: int
    lines: Sequence[Content]


def most_needed(blocks: Sequence[Block], height: int) -> list[Content]:
    """As many blocks as fit, in their own order."""
    kept = set()
    for index in sorted(range(len(blocks)), key=lambda index: blocks[index].priority):
        if len(blocks[index].lines) <= height:
            height -= len(blocks[index].lines)
            kept.add(index)
    return [row for index, block in enumerate(blocks) if index in kept for row in block.lines]


def figure(value: float, unit: str = "", digits: int = 4) -> str:
    """To that many significant digits, with no exponent at everyday sizes."""
    if value and math.isfinite(value):
        value = round(value, max(0, digits - 1 - math.floor(math.log10(abs(value)))))
    return f"{value + 0.0:.10g} {unit}".rstrip()


def countdown(seconds: float) -> str:
    """Rounded down, so that it never promises time that is not there."""
    minutes, rest = divmod(max(int(seconds), 0), 60)
    if minutes >= 60:
        return f"{minutes // 60} h {minutes % 60:02} min"
    return f"{minutes} min {rest:02} s" if minutes else f"{rest} s"


def counted(number: int, thing: str) -> str:
    return f"{number:,} {thing}{'' if number == 1 else 's'}"


def some(names: Sequence[str], most: int = 3) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more
