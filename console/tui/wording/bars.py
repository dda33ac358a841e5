"""The title bar, the line of pages and the line of keys. A click on a key presses it."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from textual.content import Content

from console.records.views import Overview
from console.tui.keys import PAGE_KEYS, Keymap, key_shown
from console.tui.session import ConsoleSession
from console.tui.text import CAUTION, QUIET, STRONG, joined, line, plain, spread
from console.tui.wording.facts import clock


def click_action(key: str) -> str:
    return f"app.press('{key}')"


def pressing(key: str, text: Content) -> Content:
    """Text that gives this key's command when it is clicked."""
    return text.stylize(f"@click={click_action(key)}")


def key_hints(hints: Sequence[tuple[str, str]], width: int, keep: int = 0) -> Content:
    """Keys with their labels. Those that do not fit are left out, but never the last `keep`."""
    shown = [
        pressing(key, line(plain(key_shown(key), STRONG), " ", plain(label, QUIET))) for key, label in hints
    ]
    while len(shown) > keep + 1 and sum(hint.cell_length + 2 for hint in shown) - 2 > width:
        del shown[-keep - 1]
    return joined(shown, "  ")


def tabs(keys: Keymap, current: str, width: int) -> Content:
    """Short of room, the gaps close first. Then the other pages' names are cut."""

    def tab(name: str, margin: str, letters: int | None) -> Content:
        label = PAGE_KEYS[name].label
        if name == current:
            return plain(f"{margin}{keys[name]} {label}{margin}", "bold reverse")
        return line(
            margin,
            plain(keys[name], "" if not margin else QUIET),
            plain(f" {label[:letters]}{margin}", QUIET),
        )

    for margin, letters in ((" ", None), ("", None), ("", 5), ("", 0)):
        shown = [pressing(keys.keys[name], tab(name, margin, letters)) for name in PAGE_KEYS]
        if (row := joined(shown, "" if margin else " ")).cell_length <= width:
            break
    return row + plain("─" * (width - row.cell_length), QUIET)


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
