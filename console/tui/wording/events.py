"""The status lines for events and for temporary targets: at most one of each."""

from collections.abc import Iterator

from textual.content import Content

from console.client.events import bursts, subject
from console.records.views import EventView, Overview
from console.tui.text import ALARM, CAUTION, QUIET, STRONG, Block, figure, joined, line, plain, spread
from console.tui.wording.facts import clock
from profiles.durations import spoken

_GRAVEST_FIRST = ("trip", "limit", "link", "instrument")


def event_line(overview: Overview, width: int) -> Iterator[Block]:
    """A burst is one line: its gravest event, and which came first."""
    if calling := [event for event in overview.events if _needs_a_line(event, overview)]:
        gravest = min(calling, key=lambda e: (_GRAVEST_FIRST.index(e.topic), not e.active, -e.since_s))
        burst = next(burst for burst in bursts(overview.events) if gravest in burst)
        new = sum(not event.acknowledged for event in overview.events)
        count = plain(f"● {new} new" if new else "", CAUTION)
        alone = len(burst) == 1 and gravest.active
        first = (
            None if len(burst) == 1 else "first out" if burst[0] is gravest else f"first: {subject(burst[0])}"
        )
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
        return line(plain("▲ EARLIER ", CAUTION), when, f"{subject(event)}, now over")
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
    return f"another {spoken(round(seconds) if seconds < 120 else seconds // 60 * 60)}"
