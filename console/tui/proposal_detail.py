"""What is fetched for one proposal beyond its verdict: its facts, its forecast and what would pass."""

import time
from collections.abc import Hashable

from console.records.forecasts import Forecast
from console.records.verdicts import Exploration
from console.records.views import FactView, ProposalView
from console.tui.attention import is_move
from console.tui.links import StationProposal

# An exploration is many roll-outs, so it is asked for less often than a forecast.
EXPLORE_EVERY_S = 4.0
MAX_PREDECESSORS = 10


def _stamp(view: ProposalView) -> Hashable:
    grounds = frozenset((finding.code, finding.subject) for finding in view.failed)
    return view.state, view.effect, view.step, view.outcome, grounds


def has_outlook(view: ProposalView) -> bool:
    """A move is plotted only while T4 has a say on it."""
    return view.live and view.consequence is not None


class ProposalDetail:
    def __init__(self, entry: StationProposal) -> None:
        self.entry = entry
        self.timeline: tuple[FactView, ...] = entry.view.timeline
        self.earlier: list[FactView] | None = None  # the escalations of the proposals that it follows from
        self.obstacles = entry.view.obstacles or {}  # the station's reason for each step that it rules out
        self.forecast: Forecast | None = None
        self.exploration: Exploration | None = None
        self.units: dict[str, str] = {}
        self._explored_at = -EXPLORE_EVERY_S
        self._asked_s = 0.0  # on the plant's clock

    def update(self, entry: StationProposal) -> bool:
        """Take a newer view. If its verdict or state is another, drop what belonged to the old one."""
        before, self.entry = self.entry.view, entry
        if _stamp(before) == _stamp(entry.view):
            return False
        self.exploration, self._explored_at, self.obstacles = None, -EXPLORE_EVERY_S, {}
        if has_outlook(before) != has_outlook(entry.view) or before.step != entry.view.step:
            self.forecast = None
        return True

    @property
    def nearest(self) -> dict[str, bool | float | str] | None:
        view = self.entry.view
        offered = view.live and view.outcome == "blocked" and view.decision == "act"
        return self.exploration.nearest if offered and self.exploration else None

    @property
    def time_left_s(self) -> float | None:
        """Until the last safe moment: the station's countdown, or else what was found less the time since."""
        found_s = self.exploration.last_safe_moment_s if self.exploration else None
        if self.entry.view.last_safe_moment_s is not None or found_s is None:
            return self.entry.view.last_safe_moment_s
        return found_s - (self._now_s - self._asked_s)

    @property
    def _now_s(self) -> float:
        return self.entry.link.overview.now_s if self.entry.link.overview else 0.0

    async def fetch_facts(self) -> None:
        link, view = self.entry
        full = await link.client.proposal(view.fact)
        if self.earlier is None:
            self.earlier = await self._earlier_escalations()
        self.timeline, self.obstacles = full.timeline, full.obstacles or {}
        if link.overview and all(listed.fact != view.fact for listed in link.overview.proposals):
            self.update(StationProposal(link, full))

    async def _earlier_escalations(self) -> list[FactView]:
        """A warning given about a move holds for the one that takes its place."""
        (link, view), found = self.entry, list[FactView]()
        for _ in range(MAX_PREDECESSORS):
            if view.returns is None:
                break
            view = await link.client.proposal(view.returns)
            found[:0] = (fact for fact in view.timeline if fact.kind == "escalated")
        return found

    async def fetch_forecast(self) -> None:
        link, view = self.entry
        self.forecast = await link.client.forecast(view.fact if has_outlook(view) else None)

    async def fetch_exploration(self) -> None:
        link, view = self.entry
        worth_it = view.live and is_move(view) and view.first_failed_tier not in ("T0", "T1", "T2")
        if not worth_it or time.monotonic() - self._explored_at < EXPLORE_EVERY_S:
            return
        asked_s = self._now_s
        found = await link.client.explore(view.fact)
        if found and found.safe_range.keys() - self.units.keys():
            self.units = {tag.name: tag.unit for tag in await link.client.instruments(found.safe_range)}
        self.exploration, self._explored_at, self._asked_s = found, time.monotonic(), asked_s
