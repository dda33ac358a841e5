"""Two proposals side by side, plotted on one scale."""

from collections.abc import Iterable, Sequence
from functools import partial

from textual.containers import Horizontal
from textual.content import Content
from textual.widget import Widget

from console.tui.keys import bind
from console.tui.links import StationProposal
from console.tui.pages.page import Page
from console.tui.plots.chart import Chart, draw
from console.tui.plots.forecasts import consequence_chart, on_one_scale, telling_series
from console.tui.proposal_detail import ProposalDetail
from console.tui.session import ConsoleSession
from console.tui.text import BLANK, STRONG, most_needed, plain
from console.tui.widgets.lines import Picture
from console.tui.wording import detail
from console.tui.wording.proposals import state_line, title


class ComparePage(Page):
    BINDINGS = [bind("view", "next_plot")]
    FETCH_EVERY_S = 2.0
    view_label = "next plot"

    def __init__(self, session: ConsoleSession, *entries: StationProposal) -> None:
        super().__init__(session)
        self._details_of = [ProposalDetail(entry) for entry in entries]
        self._sides = [Picture() for _ in entries]
        self._plot = 0

    def body(self) -> Iterable[Widget]:
        yield Horizontal(*self._sides, id="sides")

    def showing(self) -> Sequence[StationProposal]:
        return [details.entry for details in self._details_of]

    def offers(self) -> list[str]:
        return ["back", "view"]

    async def fetch(self) -> None:
        for details in self._details_of:
            await details.fetch_facts()
            await details.fetch_forecast()

    def draw_body(self) -> None:
        for details in self._details_of:
            if entry := self.session.find(*details.entry.key):
                details.update(entry)
        charts = self._charts()
        for side, details in zip(self._sides, self._details_of, strict=True):
            side.show(partial(_side, details, charts.get(details)), grey=details.entry.link.lost)

    def _charts(self) -> dict[ProposalDetail, Chart]:
        """The same quantity for both."""
        forecasts = {details: details.forecast for details in self._details_of if details.forecast}
        choices = [s for d, f in list(forecasts.items())[:1] for s in telling_series(f, d.entry.view)]
        if not choices:
            return {}
        chosen = choices[self._plot % len(choices)]
        charts = {
            details: consequence_chart(forecast, series)
            for details, forecast in forecasts.items()
            for series in forecast.series
            if (series.name, series.kind) == (chosen.name, chosen.kind)
        }
        return dict(zip(charts, on_one_scale(list(charts.values())), strict=True))

    def action_next_plot(self) -> None:
        self._plot += 1
        self.draw()


def _side(details: ProposalDetail, chart: Chart | None, width: int, height: int) -> list[Content]:
    view, room = details.entry.view, height // 2
    lines = [plain(f"#{view.fact} {title(view)}", STRONG), state_line(view)]
    found = list(detail.blocks(details, width, brief=True, with_tiers=room > 12))
    lines += most_needed(found, room - len(lines))
    lines += [BLANK] * (room - len(lines))
    return lines + (draw(chart, width, height - room) if chart else [])
