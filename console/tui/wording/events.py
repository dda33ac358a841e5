"""The status lines for events and for temporary targets: at most one of each."""

from collections.abc import Iterator

from textual.content import Content

from console.records.events import EventView
from console.records.views import Overview
from console.tui.text import (
    ALARM,
    CAUTION,
    QUIET,
    STRONG,
    Block,
    countdown,
    figure,
    joined,
    line,
    plain,
    spread,
)
from console.tui.wording.facts import clock
from profiles.durations import spoken

WIDE = 120
_GRAVEST_FIRST = ("trip", "limit", "link", "instrument")


def event_line(overview: Overview, width: int) -> Iterator[Block]:
    """A burst is one line: its gravest event, and which came first."""
    if calling := [event for event in overview.events if _needs_a_line(event, overview)]:
        gravest = min(calling, key=lambda e: (_GRAVEST_FIRST.index(e.topic), not e.active, -e.since_s))
        new = sum(not event.acknowledged for event in overview.events)
        count = plain(f"● {new} new" if new else "", CAUTION)
        first = gravest.first_out and f"first: {gravest.first_out}"
        alone = not first or width >= WIDE
        yield Block(0, [spread(joined([_headline(gravest, alone), first]), count, width)])


def _needs_a_line(event: EventView, overview: Overview) -> bool:
    """A failure that lasts has a status line of its own, and so has a limit that the estimate is past."""
    if not event.active or event.topic == "trip":
        return True
    has_own_line = any(
        g.kind == "limit" and (g.name,) == event.names and not g.inside for g in overview.gauges
    )
    return event.topic == "limit" and not has_own_line


def _headline(event: EventView, in_full: bool) -> Content:
    when = plain(f"{clock(event.wall_time)} ", QUIET)
    if not event.active:
        return line(plain("▲ EARLIER ", CAUTION), when, f"{event.subject}, now over")
    if event.topic == "trip":
        what = event.summary.removesuffix(" tripped.") if in_full else event.names[0]
        return line(plain("▲ TRIPPED ", ALARM), when, plain(what, STRONG))
    return line(plain("▲ PAST LIMIT ", ALARM), when, event.summary if in_full else event.names[0])


def target_line(overview: Overview) -> Iterator[Block]:
    if overview.targets:
        shown = (
            f"{target.name} {figure(target.value, target.unit, 6)} for {_left(target.ends_in_s)}"
            for target in overview.targets
        )
        yield Block(6, [line(plain("  Temporary target: ", STRONG), joined(shown))])


def _left(seconds: float) -> str:
    """In whole minutes, so that the line does not flicker."""
    return f"another {countdown(seconds) if seconds >= 3600 else spoken(seconds // 60 * 60 or seconds)}"
