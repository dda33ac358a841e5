"""What every screen of one console shares."""

import time
from collections.abc import Hashable, Sequence

from textual.content import Content

from console.records.base import Role
from console.records.views import Overview
from console.tui.attention import Bell, is_for_an_old_target, is_in_hand, is_move, need, purpose, urgency
from console.tui.host import ConsoleHost
from console.tui.keys import Keymap
from console.tui.links import StationLink, StationProposal


class ConsoleSession:
    def __init__(self, links: Sequence[StationLink], host: ConsoleHost, keys: Keymap) -> None:
        self.links = links
        self.link = links[0]  # the station whose unit, instruments and journal are shown
        self.host = host
        self.keys = keys
        self.bell = Bell()
        self.present: ConsoleSession | None = (
            None  # in playback, the session that follows the stations meanwhile
        )
        self.entries: list[StationProposal] = []  # every station's proposals, most urgent first
        self.needs: list[tuple[StationProposal, str]] = []
        self.needed: set[tuple[StationLink, int]] = set()  # the keys of those entries
        self._notice: tuple[Content, float] | None = None

    @property
    def overview(self) -> Overview | None:
        return self.link.overview

    @property
    def several(self) -> bool:
        return len(self.links) > 1

    def label(self, link: StationLink) -> str:
        """A short name that tells stations apart, also when they run the same profile."""
        name = f"{link.name:.14}" if link.overview else link.name.partition("//")[2]
        alike = sum(other.name[:14] == link.name[:14] for other in self.links) > 1
        return f"{name:.11}[{self.links.index(link) + 1}]" if alike and link.overview else name

    def role(self, link: StationLink) -> Role:
        return link.overview.you.role if link.overview else "operator"

    def is_crew(self, link: StationLink) -> bool:
        return self.role(link) in ("operator", "supervisor")

    def unacknowledged(self, link: StationLink) -> list[int]:
        """The facts of those events."""
        return [e.fact for e in link.overview.events if not e.acknowledged] if link.overview else []

    def gather(self) -> None:
        """Take in the stations' latest overviews."""
        entries = [
            StationProposal(k, view) for k in self.links if k.overview for view in k.overview.proposals
        ]
        self.entries = sorted(entries, key=lambda entry: urgency(entry.view, self.role(entry.link)))
        in_hand = {(link, purpose(view)) for link, view in entries if is_in_hand(view)}
        # Outdated advice stays listed but calls nobody. So do other responses, once one is in hand.
        spare = {
            e.key
            for e in entries
            if e.view.state == "open"
            and is_move(e.view)
            and not e.view.instruction
            and ((e.link, purpose(e.view)) in in_hand or is_for_an_old_target(e.view, e.link.overview))
        }
        steps = ((e, need(e.view, self.role(e.link))) for e in self.entries if e.key not in spare)
        # Reviewing a move that failed comes after whatever could take its place.
        self.needs = sorted(
            ((entry, step) for entry, step in steps if step),
            key=lambda each: each[1] == "review" and not each[0].view.live,
        )
        self.needed = {entry.key for entry, _ in self.needs}

    def find(self, link: StationLink, fact: int) -> StationProposal | None:
        return next((e for e in self.entries if e.view.fact == fact and e.link is link), None)

    def alarms(self) -> set[Hashable]:
        """All that the bell rings for."""
        alarms: set[Hashable] = {(entry.key, step) for entry, step in self.needs}
        for link in self.links:
            if overview := link.overview:
                alarms.update((link, "hazard", hazard.name) for hazard in overview.hazards if hazard.active)
                alarms.update((link, "foreseen", hazard.name) for hazard in overview.foreseen)
                alarms.update((link, "event", fact) for fact in self.unacknowledged(link))
                troubles = {"lost": link.lost, "link": overview.link_problem, "station": overview.trouble}
                alarms.update((link, name) for name, trouble in troubles.items() if trouble)
        return alarms

    def present_lines(self, width: int) -> list[Content]:
        """In playback, what is wrong now."""
        return []

    def post(self, notice: Content, seconds: float) -> None:
        self._notice = notice, time.monotonic() + seconds

    @property
    def notice(self) -> Content | None:
        return self._notice[0] if self._notice and time.monotonic() < self._notice[1] else None
