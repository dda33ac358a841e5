"""How a demo or a drill adds to the console that it embeds."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any

from textual.app import App

from console.records.views import Overview, ProposalView


@dataclass(frozen=True)
class HostKey:
    """A key of the host's. What `run` returns, if anything, is shown as a notice."""

    key: str
    label: str
    run: Callable[[], Awaitable[str | None]]
    offered: Callable[[Overview], bool] = lambda overview: True


class ConsoleHost:
    """Override what you need. All text is shown as plain text."""

    keys: Sequence[HostKey] = ()
    keys_after = 2  # how many of a page's own keys come before these in the key bar
    # A made-up supervisor's name and password, filled in on the signing form.
    signer: tuple[str, str] | None = None

    async def started(self, app: App[Any]) -> None:
        """Called once the first screen is up. Keep `app` to push screens of your own, or to exit."""

    def banner(self, overview: Overview) -> str | None:
        """A few words for the title bar, such as a drill's time left."""
        return None

    def guidance(self, overview: Overview, selected: ProposalView | None) -> str | None:
        """What to press next, in up to three short lines. None leaves it to the console."""
        return None
