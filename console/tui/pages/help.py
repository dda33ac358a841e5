"""The keys as they are mapped now, and what the tiers mean."""

from collections.abc import Iterable, Iterator

from textual.containers import VerticalScroll
from textual.content import Content
from textual.widget import Widget

from console.records.codes import TIERS
from console.tui.keys import OTHER_KEYS, PAGE_KEYS, PLAYBACK_KEYS, PROPOSAL_KEYS, key_shown
from console.tui.pages.page import Page
from console.tui.text import STRONG, paragraph, plain, rule
from console.tui.widgets.lines import Lines


class HelpPage(Page):
    def body(self) -> Iterable[Widget]:
        words = Lines()
        words.show(lambda width: list(self._lines(width)))
        yield VerticalScroll(words)

    def next_step(self) -> str:
        return f"Scroll with the arrows. Press {self.session.keys['back']} to go back."

    def _lines(self, width: int) -> Iterator[Content]:
        keys = self.session.keys
        groups = {"On a proposal": PROPOSAL_KEYS, "Pages": PAGE_KEYS, "Anywhere": OTHER_KEYS}
        groups = (
            {"Playback": PLAYBACK_KEYS} | groups
            if self.session.present
            else groups | {"Playback": PLAYBACK_KEYS}
        )
        sections = {"Here only": [(key_shown(key.key), key.label) for key in self.session.host.keys]}
        sections |= {
            title: [(keys[name], key.does) for name, key in group.items()] for title, group in groups.items()
        }
        sections["Anywhere"].append(("ctrl+p", "The command palette, with the themes"))
        sections["The tiers, and whose job each one is"] = [
            (tier, f"{tier_info.name}: {tier_info.owner}") for tier, tier_info in TIERS.items()
        ]
        for title, entries in sections.items():
            if entries:
                yield rule(plain(title, STRONG), width)
            for key, does in entries:
                yield from paragraph(plain(f"  {key:<8}", STRONG), does, width)
