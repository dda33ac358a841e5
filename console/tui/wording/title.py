"""The title bar: which plant, in what mode, for whom, and at what time."""

from textual.content import Content

from console.tui.desk import Desk
from console.tui.text import CAUTION, STRONG, joined, line, plain, spread


def title_bar(desk: Desk, width: int) -> Content:
    overview = desk.overview
    if overview is None:
        return line(" ", plain("plantgate", STRONG), " ", desk.link.name)
    you = overview.you
    who = plain(f"{you.name:.24} " if you.name == you.role else f"{you.name:.24} ({you.role}) ")
    if desk.bell.ringing:
        who = line(plain(f"{desk.keys['acknowledge']} acknowledge bell", CAUTION), "  ", who)
    place = f"{desk.links.index(desk.link) + 1} of {len(desk.links)}" if desk.several else None
    parts = [
        plain(f"{overview.plant:.24}", STRONG),
        place,
        plain("DRILL, simulated", STRONG) if overview.drill else None,
        plain("SIMULATED plant", STRONG) if overview.synthetic and not overview.drill else None,
        None if overview.speed else "paused",
        desk.host.banner(overview),
        None if overview.speed in (0, 1) else f"speed ×{overview.speed:g}",
        None if overview.allow_writes else "read-only",
        None if desk.host.banner(overview) else overview.drill,
    ]
    return spread(line(" ", joined(parts)), who, width)
