"""The title bar: which plant, in what mode, for whom, and at what time."""

from datetime import datetime, timedelta

from textual.content import Content

from console.records.views import Overview
from console.tui.session import ConsoleSession
from console.tui.text import CAUTION, STRONG, joined, line, plain, spread
from console.tui.wording.bars import pressing
from console.tui.wording.facts import clock


def title_bar(session: ConsoleSession, width: int) -> Content:
    overview = session.overview
    if overview is None:
        return line(" ", plain("plantgate", STRONG), " ", session.link.name)
    keys, you, time = session.keys, overview.you, _clock(session)
    left = line(_playback_mark(overview), " ", joined(_modes(session, overview)))
    role = "" if you.name == you.role else f" ({you.role})"
    # From the fullest to the shortest. The plant's mode matters more than any of it.
    for bell, who in (
        ("acknowledge bell", f"{you.name:.24}{role}"),
        ("acknowledge bell", f"{you.name:.16}"),
        ("acknowledge", f"{you.name:.12}"),
    ):
        ringing = pressing(keys.keys["acknowledge"], plain(f"{keys['acknowledge']} {bell}", CAUTION))
        parts = [ringing if session.bell.ringing else None, pressing(keys.keys["shift"], plain(who)), time]
        right = line(joined(parts, "  "), " ")
        if left.cell_length + right.cell_length < width:
            break
    return spread(left, right, width)


def _modes(session: ConsoleSession, overview: Overview) -> list[str | Content | None]:
    banner = session.host.banner(overview)
    return [
        plain(f"{overview.plant:.24}", STRONG),
        f"{session.links.index(session.link) + 1} of {len(session.links)}" if session.several else None,
        plain("DRILL, simulated", STRONG) if overview.drill else None,
        plain("SIMULATED plant", STRONG) if overview.synthetic and not overview.drill else None,
        None if overview.speed else "paused",
        banner,
        None if overview.speed in (0, 1) else f"speed ×{overview.speed:g}",
        None if overview.allow_writes else "read-only",
        None if banner else overview.drill,
    ]


def _playback_mark(overview: Overview) -> Content:
    if overview.playback is None:
        return plain("")
    return plain(f" PLAYBACK {clock(overview.wall_time, '%d %b %H:%M:%S')} ", f"reverse {CAUTION}")


def _clock(session: ConsoleSession) -> str | None:
    """The station's, since it times the facts. It runs on while the station is lost. Playback has its own."""
    link = session.link
    if session.present or link.overview is None or not link.overview.wall_time:
        return None
    time = datetime.fromisoformat(link.overview.wall_time) + timedelta(seconds=link.silent_s * link.lost)
    return f"{time.astimezone():%H:%M:%S}"
